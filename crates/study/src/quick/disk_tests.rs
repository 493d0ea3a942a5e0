//! The tests that `quick` runs on a directory, a file or a device.

use iogauge_core::Refusal;
use iogauge_core::workload::{Overrides, Size, Test, Workload};

const WORKLOAD: &str = include_str!("disk_tests.toml");
/// This is 2,000 appends. The log is emptied whenever it is full.
const LOG_BYTES: u64 = 4_600_000;

/// The tests from which conclusions are drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter)]
pub enum DiskTest {
    LargeReads,
    LargeWrites,
    RandomReads,
    RandomWrites,
    SingleReads,
    SingleWrites,
    Commits,
    LogAppends,
}

impl DiskTest {
    /// The name of the test's runs. Scripts and saved results depend on it.
    pub fn name(self) -> &'static str {
        match self {
            DiskTest::LargeReads => "sequential-read-1MiB-depth8",
            DiskTest::LargeWrites => "sequential-write-1MiB-depth8",
            DiskTest::RandomReads => "random-read-4KiB-depth32",
            DiskTest::RandomWrites => "random-write-4KiB-depth32",
            DiskTest::SingleReads => "random-read-4KiB-depth1",
            DiskTest::SingleWrites => "random-write-4KiB-depth1",
            DiskTest::Commits => "commit-4KiB-depth1",
            DiskTest::LogAppends => "append-2300B-depth1",
        }
    }
}

/// All the tests, with the user's flags applied. They have no times yet.
pub fn disk_tests(overrides: &Overrides) -> Result<Vec<Test>, Refusal> {
    let mut tests = Workload::parse("quick", WORKLOAD.as_bytes())?.tests(overrides)?;
    // The log is there to judge a published need, so no flag may change its load. The user's
    // objectives are meant for the other tests.
    for test in tests.iter_mut().filter(|test| test.name == DiskTest::LogAppends.name()) {
        test.slo.clear();
        for stream in test.streams_mut() {
            stream.workers = 1;
            stream.io.buffered = true;
            stream.working_set.size = Some(Size::Bytes(LOG_BYTES));
        }
    }
    Ok(tests)
}
