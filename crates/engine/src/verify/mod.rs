//! Verification: every sector that is written says where it belongs and which write made it, and a
//! tracker knows which write each block should hold.
//!
//! A *block* here is one unit of the dataset's region. Its *generation* is the number of times that
//! it has been written.
//!
//! Two things are kept off the target, so that the data can be checked after a crash. The *state*
//! has one generation for each block, and is replaced every few seconds. The *record* lists each
//! write and flush with its times, and grows every few milliseconds. The state covers what has been
//! dropped from the record, and the record covers what the state does not have yet.

mod block_state;
mod damage;
mod events;
mod history;
mod local_store;
mod losses;
mod missing_data;
mod record_format;
mod record_health;
mod record_place;
mod recorder;
mod stamp;
mod state_file;
mod state_saver;
mod survey;
#[cfg(test)]
mod tests;
mod tracker;

pub use history::holds_dataset;
pub use local_store::LocalStateStore;
pub use losses::KeptDataset;
pub use missing_data::refuse_if_last_run_is_missing;
pub use record_format::RunDescription;
pub use record_health::RecordHealth;
pub use record_place::RecordPlace;
pub use recorder::WriteRecorder;
pub use state_file::{Coverage, StateFolder, StateHeader};
pub use state_saver::{Durability, StateSaver};
pub use tracker::{Accuracy, BlockTracker, VerifyParameters};
