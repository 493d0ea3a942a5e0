//! `cost`, and tests on a declared cloud disk.

use crate::support::{SHORT_RUN, Sandbox, assert_check, assert_near};

#[test]
fn a_need_comes_from_flags_a_workload_or_a_result() {
    let sandbox = Sandbox::new();
    let need = "cost --size 1TiB --iops 10000 --throughput 250MiB/s --provider AWS";
    sandbox.run(need).exits(0).prints(&[
        "4 × gp3 at $81.92",
        "Cheapest single disk, a month $121.92 AWS gp3",
        "as of 2024-07-01",
        "Unverified",
        "The VM's limit is unknown",
    ]);
    let first = &sandbox.run(&format!("{need} --max-disks 1 --json")).exits(0).json()["options"][0];
    assert_eq!([&first["provider"], &first["disk"], &first["limit"]], ["aws", "gp3", "iops"]);
    sandbox.write("load.toml", "rate = 1000\nblock-size = '8KiB'\nsize = '100GiB'");
    assert_eq!(
        sandbox.run("cost -w load.toml --json --out options.csv").exits(0).json()["need"]["iops"],
        1200.0
    );
    assert!(sandbox.read("options.csv").contains("usd_per_month"));
    let run = sandbox.measure(&format!("run t {SHORT_RUN}"));
    let quote =
        sandbox.run("cost latest --size 1TiB --headroom 0 --max-disks 64 --json").exits(0).json();
    assert_near(&quote["need"]["iops"], run["total"]["iops"].as_f64().unwrap(), 0.001);
}

#[test]
fn what_cannot_be_priced_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.run("cost --iops 100").refuses(&["--size"]);
    sandbox.run("cost --size 1TiB --throughput 250").refuses(&["250MiB/s"]);
    sandbox.run("cost --size 1TiB --iops 90000000").refuses(&["one disk gives at most"]);
    sandbox.run("cost --size 1TiB --iops 9000 --vm-iops 3600").refuses(&["VM's limit"]);
    sandbox.run("cost -w max-iops").refuses(&["`rate`"]);
    sandbox.write(
        "own.toml",
        sandbox.run("cost --show-prices").exits(0).stdout.replace("usd = 0.005 ", "usd = free "),
    );
    sandbox.run("cost --size 1TiB --prices own.toml").refuses(&["own.toml, line", "free"]);
    sandbox.run("run t --cloud-disk gp4").refuses(&["did you mean"]);
}

#[test]
fn a_declared_disk_prices_the_plan_and_warns_of_its_burst() {
    let sandbox = Sandbox::new();
    let plan = "run t --size 64MiB --warmup 0 --duration 5m --dry-run --cloud-disk";
    // At 500 IOPS, after 64 writes of 64 billed units each.
    let cost = &sandbox.run(&format!("{plan} S10 --json")).exits(0).json()["cost"];
    assert_eq!(cost["operations"], 150_000 + 64 * 64);
    sandbox
        .run(&format!("{plan} gp2:100GiB"))
        .exits(0)
        .prints(&["not charged", "inside the burst window"]);
    let run = sandbox.measure(&format!("run t {SHORT_RUN} --rate 2000 --cloud-disk gp2:10GiB"));
    assert_check(&run, "burst-window", "warn", &["100 IOPS"]);
}

#[test]
fn the_default_size_holds_the_captured_data_and_not_only_the_working_set() {
    let sandbox = Sandbox::new();
    sandbox.write("db.toml", "rate = 50\nsize = '256MiB'\ncaptured = 'trace,data:900GiB'");
    let quote = sandbox.run("cost -w db.toml --json").exits(0).json();
    assert_eq!(quote["need"]["size_bytes"], 900_u64 << 30);
}
