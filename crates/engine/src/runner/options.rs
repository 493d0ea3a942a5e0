//! What the user says about the targets, apart from the workload.

use std::path::PathBuf;

use iogauge_core::bucket_access::BucketAccess;
use iogauge_host::Consent;

use crate::layout::HostShare;

#[derive(Debug, Clone, Default)]
pub struct StorageOptions {
    pub targets: Vec<PathBuf>,
    /// Each role, with the target that is bound to it.
    pub bindings: Vec<(String, PathBuf)>,
    /// What the user allows to be overwritten.
    pub consent: Consent,
    /// Whether to reuse the files that an earlier command kept, and to keep them again.
    pub keep: bool,
    pub bucket_access: BucketAccess,
    /// With this, a directory's test files always go in a subdirectory of the same name, so that
    /// they replace any that the same command had to leave behind.
    pub work_directory_id: Option<String>,
    /// Whether runs leave the drives and arrays unasked, as a probe that runs all the time must.
    pub skips_telemetry: bool,
    pub shrink_to_fit: Option<ShrinkToFit>,
    /// This is set when several hosts run the test together.
    pub host_share: Option<HostShare>,
}

/// Lets the runner shrink a working set in a directory to fit the free space and the time, instead
/// of refusing it.
#[derive(Debug, Clone, Copy)]
pub struct ShrinkToFit {
    /// The longest time to spend on writing the test files.
    pub max_prepare_s: f64,
}
