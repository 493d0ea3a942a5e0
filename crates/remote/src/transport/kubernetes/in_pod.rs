//! What iogauge does inside a pod.
//!
//! The agent is started with `kubectl exec`, so it is not the pod's main process. The main process
//! only waits for it. The two tell each other of their ends through files in the pod's directory.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use iogauge_core::runner::Cancel;
use iogauge_core::{Error, Refusal};
use iogauge_host::Permission;
use iogauge_host::prelude::*;

use super::targets::{VOLUME_DEVICE, VOLUME_DIRECTORY};

/// The command of the pod's main process.
pub const WAIT_COMMAND: &str = "wait-for-agent";
/// An empty directory that the pod may write to.
pub const POD_DIRECTORY: &str = "/iogauge";
/// It is set only in iogauge's own pods.
pub const POD_DIRECTORY_VARIABLE: &str = "IOGAUGE_POD_DIRECTORY";
/// The agent keeps this file locked for as long as it lives.
const AGENT_LOCK: &str = "agent.lock";
/// The main process creates this file when the pod is being deleted.
const STOP_REQUEST: &str = "stop";
const POLL_INTERVAL: Duration = Duration::from_millis(200);

fn pod_directory() -> Option<PathBuf> {
    std::env::var_os(POD_DIRECTORY_VARIABLE).map(PathBuf::from)
}

/// Returns when the agent has ended. The signal that stops a pod reaches only its main process, so
/// this passes it on, and the agent can still remove its files.
pub fn wait_for_agent(cancel: &Cancel) -> Result<(), Error> {
    let directory = pod_directory().ok_or_else(|| {
        Refusal::new("this command runs only in iogauge's own pods", "see `iogauge --help`")
    })?;
    loop {
        match File::open(directory.join(AGENT_LOCK)) {
            Ok(lock) if lock.try_lock_shared().is_ok() => return Ok(()),
            Ok(_) if cancel.is_requested() => _ = File::create(directory.join(STOP_REQUEST)),
            Err(_) if cancel.is_requested() => return Ok(()),
            _ => {}
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// In a pod, makes the pod end with this agent, and this agent stop with the pod.
pub fn tie_pod_to_agent(cancel: &Cancel) -> io::Result<()> {
    let Some(directory) = pod_directory() else { return Ok(()) };
    // The file gets its name only when it is locked, or the main process could take it first.
    let draft_path = directory.join("agent.draft");
    let lock = File::create(&draft_path)?;
    lock.lock()?;
    fs::rename(draft_path, directory.join(AGENT_LOCK))?;

    let cancel = cancel.clone();
    std::thread::Builder::new().name("iogauge-pod".into()).spawn(move || {
        let _held_until_exit = lock;
        loop {
            if directory.join(STOP_REQUEST).exists() {
                cancel.request();
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    })?;
    Ok(())
}

/// If a pod may not use its volume, the usual advice to run as another user does not say how.
pub fn advise_on_access(refusal: Refusal, targets: &[PathBuf]) -> Refusal {
    let is_denied =
        |path: &Path| path.exists() && System::check_access(path, Permission::ReadWrite).is_err();
    let Some(target) = targets.iter().find(|target| pod_directory().is_some() && is_denied(target))
    else {
        return refusal;
    };
    let fix = if target.to_string_lossy().starts_with(VOLUME_DEVICE) {
        "a pod that is not root can open a block volume only if the node's container runtime has \
         `device_ownership_from_security_context = true`, or if --run-as names the device's group"
    } else if target.starts_with(VOLUME_DIRECTORY) {
        "give --run-as the UID:GID that owns the volume; or give --fs-group, with which Kubernetes \
         changes the group of every file in it"
    } else {
        return refusal;
    };
    Refusal { fix: fix.to_owned(), ..refusal }
}
