//! One tree of objects, as its store and its workers share it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::dataset::{ObjectContents, TreeState};

/// Failed operations that are retried could otherwise leave a message for every object.
const MAX_REMEMBERED_FAILURES: usize = 4096;

#[derive(Debug)]
pub struct ObjectTree {
    /// Its name within the work prefix.
    pub name: String,
    /// What all of its keys start with.
    pub key_prefix: String,
    pub entries: Arc<TreeState>,
    pub contents: Arc<ObjectContents>,
    /// Once this is set, the workers drop their operations in flight.
    pub is_abandoned: AtomicBool,
    /// The entries that may have an upload which was started and never completed.
    unfinished_uploads: Mutex<BTreeSet<u64>>,
    /// Why the latest failed operation on an entry was given up.
    failures: Mutex<BTreeMap<u64, String>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ObjectTree {
    pub fn new(
        work_prefix: &str,
        name: String,
        entries: Arc<TreeState>,
        contents: Arc<ObjectContents>,
    ) -> ObjectTree {
        ObjectTree {
            key_prefix: format!("{work_prefix}{name}"),
            name,
            entries,
            contents,
            is_abandoned: AtomicBool::new(false),
            unfinished_uploads: Mutex::default(),
            failures: Mutex::default(),
        }
    }

    pub fn unfinished_uploads(&self) -> MutexGuard<'_, BTreeSet<u64>> {
        lock(&self.unfinished_uploads)
    }

    pub fn record_failure(&self, entry_index: u64, description: String) {
        let mut failures = lock(&self.failures);
        if failures.len() >= MAX_REMEMBERED_FAILURES {
            failures.pop_first();
        }
        failures.insert(entry_index, description);
    }

    pub fn failure_of(&self, entry_index: u64) -> Option<String> {
        lock(&self.failures).get(&entry_index).cloned()
    }
}
