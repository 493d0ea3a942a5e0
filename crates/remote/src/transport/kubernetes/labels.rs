//! The names and labels by which iogauge knows its own objects, and who made them.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use iogauge_core::Refusal;
use iogauge_host::prelude::*;
use ring::digest::{SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::{Value, json};

use super::object::Object;
use crate::to_hex;

pub const NAME_PREFIX: &str = "iogauge-";
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
pub const RUN_LABEL: &str = "iogauge/run";
pub const OWNER_LABEL: &str = "iogauge/owner";
/// The index of a pod, on the pod and on its claim.
pub const POD_LABEL: &str = "iogauge/pod";
/// On a claim that `--keep` left. The claims that belong together have the same value.
pub const KEPT_LABEL: &str = "iogauge/kept";
/// On a kept claim, how many pods its last run had.
pub const POD_COUNT_ANNOTATION: &str = "iogauge/pods";
/// Selects the objects of every run.
pub const ALL_RUNS_SELECTOR: &str = "--selector=app.kubernetes.io/managed-by=iogauge,iogauge/run";
const ID_BYTES: usize = 5;

/// A label cannot hold just any text, so it holds this.
pub fn short_digest(text: &str) -> String {
    to_hex(&digest(&SHA256, text.as_bytes()).as_ref()[..ID_BYTES])
}

/// Stands for this user on this machine. A login to the cluster is often shared by many people.
pub fn this_owner() -> String {
    let user = ["USER", "USERNAME", "LOGNAME"].into_iter().find_map(|it| std::env::var(it).ok());
    let hostname = System::live().environment().hostname;
    short_digest(&format!("{}@{}", user.unwrap_or_default(), hostname.unwrap_or_default()))
}

/// The run that made an object. It is `None` unless both the labels and the name are iogauge's,
/// because a copy of an object has its labels too.
pub fn run_of(object: &Object) -> Option<&str> {
    let is_ours =
        object.label(MANAGED_BY_LABEL) == Some("iogauge") && object.name().starts_with(NAME_PREFIX);
    object.label(RUN_LABEL).filter(|_| is_ours)
}

/// One start of a set of pods.
#[derive(Debug, Clone)]
pub struct RunIdentity {
    pub id: String,
    pub owner: String,
}

impl RunIdentity {
    pub fn new() -> Result<RunIdentity, Refusal> {
        let mut bytes = [0; ID_BYTES];
        SystemRandom::new().fill(&mut bytes).map_err(|_| {
            Refusal::new("the system gives no random numbers for a name", "try again")
        })?;
        Ok(RunIdentity { id: to_hex(&bytes), owner: this_owner() })
    }

    /// The names of its Jobs and pods start with this.
    pub fn name(&self) -> String {
        format!("{NAME_PREFIX}{}", self.id)
    }

    pub fn job_name(&self, pod_index: usize) -> String {
        format!("{}-{pod_index}", self.name())
    }

    pub fn labels(&self, pod_index: usize) -> Value {
        json!({
            MANAGED_BY_LABEL: "iogauge",
            RUN_LABEL: self.id,
            OWNER_LABEL: self.owner,
            POD_LABEL: pod_index.to_string(),
        })
    }

    /// Selects its objects, except for the claims that are kept.
    pub fn selector(&self) -> String {
        format!("{ALL_RUNS_SELECTOR}={},!{KEPT_LABEL}", self.id)
    }
}

/// A local file that a coordinator keeps locked, by which `clean` can tell that it was killed.
#[derive(Debug)]
pub struct CoordinatorLock {
    path: PathBuf,
    _file: File,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoordinatorState {
    Running,
    Dead,
    /// It may run on another machine.
    Unknown,
}

impl CoordinatorLock {
    /// Without the lock, `clean` only has to wait until the cluster has ended the Jobs.
    pub fn take(run_id: &str) -> Option<CoordinatorLock> {
        let path = Self::path(run_id);
        let lock = CoordinatorLock { _file: File::create_new(&path).ok()?, path };
        lock._file.try_lock().is_ok().then_some(lock)
    }

    pub fn state(run_id: &str) -> CoordinatorState {
        match File::open(Self::path(run_id)).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => CoordinatorState::Dead,
            Ok(Err(TryLockError::WouldBlock)) => CoordinatorState::Running,
            _ => CoordinatorState::Unknown,
        }
    }

    pub fn remove_of_dead(run_id: &str) {
        if Self::state(run_id) == CoordinatorState::Dead {
            let _ = fs::remove_file(Self::path(run_id));
        }
    }

    /// The value of a label never holds a slash.
    fn path(run_id: &str) -> PathBuf {
        std::env::temp_dir().join(format!("iogauge-pods-{run_id}.lock"))
    }
}

impl Drop for CoordinatorLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
