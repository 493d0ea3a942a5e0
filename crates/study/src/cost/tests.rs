//! Worked examples, from the vendors and by hand.

use iogauge_core::cost::{Offer, Quote};
use iogauge_core::result::{Run, Verdict};
use iogauge_core::runner::{Plan, PlannedTarget};
use iogauge_core::units::{GIB, KIB, MIB, TIB};
use iogauge_core::workload::{Overrides, Workload};

use super::catalog::Kind;
use super::*;

fn catalog() -> Catalog {
    Catalog::parse("disks.toml", BUILT_IN).unwrap()
}

fn kind(name: &str) -> Kind {
    catalog().kinds().find(|kind| kind.name == name).unwrap().clone()
}

fn load(iops: f64, bytes_per_s: f64) -> Load {
    Load(vec![Flow { iops, block_bytes: bytes_per_s / iops, is_exact: false, sequential: 0.0 }])
}

fn request(size_bytes: u64, load: Load) -> Request {
    Request {
        size_bytes,
        load,
        headroom_pct: 0.0,
        busy_pct: 100.0,
        vm: VmLimit::default(),
        providers: Vec::new(),
        most_disks: 16,
    }
}

fn ask(size_bytes: u64, iops: f64, bytes_per_s: f64) -> Quote {
    quote(&catalog(), &request(size_bytes, load(iops, bytes_per_s))).unwrap()
}

fn single(quote: &Quote, disk: &str) -> Offer {
    quote.options.iter().find(|offer| offer.disk == disk && offer.count == 1).unwrap().clone()
}

fn declare(text: &str, vm: VmLimit) -> Result<Declared, iogauge_core::Refusal> {
    Declared::parse(&catalog(), text, None, vm)
}

#[test]
fn buckets_last_as_long_as_the_vendor_says() {
    for (gib, lasts_s) in [(100, 2000.0), (750, 7200.0)] {
        assert_eq!(single(&ask(gib * GIB, 100.0, 1e6), "gp2").burst_s, Some(lasts_s));
    }
    let st1 = single(&ask(TIB, 10.0, 1e6), "st1");
    assert_eq!(
        ((st1.burst_s.unwrap() / 60.0).round(), st1.burst_iops, st1.iops),
        (83.0, Some(250.0), 40.0)
    );
}

#[test]
fn large_requests_are_split_and_sequential_ones_may_merge() {
    let unit_bytes = kind("gp3").operation_bytes().unwrap();
    for (iops, bytes, sequential, operations) in
        [(1.0, MIB, 0.0, 4.0), (8.0, 32 * KIB, 1.0, 1.0), (8.0, 32 * KIB, 0.0, 8.0)]
    {
        assert_eq!(
            Load(vec![Flow { iops, block_bytes: bytes as f64, is_exact: true, sequential }])
                .merged_operations(unit_bytes),
            operations
        );
    }
}

#[test]
fn bursting_on_demand_bills_the_greater_excess() {
    let premium = kind("Premium SSD");
    let p30 = premium.tier(premium.tiers.iter().find(|tier| tier.name == "P30").unwrap());
    let per_s = |iops, bytes_per_s| p30.paid_burst_transactions(&load(iops, bytes_per_s)).unwrap();
    assert_eq!(10.0 * per_s(6000.0, 1e6) + 60.0 * per_s(7000.0, 1e6), 130_000.0);
    assert_eq!(5.0 * per_s(6000.0, 600e6), 8000.0);
}

#[test]
fn a_tier_is_the_next_one_up_and_an_unknown_price_is_no_price() {
    let found = ask(200 * GIB, 100.0, 1e6);
    assert_eq!(single(&found, "E15").usd_per_month, None);
    assert!(found.options.is_sorted_by_key(|offer| offer.usd_per_month.unwrap_or(f64::MAX)));
}

#[test]
fn provisioning_keeps_to_the_rules() {
    let throughput = |bytes_per_s| {
        kind("hyperdisk-balanced")
            .provision(1024, 64_000.0, bytes_per_s)
            .unwrap()
            .bytes_per_s
            .baseline
            / MIB as f64
    };
    assert_eq!([throughput(0.0), throughput(1e12)], [250.0, 2400.0]);
    assert!(
        declare("gp3:1TiB:3000:1000MiB/s", VmLimit::default())
            .unwrap_err()
            .fix
            .contains("4,000 IOPS")
    );
    assert_eq!(single(&ask(TIB, 3000.0, 1000.0 * MIB as f64), "gp3").iops, 4000.0);
    let price = declare("hyperdisk-balanced:1TiB", VmLimit::default())
        .unwrap()
        .price(&Plan::default().into(), MIB);
    assert_eq!(super::quote::cents(price.disk_usd_per_hour.unwrap() * 730.0 - 81.92), 92.16);
    assert_eq!(
        kind("io2").provision(100, 80_000.0, 0.0).unwrap().usd_per_month.map(super::quote::cents),
        Some(4058.1)
    );
}

#[test]
fn a_tebibyte_at_ten_thousand_iops_has_these_prices() {
    let found = ask(TIB, 10_000.0, 250.0 * MIB as f64);
    for (disk, usd) in [
        ("gp3", 121.92),
        ("hyperdisk-balanced", 121.32),
        ("Premium SSD v2", 123.54),
        ("Ultra", 710.96),
        ("io2", 778.0),
    ] {
        assert_eq!(
            (single(&found, disk).usd_per_month, &*single(&found, disk).limit),
            (Some(usd), "iops"),
            "{disk}"
        );
    }
    // Each disk of a stripe brings its own free IOPS.
    assert_eq!((found.options[0].count, found.options[0].usd_per_month), (4, Some(81.92)));
}

#[test]
fn transactions_are_capped_by_the_hour_and_doubt_is_a_range() {
    let price = |iops| single(&ask(TIB, iops, 1e6), "E30").usd_per_month.unwrap();
    assert_eq!(price(500.0), 197.86);
    assert!(price(111.0) < 135.17 && price(112.0) > 135.17);
    let hdd = single(&ask(128 * GIB, 60e6 / MIB as f64, 60e6), "S10");
    assert_eq!(
        (
            super::quote::cents(hdd.usd_per_month_low.unwrap() - 5.89),
            hdd.transactions_usd_per_month.unwrap().round()
        ),
        (7.52, 481.0)
    );
}

#[test]
fn what_is_in_the_way_is_named() {
    let vm = VmLimit { iops: Some(3600.0), bytes_per_s: None };
    assert!(
        quote(&catalog(), &Request { vm, ..request(TIB, load(5000.0, 1e6)) })
            .unwrap_err()
            .cause
            .contains("VM's limit of 3,600 IOPS")
    );
    let cause = quote(&catalog(), &Request { most_disks: 1, ..request(TIB, load(500_000.0, 1e9)) })
        .unwrap_err()
        .cause;
    assert!(cause.contains("gp3: its IOPS end at 80,000"), "{cause}");
}

#[test]
fn a_faulty_price_file_names_its_line() {
    for (good, bad) in [
        ("usd-per-gib = 0.08\n", "usd-per-gib = -1\n"),
        ("merges = true", "marges = true"),
        ("gib = [125,", "gib = [125"),
    ] {
        let line = BUILT_IN[..BUILT_IN.find(good).unwrap()].matches('\n').count() + 1;
        let refusal =
            Catalog::parse("own.toml", &BUILT_IN.replacen(good, bad, 1)).unwrap_err().to_string();
        assert!(refusal.contains(&format!("own.toml, line {line},")), "{refusal}");
    }
}

#[test]
fn a_test_is_priced_with_its_preparation() {
    let prices = "date = 'today'\n[[disk]]\nprovider = 'own'\nname = 'plain'\ntransactions = { usd = 0.01, per = 100000 }\ntiers = [{ name = 'one', gib = 100, iops = 500, throughput = 60 }]";
    let declared =
        Declared::parse(&Catalog::parse("own", prices).unwrap(), "one", None, VmLimit::default())
            .unwrap();
    let tests = Workload::parse("test", b"warmup = 0\nduration = '5m'")
        .unwrap()
        .tests(&Overrides::default())
        .unwrap();
    let plan = Plan {
        tests,
        targets: vec![PlannedTarget { file_bytes: 7_680_000_000, ..PlannedTarget::default() }],
        ..Plan::default()
    };
    let cost = declared.price(&plan.into(), 4 * KIB);
    assert_eq!(
        (cost.operations, cost.transactions_usd.map(super::quote::cents), cost.disk_usd_per_hour),
        (2_025_000, Some(0.2), None)
    );
}

fn run(duration_s: f64, iops: f64, bytes_per_s: f64) -> Run {
    let mut run = Run { duration_s, ..Run::default() };
    (run.ops.total.iops, run.ops.total.bytes_per_s) = (Some(iops), Some(bytes_per_s));
    run
}

#[test]
fn trap_20_a_flat_minute_on_gp2_ends_inside_the_burst_window() {
    let mut gp2 = declare("gp2:100GiB", VmLimit::default()).unwrap();
    let first = gp2.checks(&run(60.0, 3000.0, 12e6)).remove(0);
    assert!(first.status == Verdict::Warn && first.message.contains("32.3 min more"), "{first:?}");
    assert_eq!(gp2.checks(&run(3000.0, 2100.0, 8e6))[0].status, Verdict::Pass);
}

#[test]
fn trap_21_a_plateau_at_the_vm_s_limit_names_the_vm() {
    let mut p30 = declare("P30", VmLimit { iops: None, bytes_per_s: Some(128e6) }).unwrap();
    assert!(p30.checks(&run(60.0, 122.0, 127e6))[1].message.contains("The VM is the likely limit"));
    assert_eq!(p30.checks(&run(60.0, 122.0, 60e6))[1].status, Verdict::Pass);
}
