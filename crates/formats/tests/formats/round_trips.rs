//! A workload that another tool can express comes back unchanged from that tool's format.

use iogauge_core::workload::{Overrides, Test, Workload};
use iogauge_formats::export::{WorkloadFormat, write};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{assert_contains_all, describe_loads, import};

const ALL_FORMATS: [WorkloadFormat; 4] =
    [WorkloadFormat::Toml, WorkloadFormat::Fio, WorkloadFormat::DiskSpd, WorkloadFormat::Icf];
/// The keys that only some of the tools have. `RATE` is replaced by 100 IOPS for each worker.
const FIO_KEYS: &[&str] = &[
    "flush = 3",
    "buffered = true",
    "write-through = true",
    "rate = RATE",
    "skew = \"90/10\"",
    "align = 512",
    "compress = 2",
    "priority = \"best-effort:3\"",
    "offset = \"1MiB\"",
];
const DISKSPD_KEYS: &[&str] = &[
    "buffered = true",
    "write-through = true",
    "rate = RATE",
    "skew = \"60/5,30/15\"",
    "align = 512",
    "priority = \"idle\"",
    "offset = \"1MiB\"",
];
const IOMETER_KEYS: &[&str] = &["align = 512", "think = \"5ms\"\nburst = 4"];

fn parse_tests(toml: &str) -> Vec<Test> {
    Workload::parse("generated", toml.as_bytes()).unwrap().tests(&Overrides::default()).unwrap()
}

prop_compose! {
    /// A workload file that `format` can express, with some of the `optional_keys`.
    fn workload_for(format: WorkloadFormat, optional_keys: &'static [&'static str])(
        block_shift in 1..9u32,
        read_pct in 0..=100u32,
        random_pct in prop_oneof![Just(0), Just(100), 0..=100u32],
        depth in 1..300u32,
        workers in 1..5u32,
        size_factor in 1..50u32,
        warmup_s in 0..4000u32,
        mut keys in prop::sample::subsequence(optional_keys, 0..=optional_keys.len()),
    ) -> String {
        keys.retain(|key| has_effect(key, read_pct, random_pct));
        // fio always has a separate offset for each direction, and the other tools never do.
        let split_cursors =
            format == WorkloadFormat::Fio && random_pct < 100 && (1..100).contains(&read_pct);
        // Iometer's sequential workers always overlap.
        let wants_overlap = format == WorkloadFormat::Icf || size_factor % 2 == 0;
        let lines = [
            format!("block-size = {}", 512 << block_shift),
            format!("read = {read_pct}"),
            format!("random = {random_pct}"),
            format!("depth = {depth}"),
            format!("workers = {workers}"),
            // Any number of workers up to 4 divides a multiple of 12.
            format!("size = \"{}MiB\"", size_factor * 12),
            format!("warmup = {warmup_s}"),
            format!("duration = {}", warmup_s + 1),
            format!("overlap = {}", wants_overlap && random_pct == 0 && workers > 1),
            format!("split-cursors = {split_cursors}"),
            keys.join("\n").replace("RATE", &(workers * 100).to_string()),
        ];
        lines.join("\n")
    }
}

fn has_effect(key_line: &str, read_pct: u32, random_pct: u32) -> bool {
    match key_line.split(' ').next() {
        Some("skew") => random_pct > 0,
        Some("align") => random_pct == 100,
        Some("flush") => read_pct < 100,
        _ => true,
    }
}

fn assert_survives_round_trip(format: WorkloadFormat, toml: &str) {
    let tests = parse_tests(toml);
    let exported = write(format, &tests);
    let imported = import(&exported.text);
    assert_eq!(
        imported.tests[0].fingerprint(),
        tests[0].fingerprint(),
        "{}\nbefore: {}\nafter: {}",
        exported.text,
        tests[0].describe(),
        imported.tests[0].describe()
    );
    assert!(imported.unmapped.is_empty(), "{:?}", imported.unmapped);
    assert!(!exported.notes.concat().contains("cannot express"), "{:?}", exported.notes);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_workload_survives_a_fio_job_file(toml in workload_for(WorkloadFormat::Fio, FIO_KEYS)) {
        assert_survives_round_trip(WorkloadFormat::Fio, &toml);
    }

    #[test]
    fn a_workload_survives_a_diskspd_command(
        toml in workload_for(WorkloadFormat::DiskSpd, DISKSPD_KEYS)
    ) {
        assert_survives_round_trip(WorkloadFormat::DiskSpd, &toml);
    }

    #[test]
    fn a_workload_survives_an_icf_file(toml in workload_for(WorkloadFormat::Icf, IOMETER_KEYS)) {
        assert_survives_round_trip(WorkloadFormat::Icf, &toml);
    }

    #[test]
    fn a_name_cannot_add_options_or_commands(name in "[a-z\\[\\]\n$;&|,'\"\x1b ]{1,12}x") {
        let mut tests = parse_tests("read = 0\nsize = \"1MiB\"");
        tests[0].name = name.clone();
        tests[0].streams_mut()[0].working_set.data = Some(name);
        for format in ALL_FORMATS {
            let text = write(format, &tests).text;
            prop_assert_eq!(describe_loads(&text), ["4 KiB random writes at depth 16"]);
            prop_assert!(!text.contains('\x1b'));
            prop_assert!(format == WorkloadFormat::Toml || !text.contains(['&', '|', ';']));
        }
    }
}

#[test]
fn each_writer_names_what_it_leaves_out() {
    let tests =
        parse_tests("skew = \"zipf:1.2\"\ndrift = \"5%/min\"\nslo = \"p99<5ms\"\nrate = 100\n");
    for (format, left_out) in [
        (WorkloadFormat::Fio, "`drift`"),
        (WorkloadFormat::DiskSpd, "Zipf"),
        (WorkloadFormat::Icf, "`rate`"),
    ] {
        let notes = write(format, &tests).notes.concat();
        assert_contains_all(&notes, &[left_out, "`slo`", "60 s", "4 GiB"]);
    }
}

const TIMED: &str = "size = \"48MiB\"\nwarmup = 0\nduration = 9\n";

#[test]
fn amounts_strides_and_times_of_streams_survive_an_export() {
    let two_streams = |first: &str, second: &str| {
        format!(
            "size = \"8MiB\"\nwarmup = 0\n[[test]]\n[[test.stream]]\n{first}\n[[test.stream]]\n{second}"
        )
    };
    for toml in [
        format!("{TIMED}passes = 2\neach-block-once = true"),
        format!("{TIMED}amount = \"6MiB\"\nworkers = 3"),
        format!("{TIMED}random = 0\nstride = \"-4KiB\""),
        format!("{TIMED}random = 0\nstride = \"4MiB\"\nstride-after = \"1MiB\""),
        format!("{TIMED}workers = 3\nworker-offset = \"8MiB\"\nworker-size = \"32MiB\""),
        format!("{TIMED}mix = \"read:8KiB:50,read:12KiB:50\""),
        format!("{TIMED}mix = \"read:4KiB:50,write:64KiB:50\"\nalign = \"block\""),
        format!("{TIMED}random = 0\nbuffered = true\ndrop-cache = \"each-pass\""),
        format!("{TIMED}depth = 1\nmemory-map = true\nbuffered = true"),
        format!("{TIMED}read = 0\nflush-at-end = true\nflush-kind = \"fsync\""),
        two_streams("stream-duration = 5\nweight = 1", "stream-duration = 7\nweight = 4"),
        two_streams("stream-duration = 5", "stream-duration = 5\nstart-delay = 2"),
    ] {
        assert_survives_round_trip(WorkloadFormat::Fio, &toml);
    }
    for keys in [
        "random = 0\nworkers = 2\nstride = \"8KiB\"\nworker-offset = \"4KiB\"",
        "depth = 1\nmemory-map = true\nbuffered = true",
        "block-size = \"2MiB\"\nrate = 4000",
    ] {
        assert_survives_round_trip(WorkloadFormat::DiskSpd, &format!("{TIMED}{keys}"));
    }
    let aligned = format!("{TIMED}mix = \"read:4KiB:50,write:64KiB:50\"\nalign = \"block\"");
    assert_survives_round_trip(WorkloadFormat::Icf, &aligned);
}

#[test]
fn an_export_has_no_value_that_its_tool_would_refuse_or_misread() {
    let export = |format, keys: &str| write(format, &parse_tests(&format!("{TIMED}{keys}")));
    assert_contains_all(&export(WorkloadFormat::DiskSpd, "think = \"90us\"").text, &["-j1 "]);
    let fast = export(WorkloadFormat::DiskSpd, "block-size = \"2MiB\"\nrate = 4000");
    assert_contains_all(&fast.text, &["-g8388608 "]);
    let mixed = export(WorkloadFormat::DiskSpd, "random = 30\nalign = 512");
    assert_contains_all(&mixed.notes.concat(), &["also the stride"]);
    assert_eq!(export(WorkloadFormat::Fio, "tree = \"read:100\"").text, "");
    for format in [WorkloadFormat::DiskSpd, WorkloadFormat::Icf] {
        let notes = export(format, "passes = 2\neach-block-once = true").notes.concat();
        assert_contains_all(&notes, &["`passes`", "`each-block-once`"]);
    }
}

#[test]
fn the_toml_export_keeps_one_user_and_the_kind_of_application() {
    let exported_again =
        |toml: &str| parse_tests(&write(WorkloadFormat::Toml, &parse_tests(toml)).text);
    assert!(exported_again("rate = 5\nusers = 1")[0].describes_users());
    let database = exported_again("command = \"true\"\n[[test]]\napp = \"orders\"");
    assert!(database[0].load.database().is_some());
}

#[test]
fn an_export_says_how_fio_would_read_back_differently() {
    for (key, note) in [("workers = 2", "`verify` and"), ("rate = 100", "a different load")] {
        let tests = parse_tests(&format!("read = 0\nverify = true\nverify-every = 8\n{key}"));
        assert_contains_all(&write(WorkloadFormat::Fio, &tests).notes.concat(), &[note]);
    }
}
