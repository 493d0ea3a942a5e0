//! A dataset is the data that one or more streams work on. This module says what kind of data it
//! is, and what is remembered about it from one run to the next.

mod content;
mod object_checker;
mod objects;
mod state;
mod tree;

pub use content::{DatasetContent, DuplicatePool};
pub use object_checker::ObjectChecker;
pub use objects::{ObjectContents, ObjectFlaw, ObjectVersion};
pub use state::DatasetState;
pub use tree::{TreeEntry, TreeShape, TreeState};
