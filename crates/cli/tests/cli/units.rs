//! Bits and bytes, wherever a throughput is typed.

use crate::support::*;

const RUN: &str = "run --engine null --rate 1000 --block-size 1MB --warmup 0 --duration 500ms";

#[test]
fn cost_reads_bits_as_bits() {
    let sandbox = Sandbox::new();
    let quote = |rate: &str| sandbox.run(&format!("cost --size 500mb --throughput {rate} --json"));
    for (rate, bytes_per_s) in
        [("1Gbps", 125e6), ("1Gbit/s", 125e6), ("100Mb/s", 12.5e6), ("100MBps", 100e6)]
    {
        let finished = quote(rate).exits(0);
        assert_near(&finished.json()["need"]["bytes_per_s"], bytes_per_s, 0.0);
        assert_eq!(finished.stderr, "");
    }
    let doubtful = quote("100mb/s").exits(0);
    assert_near(&doubtful.json()["need"]["bytes_per_s"], 100e6, 0.0);
    assert_contains(&doubtful.stderr, &["was read as 100MB/s", "100Mbit/s"]);
    quote("100MBPS").refuses(&["bytes or bits"]);
    sandbox
        .run("cost --size 1TiB --throughput 200MB/s --vm-throughput 1Gbps")
        .refuses(&["VM's limit"]);
    sandbox.run("cost --size 8Gbit").refuses(&["counts bits"]);
}

#[test]
fn an_objective_whose_unit_was_forgotten_is_questioned_in_the_answer() {
    let finished = Sandbox::new().run(&format!("run t {SHORT_RUN} --slo throughput>495")).exits(0);
    finished.prints(&["throughput>495 means only 495 bytes a second", "write `495MB/s`"]);
}

#[test]
fn an_objective_reads_bits_as_bits() {
    let sandbox = Sandbox::new();
    // The load is 1 GB/s, which is 8 Gbit/s.
    sandbox.run(&format!("{RUN} --slo throughput>1500Mb/s")).exits(0).prints(&["Gbit/s"]);
    let missed = sandbox.run(&format!("{RUN} --slo throughput>1500mb/s --json")).exits(3).result();
    assert_contains(&missed["notes"].to_string(), &["was read as 1500MB/s"]);
}
