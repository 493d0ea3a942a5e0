//! The tests of `iogauge quick` on a bucket: large and small reads and writes, and listing.

use iogauge_core::Refusal;
use iogauge_core::bucket_access::is_bucket_url;
use iogauge_core::workload::{Test, Workload};

use crate::request::RunRequest;

const WORKLOAD: &str = include_str!("quick_bucket.toml");

/// Returns `None` unless the target is a bucket.
pub fn tests(request: &RunRequest) -> Result<Option<Vec<Test>>, Refusal> {
    if !request.targets.iter().any(|target| is_bucket_url(target)) {
        return Ok(None);
    }
    let overrides = &request.workload.overrides;
    let mut tests = Workload::parse("quick", WORKLOAD.as_bytes())?.tests(overrides)?;
    // A size that the user chose is for the large objects. It would mean millions of small ones.
    for stream in tests.iter_mut().flat_map(Test::streams_mut) {
        if stream.working_set.files.is_some() {
            stream.working_set.size = None;
        }
    }
    Ok(Some(tests))
}
