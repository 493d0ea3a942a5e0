//! Builds a disk layout from spare devices with the system's own tools, and takes it down again.

use std::path::{Path, PathBuf};
use std::process::Command;

use iogauge_core::Refusal;
use iogauge_core::text::shell_word;
use iogauge_core::units::{KIB, MIB, parse_bytes};

use crate::process;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stripe {
    Md,
    Lvm,
    Btrfs,
}

/// A layout as it was asked for.
#[derive(Debug, Clone, PartialEq)]
pub struct Recipe {
    pub disks: usize,
    /// One disk needs none.
    stripe: Option<Stripe>,
    chunk_bytes: Option<u64>,
    /// `None` leaves the device raw.
    fs: Option<&'static str>,
    cluster_bytes: Option<u64>,
}

/// A command, and the one that undoes it.
#[derive(Debug, Clone)]
pub struct Step {
    pub run: Vec<String>,
    pub undo: Vec<Vec<String>>,
}

/// Words that are split at spaces, then paths that are not.
fn command(words: &str, paths: &[&str]) -> Vec<String> {
    words.split_whitespace().chain(paths.iter().copied()).map(Into::into).collect()
}

fn find_tool(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .chain(["/usr/sbin".into(), "/sbin".into()])
        .map(|dir| dir.join(name))
        .find(|tool| tool.is_file())
}

/// Whether the kernel has a driver, or may be able to load it.
fn has_driver(name: &str) -> bool {
    let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
    let is_loaded = [read("/proc/devices"), read("/proc/filesystems")]
        .iter()
        .any(|list| list.split_whitespace().any(|word| word == name));
    is_loaded || Path::new("/lib/modules").join(read("/proc/sys/kernel/osrelease").trim()).exists()
}

impl Stripe {
    fn lacks(self) -> Option<String> {
        let (tool, driver) = match self {
            Stripe::Md => ("mdadm", "md"),
            Stripe::Lvm => ("lvcreate", "device-mapper"),
            Stripe::Btrfs => ("mkfs.btrfs", "btrfs"),
        };
        let no_tool = find_tool(tool).is_none().then(|| format!("{tool} is not installed"));
        no_tool.or_else(|| {
            (!has_driver(driver)).then(|| format!("this kernel has no {driver} driver"))
        })
    }
}

fn power_of_two(
    key: &str,
    text: Option<&str>,
    least: u64,
    most: u64,
) -> Result<Option<u64>, Refusal> {
    let refuse = || {
        Refusal::new(
            format!("{key} cannot be {}", text.unwrap_or_default()),
            format!("use a power of two from {}KiB to {}KiB", least / KIB, most / KIB),
        )
    };
    let bytes = text.map(parse_bytes).transpose()?;
    bytes
        .map(|bytes| {
            Some(bytes)
                .filter(|bytes| bytes.is_power_of_two() && (least..=most).contains(bytes))
                .ok_or_else(refuse)
        })
        .transpose()
}

impl Recipe {
    /// `value_of` gives the layout keys that are set.
    pub fn new<'a>(
        value_of: impl Fn(&str) -> Option<&'a str>,
        spares: usize,
    ) -> Result<Recipe, Refusal> {
        let disks = value_of("disks")
            .map_or(Some(spares), |text| text.parse().ok())
            .filter(|disks| (1..=spares).contains(disks));
        let disks = disks.ok_or_else(|| {
            Refusal::new(
                format!("disks cannot be {}", value_of("disks").unwrap_or("0")),
                format!("use 1 to {spares}, the number of spare devices named as targets"),
            )
        })?;
        let formats =
            ["chunk", "fs", "cluster-size"].into_iter().find(|key| value_of(key).is_some());
        let stripe = match value_of("stripe").map(str::to_lowercase).as_deref() {
            None if disks == 1 && value_of("disks").is_none() && value_of("chunk").is_none() => {
                None
            }
            // The same for every disk count, so that the rows of a sweep differ only in that.
            None => [Stripe::Md, Stripe::Lvm, Stripe::Btrfs]
                .into_iter()
                .find(|s| s.lacks().is_none() && (*s != Stripe::Btrfs || formats.is_none()))
                .or((disks > 1 || value_of("chunk").is_some()).then_some(Stripe::Md)),
            Some("md") => Some(Stripe::Md),
            Some("lvm") => Some(Stripe::Lvm),
            Some("btrfs") => Some(Stripe::Btrfs),
            Some(other) => {
                return Err(Refusal::new(
                    format!("`{other}` is not a way to stripe"),
                    "use md, lvm or btrfs",
                ));
            }
        };
        if let (Some(Stripe::Btrfs), Some(key)) = (stripe, formats) {
            return Err(Refusal::new(
                format!("btrfs is its own file system with fixed chunks, so it takes no `{key}`"),
                "leave it out, or stripe with md or lvm",
            ));
        }
        let fs = match value_of("fs").map(str::to_lowercase).as_deref() {
            _ if stripe == Some(Stripe::Btrfs) => Some("btrfs"),
            None | Some("ext4") => Some("ext4"),
            Some("xfs") => Some("xfs"),
            Some("none") if value_of("cluster-size").is_none() => None,
            Some(other) => {
                return Err(Refusal::new(
                    format!("fs cannot be `{other}` here"),
                    "use ext4 or xfs; or none, without a cluster size",
                ));
            }
        };
        let chunk_bytes = power_of_two("chunk", value_of("chunk"), 4 * KIB, 4 * MIB)?;
        let cluster_bytes = power_of_two(
            "cluster-size",
            value_of("cluster-size"),
            KIB,
            if fs == Some("xfs") { 64 * KIB } else { MIB },
        )?;
        Ok(Recipe { disks, stripe, chunk_bytes, fs, cluster_bytes })
    }

    /// Refuses a layout that this machine cannot build.
    pub fn check_tools(&self) -> Result<(), Refusal> {
        if !cfg!(target_os = "linux") {
            return Err(Refusal::new(
                "iogauge builds layouts only on Linux",
                "build them with set-up commands, as the files in `examples` do",
            ));
        }
        if let Some(lack) = self.stripe.and_then(Stripe::lacks) {
            return Err(Refusal::new(
                format!("cannot stripe: {lack}"),
                "install it, or choose another of md, lvm and btrfs with --stripe",
            ));
        }
        let (steps, _) = self.steps(&["disk"], "name", "dir");
        match steps
            .iter()
            .flat_map(|step| step.undo.iter().chain([&step.run]))
            .find(|words| find_tool(&words[0]).is_none())
        {
            Some(words) => Err(Refusal::new(
                format!("{} is not installed", words[0]),
                "install it, or choose another layout",
            )),
            None if !is_root() => {
                Err(Refusal::new("only root can build disk layouts", "run the sweep with sudo"))
            }
            None => Ok(()),
        }
    }

    /// How messages call the layout.
    pub fn describe(&self) -> String {
        let stripe =
            self.stripe.and_then(|stripe| [Some("md"), Some("LVM"), None][stripe as usize]);
        format!(
            "{}{}",
            self.fs.unwrap_or("a raw device"),
            stripe.map(|stripe| format!(" on {stripe}")).unwrap_or_default()
        )
    }

    /// The steps that build the layout on `disks`, and the path to test then. `name` must be
    /// unique, and plain letters and digits.
    pub fn steps(&self, disks: &[&str], name: &str, mount_point: &str) -> (Vec<Step>, PathBuf) {
        let wipe = |devices: &[&str]| command("wipefs --all --quiet", devices);
        let step = |run, undo: &[Vec<String>]| Step { run, undo: undo.to_vec() };
        let (count, chunk_kib) = (disks.len(), self.chunk_bytes.unwrap_or(64 * KIB) / KIB);
        let mut steps = vec![step(wipe(disks), &[wipe(disks)])];
        let device = match self.stripe {
            Some(Stripe::Md) => {
                let array = format!("/dev/md/{name}");
                let create = format!(
                    "mdadm --create {array} --run --force --level=0 --chunk={chunk_kib} --raid-devices={count}"
                );
                steps.push(step(command(&create, disks), &[command("mdadm --stop", &[&array])]));
                array
            }
            Some(Stripe::Lvm) => {
                let stripes = if count > 1 {
                    format!("--stripes {count} --stripesize {chunk_kib}k")
                } else {
                    String::new()
                };
                steps.push(step(
                    command(&format!("vgcreate --yes {name}"), disks),
                    &[command("vgremove --force --yes", &[name]), command("pvremove --yes", disks)],
                ));
                steps.push(step(
                    command(
                        &format!("lvcreate --yes --extents 100%FREE --name test {stripes}"),
                        &[name],
                    ),
                    &[],
                ));
                format!("/dev/mapper/{name}-test")
            }
            Some(Stripe::Btrfs) | None => disks[0].to_owned(),
        };
        let Some(fs) = self.fs else {
            // A stripe of the same shape brings the last one's file system back to life.
            steps.push(step(wipe(&[&device]), &[]));
            return (steps, device.into());
        };
        // No discards, and no work left for the background, since either would skew the first run.
        let (make, options) = match (fs, self.cluster_bytes.unwrap_or(4 * KIB)) {
            ("btrfs", _) => {
                let members: String = disks.iter().map(|disk| format!(",device={disk}")).collect();
                (
                    format!(
                        "mkfs.btrfs -q -f -K -d {}",
                        if count > 1 { "raid0" } else { "single" }
                    ),
                    format!("nodatacow,nodiscard{members}"),
                )
            }
            ("xfs", bytes) => {
                (format!("mkfs.xfs -q -f -K -b size={bytes}"), "nodiscard".to_owned())
            }
            (_, bytes @ ..=4096) => {
                (format!("mkfs.ext4 -q -F -E nodiscard -b {bytes}"), "noinit_itable".to_owned())
            }
            (_, bytes) => (
                format!("mkfs.ext4 -q -F -E nodiscard -b 4096 -O bigalloc -C {bytes}"),
                "noinit_itable".to_owned(),
            ),
        };
        let whole = [device.as_str()];
        steps.push(step(command(&make, if fs == "btrfs" { disks } else { &whole }), &[]));
        steps.push(step(
            command(&format!("mount -t {fs} -o"), &[&options, &device, mount_point]),
            &[command("umount", &[mount_point])],
        ));
        (steps, mount_point.into())
    }
}

/// A command as it could be typed.
pub fn show(words: &[String]) -> String {
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// Runs one of a layout's commands.
pub fn execute(words: &[String]) -> Result<(), String> {
    let (tool, args) = words.split_first().ok_or("an empty command")?;
    let mut command = Command::new(find_tool(tool).unwrap_or_else(|| tool.into()));
    process::run_to_its_end(command.args(args)).map_err(|why| format!("`{}` {why}", show(words)))
}

fn is_root() -> bool {
    #[cfg(unix)]
    return rustix::process::geteuid().is_root();
    #[cfg(not(unix))]
    false
}
