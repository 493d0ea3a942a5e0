//! Builds a container image of one layer, without a container engine.
//!
//! The archive is an OCI image layout. The same files always give the same bytes, because nothing
//! in it depends on the time, the user or the order in which files were added.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tar::EntryType;

use crate::tool::run_tool;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Kubernetes can tell that a user is not root only from a number.
const UNPRIVILEGED_USER: &str = "65532:65532";
const SEARCH_PATH: &str = "PATH=/usr/local/bin:/usr/bin:/bin";
/// Anyone may create files, because a pod may be given any user.
const SHARED_FOLDER_MODE: u32 = 0o1777;
const PROGRAM_MODE: u32 = 0o755;

const INDEX_TYPE: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIGURATION_TYPE: &str = "application/vnd.oci.image.config.v1+json";
const LAYER_TYPE: &str = "application/vnd.oci.image.layer.v1.tar";

#[derive(Debug)]
enum Entry {
    Folder { mode: u32 },
    File { mode: u32, contents: Vec<u8> },
    Link { target: PathBuf },
}

/// The entries of a tar archive, by their relative paths.
#[derive(Debug, Default)]
struct Tree(BTreeMap<PathBuf, Entry>);

impl Tree {
    fn add(&mut self, path: impl AsRef<Path>, entry: Entry) {
        let path = path.as_ref();
        for folder in path.ancestors().skip(1).filter(|folder| *folder != Path::new("")) {
            self.0.entry(folder.to_owned()).or_insert(Entry::Folder { mode: 0o755 });
        }
        self.0.insert(path.to_owned(), entry);
    }

    fn add_data(&mut self, path: &str, contents: impl Into<Vec<u8>>) {
        self.add(path, Entry::File { mode: 0o644, contents: contents.into() });
    }

    fn add_program(&mut self, path: &str, source: &Path) -> Result<()> {
        let contents =
            fs::read(source).with_context(|| format!("cannot read {}", source.display()))?;
        self.add(path, Entry::File { mode: PROGRAM_MODE, contents });
        Ok(())
    }

    /// Adds a file that is named by its digest.
    fn add_blob(&mut self, media_type: &'static str, contents: impl Into<Vec<u8>>) -> Blob {
        let contents = contents.into();
        let digest = ring::digest::digest(&ring::digest::SHA256, &contents);
        let sha256 = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        let blob = Blob { media_type, sha256, size_bytes: contents.len() };
        self.add_data(&blob.path(), contents);
        blob
    }

    fn to_tar(&self) -> Result<Vec<u8>> {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, entry) in &self.0 {
            let mut header = tar::Header::new_ustar();
            let (entry_type, mode, contents) = match entry {
                Entry::Folder { mode } => (EntryType::Directory, *mode, &[][..]),
                Entry::File { mode, contents } => (EntryType::Regular, *mode, &contents[..]),
                Entry::Link { target } => {
                    header.set_link_name(target)?;
                    (EntryType::Symlink, 0o777, &[][..])
                }
            };
            header.set_entry_type(entry_type);
            header.set_mode(mode);
            header.set_size(contents.len() as u64);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(0);
            archive.append_data(&mut header, path, contents)?;
        }
        Ok(archive.into_inner()?)
    }
}

struct Blob {
    media_type: &'static str,
    sha256: String,
    size_bytes: usize,
}

impl Blob {
    fn path(&self) -> String {
        format!("blobs/sha256/{}", self.sha256)
    }

    fn digest(&self) -> String {
        format!("sha256:{}", self.sha256)
    }

    fn descriptor(&self) -> Value {
        json!({ "mediaType": self.media_type, "digest": self.digest(), "size": self.size_bytes })
    }
}

#[derive(Debug)]
pub struct ContainerImage {
    /// With its registry and its tag.
    name: String,
    files: Tree,
    /// How a container is started from it.
    settings: Value,
}

impl ContainerImage {
    /// The name of the project's own image.
    pub const IOGAUGE: &str = concat!("localhost/iogauge:", env!("CARGO_PKG_VERSION"));

    /// The project's own image. It has no libraries, so `program` must be linked statically.
    pub fn of_iogauge(program: &Path) -> Result<ContainerImage> {
        let mut files = Tree::default();
        files.add_program("usr/local/bin/iogauge", program)?;
        files.add_data("licenses/LICENSE-APACHE", include_str!("../../../LICENSE-APACHE"));
        files.add_data("licenses/LICENSE-MIT", include_str!("../../../LICENSE-MIT"));
        for folder in ["results", "tmp"] {
            files.add(folder, Entry::Folder { mode: SHARED_FOLDER_MODE });
        }
        let settings = json!({
            "User": UNPRIVILEGED_USER,
            "Entrypoint": ["iogauge"],
            "Env": [SEARCH_PATH, "IOGAUGE_RESULTS=/results"],
            "WorkingDir": "/results",
            "Labels": {
                "org.opencontainers.image.title": "iogauge",
                "org.opencontainers.image.description":
                    "A storage performance tester that checks its own numbers",
                "org.opencontainers.image.version": VERSION,
                "org.opencontainers.image.licenses": env!("CARGO_PKG_LICENSE"),
            },
        });
        Ok(ContainerImage { name: Self::IOGAUGE.to_owned(), files, settings })
    }

    /// This machine's static busybox, with a link for each of its commands. Like the stock image,
    /// it runs as root unless it is told otherwise.
    pub fn of_busybox(name: &str, command: &[&str]) -> Result<ContainerImage> {
        let mut files = Tree::default();
        for applet in run_tool("/bin/busybox", ["--list"])?.lines() {
            files.add(Path::new("bin").join(applet), Entry::Link { target: "busybox".into() });
        }
        files.add_program("bin/busybox", Path::new("/bin/busybox"))?;
        files.add("tmp", Entry::Folder { mode: SHARED_FOLDER_MODE });
        let settings = json!({ "Cmd": command, "Env": [SEARCH_PATH] });
        Ok(ContainerImage { name: name.to_owned(), files, settings })
    }

    /// Adds the shared libraries that `program` needs, which are none if it is static.
    pub fn with_libraries_of(mut self, program: &Path) -> Result<ContainerImage> {
        // ldd fails for some static programs.
        let libraries = run_tool("ldd", [program]).unwrap_or_default();
        for word in libraries.split_whitespace() {
            if let Some(relative_path) = word.strip_prefix('/') {
                self.files.add_program(relative_path, Path::new(word))?;
            }
        }
        Ok(self)
    }

    /// The archive that `podman load`, `docker load` and `ctr images import` read.
    pub fn to_archive(&self) -> Result<Vec<u8>> {
        let platform = json!({ "os": "linux", "architecture": architecture() });
        let mut layout = Tree::default();
        let layer = layout.add_blob(LAYER_TYPE, self.files.to_tar()?);

        let mut configuration = platform.clone();
        configuration["created"] = "1970-01-01T00:00:00Z".into();
        configuration["config"] = self.settings.clone();
        configuration["rootfs"] = json!({ "type": "layers", "diff_ids": [layer.digest()] });
        let configuration = layout.add_blob(CONFIGURATION_TYPE, configuration.to_string());

        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": configuration.descriptor(),
            "layers": [layer.descriptor()],
        });
        let mut image = layout.add_blob(MANIFEST_TYPE, manifest.to_string()).descriptor();
        image["platform"] = platform;
        image["annotations"] = json!({
            "io.containerd.image.name": self.name,
            "org.opencontainers.image.ref.name": self.name,
        });
        let index = json!({ "schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": [image] });
        layout.add_data("index.json", index.to_string());
        layout.add_data("oci-layout", json!({ "imageLayoutVersion": "1.0.0" }).to_string());

        // Docker reads this file instead of the index, unless it keeps its images in containerd.
        let docker_manifest = json!([{
            "Config": configuration.path(),
            "RepoTags": [self.name],
            "Layers": [layer.path()],
        }]);
        layout.add_data("manifest.json", docker_manifest.to_string());
        layout.to_tar()
    }
}

/// Images name architectures as Go does.
fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        "loongarch64" => "loong64",
        "powerpc64" if cfg!(target_endian = "little") => "ppc64le",
        "powerpc64" => "ppc64",
        same => same,
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn the_archive_depends_only_on_the_bytes_of_the_program() {
        let archive_of = |contents: &str, modified_s: u64| {
            let program = tempfile::NamedTempFile::new().unwrap();
            fs::write(&program, contents).unwrap();
            let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(modified_s);
            program.as_file().set_modified(modified).unwrap();
            ContainerImage::of_iogauge(program.path()).unwrap().to_archive().unwrap()
        };
        assert!(archive_of("one", 1) == archive_of("one", 1_000_000));
        assert!(archive_of("one", 1) != archive_of("two", 1));
    }
}
