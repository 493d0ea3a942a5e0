//! What the runner asks of every kind of storage.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use iogauge_core::runner::{Cancel, Sink};
use iogauge_core::schema::v1::bucket::RequestPlan;
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::schema::v1::evidence::DeviceCounts;
use iogauge_core::workload::FlushKind;
use iogauge_core::{Error, Refusal};
use iogauge_host::{Access, Permission};

use crate::assignment::Assignment;
use crate::capabilities::Capabilities;
use crate::dataset::TreeState;
use crate::layout::TestLayout;
use crate::worker::BackendFactory;

/// One target of a run. The runner calls the methods roughly in the order in which they stand here.
pub trait Store: std::fmt::Debug {
    /// What inspecting the target found. Plans and results show this.
    fn target(&self) -> &Target;

    fn capabilities(&self) -> Capabilities;

    /// Applies the safety rules for reading the target, or for reading and writing it. This must
    /// change nothing on the target.
    fn authorize(&mut self, _permission: Permission) -> Result<(), Refusal> {
        Ok(())
    }

    /// Whether `authorize` has allowed the run to overwrite data that iogauge did not make.
    fn overwrites_existing_data(&self) -> bool {
        false
    }

    /// The requests that the command would make, if the store is one that may bill them. `datasets`
    /// are those that it has to create.
    fn plan_requests(
        &self,
        _store_index: usize,
        _datasets: &[&Assignment],
        _layouts: &[TestLayout],
    ) -> Option<RequestPlan> {
        None
    }

    /// This is `Some` for a store in which each dataset has to be created before it can be used.
    fn datasets(&self) -> Option<&dyn DatasetStore> {
        None
    }

    /// The same as [`Store::datasets`], for changing them.
    fn datasets_mut(&mut self) -> Option<&mut dyn DatasetStore> {
        None
    }

    /// How much of a working set has never been written, or `None` if that cannot be known.
    fn unwritten_bytes(&self, assignment: &Assignment) -> Option<u64>;

    /// Opens a working set for the workers, in the way that the assignment's `access` says.
    fn open(&self, assignment: &Assignment) -> Result<Arc<dyn BackendFactory>, Error>;

    /// Returns how to open the working set so that no cache of this machine serves its reads. The
    /// store may empty its caches to achieve that.
    fn bypass_cache(&self, _assignment: &Assignment) -> Access {
        Access { direct: true, ..Access::default() }
    }

    /// Reads from a store that is one range of bytes, outside any run. This is how saved states
    /// are matched to a device whose name has changed.
    fn read_at(&self, _buffer: &mut [u8], _offset: u64) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The running totals of counters that only the store can read, by device name. The operating
    /// system's counters for the target's `devices` are read in any case.
    fn counters(&self) -> BTreeMap<String, DeviceCounts> {
        BTreeMap::new()
    }

    /// The name by which messages refer to one file of a working set.
    fn file_name(&self, _assignment: &Assignment, _file_index: u32) -> String {
        self.target().path.clone()
    }

    /// The name by which messages refer to an entry of a tree, if that is an object.
    fn object_name(&self, _assignment: &Assignment, _entry_index: u64) -> Option<String> {
        None
    }

    /// Why an operation on an entry of a tree failed, if the store knows more than its `OpError`.
    fn describe_failure(&self, _assignment: &Assignment, _entry_index: u64) -> Option<String> {
        None
    }

    /// The name by which results refer to a flush, such as `fdatasync`.
    fn flush_call_name(&self, kind: FlushKind) -> &'static str;

    /// Removes what was created and is not to be kept, and releases the target.
    fn clean_up(&mut self, _health: StoreHealth, _sink: &mut dyn Sink) -> Result<(), Error> {
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StoreHealth {
    Responsive,
    /// An operation of the run never completed. Touching the storage again might block for ever.
    Hung,
}

/// The part of a store that creates datasets, and finds those that an earlier command kept.
///
/// The store only makes room for a dataset. The runner then writes every block of it with ordinary
/// workers, and calls `mark_filled`.
pub trait DatasetStore {
    /// How many more files can be created, if there is a limit.
    fn free_file_count(&self) -> Option<u64>;

    /// The size of the largest dataset that exists, or zero.
    fn largest_dataset_bytes(&self) -> u64;

    /// What the store has recorded about the assignment's dataset, if that exists.
    fn existing_dataset(&self, assignment: &Assignment) -> Option<ExistingDataset>;

    /// The salts of all datasets in the target, if `iogauge verify` can check its data.
    fn salts(&self) -> Vec<u64> {
        Vec::new()
    }

    /// The size of the assignment's dataset if it is completely written and unchanged, or else
    /// zero.
    fn ready_bytes(&self, assignment: &Assignment) -> u64;

    /// Finds out which files a tree has. Returns `None` if the tree cannot be used as it is.
    fn inspect_tree(&self, assignment: &Assignment) -> Option<TreeState>;

    /// Creates the dataset, and replaces any that has the same `dataset_key`. Returns how to open
    /// it for filling.
    fn create_dataset(&mut self, assignment: &Assignment, cancel: &Cancel)
    -> Result<Access, Error>;

    /// Records that the first `file_bytes` of each file are written and flushed, and cuts off the
    /// rest.
    fn mark_filled(&mut self, assignment: &Assignment, file_bytes: u64) -> Result<(), Error>;
}

#[derive(Debug, Clone, Copy)]
pub struct ExistingDataset {
    /// The random number that identifies the dataset. See `DatasetState::salt`.
    pub salt: u64,
    /// The space that the dataset takes, and gives back when it is created again.
    pub bytes: u64,
    pub is_verified: bool,
    pub is_filled: bool,
}
