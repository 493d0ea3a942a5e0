//! A prefix in a bucket of an object store. Its datasets are trees whose files are objects.
//!
//! Each command works under a new prefix of its own, the *work prefix*, and removes it at the end.

mod backend;
mod bucket_store;
mod clean;
mod dataset;
mod lease;
mod manifest;
mod object_ops;
mod preflight;
mod removal;
mod request_plan;
mod work_prefix;

pub use bucket_store::BucketStore;
pub use clean::clean_bucket;
