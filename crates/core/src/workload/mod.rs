//! Workloads: the tests and streams to run, and how files and flags become them.

mod describe;
mod file;
mod keys;
mod mix;
mod model;
mod resolve;
mod rules;
mod values;

pub use file::MAX_FILE_BYTES;
pub use keys::{Form, KEYS, Key};
pub use model::{EngineKind, MixEntry, OpKind, Origins, Poll, Size, Stream, Test, gcd};
pub use resolve::{Overrides, Workload};
