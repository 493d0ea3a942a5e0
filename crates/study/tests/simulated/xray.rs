//! `xray` on disks with planted features.

use iogauge_core::Error;
use iogauge_core::result::{Finding, Run};
use iogauge_core::units::{GIB, MIB};
use iogauge_core::workload::Test;
use iogauge_engine::sim::{Cache, DiskModel, Incident, SimRunner, Throttle, WriteCache};
use iogauge_study::xray::{Bench, Raid, Terms, Xray};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{assert_near, disk, run_on};

struct Simulated(SimRunner, u64);

impl Bench for Simulated {
    fn run(&mut self, test: &Test) -> Result<Run, Error> {
        self.1 += 1;
        Ok(run_on(&mut self.0, test, self.1))
    }

    fn now_s(&self) -> f64 {
        self.0.now_s()
    }
}

fn terms() -> Terms {
    Terms {
        budget_s: 300.0,
        write_limit_bytes: Some(GIB),
        size_bytes: GIB,
        sector_bytes: (512, 4096),
        ..Terms::default()
    }
}

/// What was found, and what was not.
fn examine(runner: SimRunner, terms: Terms) -> (Vec<Finding>, Vec<Finding>) {
    let mut bench = Simulated(runner, 0);
    let mut xray = Xray::new(&mut bench, terms.clone());
    xray.examine().unwrap();
    let found = (xray.findings, xray.not_found);
    assert!(bench.now_s() <= terms.budget_s + 0.5, "it took {} s", bench.now_s());
    let written_bytes = bench.0.with_disk(0, |disk| disk.written_bytes());
    assert!(written_bytes <= terms.write_limit_bytes.unwrap_or(0));
    found
}

fn find<'a>(findings: &'a [Finding], id: &str) -> Option<&'a Finding> {
    findings.iter().find(|finding| finding.id == id)
}

fn cap(counts_bytes: bool, per_s: f64) -> Throttle {
    Throttle { counts_bytes, per_s, bucket: per_s / 50.0 }
}

/// A random disk with noise, the ids and sizes of its features, and whether it is a mirror.
fn random_disk(seed: u64, is_plain: bool) -> (DiskModel, Vec<(&'static str, f64)>, bool) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut between = |low: f64, high: f64| rng.random_range(low.ln()..high.ln()).exp();
    let (channels, iops, bytes_per_s) =
        (between(1.0, 17.0).floor(), between(300.0, 2500.0), between(15e6, 50e6));
    let service_s = channels / iops;
    let mut model = DiskModel {
        channel_bytes_per_s: Some(bytes_per_s / channels),
        flush_ns: (service_s * 1e9) as u64,
        varies: true,
        seed,
        ..disk(channels as u32, service_s * 1e3)
    };
    let small_iops = 1.0 / (1.0 / iops + 4096.0 / bytes_per_s);
    let (mut planted, draws) =
        (Vec::new(), [0; 4].map(|_| between(1.0, 2f64.powi(10)).log2() / 10.0));
    if is_plain {
        return (model, planted, false);
    }
    if draws[0] < 0.5 {
        let bytes = between(4.0, 128.0) * MIB as f64;
        model.cache = Some(Cache { entries: bytes as usize / 4096, hit_ns: model.service_ns / 30 });
        // A cache is only to be seen if its hits are faster.
        planted.extend((4096.0 * iops / bytes_per_s < 0.25).then_some(("read-cache", bytes)));
        model.cache.take_if(|_| planted.is_empty());
    }
    let (limit, mut is_mirror) = (small_iops * between(0.2, 0.45), false);
    match draws[1] {
        ..0.25 => model.throttles.push(cap(false, limit)),
        ..0.5 => {
            let top = limit * between(1.6, 2.0);
            model.throttles.extend([
                Throttle { bucket: (top - limit) * between(8.0, 60.0), ..cap(false, limit) },
                cap(false, top),
            ]);
            planted.push(("burst", top));
        }
        ..0.65 => planted.push(("write-penalty", 2.0)),
        ..0.8 if 4096.0 * iops / bytes_per_s < 0.25 => {
            model.write_cache =
                Some(WriteCache { write_ns: model.service_ns / 40, is_volatile: false });
            planted.push((
                "write-cache",
                (model.service_ns / 40) as f64 + 4096e9 * channels / bytes_per_s,
            ));
        }
        _ => {}
    }
    planted.extend((draws[1] < 0.5).then_some(("iops-cap", limit)));
    if (0.5..0.8).contains(&draws[1]) {
        (model.write_copies, is_mirror) = (2, true);
        planted.extend(
            (model.write_cache.is_none() && draws[1] >= 0.65).then_some(("write-penalty", 2.0)),
        );
    }
    if draws[2] < 0.35 {
        let limit =
            (bytes_per_s * between(0.25, 0.45)).max(small_iops * 9000.0).min(bytes_per_s * 0.5);
        model.throttles.push(cap(true, limit));
        planted.push(("bandwidth-cap", limit));
    } else if draws[3] < 0.5 {
        let written_bytes = between(300e6, 450e6);
        model.incidents.push(Incident::Cliff {
            written_bytes: written_bytes as u64,
            factor: between(2.5, 6.0),
        });
        planted.push(("write-cliff", written_bytes));
    }
    (model, planted, is_mirror)
}

/// Runs a test for each of a hundred seeds, on a few threads.
fn for_seeds(each: impl Fn(u64) -> Vec<(bool, String)> + Sync) -> (usize, Vec<String>) {
    let all: Vec<(bool, String)> = std::thread::scope(|scope| {
        let each = &each;
        let threads = [0, 1, 2, 3].map(|first| {
            scope.spawn(move || (first..100).step_by(4).flat_map(each).collect::<Vec<_>>())
        });
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    (all.len(), all.into_iter().filter(|own| !own.0).map(|own| own.1).collect())
}

#[test]
fn nine_in_ten_planted_features_are_found_and_sized() {
    let (planted, missed) = for_seeds(|seed| {
        let (model, planted, is_mirror) = random_disk(seed, false);
        let has_cache = model.write_cache.is_some();
        let (found, absent) = examine(
            SimRunner::new([model]),
            Terms { raid: is_mirror.then(|| Raid::parse("1").unwrap()), ..terms() },
        );
        let judged = planted.iter().map(|(id, truth)| {
            // The median of exponential times is 0.69 of their mean.
            let truth = if *id == "write-cache" { truth * 2f64.ln() } else { *truth };
            let is_near = find(&found, id)
                .is_some_and(|own| (own.value.unwrap() / truth - 1.0).abs() <= 0.25);
            (
                is_near,
                format!(
                    "seed {seed}, {id} of {truth:.0}: {}",
                    find(&found, id).or(find(&absent, id)).map_or("", |own| &own.message)
                ),
            )
        });
        let absorbs = find(&found, "write-penalty")
            .is_some_and(|own| own.message.contains("a cache absorbs"));
        let others = found.iter().filter(|own| {
            !["depth-knee", "write-penalty"].contains(&own.id.as_str())
                && planted.iter().all(|(id, _)| own.id != *id)
        });
        others.for_each(|own| eprintln!("seed {seed}, not planted: {}", own.message));
        judged
            .chain(has_cache.then(|| (absorbs, format!("seed {seed}: the controller's cache"))))
            .collect()
    });
    eprintln!("{} of {planted} missed: {missed:#?}", missed.len());
    assert!(planted > 150 && missed.len() * 10 <= planted);
}

#[test]
fn hardly_anything_is_invented_on_plain_disks() {
    let (disks, invented) = for_seeds(|seed| {
        let (mut found, _) = examine(SimRunner::new([random_disk(1000 + seed, true).0]), terms());
        found.retain(|finding| finding.id != "depth-knee");
        vec![(
            found.is_empty(),
            format!("seed {seed}: {:?}", Vec::from_iter(found.iter().map(|own| &own.message))),
        )]
    });
    eprintln!("{} of {disks}: {invented:#?}", invented.len());
    assert!(invented.len() * 20 <= disks);
}

fn fast_disk() -> DiskModel {
    DiskModel { channel_bytes_per_s: Some(8e6), varies: true, flush_ns: 4_000_000, ..disk(4, 4.0) }
}

#[test]
fn read_ahead_a_volatile_cache_sectors_and_data_reduction_are_each_named() {
    let cache = Some(WriteCache { write_ns: 300_000, is_volatile: true });
    for (model, id) in [
        (DiskModel { read_ahead_ns: Some(100_000), ..fast_disk() }, "read-ahead"),
        (DiskModel { write_cache: cache, ..fast_disk() }, "write-cache"),
        (DiskModel { physical_sector_bytes: 4096, ..fast_disk() }, "unaligned-writes"),
        (DiskModel { compresses: true, ..fast_disk() }, "compression"),
        (DiskModel { dedupes: true, ..fast_disk() }, "deduplication"),
    ] {
        let (found, _) =
            examine(SimRunner::new([model]), Terms { write_limit_bytes: Some(4 * GIB), ..terms() });
        assert_eq!(Vec::from_iter(found.iter().map(|own| own.id.as_str())), ["depth-knee", id]);
        assert!(
            matches!(found[0].value, Some(4.0 | 8.0))
                && !found[1].warns
                && found[1].evidence.is_some()
        );
    }
}

#[test]
fn trap_20_a_burst_is_given_with_both_levels_and_its_bucket() {
    let throttles = vec![Throttle { bucket: 9000.0, ..cap(false, 200.0) }, cap(false, 500.0)];
    let (found, absent) = examine(
        SimRunner::new([DiskModel { throttles, ..fast_disk() }]),
        Terms { write_limit_bytes: None, ..terms() },
    );
    let burst = &find(&found, "burst").unwrap().details;
    for (name, truth) in [("burst_iops", 500.0), ("baseline_iops", 200.0), ("bucket_ops", 9000.0)] {
        assert_near(Some(burst[name]), truth, 0.03);
    }
    assert!(find(&absent, "write-cliff").unwrap().message.contains("only read"));
}

#[test]
fn credits_for_bytes_are_a_burst_and_no_cliff() {
    let throttles = vec![Throttle { bucket: 100e6, ..cap(true, 6e6) }, cap(true, 16e6)];
    let (found, _) = examine(SimRunner::new([DiskModel { throttles, ..fast_disk() }]), terms());
    assert_near(find(&found, "burst").unwrap().value, 16e6, 0.1);
    assert_near(find(&found, "bandwidth-cap").unwrap().value, 6e6, 0.05);
    assert_eq!(find(&found, "write-cliff"), None);
}

#[test]
fn trap_21_targets_under_one_limit_are_told_from_separate_ones() {
    for limit in [None, Some(400.0)] {
        let mut runner = SimRunner::new([0, 1].map(|seed| DiskModel {
            seed,
            throttles: vec![cap(false, 300.0)],
            ..fast_disk()
        }));
        limit.into_iter().for_each(|iops| runner.share(cap(false, iops)));
        let (found, _) = examine(
            runner,
            Terms { roles: vec!["sim0".into(), "sim1".into()], write_limit_bytes: None, ..terms() },
        );
        assert_eq!(
            find(&found, "shared-cap").map(|own| (own.value.unwrap() / 20.0).round() * 20.0),
            limit
        );
    }
}
