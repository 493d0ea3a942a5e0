//! The shared libraries that go into a pod with a dynamically linked iogauge.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Before version 2.34, glibc loads these only when it looks up a name, so `ldd` does not list them.
const NAME_SERVICE_LIBRARIES: [&str; 3] =
    ["libnss_files.so.2", "libnss_dns.so.2", "libresolv.so.2"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SharedLibraries {
    /// The file name of the dynamic loader, which is one of `files`.
    pub loader_name: String,
    pub files: Vec<Library>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Library {
    /// The file name by which the loader looks for it.
    pub name: String,
    pub path: PathBuf,
}

impl SharedLibraries {
    /// `None` unless this machine has `ldd`, and all that the program needs.
    pub fn of(program: &Path) -> Option<SharedLibraries> {
        let mut ldd = Command::new("ldd");
        ldd.arg(std::path::absolute(program).ok()?).env_remove("LD_PRELOAD").stdin(Stdio::null());
        let output = ldd.output().ok().filter(|output| output.status.success())?;
        let mut libraries =
            SharedLibraries::from_listing(&String::from_utf8_lossy(&output.stdout))?;
        libraries.add_name_services();
        Some(libraries)
    }

    /// Each line of `ldd` is `NAME => PATH (ADDRESS)` or `PATH (ADDRESS)`. The kernel's own library
    /// has no path.
    pub fn from_listing(listing: &str) -> Option<SharedLibraries> {
        let mut files = Vec::new();
        for line in listing.lines().map(str::trim) {
            let entry = line.rsplit_once(" (0x").map_or(line, |(entry, _)| entry);
            let (name, path) = entry.split_once(" =>").unwrap_or((entry, entry));
            match path.trim() {
                "not found" => return None,
                path if path.starts_with('/') => {
                    let name = name.rsplit('/').next()?.to_owned();
                    files.push(Library { name, path: path.into() });
                }
                _ => {}
            }
        }
        let is_loader =
            |file: &&Library| ["ld-", "ld64."].iter().any(|it| file.name.starts_with(it));
        Some(SharedLibraries { loader_name: files.iter().find(is_loader)?.name.clone(), files })
    }

    fn add_name_services(&mut self) {
        let Some(glibc) = self.files.iter().find(|file| file.name == "libc.so.6").cloned() else {
            return;
        };
        for name in NAME_SERVICE_LIBRARIES {
            let path = glibc.path.with_file_name(name);
            if path.exists() && self.files.iter().all(|file| file.name != name) {
                self.files.push(Library { name: name.to_owned(), path });
            }
        }
    }
}
