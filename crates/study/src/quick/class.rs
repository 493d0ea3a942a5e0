//! Which class of storage the figures are typical of. The limits are rules of thumb.

use iogauge_core::judge::{CheckId, Run};
use iogauge_core::schema::v1::environment::Backing;
use iogauge_core::schema::v1::result::{
    Breakdown, ClassFigures, MemorySign, StorageClass, Verdict,
};

use super::disk_tests::DiskTest;
use super::measurements::{Measurements, Place};

/// Ordinary flash needs at least this long for a random read.
const MIN_FLASH_READ_NS: f64 = 35e3;
/// The same through a hypervisor.
const MIN_VIRTUAL_FLASH_READ_NS: f64 = 70e3;
/// Flash reads far more slowly than its cache takes a write. In a virtual machine, a read below this
/// time that takes at most this multiple of a write looks like a cache hit.
const MAX_VIRTUAL_CACHE_HIT_NS: f64 = 150e3;
const MAX_HIT_TO_WRITE_RATIO: f64 = 1.3;
/// A slower read has probably waited for a seek.
pub const MIN_SEEK_NS: f64 = 2e6;
/// Two rates that differ by less than this share are held by one cap.
const CAP_TOLERANCE: f64 = 0.04;
/// Above this, equal rates more likely mean that one worker can do no more.
const MAX_CAPPED_IOPS: f64 = 100e3;

#[derive(Debug)]
pub struct Behaviour {
    pub class: Option<StorageClass>,
    pub figures: Option<ClassFigures>,
    pub memory_sign: Option<MemorySign>,
    pub looks_like_host_memory: bool,
}

pub fn behaviour(measurements: &Measurements<'_>) -> Behaviour {
    let is_virtual_machine = measurements.is_virtual_machine();
    let may_be_virtual = is_virtual_machine != Some(false);
    let places = measurements.places.iter();
    let all_figures: Option<Vec<ClassFigures>> =
        places.map(|place| class_figures(measurements, *place)).collect();
    let all_figures = all_figures.unwrap_or_default();

    let sign_of_checks = memory_sign_of_checks(measurements);
    let sign_of_speed = all_figures.iter().find_map(|it| memory_sign_of_speed(it, may_be_virtual));
    let classes = Vec::from_iter(all_figures.iter().map(|it| class_of(it, may_be_virtual)));
    let class = if sign_of_checks.is_some() && measurements.places.len() == 1 {
        Some(StorageClass::MemoryOrCache)
    } else {
        classes.first().copied().flatten().filter(|_| classes.iter().all(|it| *it == classes[0]))
    };
    Behaviour {
        class,
        figures: all_figures
            .into_iter()
            .min_by(|a, b| a.random_read_iops.total_cmp(&b.random_read_iops)),
        memory_sign: sign_of_checks.or(sign_of_speed),
        looks_like_host_memory: is_virtual_machine == Some(true)
            && sign_of_checks.is_none()
            && sign_of_speed.is_some(),
    }
}

pub fn median_ns(ops: &Breakdown) -> Option<f64> {
    Some(ops.main_stats().latency_ns.p50? as f64)
}

fn class_figures(measurements: &Measurements<'_>, place: Place<'_>) -> Option<ClassFigures> {
    if measurements.has_changed_load() {
        return None;
    }
    let iops = |test| measurements.mean_of(test, place, |ops| ops.total.iops);
    let latency_ns = |test| measurements.mean_of(test, place, median_ns);
    Some(ClassFigures {
        single_read_ns: latency_ns(DiskTest::SingleReads)?,
        single_read_iops: iops(DiskTest::SingleReads)?,
        single_write_ns: latency_ns(DiskTest::SingleWrites),
        random_read_iops: iops(DiskTest::RandomReads)?,
        random_write_iops: iops(DiskTest::RandomWrites),
        large_read_bytes_per_s: measurements
            .mean_of(DiskTest::LargeReads, place, |ops| ops.total.bytes_per_s)?,
    })
}

fn memory_sign_of_checks(measurements: &Measurements<'_>) -> Option<MemorySign> {
    let has_missed_device = |run: &Run| {
        [CheckId::ReachedDevice, CheckId::LinkRate]
            .into_iter()
            .any(|id| run.check(id).is_some_and(|check| check.status == Verdict::Fail))
    };
    let read_tests = [DiskTest::LargeReads, DiskTest::RandomReads, DiskTest::SingleReads];
    if measurements.targets().iter().any(|target| target.backing == Backing::Memory) {
        Some(MemorySign::MemoryBacked)
    } else if read_tests.into_iter().flat_map(|test| measurements.runs(test)).any(has_missed_device)
    {
        Some(MemorySign::CachedReads)
    } else {
        None
    }
}

fn memory_sign_of_speed(figures: &ClassFigures, may_be_virtual: bool) -> Option<MemorySign> {
    let read_ns = figures.single_read_ns;
    let min_flash_ns = if may_be_virtual { MIN_VIRTUAL_FLASH_READ_NS } else { MIN_FLASH_READ_NS };
    let is_as_fast_as_write = figures
        .single_write_ns
        .is_some_and(|write_ns| read_ns <= MAX_HIT_TO_WRITE_RATIO * write_ns);
    if read_ns < min_flash_ns {
        Some(MemorySign::FastReads)
    } else if may_be_virtual && read_ns < MAX_VIRTUAL_CACHE_HIT_NS && is_as_fast_as_write {
        Some(MemorySign::ReadsAsFastAsWrites)
    } else {
        None
    }
}

fn class_of(figures: &ClassFigures, may_be_virtual: bool) -> Option<StorageClass> {
    let read_ns = figures.single_read_ns;
    let iops = figures.random_read_iops;
    let bytes_per_s = figures.large_read_bytes_per_s;
    let queue_gain = iops / figures.single_read_iops;
    if is_capped(figures) {
        Some(StorageClass::CappedVolume)
    } else if memory_sign_of_speed(figures, may_be_virtual).is_some() {
        Some(StorageClass::MemoryOrCache)
    } else if (MIN_SEEK_NS..30e6).contains(&read_ns)
        && queue_gain < 4.0
        && (30e6..350e6).contains(&bytes_per_s)
    {
        Some(StorageClass::HardDisk)
    } else if read_ns < 300e3
        && (10e3..110e3).contains(&iops)
        && (200e6..600e6).contains(&bytes_per_s)
    {
        Some(StorageClass::SataSsd)
    } else if read_ns < 200e3 && iops >= 50e3 && bytes_per_s >= 900e6 {
        Some(StorageClass::NvmeSsd)
    } else if (300e3..MIN_SEEK_NS).contains(&read_ns) && queue_gain >= 4.0 {
        Some(StorageClass::NetworkVolume)
    } else {
        None
    }
}

/// A medium reads and writes at different rates, and gains from a queue. A cap does neither.
fn is_capped(figures: &ClassFigures) -> bool {
    // A cap that works in slices of time lets most operations through at once, and holds up a few.
    const MIN_MEAN_TO_MEDIAN_RATIO: f64 = 3.0;
    let iops = figures.random_read_iops;
    let is_same_rate = |other_iops: f64| (other_iops / iops - 1.0).abs() < CAP_TOLERANCE;
    let holds_writes = figures.random_write_iops.is_some_and(is_same_rate);
    let holds_single_reads = is_same_rate(figures.single_read_iops);
    let mean_read_ns = 1e9 / figures.single_read_iops;
    let is_sliced = mean_read_ns > MIN_MEAN_TO_MEDIAN_RATIO * figures.single_read_ns;
    // A hard disk can read and write at the same rate by chance, so it needs a second sign.
    let may_seek = figures.single_read_ns >= MIN_SEEK_NS;
    iops < MAX_CAPPED_IOPS
        && ((holds_writes && (holds_single_reads || !may_seek))
            || (holds_single_reads && is_sliced))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The latencies are in microseconds, and the throughput is in MB/s.
    fn figures([read, write]: [f64; 2], [reads, writes]: [f64; 2], large: f64) -> ClassFigures {
        ClassFigures {
            single_read_ns: read * 1e3,
            single_read_iops: 1e6 / read,
            single_write_ns: Some(write * 1e3),
            random_read_iops: reads,
            random_write_iops: Some(writes),
            large_read_bytes_per_s: large * 1e6,
        }
    }

    #[test]
    fn typical_figures_get_their_class_and_others_get_none() {
        use StorageClass::*;
        let cases = [
            (figures([8000.0, 3000.0], [260.0, 258.0], 190.0), Some(HardDisk)),
            (figures([110.0, 35.0], [96e3, 85e3], 555.0), Some(SataSsd)),
            (figures([75.0, 18.0], [310e3, 305e3], 3400.0), Some(NvmeSsd)),
            (figures([550.0, 850.0], [3000.0, 3010.0], 131.0), Some(CappedVolume)),
            (figures([600.0, 1400.0], [38e3, 17e3], 1100.0), Some(NetworkVolume)),
            (figures([9.0, 12.0], [600e3, 250e3], 8500.0), Some(MemoryOrCache)),
            // These are a memory card, an array of hard disks, and flash behind a slow link.
            (figures([500.0, 4000.0], [2400.0, 300.0], 45.0), None),
            (figures([7000.0, 200.0], [2100.0, 5000.0], 1200.0), None),
            (figures([90.0, 30.0], [180e3, 120e3], 780.0), None),
        ];
        for (figures, class) in cases {
            assert_eq!(class_of(&figures, false), class, "{figures:?}");
        }
    }

    #[test]
    fn a_virtual_machine_needs_less_speed_to_look_like_memory() {
        let sign = |latencies, is_virtual| {
            memory_sign_of_speed(&figures(latencies, [200e3, 150e3], 3000.0), is_virtual)
        };
        assert_eq!(sign([55.0, 18.0], false), None);
        assert_eq!(sign([55.0, 18.0], true), Some(MemorySign::FastReads));
        assert_eq!(sign([100.0, 105.0], true), Some(MemorySign::ReadsAsFastAsWrites));
        assert_eq!(sign([100.0, 40.0], true), None);
    }
}
