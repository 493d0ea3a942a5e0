//! Real fio as the judge of what a job file means, and of the jobs that iogauge writes.

use std::collections::BTreeMap;

use iogauge_rigs::{Cap, Loop, Request, Trace, tool};
use serde_json::Value;

use crate::support::{Bench, alone, assert_near};

const JOBS: [&str; 10] = [
    "rw=randread bs=4k ioengine=libaio iodepth=16",
    "rw=write bs=32k iodepth=32",
    "rw=randrw rwmixread=70 bs=8k,16k ioengine=io_uring iodepth=8 numjobs=2",
    "rw=randrw rwmixwrite=20 bssplit=512/10:4k/60:16k/:32k/ ioengine=libaio iodepth=4",
    "rw=randrw percentage_random=40 bs=8k ioengine=libaio iodepth=2",
    "rw=randread bsrange=4k-16k ioengine=libaio iodepth=6",
    "rw=rw rwmixread=25 bs=16k ioengine=libaio iodepth=3",
    "rw=randwrite:4 bs=4k ioengine=pvsync numjobs=3",
    "rw=randread random_distribution=zoned:90/10:10/90 ioengine=libaio iodepth=12",
    "rw=randrw rate_iops=12000,4000 ioengine=libaio iodepth=8",
];

/// Percentages of the requests: by direction and size, those that seek, and those in the first tenth.
fn shares(requests: &[Request]) -> BTreeMap<String, f64> {
    assert!(requests.len() > 3000, "only {} requests", requests.len());
    let mut shares = BTreeMap::new();
    for (at, request) in requests.iter().enumerate() {
        let goes_on = requests[..at].iter().rev().take(100).any(|other| {
            (other.kind, other.offset + other.bytes) == (request.kind, request.offset)
        });
        let is_hot = !goes_on && request.offset < (1 << 30) / 10;
        let keys = [
            Some(format!("{} {}", request.kind, request.bytes)),
            (!goes_on).then(|| "random".into()),
            is_hot.then(|| "hot".into()),
        ];
        keys.into_iter()
            .flatten()
            .for_each(|key| *shares.entry(key).or_default() += 100.0 / requests.len() as f64);
    }
    shares
}

/// Runs a job file with fio, and reads its output with iogauge.
fn by_fio(bench: &Bench, device: &Loop, file: &str) -> Value {
    let (job, out) =
        (bench.path(file).display().to_string(), bench.path("out").display().to_string());
    let mut words = bench.launcher.clone();
    words.extend(["fio".into(), "--output-format=json+".into(), format!("--output={out}")]);
    // An exported job names no target.
    words.extend(
        (file == "ours.fio")
            .then(|| format!("--filename={}", device.path))
            .into_iter()
            .chain([job]),
    );
    tool(&words[0], &words[1..]).unwrap();
    bench.measure("report out")
}

#[test]
#[ignore = "needs root, fio, loop devices and tracefs"]
fn fio_and_iogauge_send_the_same_load() {
    let (_turn, device) = (alone(), Loop::new(1024).unwrap());
    let cap = Cap::iops(&[&device], 400).unwrap();
    let (free, capped) = (Bench::new(), Bench::under(cap.launcher()));
    for job in JOBS {
        let ways = |bench: &Bench| {
            bench.write("theirs", format!("[job]\ndirect=1\nsize=1g\nfilename={}\nnorandommap\ntime_based\nruntime=1500ms\n{}\n", device.path, job.replace(' ', "\n")));
            bench.run("convert theirs --out ours.fio").exits(0);
            [Some("theirs"), None, Some("ours.fio")].map(|file| {
                let trace = Trace::start(&device).unwrap();
                let run = file.map_or_else(
                    || bench.measure(&format!("run {0} --overwrite {0} -w theirs", device.path)),
                    |file| by_fio(bench, &device, file),
                );
                (run, trace.requests_of(if file.is_some() { "fio" } else { "iogauge-" }).unwrap())
            })
        };
        let [judge, others @ ..] = ways(&free);
        for other in &others {
            let (wanted, seen) = (shares(&judge.1), shares(&other.1));
            let gap =
                |key| (wanted.get(key).unwrap_or(&0.0) - seen.get(key).unwrap_or(&0.0f64)).abs();
            assert!(
                wanted.keys().chain(seen.keys()).all(|key| gap(key) <= 2.0),
                "{job}: {wanted:?} against {seen:?}"
            );
        }
        // Under a cap the queue stays full, so the depth does not depend on the generator's speed.
        let ([judge, others @ ..], figure) = if job.contains("rate") {
            ([judge, others[0].clone(), others[1].clone()], "/total/iops")
        } else {
            (ways(&capped), "/depth_achieved")
        };
        others.iter().for_each(|other| {
            assert_near(
                other.0.pointer(figure).unwrap(),
                judge.0.pointer(figure).unwrap().as_f64().unwrap(),
                0.02,
            )
        });
    }
}
