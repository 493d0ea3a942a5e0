//! One stream on one target: the unit of work that stores prepare and workers run.

use iogauge_core::units::KIB;
use iogauge_core::workload::{ObjectTransfer, Stream};
use iogauge_host::Access;

use crate::capabilities::Capabilities;
use crate::dataset::{DatasetContent, DatasetState};
use crate::pinning::Pinning;
use crate::region::Region;

/// One stream on one target, with its working set decided. A stream that runs on three targets
/// has three assignments. The evidence has one `StreamTarget` for each.
#[derive(Debug, Clone)]
pub struct Assignment {
    /// An index into the test's streams.
    pub stream_index: usize,
    /// An index into the runner's stores.
    pub store_index: usize,
    /// The capabilities of that store.
    pub capabilities: Capabilities,
    /// Assignments with the same key on the same store share one dataset, also in different tests.
    pub dataset_key: String,
    pub region: Region,
    /// How the data is opened.
    pub access: Access,
    pub transfer: ObjectTransfer,
    /// Whether a worker may need to open the files again during the run.
    pub may_reopen_files: bool,
    pub pinning: Pinning,
    pub content: DatasetContent,
    /// This is empty after the layout. The runner fills it in before the data is used.
    pub state: DatasetState,
}

impl Assignment {
    /// The same assignment, with its data opened in another way.
    pub fn with_access(&self, access: Access) -> Assignment {
        Assignment { access, ..self.clone() }
    }

    /// What tells the assignment's dataset from the runner's other datasets.
    pub fn dataset_id(&self) -> DatasetId {
        DatasetId { store_index: self.store_index, key: self.dataset_key.clone() }
    }

    pub fn is_tree(&self) -> bool {
        self.content.tree.is_some()
    }

    /// The memory for the data of one operation in flight.
    pub fn buffer_bytes(&self, stream: &Stream) -> u64 {
        // An object passes through the buffers of its connection, one for each direction.
        const CONNECTION_BUFFER_BYTES: u64 = 256 * KIB;
        let largest_bytes = stream.largest_block_bytes();
        if self.capabilities.holds_objects {
            2 * largest_bytes.clamp(8 * KIB, CONNECTION_BUFFER_BYTES)
        } else {
            largest_bytes
        }
    }

    /// The most files that the working set can have.
    pub fn max_file_count(&self) -> u64 {
        match &self.content.tree {
            Some(shape) => shape.entry_count(),
            None => self.region.file_count.into(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct DatasetId {
    pub store_index: usize,
    pub key: String,
}
