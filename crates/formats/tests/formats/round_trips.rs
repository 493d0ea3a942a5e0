//! A workload that another tool can express comes back from that tool's format unchanged.

use iogauge_core::workload::{Test, Workload};
use iogauge_formats::export::{Tool, write};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::load;

#[cfg(test)]
fn tests_of(toml: &str) -> Vec<Test> {
    Workload::parse("made", toml.as_bytes()).unwrap().tests(&Default::default()).unwrap()
}

/// Keys that all the tools have, and `more`.
fn workload(more: &'static [&'static str]) -> impl Strategy<Value = String> {
    let numbers = (
        1..9u32,
        0..=100u32,
        prop_oneof![Just(0), Just(100), 0..=100u32],
        1..300u32,
        1..5u32,
        1..50u32,
        0..4000u32,
    );
    (numbers, prop::sample::subsequence(more, 0..=more.len())).prop_map(move |((block, read, random, depth, workers, size, seconds), keys)| {
        let fitting = keys.into_iter().filter(|key| random > 0 || !(key.starts_with("skew") || key.starts_with("align")));
        let fitting = fitting.filter(|key| (random == 100 || !key.starts_with("align")) && (read < 100 || !key.starts_with("flush")));
        let splits = more.contains(&"flush = 3") && random < 100 && (1..100).contains(&read);
        format!(
            "block-size = {}\nread = {read}\nrandom = {random}\ndepth = {depth}\nworkers = {workers}\nsize = \"{}MiB\"\nwarmup = {seconds}\nduration = {}\n\
             overlap = {}\nsplit-cursors = {splits}\n{}\n",
            512 << block, size * 12, seconds + 1, random == 0 && workers > 1 && (more.len() < 3 || size % 2 == 0),
            Vec::from_iter(fitting).join("\n").replace("RATE", &(workers * 100).to_string()),
        )
    })
}

#[cfg(test)]
fn assert_survives(tool: Tool, toml: &str) {
    let tests = tests_of(toml);
    let exported = write(tool, &tests);
    let (again, loaded) = load(&exported.text);
    assert_eq!(
        (again[0].fingerprint(), loaded.unmapped),
        (tests[0].fingerprint(), Vec::new()),
        "{}\n{:?}\n{:?}",
        exported.text,
        again[0].streams[0].describe(),
        tests[0].describe()
    );
    assert!(!exported.notes.concat().contains("cannot express"), "{:?}", exported.notes);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn through_fio(toml in workload(&["flush = 3", "buffered = true", "write-through = true", "rate = RATE", "skew = \"90/10\"", "align = 512", "compress = 2", "offset = \"1MiB\""])) {
        assert_survives(Tool::Fio, &toml);
    }

    #[test]
    fn through_diskspd(toml in workload(&["buffered = true", "write-through = true", "rate = RATE", "skew = \"60/5,30/15\"", "align = 512", "offset = \"1MiB\""])) {
        assert_survives(Tool::DiskSpd, &toml);
    }

    #[test]
    fn through_icf(toml in workload(&["align = 512", "think = \"5ms\"\nburst = 4"])) {
        assert_survives(Tool::Icf, &toml);
    }

    #[test]
    fn a_name_stays_a_name(name in "[a-z\\[\\]\n$;&|,'\"\x1b ]{1,12}x") {
        let mut tests = tests_of("read = 0\nsize = \"1MiB\"");
        (tests[0].name, tests[0].streams[0].data) = (name.clone(), Some(name));
        for tool in [Tool::Toml, Tool::Fio, Tool::DiskSpd, Tool::Icf] {
            let text = write(tool, &tests).text;
            prop_assert_eq!(crate::loads(&text), ["4 KiB random writes at depth 16"]);
            prop_assert!(!text.contains('\x1b') && (tool == Tool::Toml || !text.contains(['&', '|', ';'])));
        }
    }
}

#[test]
fn each_writer_names_what_it_leaves_out() {
    let tests =
        tests_of("skew = \"zipf:1.2\"\ndrift = \"5%/min\"\nslo = \"p99<5ms\"\nrate = 100\n");
    for (tool, words) in [(Tool::Fio, "`drift`"), (Tool::DiskSpd, "Zipf"), (Tool::Icf, "`rate`")] {
        crate::assert_has(&write(tool, &tests).notes.concat(), &[words, "`slo`", "60 s", "4 GiB"]);
    }
}
