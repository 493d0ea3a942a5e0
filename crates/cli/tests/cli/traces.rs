//! What really reaches a loop device, by the kernel's own trace.

use iogauge_rigs::{BlockRequest, BlockTrace, LoopDevice};

use crate::support::*;

const SIZE_MIB: u64 = 100;

fn traced(flags: &str) -> Vec<BlockRequest> {
    let _alone = wait_until_alone();
    let device = LoopDevice::new(SIZE_MIB).unwrap();
    let trace = BlockTrace::start(&device).unwrap();
    Sandbox::new().measure(&format!("run {0} --overwrite {0} --warmup 0 {flags}", device.path));
    trace.requests_of_threads("iogauge-").unwrap()
}

#[track_caller]
fn assert_pct(hits: usize, total: usize, truth: f64) {
    let pct = 100.0 * hits as f64 / total as f64;
    assert!(total >= 5000, "{pct}% of {total}, not {truth}%");
    assert!((pct - truth).abs() < 2.0, "{pct}% of {total}, not {truth}%");
}

fn count_in_region(requests: &[BlockRequest], from_pct: u64, to_pct: u64) -> usize {
    requests
        .iter()
        .filter(|request| (from_pct..to_pct).contains(&(request.offset * 100 / (SIZE_MIB << 20))))
        .count()
}

#[test]
#[ignore = "needs root, loop devices and tracefs"]
fn the_mix_and_the_randomness_arrive() {
    let requests = traced(
        "--mix read:32k:47:25,write:8k:43:25,write:4k:10:25 --rate 5000 --duration 3 --seed 1",
    );
    for (kind, bytes, pct) in [('R', 32_768, 47.0), ('W', 8192, 43.0), ('W', 4096, 10.0)] {
        assert_pct(
            requests
                .iter()
                .filter(|request| (request.kind, request.bytes) == (kind, bytes))
                .count(),
            requests.len(),
            pct,
        );
    }
    let seeks =
        requests.windows(2).filter(|pair| pair[1].offset != pair[0].offset + pair[0].bytes).count();
    assert_pct(seeks, requests.len(), 25.0);
}

#[test]
#[ignore = "needs root, loop devices and tracefs"]
fn the_hot_set_arrives_and_drifts() {
    let still = traced("--skew 90/10 --rate 5000 --duration 2 --seed 1");
    assert_pct(count_in_region(&still, 0, 10), still.len(), 90.0);
    // In the last 2 s of 6, the hot tenth starts between 40% and 60%.
    let drifting = traced("--skew 90/10 --drift 10%/s --rate 5000 --duration 6 --seed 1");
    let late: Vec<BlockRequest> = drifting
        .iter()
        .filter(|request| request.time_s - drifting[0].time_s > 4.0)
        .copied()
        .collect();
    assert_pct(count_in_region(&late, 0, 10), late.len(), 1.1);
    assert_pct(count_in_region(&late, 39, 75), late.len(), 92.9);
}

#[test]
#[ignore = "needs root, loop devices and tracefs"]
fn a_trim_arrives_as_a_discard() {
    let requests = traced("--mix trim:64k:100 --rate 200 --duration 1");
    assert!(!requests.is_empty());
    assert!(requests.iter().all(|request| (request.kind, request.bytes) == ('D', 65_536)));
}

#[test]
fn a_fio_job_replays_its_iolog_at_the_logged_offsets() {
    let sandbox = Sandbox::new();
    let events = ["write 0 4096", "trim 65536 65536", "write 131072 8192", "read 0 4096"];
    let lines = events.map(|event| format!("/data/f {event}\n")).concat();
    sandbox.write("job.log", format!("fio version 2 iolog\n{lines}"));
    let job = "[job]\nread_iolog=job.log\nbuffer_pattern=0x01\nreplay_skip=read\n";
    sandbox.write("job.fio", job);
    sandbox.write("image", vec![2; 256 << 10]);
    let run = sandbox.measure("run image --overwrite image -w job.fio");
    assert!(
        run["test"]["streams"][0]["depth"] == 1 && run["test"]["streams"][0]["replay"]["ops"] == 3
    );
    let mut expected = vec![2; 256 << 10];
    expected[..4096].fill(1);
    expected[65_536..131_072].fill(0);
    expected[131_072..139_264].fill(1);
    assert!(std::fs::read(sandbox.path("image")).unwrap() == expected);

    for (more, option) in
        [("loops=2", "`loops=2`"), ("[other]", "runs alone"), ("read_iolog=gone", "gone")]
    {
        sandbox.write("job.fio", format!("{job}{more}\n"));
        sandbox.run("run t -w job.fio").refuses(&[option, "--allow-unmapped"]);
    }
}
