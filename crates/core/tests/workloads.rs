//! Workload files and flags, as users write them.
#![cfg(test)]

use iogauge_core::workload::{KEYS, MixEntry, OpKind, Overrides, PRESETS, Size, Test, Workload};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn resolve(text: &str, flags: &[(&str, &str)]) -> Result<Vec<Test>, String> {
    let mut overrides = Overrides::default();
    for (key, value) in flags {
        let added = if *key == "set" { overrides.set(value) } else { overrides.flag(key, value) };
        added.map_err(|refusal| refusal.to_string())?;
    }
    let tests = Workload::parse("w.toml", text.as_bytes()).and_then(|file| file.tests(&overrides));
    tests.map_err(|refusal| refusal.to_string())
}

#[track_caller]
fn assert_refused(text: &str, flags: &[(&str, &str)], words: &[&str]) {
    let message = resolve(text, flags).unwrap_err();
    for word in words {
        assert!(message.contains(word), "no `{word}` in:\n{message}");
    }
}

const TWO_STREAMS: &str = r#"
depth = 8
slo = "p99<5ms"
[[test]]
name = "db"
size = "1GiB"
  [[test.stream]]
  name = "data"
  mix = [
    { op = "read", block-size = "8KiB", pct = 70 },
    { op = "write", block-size = "64KiB", pct = 30, random = 0 },
  ]
  [[test.stream]]
  name = "log"
  read = 0
  depth = 1
  slo = ["write.mean<10ms"]
"#;

#[test]
fn top_level_keys_are_a_whole_test() {
    let text = "block-size = \"32KiB\"\nread = 47\nrandom = 25\nsize = \"7.68GB\"\nwarmup = \"20s\"\nduration = \"5m\"";
    let [test] = &resolve(text, &[]).unwrap()[..] else { panic!() };
    let entry = |op, pct| MixEntry { op, bytes: 32_768, pct, random_pct: 25.0 };
    assert_eq!((test.warmup_s, test.duration_s), (Some(20.0), Some(300.0)));
    assert_eq!(test.streams[0].mix, [entry(OpKind::Read, 47.0), entry(OpKind::Write, 53.0)]);
    assert_eq!(
        (test.streams[0].size, test.streams[0].depth),
        (Some(Size::Bytes(7_680_000_000)), 16)
    );
}

#[test]
fn keys_inherit_and_the_command_line_wins() {
    let depths = |flags| {
        resolve(TWO_STREAMS, flags).unwrap()[0].streams.iter().map(|s| s.depth).collect::<Vec<_>>()
    };
    assert_eq!(depths(&[]), [8, 1]);
    assert_eq!(depths(&[("depth", "4")]), [4, 4]);
    assert_eq!(depths(&[("set", "log.depth=2"), ("depth", "4")]), [4, 2]);
}

#[test]
fn a_stream_s_objective_is_about_that_stream() {
    let slos = |flags| {
        resolve(TWO_STREAMS, flags).unwrap()[0]
            .slo
            .iter()
            .map(|s| s.to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(slos(&[]), ["p99<5ms", "log.write.mean<10ms"]);
    assert_eq!(slos(&[("slo", "iops>5")]), ["iops>5"]);
}

#[test]
fn sizes_can_be_relative() {
    let size = |text| resolve("read = 1", &[("size", text)]).unwrap()[0].streams[0].size.unwrap();
    assert_eq!(size("50%"), Size::TargetPct(50.0));
    assert_eq!(size("1.25xRAM"), Size::TimesRam(1.25));
    assert_eq!(size("2 × ram"), Size::TimesRam(2.0));
}

#[test]
fn refusals_give_the_place_the_cause_and_the_fix() {
    assert_refused(
        "read = 5\nblocksize = 4",
        &[],
        &["w.toml, line 2", "did you mean `block-size`"],
    );
    assert_refused("iodepth = 4", &[], &["did you mean `depth`"]);
    assert_refused("size = \"4 parsecs\"", &[], &["line 1, column 8", "unknown unit", "KiB"]);
    assert_refused("size = 4GiB", &[], &["line 1", "quotes"]);
    assert_refused("depth = 65537", &[], &["limit of 65,536"]);
    assert_refused("workers = 4097", &[], &["limit of 4,096"]);
    assert_refused("block-size = \"257MiB\"", &[], &["limit of 256 MiB"]);
    assert_refused("version = 2\nnovelty = 1", &[], &["version 2", "newer"]);
    assert_refused("# nothing", &[], &["sets nothing"]);
    assert_refused("mix = \"read:4k:60,write:4k:30\"", &[], &["line 1", "90%", "add 10"]);
    assert_refused("[[test]]\n[[test.stream]]\nduration = 5", &[], &["line 3", "move it up"]);
    assert_refused("[[test]]\nname = \"a\"\n[[test]]\nname = \"a\"", &[], &["line 3", "two tests"]);
    assert_refused(TWO_STREAMS, &[("block-size", "4k")], &["--block-size 4k", "explicit `mix`"]);
    assert_refused(TWO_STREAMS, &[("set", "wal.depth=1")], &["`wal`", "data, log"]);
    assert_refused(TWO_STREAMS, &[("slo", "wal.p99<1ms")], &["--slo", "`wal`"]);
    assert_refused("arrival = \"poisson\"", &[], &["no `rate`"]);
    assert_refused(
        &format!("depth = {}1{}", "[".repeat(9999), "]".repeat(9999)),
        &[],
        &["limit of 64"],
    );
    assert_refused(&" ".repeat(17 << 20), &[], &["limit of 16 MiB"]);
}

#[test]
fn impossible_combinations_are_refused_with_their_line() {
    let follower = |keys: &str| {
        format!("[[test]]\n[[test.stream]]\nname = 'db'\n[[test.stream]]\nname = 'log'\n{keys}")
    };
    assert_refused(
        &follower("follow = 'data.write'"),
        &[],
        &["line 6", "`data`", "follow one of: db"],
    );
    assert_refused(&follower("follow = 'db.write'"), &[], &["line 6", "no write"]);
    assert_refused(&follower("follow = 'log'"), &[], &["line 6", "following itself"]);
    assert_refused(
        &follower("rate = 5\nfollow = 'db'"),
        &[],
        &["line 7", "both `rate` and `follow`"],
    );
    assert_refused(&follower("data = 'db'\nverify = true"), &[], &["line 7", "share their data"]);
    assert_refused("verify = true\ndedupe = 2", &[], &["line 2", "leave `verify` or `dedupe` out"]);
    assert_refused("skew = '70/10,40/20'", &[], &["line 1", "110% of the I/O"]);
    assert_refused("skew = '90/100'", &[], &["line 1", "room for the rest"]);
    assert_refused("drift = '5%/min'", &[], &["line 1", "add a `skew`"]);
    assert_refused("skew = '90/10'\ndrift = '5%'", &[], &["line 2", "5%/min"]);
    assert_refused("users = 5", &[], &["line 1", "no `rate`"]);
    assert_refused("rate = 5\nthink = '1ms'", &[], &["line 2", "cannot also think"]);
    assert_refused("tree = 'read:50,stat:40'", &[], &["line 1", "90%"]);
    assert_refused("tree = 'read:50,create:50'", &[], &["line 1", "same share"]);
    assert_refused("tree = 'read'", &[("engine", "aio")], &["--engine aio", "threads"]);
    assert_refused("append = true", &[], &["line 1", "sequential writes"]);
}

#[test]
fn every_preset_is_valid_and_says_what_it_rests_on() {
    for preset in PRESETS {
        let workload = preset.workload().unwrap();
        assert!(
            !workload.tests(&Overrides::default()).unwrap().is_empty()
                && workload.description().is_some()
        );
        assert!(
            preset.text.contains("# Source:") && preset.text.contains("# Not modelled:"),
            "{}",
            preset.name
        );
    }
}

#[test]
fn trap_10_an_engine_that_cannot_hold_the_depth_is_refused() {
    assert_refused("engine = \"aio\"\nbuffered = true", &[], &["depth would really be 1"]);
}

#[test]
fn the_fingerprint_follows_the_load_and_nothing_else() {
    let print = |text: &str| resolve(text, &[]).unwrap()[0].fingerprint();
    let plain = print("read = 70\nblock-size = \"8k\"");
    assert_eq!(
        plain,
        print("name = \"x\"\nseed = 3\nengine = \"aio\"\nmix = \"write:8192:30,read:8KiB:70\"")
    );
    assert_ne!(plain, print("read = 71\nblock-size = \"8k\""));
    assert_ne!(plain, print("read = 70\nblock-size = \"8k\"\ndepth = 17"));
    // Two sites compare fingerprints made by different builds, so this value may never change.
    assert_eq!(plain, "25ef328676df82e0");
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_value_is_refused_or_survives_json(
        key in 0..KEYS.len(),
        value in "(read:|p99<|zipf:|-|)[0-9]{0,4}[.,e/]?[0-9]{0,3}(k|GB|%|ms|xRAM|é|:100|/min|)",
    ) {
        if let Ok(tests) = resolve("rate = 5\nread = 50", &[(KEYS[key].name, &value)]) {
            let json = serde_json::to_string(&tests).unwrap();
            prop_assert_eq!(serde_json::from_str::<Vec<Test>>(&json).unwrap(), tests);
        }
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_fix(cut in 0..TWO_STREAMS.len(), gap in 0..40usize, junk in "\\PC{0,3}") {
        let text = format!("{}{junk}{}", &TWO_STREAMS[..cut], TWO_STREAMS.get(cut + gap..).unwrap_or(""));
        match resolve(&text, &[]) {
            Ok(tests) => prop_assert!(tests.iter().all(|test| !test.streams.is_empty())),
            Err(message) => prop_assert!(message.contains("fix: ")),
        }
    }
}
