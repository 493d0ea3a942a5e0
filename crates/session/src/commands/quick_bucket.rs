//! The tests of `iogauge quick` on a bucket: large and small reads and writes, and listing.

use iogauge_core::Refusal;
use iogauge_core::bucket_access::is_bucket_url;
use iogauge_core::workload::{Test, Workload};

use crate::request::RunRequest;

const WORKLOAD: &str = include_str!("quick_bucket.toml");
/// The `data` of the tests that use small objects.
const SMALL_DATA: &str = "small";
const SMALL_OBJECT_COUNT: u32 = 500;

/// Returns `None` unless the target is a bucket.
pub fn tests(request: &RunRequest) -> Result<Option<Vec<Test>>, Refusal> {
    if !request.targets.iter().any(|target| is_bucket_url(target)) {
        return Ok(None);
    }
    let workload = Workload::parse("quick", WORKLOAD.as_bytes())?;
    let mut tests = workload.tests(&request.workload.overrides)?;
    // A size that the user chose is for the large objects. It would mean millions of small ones.
    for working_set in tests.iter_mut().flat_map(Test::streams_mut).map(|it| &mut it.working_set) {
        if working_set.data.as_deref() == Some(SMALL_DATA) {
            working_set.size = None;
            working_set.files.get_or_insert(SMALL_OBJECT_COUNT);
        }
    }
    Ok(Some(tests))
}
