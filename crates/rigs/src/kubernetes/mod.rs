//! A real Kubernetes cluster of one node, with real pods, in Linux namespaces of its own.
//!
//! Its programs come from the folder that `IOGAUGE_KUBERNETES` names, which `.ci/install-kubernetes`
//! fills. It has no network beyond itself, no DNS, and no control groups, so a pod's limits have
//! no effect.
//!
//! | Storage class | Its volumes |
//! |---|---|
//! | `standard`, the default | ext4, or a raw device in block mode, in memory and of exactly the claimed size |
//! | `retained` | The same, with the reclaim policy Retain |
//! | `shared` | The only ones that can be ReadWriteMany |
//! | `slow`, `fast` | Directories on one device, which has the cap in [`Kubernetes::CAPPED_CLASSES`] |
//! | `stuck` | None, because its provisioner does not run |

mod namespace;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

pub use namespace::Namespace;

use crate::container_image::ContainerImage;
use crate::device_cap::DeviceCap;
use crate::loop_device::LoopDevice;
use crate::temporary;

const SCRIPTS: [(&str, &str); 3] = [
    ("supervisor.sh", include_str!("supervisor.sh")),
    ("node.sh", include_str!("node.sh")),
    ("provisioner.sh", include_str!("provisioner.sh")),
];
const CAPPED_DEVICE_MIB: u64 = 4096;
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const SHOWN_LOG_LINES: usize = 8;

#[derive(Debug)]
pub struct Kubernetes {
    programs_dir: PathBuf,
    /// It runs until its standard input is closed.
    supervisor: Child,
    dir: TempDir,
    _capped_devices: Vec<(DeviceCap, LoopDevice)>,
}

impl Kubernetes {
    /// Stands in for the image that iogauge uses by default. It also has the libraries of the
    /// program under test, which is not static in a debug build.
    pub const STOCK_IMAGE: &str = "docker.io/library/busybox:1.37";
    /// A program that needs shared libraries cannot run in this image.
    pub const IMAGE_WITHOUT_LIBRARIES: &str = "localhost/static-busybox:1";
    /// Pods can reach this address, and nothing beyond it.
    pub const NODE_ADDRESS: &str = "10.99.0.1";
    /// Each class, with the IOPS of its reads and of its writes.
    pub const CAPPED_CLASSES: [(&str, u32); 2] = [("slow", 200), ("fast", 600)];

    /// Starts a cluster that also has [`ContainerImage::IOGAUGE`], made from the program `iogauge`.
    pub fn start(iogauge: &Path) -> Result<Kubernetes> {
        let programs_dir = std::env::var_os("IOGAUGE_KUBERNETES")
            .context("set IOGAUGE_KUBERNETES to a folder that .ci/install-kubernetes has filled")?;
        let programs_dir = fs::canonicalize(programs_dir)?;
        // Kubelet needs a folder on a real disk.
        let dir = temporary().tempdir_in("/var/tmp")?;
        for (name, script) in SCRIPTS {
            fs::write(dir.path().join(name), script)?;
        }
        write_images(&dir.path().join("images"), iogauge)?;
        namespace::write_kubeconfig(dir.path(), namespace::ADMINISTRATOR, "default")?;
        let capped_devices = create_capped_devices(&dir.path().join("capped-classes"))?;

        let log = File::create(dir.path().join("node.log"))?;
        // The empty environment keeps proxies and other clusters' settings out.
        let supervisor = Command::new("bash")
            .arg("supervisor.sh")
            .current_dir(&dir)
            .env_clear()
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .env("IOGAUGE_KUBERNETES", &programs_dir)
            .env("SANDBOX_IMAGE", Self::IMAGE_WITHOUT_LIBRARIES)
            .stdin(Stdio::piped())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()?;
        let mut cluster =
            Kubernetes { programs_dir, supervisor, dir, _capped_devices: capped_devices };
        // The node gives up by itself if a step takes too long.
        while !cluster.dir.path().join("ready").exists() {
            if cluster.supervisor.try_wait()?.is_some() {
                bail!("the cluster did not start:\n{}", cluster.ends_of_logs());
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(cluster)
    }

    /// Creates a namespace that enforces the restricted level of pod security, and a user of the
    /// same name who has no permissions yet.
    pub fn create_namespace(&self, name: &str) -> Result<Namespace<'_>> {
        Namespace::create(self, name)
    }

    /// The path by which this process reaches an absolute path of the node.
    pub fn path_on_node(&self, path: &str) -> Result<PathBuf> {
        Ok(format!("/proc/{}/root{path}", self.node_process_id()?).into())
    }

    pub(crate) fn node_process_id(&self) -> Result<u32> {
        Ok(fs::read_to_string(self.dir.path().join("node.pid"))?.trim().parse()?)
    }

    /// The arguments to put before a command so that its `kubectl` can reach only this cluster.
    fn command_prefix(&self, kubeconfig: &Path) -> Result<Vec<String>> {
        let search_path = std::env::var("PATH")?;
        Ok(vec![
            "nsenter".to_owned(),
            format!("--net=/proc/{}/ns/net", self.node_process_id()?),
            "env".to_owned(),
            format!("PATH={}:{search_path}", self.programs_dir.join("conda/bin").display()),
            format!("KUBECONFIG={}", kubeconfig.display()),
            format!("KUBECACHEDIR={}", self.dir.path().join("kubectl-cache").display()),
        ])
    }

    fn ends_of_logs(&self) -> String {
        let logs = fs::read_dir(self.dir.path().join("logs")).into_iter().flatten().flatten();
        let mut text = String::new();
        for path in logs.map(|entry| entry.path()).chain([self.dir.path().join("node.log")]) {
            let log = fs::read_to_string(&path).unwrap_or_default();
            let lines: Vec<&str> = log.lines().collect();
            let end = lines[lines.len().saturating_sub(SHOWN_LOG_LINES)..].join("\n");
            text += &format!("== {}\n{end}\n", path.display());
        }
        text
    }
}

impl Drop for Kubernetes {
    fn drop(&mut self) {
        // This closes the supervisor's standard input first.
        let _ = self.supervisor.wait();
    }
}

fn write_images(folder: &Path, iogauge: &Path) -> Result<()> {
    // The image without libraries also holds each pod's namespaces open.
    let wait_forever = ["sleep", "2147483647"];
    let images = [
        ContainerImage::of_iogauge(iogauge)?.with_libraries_of(iogauge)?,
        ContainerImage::of_busybox(Kubernetes::STOCK_IMAGE, &["sh"])?.with_libraries_of(iogauge)?,
        ContainerImage::of_busybox(Kubernetes::IMAGE_WITHOUT_LIBRARIES, &wait_forever)?,
    ];
    fs::create_dir(folder)?;
    for (index, image) in images.iter().enumerate() {
        fs::write(folder.join(format!("{index}.tar")), image.to_archive()?)?;
    }
    Ok(())
}

/// Also lists them in `list_file`, for the provisioner.
fn create_capped_devices(list_file: &Path) -> Result<Vec<(DeviceCap, LoopDevice)>> {
    let mut devices = Vec::new();
    let mut list = String::new();
    for (class, iops) in Kubernetes::CAPPED_CLASSES {
        let device = LoopDevice::new(CAPPED_DEVICE_MIB)?;
        list += &format!("{class} {iops} {}\n", device.path);
        devices.push((DeviceCap::new(&device, iops)?, device));
    }
    fs::write(list_file, list)?;
    Ok(devices)
}
