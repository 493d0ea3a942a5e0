//! Whether a file or device is in use, under any of its names.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::devices::block_dir;
use super::mounts::{Mount, unescape};
use super::{System, file};
use crate::{Identity, Inspected};

/// Everything that can have a claim on storage.
struct Users<'a> {
    system: &'a System,
    mounts: Vec<Mount>,
    swaps: Vec<PathBuf>,
    loops: Vec<Loop>,
    /// Loop devices whose file cannot be told.
    obscure: Vec<String>,
}

struct Loop {
    name: String,
    backing: Identity,
}

impl System {
    /// How the target is in use, if it is. The error says why that cannot be determined.
    pub(crate) fn use_of(&self, target: &Inspected) -> Result<Option<String>, String> {
        match target.identity {
            Identity::Device(number) => {
                let name = self
                    .device_numbered(&file::major_minor(number))
                    .ok_or("sysfs does not list it")?;
                self.use_of_device(&name)
            }
            inode => {
                let users = self.users()?;
                // A container sees all the host's loop devices. Only one that fits is in question.
                let number = |name: &str, file: &str| {
                    self.read(block_dir(name).join(file))?.parse::<u64>().ok()
                };
                let fits = |name: &&String| {
                    number(name, "size")
                        == Some(
                            target
                                .target
                                .size_bytes
                                .saturating_sub(number(name, "loop/offset").unwrap_or(0))
                                / 512,
                        )
                };
                match users.obscure.iter().find(fits) {
                    Some(name) => Err(format!(
                        "{name} has its size, and the file behind that cannot be examined"
                    )),
                    None => Ok(users.of_file(inode, None)),
                }
            }
        }
    }

    pub(super) fn use_of_device(&self, name: &str) -> Result<Option<String>, String> {
        let users = self.users()?;
        Ok(users.of_device(name, None).or_else(|| users.below(name, 0)))
    }

    fn users(&self) -> Result<Users<'_>, String> {
        let mounts = self.mounts().ok_or("the mount table cannot be read")?;
        let swaps = match std::fs::read(self.path("/proc/swaps")) {
            // A kernel without swap has no such file.
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            other => other.map_err(|error| format!("/proc/swaps cannot be read: {error}"))?,
        };
        let swaps = swaps.split(|byte| *byte == b'\n').skip(1);
        let swaps = swaps.filter_map(|line| {
            line.split(u8::is_ascii_whitespace).next().filter(|f| !f.is_empty())
        });
        if !self.path("/sys/class/block").is_dir() {
            return Err("sysfs cannot be read".into());
        }
        let (mut loops, mut obscure) = (Vec::new(), Vec::new());
        for name in self.list("/sys/class/block") {
            let Some(path) = self.read(block_dir(&name).join("loop/backing_file")) else {
                continue;
            };
            // The path can be stale, or from another mount namespace; the driver knows the inode.
            match file::loop_backing(&self.path(format!("/dev/{name}")))
                .or_else(|_| file::identity_at(&self.path(&path)))
            {
                Ok(backing) => loops.push(Loop { name, backing }),
                Err(_) => obscure.push(name),
            }
        }
        Ok(Users { system: self, mounts, swaps: swaps.map(unescape).collect(), loops, obscure })
    }
}

impl Users<'_> {
    /// `except` is the loop device through which the file is being reached.
    fn of_file(&self, identity: Identity, except: Option<&str>) -> Option<String> {
        let is_it = |path: &PathBuf| {
            file::identity_at(&self.system.path(path)).is_ok_and(|id| id == identity)
        };
        if self.swaps.iter().any(is_it) {
            return Some("it is an active swap file".into());
        }
        let user =
            self.loops.iter().find(|l| l.backing == identity && Some(l.name.as_str()) != except)?;
        Some(format!("it is the backing file of {}", user.name))
    }

    fn of_device(&self, name: &str, except: Option<&str>) -> Option<String> {
        let whole = std::iter::once(name.to_owned()).chain(self.system.partitions_of(name));
        // A partition also goes with its disk, if something uses that as a whole.
        whole.chain(self.system.disk_of(name)).find_map(|part| self.of_one_device(&part, except))
    }

    fn of_one_device(&self, name: &str, except: Option<&str>) -> Option<String> {
        let system = self.system;
        if let Some(mount) =
            self.mounts.iter().find(|m| system.devices_of_mount(m).iter().any(|d| d == name))
        {
            return Some(format!("{name} is mounted at {}", mount.point.display()));
        }
        if let Some(holder) = system.list(block_dir(name).join("holders")).first() {
            return Some(format!("{name} is part of {holder}"));
        }
        if self.swaps.iter().any(|path| system.device_at(Path::new(path)).as_deref() == Some(name))
        {
            return Some(format!("{name} is active swap space"));
        }
        let is_over_it = |l: &&Loop| {
            self.device_name(l.backing).as_deref() == Some(name) && Some(l.name.as_str()) != except
        };
        self.loops.iter().find(is_over_it).map(|l| format!("{name} is behind {}", l.name))
    }

    /// A loop device is one more name for what is behind it.
    fn below(&self, name: &str, layer: usize) -> Option<String> {
        let disk = self.system.disk_of(name).unwrap_or_else(|| name.to_owned());
        let backing = self.loops.iter().find(|l| l.name == disk).filter(|_| layer < 16)?.backing;
        let how = match self.device_name(backing) {
            Some(device) => {
                self.of_device(&device, Some(&disk)).or_else(|| self.below(&device, layer + 1))
            }
            None => self.of_file(backing, Some(&disk)),
        };
        how.map(|how| format!("what is behind {disk} has another user ({how})"))
    }

    fn device_name(&self, identity: Identity) -> Option<String> {
        match identity {
            Identity::Device(number) => self.system.device_numbered(&file::major_minor(number)),
            Identity::Inode { .. } => None,
        }
    }
}
