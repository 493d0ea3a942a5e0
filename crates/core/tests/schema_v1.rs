//! The version 1 JSON of a test, and its fingerprint, stay as they were released.
#![cfg(test)]

use iogauge_core::schema::v1::{
    self, AppKind, Arrival, EngineKind, FileSize, FlushKind, Follow, MixEntry, NumaNode, OnError,
    OpKind, Poll, Size, Skew,
};
use iogauge_core::workload::{Overrides, PRESETS, Test};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};

/// Each line is a test from a result of iogauge 0.1.0, with the fingerprint of that result. There
/// is a test of every kind: blocks, trees, replays, probes, hosts, applications and imports.
const RELEASED_TESTS: &str = include_str!("data/tests-of-0.1.0.jsonl");

/// Each line is a preset, one of its tests, and that test's fingerprint in iogauge 0.1.0.
const RELEASED_PRESET_FINGERPRINTS: &str = include_str!("data/preset-fingerprints.txt");

#[test]
fn released_tests_keep_their_json_and_their_fingerprint() {
    for line in RELEASED_TESTS.lines() {
        let released: Value = serde_json::from_str(line).unwrap();
        let test: Test = serde_json::from_value(released["test"].clone()).unwrap();
        assert_eq!(test.fingerprint(), released["fingerprint"], "{line}");
        // Comparing the text also checks the order of the fields.
        assert!(line.contains(&serde_json::to_string(&test).unwrap()), "{line}");
    }
}

#[test]
fn presets_keep_their_fingerprints() {
    let mut lines = Vec::new();
    for preset in PRESETS {
        for test in preset.workload().unwrap().tests(&Overrides::default()).unwrap() {
            lines.push(format!("{} {} {}", preset.name, test.name, test.fingerprint()));
        }
    }
    assert_eq!(lines, RELEASED_PRESET_FINGERPRINTS.lines().collect::<Vec<_>>());
}

#[test]
fn random_tests_convert_to_the_model_and_back_without_loss() {
    for seed in 0..3000 {
        let original = Generator(Xoshiro256PlusPlus::seed_from_u64(seed)).test();
        let text = serde_json::to_string(&original).unwrap();
        let model: Test = serde_json::from_str(&text).unwrap();
        assert_eq!(serde_json::to_string(&model).unwrap(), text, "seed {seed}");
        assert_eq!(model.fingerprint(), original.fingerprint(), "seed {seed}");
    }
}

#[test]
fn a_test_whose_fields_contradict_each_other_is_not_read() {
    let tree_and_replay = json!({
        "file_sizes": [{ "bytes": 1, "pct": 100.0 }],
        "replay": { "speed": null, "span_s": null, "ops": 1 },
    });
    for test in [
        json!({ "streams": [{}], "app": { "kind": "orders" } }),
        json!({ "app": { "kind": "mailbox", "warehouses": 1 } }),
        json!({ "streams": [tree_and_replay] }),
    ] {
        let error = serde_json::from_value::<Test>(test).unwrap_err();
        assert!(error.to_string().contains("contradict"), "{error}");
    }
}

/// Makes random tests. Every field of a stream is chosen independently of the others, so that
/// keys without an effect occur too.
struct Generator(Xoshiro256PlusPlus);

impl Generator {
    fn test(&mut self) -> v1::Test {
        let app = self.optional(Self::app);
        let streams = if app.is_some() { Vec::new() } else { self.list(Self::stream) };
        v1::Test {
            name: self.name(),
            warmup_s: self.optional(Self::number),
            duration_s: self.optional(Self::number),
            steady_round_s: self.optional(Self::large_count),
            precondition: self.count(),
            repeat: self.count(),
            engine: self.one_of(&[EngineKind::Auto, EngineKind::IoUring, EngineKind::Null]),
            poll: self.one_of(&[Poll::Off, Poll::Spin]),
            seed: self.optional(Self::large_count),
            slo: self.list(Self::objective),
            streams,
            app,
            flexible_time: None,
            host_count: self.optional(Self::count),
            ..v1::Test::default()
        }
    }

    fn stream(&mut self) -> v1::Stream {
        let replay = self.optional(Self::replay);
        let file_sizes = if replay.is_some() { Vec::new() } else { self.list(Self::file_size) };
        v1::Stream {
            name: self.name(),
            depth: self.count(),
            workers: self.count(),
            size: self.optional(Self::size),
            size_bytes: self.optional(Self::large_count),
            rate_iops: self.optional(Self::number),
            arrival: self.one_of(&[Arrival::Uniform, Arrival::Poisson]),
            follow: self.optional(Self::follow),
            users: self.count(),
            burst: self.optional(Self::count),
            think_s: self.optional(Self::number),
            mix: self.list(Self::mix_entry),
            file_sizes,
            align_bytes: self.optional(Self::large_count),
            overlap: self.switch(),
            split_cursors: self.switch(),
            replay,
            skew: self.optional(Self::number).map(Skew::Zipf),
            drift_pct_per_min: self.optional(Self::number),
            compress: self.number(),
            dedupe: self.number(),
            verify: self.switch(),
            append: self.switch(),
            on_error: self.one_of(&[OnError::Stop, OnError::Retry]),
            target: self.optional(Self::name),
            data: self.optional(Self::name),
            files: self.optional(Self::count),
            offset_bytes: self.optional(Self::large_count),
            buffered: self.switch(),
            write_through: self.switch(),
            flush_every: self.optional(Self::count),
            flush_kind: self.one_of(&[FlushKind::Fdatasync, FlushKind::Fsync]),
            cpus: self.list(Self::count),
            numa_node: self.optional(Self::count).map(NumaNode::Number),
            on: self.list(Self::name),
            latency_today: None,
            probe_ops: self.optional(Self::large_count),
            ..v1::Stream::default()
        }
    }

    /// An application with any of the fields that iogauge can write for its kind.
    fn app(&mut self) -> v1::App {
        let kind =
            self.one_of(&[AppKind::Orders, AppKind::Mailbox, AppKind::Command, AppKind::Other]);
        let mut app = v1::App { kind, users: self.optional(Self::count), ..v1::App::default() };
        match kind {
            AppKind::Other => {
                app.title = self.optional(Self::name);
                return app;
            }
            AppKind::Orders => {
                app.warehouses = self.optional(Self::count);
                app.keying = self.switch();
            }
            AppKind::Mailbox => app.size_bytes = self.optional(Self::large_count),
            AppKind::Command => {}
        }
        // A database test can inherit a command and a timeout, although it uses neither.
        app.in_shell = self.switch();
        app.command = if app.in_shell { vec![self.name()] } else { self.list(Self::name) };
        app.timeout_s = self.optional(Self::number);
        app.think_s = self.optional(Self::number);
        app
    }

    fn replay(&mut self) -> v1::Replay {
        v1::Replay {
            speed: self.optional(Self::number),
            span_s: self.optional(Self::number),
            ops: self.large_count(),
        }
    }

    fn follow(&mut self) -> Follow {
        Follow { stream: self.name(), op: self.optional(Self::op_kind), ratio: self.number() }
    }

    fn mix_entry(&mut self) -> MixEntry {
        MixEntry {
            op: self.op_kind(),
            bytes: self.large_count(),
            pct: self.number(),
            random_pct: self.number(),
        }
    }

    fn file_size(&mut self) -> FileSize {
        FileSize { bytes: self.large_count(), pct: self.number() }
    }

    fn size(&mut self) -> Size {
        let sizes = [
            Size::Bytes(self.large_count()),
            Size::TargetPct(self.number()),
            Size::TimesRam(self.number()),
        ];
        self.one_of(&sizes)
    }

    fn op_kind(&mut self) -> OpKind {
        self.one_of(&OpKind::ALL)
    }

    fn objective(&mut self) -> String {
        self.one_of(&["p99<5ms", "log.write.mean < 1s", "new-order.iops>=10"]).to_owned()
    }

    /// There are few names, so that streams often refer to each other.
    fn name(&mut self) -> String {
        self.one_of(&["", "main", "log", "a b"]).to_owned()
    }

    /// A small count, which is often equal to a default.
    fn count(&mut self) -> u32 {
        self.0.random_range(0..4)
    }

    fn large_count(&mut self) -> u64 {
        self.0.random()
    }

    fn number(&mut self) -> f64 {
        self.0.random_range(0.0..100.0)
    }

    fn switch(&mut self) -> bool {
        self.0.random()
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    fn optional<T>(&mut self, make: fn(&mut Self) -> T) -> Option<T> {
        if self.switch() { Some(make(self)) } else { None }
    }

    fn list<T>(&mut self, make: fn(&mut Self) -> T) -> Vec<T> {
        let length = self.count();
        (0..length).map(|_| make(self)).collect()
    }
}
