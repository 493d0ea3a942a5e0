//! A store is one target, together with all that depends on its kind: how it is inspected,
//! prepared, opened and cleaned up. Each kind has its own module here, and `choose` picks among
//! them.

mod choose;
pub mod directory;
pub mod file;
mod interface;
mod local_files;
pub mod null;
pub mod s3;
#[cfg(feature = "sim")]
pub mod simulated;

pub use choose::{TargetRequest, choose_stores};
pub use interface::{DatasetStore, ExistingDataset, Store, StoreHealth};
