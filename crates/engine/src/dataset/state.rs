//! What is known about the present contents of a dataset.

use std::sync::Arc;

use super::content::DatasetContent;
use super::objects::ObjectContents;
use super::tree::TreeState;
use crate::random::random_u64;
use crate::region::Region;
use crate::verify::BlockTracker;

/// All workers on a dataset share its state, and a clone refers to the same state.
#[derive(Debug, Clone, Default)]
pub struct DatasetState {
    /// A random number that goes into verified and deduplicated data, so that it differs from the
    /// data of every other dataset.
    pub salt: u64,
    /// For verified data: which write each block should hold.
    pub tracker: Option<Arc<BlockTracker>>,
    /// For a tree: which of its files exist.
    pub tree: Option<Arc<TreeState>>,
    /// For a tree of objects: which write each should hold. It takes the place of `tracker`.
    pub objects: Option<Arc<ObjectContents>>,
}

impl DatasetState {
    pub fn is_verified(&self) -> bool {
        self.tracker.is_some() || self.objects.as_ref().is_some_and(|objects| objects.is_verified)
    }

    /// The state of a dataset that is about to be written for the first time.
    pub fn new(content: &DatasetContent, region: Region) -> Self {
        let salt = random_u64();
        let parameters = content.verify_parameters(salt, region);
        let has_verified_blocks = content.is_verified && !content.is_objects;
        let objects = content.tree.as_ref().filter(|_| content.is_objects).map(|shape| {
            Arc::new(ObjectContents::new(content, shape.entry_count(), region.total_bytes(), salt))
        });
        DatasetState {
            salt,
            objects,
            tracker: has_verified_blocks.then(|| Arc::new(BlockTracker::unwritten(parameters))),
            tree: content.tree.clone().map(|shape| Arc::new(TreeState::after_filling(shape))),
        }
    }
}
