//! The runner for tests of streams: it plans them, prepares their data, runs them and cleans up.

mod datasets;
mod existing_data;
mod key_support;
mod options;
mod plan;
mod prepare;
mod recording;
mod registry;
mod run_test;
mod saved_states;
mod space;
mod state;
mod stream_runner;

pub use options::{ShrinkToFit, StorageOptions};
pub use state::StreamRunner;
