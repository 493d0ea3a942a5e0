//! Workload files and flags, as users write them.
#![cfg(test)]

use iogauge_core::workload::{
    Arrival, Benchmark, Blocks, Command, CommandLine, Database, KEYS, Load, MixEntry, OpKind, Ops,
    Overrides, PRESETS, Pace, Rate, Size, Test, Think, Workload, to_toml,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// The tests of a file with these flags, or the refusal as the user sees it.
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
fn assert_refused(text: &str, flags: &[(&str, &str)], expected_phrases: &[&str]) {
    let message = resolve(text, flags).unwrap_err();
    for phrase in expected_phrases {
        assert!(message.contains(phrase), "no `{phrase}` in:\n{message}");
    }
}

#[test]
fn the_keys_of_special_jobs_change_the_load_and_survive_toml_and_json() {
    let mut fingerprints = std::collections::BTreeSet::new();
    for (keys, phrase) in [
        ("", "4 KiB random writes at depth 16"),
        ("size = 'Free'", "writes"),
        ("atomic = true", "atomic"),
        ("verify = true\nverify-every = 8", "read back every 8 writes"),
        ("latency-target = 'p99.9 < 1.5ms'", "the highest depth up to 256 with p99.9<=1.5ms"),
        ("latency-target = 'max<1s'\nlatency-window = 2", "max<=1000ms"),
        ("priority-shares = 'write:4k:20=idle, 5.5% = Realtime:0 hint 3'", "realtime:0 hint 3"),
        ("dedupe = 2", "2:1 duplicated"),
        ("dedupe = 2\ndedupe-across-streams = true", "duplicated across streams"),
        ("block-order = '2,0,1'", "in a fixed order of 3 blocks"),
        ("block-order = '2, 0,1'\nblock-order-advances = true", "3 blocks that advances"),
        ("ssd-aging = '15%'\nssd-aging-steps = 50", "aging an SSD with 15% spare"),
    ] {
        let tests = resolve(&format!("read = 0\n{keys}"), &[]).unwrap();
        assert!(tests[0].describe().contains(phrase), "{}", tests[0].describe());
        let fingerprint = tests[0].fingerprint();
        assert_eq!(resolve(&to_toml(&tests), &[]).unwrap()[0].fingerprint(), fingerprint);
        let json = serde_json::to_string(&tests[0]).unwrap();
        assert_eq!(serde_json::from_str::<Test>(&json).unwrap().fingerprint(), fingerprint);
        assert!(fingerprints.insert(fingerprint), "{keys}");
    }
}

#[test]
fn the_keys_of_special_jobs_are_refused_where_they_cannot_work() {
    for (keys, phrase) in [
        ("atomic = true", "nothing is written"),
        ("atomic = true\nread = 0\nbuffered = true", "only direct writes"),
        ("atomic = true\nread = 0\nblock-size = '12KiB'", "a power of two"),
        ("atomic = true\nmix = 'write:4KiB:50,write:16KiB:50'", "a multiple of its size"),
        ("verify-every = 8\nread = 0", "add `verify`"),
        ("latency-target = 'mean<1ms'", "not a limit on a percentile"),
        ("latency-target = 'p99<1ms'\nrate = 5", "iogauge capacity"),
        ("latency-target = 'p99<1ms'\nverify = true", "cannot use `verify`"),
        ("latency-window = 1", "no `latency-target`"),
        ("priority-shares = 'idle'", "PERCENT=PRIORITY"),
        ("priority-shares = '8KiB:5=idle'", "matches none"),
        ("priority-shares = '60=idle,read:50=realtime'", "more than 100%"),
        ("priority-shares = '5=idle hint 1024'", "0 to 1023"),
        ("priority-shares = '5=idle'\nengine = 'threads'", "io_uring or aio"),
        ("dedupe-across-streams = true", "no duplicates"),
        ("block-order = '1,-1'", "not the number of a block"),
        ("block-order = '1'\nskew = '90/10'", "`block-order` decides"),
        ("block-order-advances = true", "no `block-order`"),
        ("ssd-aging = 0.15\nread = 0", "such as 15%"),
        ("ssd-aging = 15\nread = 0\nworkers = 2", "one worker"),
        ("ssd-aging-steps = 5", "needs `ssd-aging`"),
    ] {
        assert_refused(keys, &[], &[phrase, "w.toml"]);
    }
}

#[test]
fn the_keys_of_ordinary_jobs_change_the_load_and_survive_toml_and_json() {
    let base = "read = 50\nrandom = 50\nbuffered = true\nworkers = 2\n";
    let mut fingerprints = std::collections::BTreeSet::new();
    for (keys, phrase) in [
        ("", "buffered"),
        ("amount = '1GiB'", "ending after 1 GiB"),
        ("operations = 5\npasses = 2", "ending after 5 operations or 2 passes"),
        ("passes = 1\nends-test = true", "ending the test after 1 pass"),
        ("start-delay = 4\nstream-duration = 2", "starting after 4 s, ending after 2 s"),
        ("each-block-once = true", "each block once"),
        ("align = 'block'", "each aligned to its size"),
        ("align = 'write:4KiB:64KiB,512'", "aligned to between 512 B and 64 KiB"),
        ("stride = '-8KiB'", "backwards in strides of 8 KiB"),
        ("stride = '2MiB'\nstride-after = '1MiB'", "1 MiB of every 2 MiB"),
        ("worker-offset = '2MiB'\nworker-size = '1MiB'", "2 MiB apart, each worker on at most"),
        ("drop-cache = 'each-pass'", "cache dropped before each pass"),
        ("drop-cache = true", "cache dropped first"),
        ("memory-map = true", "memory-mapped"),
        ("flush-at-end = true\nflush-kind = 'fsync'", "flushed at the end, with fsync"),
        ("priority = 'Best-Effort:7'", "I/O priority best-effort:7"),
        ("weight = 3\n[[test]]\n[[test.stream]]\n[[test.stream]]", "weight 3"),
    ] {
        let tests = resolve(&format!("{base}{keys}"), &[]).unwrap();
        assert!(tests[0].describe_fully().contains(phrase), "{}", tests[0].describe_fully());
        assert_eq!(resolve(&to_toml(&tests), &[]).unwrap(), tests, "{keys}");
        let json = serde_json::to_string(&tests[0]).unwrap();
        assert_eq!(serde_json::from_str::<Test>(&json).unwrap(), tests[0], "{keys}");
        assert!(fingerprints.insert(tests[0].fingerprint()), "{keys}");
    }
}

#[test]
fn keys_of_ordinary_jobs_that_make_no_sense_together_are_refused() {
    let streams = "[[test]];[[test.stream]];name = 'a';[[test.stream]]";
    for (keys, phrase) in [
        ("amount = 0", "cannot be zero"),
        ("start-delay = 5;duration = 5", "over before this stream starts"),
        ("start-delay = 5;steady-state = 1", "fixed `warmup`"),
        ("passes = 1;profile = '1s: 5 9'", "a profile decides"),
        ("passes = 1;tree = 'read'", "has no passes"),
        ("amount = 9;tree = 'stat'", "moves no data"),
        ("ends-test = true", "never ends"),
        (
            &format!("{streams};follow = 'a';passes = 1"),
            "set this key on the stream that it follows",
        ),
        ("each-block-once = true;random = 0", "the stream has none"),
        ("each-block-once = true;skew = '90/10'", "equally likely"),
        ("align = '512,read:4KiB'", "hides those after it"),
        ("stride = '8KiB'", "all operations are random"),
        ("random = 0;stride = '8KiB';stride-after = '9KiB'", "at least as long"),
        ("random = 0;stride = 100;verify = true", "sectors of 512 bytes"),
        ("worker-size = '1MiB'", "no `worker-offset`"),
        ("worker-offset = '1MiB'", "add a `worker-size`"),
        ("weight = 2", "only one stream"),
        (&format!("weight = 2;rate = 5;{streams}"), "only one can have a `rate`"),
        ("drop-cache = 'first'", "direct I/O"),
        ("flush-at-end = true", "nothing is written"),
        ("memory-map = true;buffered = false", "always in the page cache"),
        ("memory-map = true;engine = 'aio'", "copying memory"),
        ("priority = 'realtime:8'", "not an I/O priority"),
        (&format!("verify = true;data = 'x';{streams};size = '1MiB'"), "differ in `size`"),
    ] {
        assert_refused(&keys.replace(';', "\n"), &[], &[phrase]);
    }
    // A flag is for all streams, and is no mistake if one of them follows another.
    assert!(
        resolve(&format!("{streams};follow = 'a'").replace(';', "\n"), &[("passes", "1")]).is_ok()
    );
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
fn keys_at_the_top_of_a_file_describe_one_test() {
    let text = r#"
        block-size = "32KiB"
        read = 47
        random = 25
        size = "7.68GB"
        warmup = "20s"
        duration = "5m"
    "#;
    let tests = resolve(text, &[]).unwrap();
    let [test] = &tests[..] else { panic!("expected one test: {tests:?}") };
    assert_eq!(test.warmup_s, Some(20.0));
    assert_eq!(test.duration_s, Some(300.0));

    let stream = &test.streams()[0];
    let entry = |op, pct| MixEntry { op, bytes: 32_768, pct, random_pct: 25.0 };
    assert_eq!(stream.mix, [entry(OpKind::Read, 47.0), entry(OpKind::Write, 53.0)]);
    assert_eq!(stream.working_set.size, Some(Size::Bytes(7_680_000_000)));
    assert_eq!(stream.depth, 16);
}

#[test]
fn streams_inherit_keys_and_the_command_line_overrides_them() {
    let depths = |flags| -> Vec<u32> {
        let tests = resolve(TWO_STREAMS, flags).unwrap();
        tests[0].streams().iter().map(|stream| stream.depth).collect()
    };
    assert_eq!(depths(&[]), [8, 1]);
    assert_eq!(depths(&[("depth", "4")]), [4, 4]);
    assert_eq!(depths(&[("set", "log.depth=2"), ("depth", "4")]), [4, 2]);
}

#[test]
fn an_objective_in_a_stream_is_about_that_stream() {
    let objectives = |flags| -> Vec<String> {
        let tests = resolve(TWO_STREAMS, flags).unwrap();
        tests[0].slo.iter().map(|slo| slo.to_string()).collect()
    };
    assert_eq!(objectives(&[]), ["p99<5ms", "log.write.mean<10ms"]);
    assert_eq!(objectives(&[("slo", "iops>5")]), ["iops>5"]);
}

#[test]
fn a_size_can_be_relative_to_the_target_or_to_memory() {
    let size = |text| {
        let tests = resolve("read = 1", &[("size", text)]).unwrap();
        tests[0].streams()[0].working_set.size.unwrap()
    };
    assert_eq!(size("50%"), Size::TargetPct(50.0));
    assert_eq!(size("1.25xRAM"), Size::TimesRam(1.25));
    assert_eq!(size("2 × ram"), Size::TimesRam(2.0));
}

#[test]
fn the_keys_decide_the_kind_of_load() {
    let load = |text| resolve(text, &[]).unwrap().remove(0).load;
    let mailbox = Database::new(Benchmark::Mailbox { size_bytes: Some(1 << 20) });
    assert_eq!(
        load("app = 'mailbox'\nsize = '1MiB'\nusers = 3"),
        Load::Database(Database { users: Some(3), ..mailbox })
    );
    let command = Command::new(CommandLine::Shell("sync".to_owned()));
    assert_eq!(
        load("command = 'sync'\ntimeout = '5s'"),
        Load::Command(Command { timeout_s: Some(5.0), ..command })
    );
}

#[test]
fn the_keys_decide_the_operations_and_the_pace_of_a_stream() {
    let stream = |text| resolve(text, &[]).unwrap()[0].streams()[0].clone();
    assert_eq!(
        stream("overlap = true").ops,
        Ops::Blocks(Blocks { overlap: true, ..Blocks::default() })
    );
    assert!(matches!(stream("tree = 'read'").ops, Ops::Files(_)));
    assert!(stream("read = 1").is_flat_out());
    assert_eq!(stream("think = '1s'").pace, Pace::Think(Think { time_s: 1.0, burst_ops: None }));
    assert_eq!(
        stream("rate = 5\nusers = 2\narrival = 'poisson'").pace,
        Pace::Rate(Rate { arrival: Arrival::Poisson, users: 2, ..Rate::new(10.0) })
    );
}

#[test]
fn an_inherited_burst_takes_effect_when_a_stream_is_given_a_rate() {
    let text = "burst = 4\n[[test]]\n[[test.stream]]\n[[test.stream]]\nthink = '1ms'";
    let mut stream = resolve(text, &[]).unwrap()[0].streams()[0].clone();
    assert!(stream.is_flat_out());
    stream.set_rate_iops(100.0);
    assert_eq!(stream.pace, Pace::Rate(Rate { burst_ops: Some(4), ..Rate::new(100.0) }));
}

#[test]
fn a_key_for_another_kind_of_test_is_refused_unless_the_file_mixes_kinds() {
    assert_refused("app = 'orders'\ndepth = 4", &[], &["line 2", "`depth` does not apply"]);
    assert_refused("app = 'orders'\nsize = '1GiB'", &[], &["line 2", "`size` does not apply"]);
    assert_refused("read = 1\ntimeout = '1s'", &[], &["line 2", "`timeout` does not apply"]);
    assert!(resolve("depth = 4\nusers = 2\n[[test]]\n[[test]]\napp = 'orders'", &[]).is_ok());
}

#[test]
fn a_password_is_masked_even_in_a_command_that_a_database_test_does_not_run() {
    let mut tests = resolve("command = 'mysql -ps3cret'", &[("app", "orders")]).unwrap();
    let json = serde_json::to_string(&tests.remove(0).without_passwords()).unwrap();
    assert!(json.contains("mysql -p***"), "{json}");
}

#[test]
fn a_refusal_gives_the_location_the_cause_and_the_fix() {
    assert_refused(
        "read = 5\nblocksize = 4",
        &[],
        &["w.toml, line 2", "did you mean `block-size`"],
    );
    assert_refused("iodepth = 4", &[], &["did you mean `depth`"]);
    assert_refused("size = \"4 parsecs\"", &[], &["line 1, column 8", "unknown unit", "KiB"]);
    assert_refused("size = 4GiB", &[], &["line 1", "quotes"]);
    assert_refused("depth = 1\ndepth = 2", &[], &["line 2", "each key once"]);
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
    let with_log_keys = |keys: &str| {
        format!("[[test]]\n[[test.stream]]\nname = 'db'\n[[test.stream]]\nname = 'log'\n{keys}")
    };
    assert_refused(
        &with_log_keys("follow = 'data.write'"),
        &[],
        &["line 6", "`data`", "follow one of: db"],
    );
    assert_refused(&with_log_keys("follow = 'db.write'"), &[], &["line 6", "no write"]);
    assert_refused(&with_log_keys("follow = 'log'"), &[], &["line 6", "following itself"]);
    assert_refused(
        &with_log_keys("rate = 5\nfollow = 'db'"),
        &[],
        &["line 7", "both `rate` and `follow`"],
    );
    assert_refused(
        &with_log_keys("data = 'db'\nverify = true"),
        &[],
        &["line 7", "share their data"],
    );
    assert_refused("verify = true\ndedupe = 2", &[], &["line 2", "leave `verify` or `dedupe` out"]);
    assert_refused("skew = '70/10,40/20'", &[], &["line 1", "110% of the I/O"]);
    assert_refused("skew = '90/100'", &[], &["line 1", "room for the rest"]);
    assert_refused("drift = '5%/min'", &[], &["line 1", "add a `skew`"]);
    assert_refused("skew = '90/10'\ndrift = '5%'", &[], &["line 2", "5%/min"]);
    assert_refused("users = 5", &[], &["line 1", "no `rate`"]);
    assert_refused("rate = 5\nthink = '1ms'", &[], &["line 2", "cannot also have a `think` time"]);
    assert_refused("tree = 'read:50,stat:40'", &[], &["line 1", "90%"]);
    assert_refused("tree = 'read:50,create:50'", &[], &["line 1", "same share"]);
    assert_refused("tree = 'read'", &[("engine", "aio")], &["--engine aio", "threads"]);
    assert_refused("append = true", &[], &["line 1", "sequential writes"]);
}

#[test]
fn every_preset_is_valid_and_states_its_source_and_its_limits() {
    for preset in PRESETS {
        let workload = preset.workload().unwrap();
        assert!(!workload.tests(&Overrides::default()).unwrap().is_empty(), "{}", preset.name);
        assert!(workload.description().is_some(), "{}", preset.name);
        assert!(preset.text.contains("# Source:"), "{}", preset.name);
        assert!(preset.text.contains("# Not modelled:"), "{}", preset.name);
    }
}

#[test]
fn every_preset_is_the_same_after_it_is_written_and_read_again() {
    for preset in PRESETS {
        let tests = resolve(preset.text, &[]).unwrap();
        assert_eq!(resolve(&to_toml(&tests), &[]).unwrap(), tests, "{}", preset.name);
    }
}

#[test]
fn every_key_is_written_back_as_it_was_read() {
    let text = include_str!("data/every-key.toml");
    assert_eq!(to_toml(&resolve(text, &[]).unwrap()), text);
    // `speed` needs a trace, which a workload file cannot contain.
    for key in KEYS.iter().filter(|key| key.name != "speed") {
        assert!(text.contains(&format!("\n{} = ", key.name)), "add `{}` to the file", key.name);
    }
}

#[test]
fn an_engine_that_cannot_hold_the_queue_depth_is_refused() {
    assert_refused("engine = \"aio\"\nbuffered = true", &[], &["depth would really be 1"]);
}

#[test]
fn the_fingerprint_depends_on_the_load_and_on_nothing_else() {
    let fingerprint = |text: &str| resolve(text, &[]).unwrap()[0].fingerprint();
    let baseline = fingerprint("read = 70\nblock-size = \"8k\"");
    assert_eq!(
        baseline,
        fingerprint(
            "name = \"x\"\nseed = 3\nengine = \"aio\"\nmix = \"write:8192:30,read:8KiB:70\""
        )
    );
    assert_ne!(baseline, fingerprint("read = 71\nblock-size = \"8k\""));
    assert_ne!(baseline, fingerprint("read = 70\nblock-size = \"8k\"\ndepth = 17"));
    // People compare fingerprints that different versions computed, so this value must never change.
    assert_eq!(baseline, "25ef328676df82e0");
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_value_is_either_refused_or_unchanged_by_a_round_trip_through_json(
        key_index in 0..KEYS.len(),
        value in "(read:|p99<|zipf:|-|)[0-9]{0,4}[.,e/]?[0-9]{0,3}(k|GB|%|ms|xRAM|é|:100|/min|)",
    ) {
        if let Ok(tests) = resolve("rate = 5\nread = 50", &[(KEYS[key_index].name, &value)]) {
            let json = serde_json::to_string(&tests).unwrap();
            prop_assert_eq!(serde_json::from_str::<Vec<Test>>(&json).unwrap(), tests);
        }
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_fix(
        damage_start in 0..TWO_STREAMS.len(),
        removed_length in 0..40usize,
        inserted in "\\PC{0,3}",
    ) {
        let before = &TWO_STREAMS[..damage_start];
        let after = TWO_STREAMS.get(damage_start + removed_length..).unwrap_or("");
        let text = format!("{before}{inserted}{after}");
        match resolve(&text, &[]) {
            Ok(tests) => prop_assert!(tests.iter().all(|test| !test.streams().is_empty())),
            Err(message) => prop_assert!(message.contains("fix: ")),
        }
    }
}
