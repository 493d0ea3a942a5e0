//! The reasons for which a figure on one side of its limit still gives no verdict.

use iogauge_core::judge::{CheckId, Run};
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::schema::v1::result::{
    Check, JudgedNeed, NeedMetric, Status, UndecidedCause, Verdict,
};
use iogauge_core::units::GIB;

use super::class::{Behaviour, MIN_SEEK_NS, median_ns};
use super::disk_tests::DiskTest;
use super::measurements::{Measurements, Place, test_of};
use super::needs::PublishedUse;

/// A warning of these checks means that the storage may be slower than the figure says.
const CHECKS_AGAINST_MEETING: [CheckId; 5] = [
    CheckId::ReachedDevice,
    CheckId::Steady,
    CheckId::Stalls,
    CheckId::Suspended,
    CheckId::BurstWindow,
];
/// A warning of these checks means that the storage may be faster than the figure says.
const CHECKS_AGAINST_MISSING: [CheckId; 4] =
    [CheckId::GeneratorHeadroom, CheckId::DepthHeld, CheckId::OtherLoad, CheckId::Suspended];
/// Those warnings do not excuse a figure that misses its limit by more than this factor.
const MAX_EXCUSED_FACTOR: f64 = 2.0;
/// If 32 reads at once are this many times as fast as one, the storage has room for more.
const MIN_UNSATURATED_GAIN: f64 = 22.0;
/// The cache of a drive or a controller can hold a smaller working set.
const MIN_WORKING_SET_BYTES: u64 = GIB;
/// A flushed write that takes less than this share of a read's time cannot have reached the medium.
const TOO_FAST_SHARE: f64 = 0.5;
const OPTIONS_WITHOUT_FLUSHES: [&str; 5] =
    ["nobarrier", "barrier=0", "volatile", "fsync=volatile", "nostrictsync"];

#[derive(Debug)]
pub struct Doubt {
    pub cause: UndecidedCause,
    pub check_id: Option<String>,
}

impl From<UndecidedCause> for Doubt {
    fn from(cause: UndecidedCause) -> Doubt {
        Doubt { cause, check_id: None }
    }
}

impl From<&Check> for Doubt {
    fn from(check: &Check) -> Doubt {
        Doubt { cause: UndecidedCause::Check, check_id: Some(check.id.clone()) }
    }
}

pub fn doubt_about_meeting(
    published: &PublishedUse,
    measurements: &Measurements<'_>,
    behaviour: &Behaviour,
) -> Option<Doubt> {
    let tests = published.needs.iter().map(|(metric, _)| test_of(*metric));
    let runs = Vec::from_iter(tests.flat_map(|test| measurements.runs(test)));
    let mut checks = runs.iter().flat_map(|run| &run.checks);
    if behaviour.memory_sign.is_some() {
        Some(UndecidedCause::LooksLikeMemory.into())
    } else if behaviour.figures.is_none() || measurements.outcome.status == Status::Failed {
        // Without the read tests, nothing shows whether this is memory.
        Some(UndecidedCause::NotMeasured.into())
    } else if published.is_durable && measurements.targets().iter().any(has_flushes_off) {
        Some(UndecidedCause::FlushesOff.into())
    } else if published.is_durable && has_flushes_faster_than_medium(measurements) {
        Some(UndecidedCause::FlushesTooFast.into())
    } else if let Some(check) = checks.find(|check| speaks_against_meeting(check)) {
        Some(check.into())
    } else if !published.is_durable && runs.iter().copied().any(has_small_working_set) {
        Some(UndecidedCause::SmallWorkingSet.into())
    } else {
        None
    }
}

pub fn doubt_about_missing(
    need: &JudgedNeed,
    measurements: &Measurements<'_>,
    behaviour: &Behaviour,
) -> Option<Doubt> {
    let is_of_deep_queue =
        matches!(need.metric, NeedMetric::RandomReadIops | NeedMetric::RandomWriteIops);
    let has_room = (behaviour.figures)
        .is_some_and(|it| it.random_read_iops >= MIN_UNSATURATED_GAIN * it.single_read_iops);
    if is_of_deep_queue && has_room {
        return Some(UndecidedCause::QueueTooShallow.into());
    }
    let total = measurements.mean_of(test_of(need.metric), Place::Everywhere, |ops| ops.total.iops);
    if is_of_deep_queue && measurements.places.len() > 1 && total >= Some(need.limit) {
        return Some(UndecidedCause::OnlyTogether.into());
    }
    let ratio = need.value? / need.limit;
    if ratio.max(1.0 / ratio) > MAX_EXCUSED_FACTOR {
        return None;
    }
    let mut checks = measurements.runs(test_of(need.metric)).flat_map(|run| &run.checks);
    checks.find(|check| warns_as_one_of(check, &CHECKS_AGAINST_MISSING)).map(Doubt::from)
}

fn warns_as_one_of(check: &Check, ids: &[CheckId]) -> bool {
    check.status >= Verdict::Warn && ids.iter().any(|id| check.is(*id))
}

fn speaks_against_meeting(check: &Check) -> bool {
    check.status == Verdict::Fail
        || warns_as_one_of(check, &CHECKS_AGAINST_MEETING)
        || (check.is(CheckId::ReachedDevice) && check.status == Verdict::Unknown)
}

fn has_small_working_set(run: &Run) -> bool {
    let mut streams = run.test.streams().iter();
    streams.any(|stream| stream.working_set.size_bytes < Some(MIN_WORKING_SET_BYTES))
}

fn has_flushes_off(target: &Target) -> bool {
    let mut options = target.file_system.iter().flat_map(|it| &it.mount_options);
    options.any(|option| OPTIONS_WITHOUT_FLUSHES.contains(&option.as_str()))
        || target.windows.as_ref().is_some_and(|it| !it.disks_without_flushing.is_empty())
}

/// A cache acknowledges such flushes, and only a power cut shows whether it keeps them.
fn has_flushes_faster_than_medium(measurements: &Measurements<'_>) -> bool {
    // An SSD with power-loss protection is this fast too, and says that it has no volatile cache. A
    // hypervisor or a RAID controller can say that without it being true.
    let declares_no_cache = |target: &Target| {
        let mut modes = target.leaf_devices().map(|device| device.write_cache.as_deref());
        !target.devices.is_empty() && modes.all(|mode| mode == Some("write through"))
    };
    let may_be_protected_flash = measurements.is_virtual_machine() == Some(false)
        && measurements.targets().iter().all(declares_no_cache);
    let is_too_fast = |place: &Place<'_>| {
        let median_of = |test| measurements.mean_of(test, *place, median_ns);
        let Some(read_ns) = median_of(DiskTest::SingleReads) else { return false };
        let is_trusted = may_be_protected_flash && read_ns < MIN_SEEK_NS;
        let mut commits_ns =
            [DiskTest::Commits, DiskTest::LogAppends].into_iter().filter_map(median_of);
        !is_trusted && commits_ns.any(|commit_ns| commit_ns < TOO_FAST_SHARE * read_ns)
    };
    measurements.places.iter().any(is_too_fast)
}
