//! Converts tests to and from the JSON of [`v1`]. Results, journals and the messages between hosts
//! all pass through here.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::curve::RateCurve;
use super::model::{
    Benchmark, Blocks, Command, CommandLine, DataContent, Database, DepthSearch, FileTree,
    HotSpots, Imported, IoOptions, Lifetime, Load, ObjectTransfer, Offsets, OpGroup, Ops, Origins,
    PaceKeys, Placement, Profile, Replay, Stream, Test, UnusedCommandKeys, WorkingSet,
};
use super::slo::Slo;
use crate::Refusal;
use crate::schema::v1::{self, AppKind};

impl Test {
    /// A hash that is equal for tests that apply the same load. See [`v1::Test::fingerprint`].
    pub fn fingerprint(&self) -> String {
        v1::Test::from(self).fingerprint()
    }
}

impl Serialize for Test {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        v1::Test::from(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Test {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Test, D::Error> {
        let json = v1::Test::deserialize(deserializer)?;
        Test::try_from(&json).map_err(|refusal| de::Error::custom(refusal.cause))
    }
}

impl JsonSchema for Test {
    fn schema_name() -> Cow<'static, str> {
        v1::Test::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        v1::Test::schema_id()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        v1::Test::json_schema(generator)
    }
}

impl Serialize for Stream {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        stream_to_json(self).serialize(serializer)
    }
}

impl From<&Test> for v1::Test {
    fn from(test: &Test) -> v1::Test {
        v1::Test {
            name: test.name.clone(),
            warmup_s: test.warmup_s,
            duration_s: test.duration_s,
            flexible_time: test.flexible_time,
            steady_round_s: test.steady_round_s,
            precondition: test.precondition,
            repeat: test.repeat,
            engine: test.engine,
            poll: test.poll,
            seed: test.seed,
            slo: test.slo.iter().map(Slo::to_string).collect(),
            baselines_ns: (test.slo.iter())
                .filter_map(|slo| Some((slo.to_string(), slo.baseline_ns()?)))
                .collect(),
            streams: test.streams().iter().map(stream_to_json).collect(),
            app: application_to_json(&test.load),
            host_count: test.host_count,
            captured: test.captured,
        }
    }
}

/// Every test that iogauge has written converts without loss. The JSON can also hold fields that
/// contradict each other, such as both streams and an application. Such a test is refused, because
/// dropping a field would change what its result seems to be about.
impl TryFrom<&v1::Test> for Test {
    type Error = Refusal;

    fn try_from(json: &v1::Test) -> Result<Test, Refusal> {
        let load = match &json.app {
            Some(app) => application_from_json(app),
            None => {
                Load::Streams(json.streams.iter().map(stream_from_json).collect::<Result<_, _>>()?)
            }
        };
        let test = Test {
            name: json.name.clone(),
            load,
            warmup_s: json.warmup_s,
            duration_s: json.duration_s,
            flexible_time: json.flexible_time,
            steady_round_s: json.steady_round_s,
            precondition: json.precondition,
            repeat: json.repeat,
            engine: json.engine,
            poll: json.poll,
            seed: json.seed,
            slo: objectives_from_json(json)?,
            host_count: json.host_count,
            captured: json.captured,
            origins: Origins::default(),
        };
        let converted_back = v1::Test::from(&test);
        if converted_back.streams != json.streams || converted_back.app != json.app {
            return Err(Refusal::new(
                format!("the test `{}` has fields that contradict each other", json.name),
                "use the file as iogauge wrote it",
            ));
        }
        Ok(test)
    }
}

fn objectives_from_json(json: &v1::Test) -> Result<Vec<Slo>, Refusal> {
    let mut objectives = Vec::new();
    for text in &json.slo {
        let mut slo = Slo::parse(text)?;
        if let Some(baseline_ns) = json.baselines_ns.get(text) {
            slo.set_baseline_ns(*baseline_ns);
        }
        objectives.push(slo);
    }
    Ok(objectives)
}

fn stream_to_json(stream: &Stream) -> v1::Stream {
    let blocks = stream.block_keys();
    let pace = stream.pace_keys();
    let replay = stream.replay().map(|replay| v1::Replay {
        speed: replay.speed,
        span_s: replay.span_s,
        ops: replay.ops,
    });
    let curve_text = |wanted_group: OpGroup| {
        let curves = stream.profile()?.curves();
        let (_, curve) = curves.into_iter().find(|(group, _)| *group == wanted_group)?;
        Some(curve.to_string())
    };
    v1::Stream {
        name: stream.name.clone(),
        depth: stream.depth,
        workers: stream.workers,
        size: stream.working_set.size,
        size_bytes: stream.working_set.size_bytes,
        rate_iops: pace.rate_iops,
        profile: curve_text(OpGroup::All),
        read_profile: curve_text(OpGroup::Reads),
        write_profile: curve_text(OpGroup::Writes),
        arrival: pace.arrival,
        follow: pace.follow,
        users: pace.users,
        burst: pace.burst_ops,
        think_s: pace.think_s,
        mix: stream.mix.clone(),
        file_sizes: stream.tree().map(|tree| tree.file_sizes.clone()).unwrap_or_default(),
        align_bytes: blocks.align_bytes,
        overlap: blocks.overlap,
        split_cursors: blocks.split_cursors,
        replay,
        skew: stream.hot_spots.skew.clone(),
        drift_pct_per_min: stream.hot_spots.drift_pct_per_min,
        reuse: stream.hot_spots.reuse.clone(),
        compress: stream.content.compress,
        dedupe: stream.content.dedupe,
        verify: stream.content.verify,
        append: blocks.append,
        on_error: stream.io.on_error,
        target: stream.working_set.target.clone(),
        data: stream.working_set.data.clone(),
        files: stream.working_set.files,
        offset_bytes: stream.working_set.offset_bytes,
        buffered: stream.io.buffered,
        write_through: stream.io.write_through,
        flush_every: stream.io.flush_every,
        flush_kind: stream.io.flush_kind,
        cpus: stream.placement.cpus.clone(),
        numa_node: stream.placement.numa_node,
        on: stream.placement.hosts.clone(),
        latency_today: stream.latency_today,
        probe_ops: blocks.probe_ops,
        alignments: stream.offsets.alignments.clone(),
        each_block_once: stream.offsets.each_block_once,
        stride_bytes: stream.offsets.stride_bytes,
        stride_after_bytes: stream.offsets.stride_after_bytes,
        worker_offset_bytes: stream.offsets.worker_offset_bytes,
        worker_size_bytes: stream.offsets.worker_size_bytes,
        weight: stream.weight,
        start_delay_s: stream.lifetime.delay_s,
        duration_s: stream.lifetime.duration_s,
        amount_bytes: stream.lifetime.amount_bytes,
        operations: stream.lifetime.ops,
        passes: stream.lifetime.passes,
        ends_test: stream.lifetime.ends_test,
        drop_cache: stream.io.drop_cache,
        memory_map: stream.io.memory_map,
        flush_at_end: stream.io.flush_at_end,
        priority: stream.io.priority,
        range_bytes: stream.transfer.range_bytes,
        part_bytes: stream.transfer.part_bytes,
        checksum: stream.transfer.checksum,
        priority_shares: stream.priority_shares.clone(),
        atomic: stream.io.atomic,
        verify_every: stream.verify_every,
        dedupe_across_streams: stream.content.dedupe_across_streams,
        block_order: stream.offsets.block_order.clone(),
        block_order_advances: stream.offsets.block_order_advances,
        ssd_aging_pct: stream.offsets.ssd_aging_pct,
        ssd_aging_steps: stream.offsets.ssd_aging_steps,
        latency_target: stream.depth_search.target,
        latency_window_s: stream.depth_search.window_s,
        max_depth: stream.depth_search.max_depth,
        trim_before_write: stream.trim_before_write,
        data_pattern: stream.content.pattern.clone(),
        verify_pattern_only: stream.content.verify_pattern_only,
        verify_existing: stream.verify_existing,
    }
}

fn stream_from_json(json: &v1::Stream) -> Result<Stream, Refusal> {
    let mut stream = Stream {
        name: json.name.clone(),
        ops: ops_from_json(json),
        mix: json.mix.clone(),
        hot_spots: HotSpots {
            skew: json.skew.clone(),
            drift_pct_per_min: json.drift_pct_per_min,
            reuse: json.reuse.clone(),
        },
        offsets: Offsets {
            alignments: json.alignments.clone(),
            each_block_once: json.each_block_once,
            stride_bytes: json.stride_bytes,
            stride_after_bytes: json.stride_after_bytes,
            worker_offset_bytes: json.worker_offset_bytes,
            worker_size_bytes: json.worker_size_bytes,
            block_order: json.block_order.clone(),
            block_order_advances: json.block_order_advances,
            ssd_aging_pct: json.ssd_aging_pct,
            ssd_aging_steps: json.ssd_aging_steps,
        },
        weight: json.weight,
        lifetime: Lifetime {
            delay_s: json.start_delay_s,
            duration_s: json.duration_s,
            amount_bytes: json.amount_bytes,
            ops: json.operations,
            passes: json.passes,
            ends_test: json.ends_test,
        },
        depth: json.depth,
        depth_search: DepthSearch {
            target: json.latency_target,
            window_s: json.latency_window_s,
            max_depth: json.max_depth,
        },
        workers: json.workers,
        working_set: WorkingSet {
            size: json.size,
            size_bytes: json.size_bytes,
            target: json.target.clone(),
            data: json.data.clone(),
            files: json.files,
            offset_bytes: json.offset_bytes,
        },
        content: DataContent {
            compress: json.compress,
            dedupe: json.dedupe,
            dedupe_across_streams: json.dedupe_across_streams,
            verify: json.verify,
            pattern: json.data_pattern.clone(),
            verify_pattern_only: json.verify_pattern_only,
        },
        verify_every: json.verify_every,
        trim_before_write: json.trim_before_write,
        verify_existing: json.verify_existing,
        io: IoOptions {
            buffered: json.buffered,
            write_through: json.write_through,
            flush_every: json.flush_every,
            flush_kind: json.flush_kind,
            flush_at_end: json.flush_at_end,
            on_error: json.on_error,
            drop_cache: json.drop_cache,
            memory_map: json.memory_map,
            priority: json.priority,
            atomic: json.atomic,
        },
        transfer: ObjectTransfer {
            range_bytes: json.range_bytes,
            part_bytes: json.part_bytes,
            checksum: json.checksum,
        },
        priority_shares: json.priority_shares.clone(),
        placement: Placement {
            cpus: json.cpus.clone(),
            numa_node: json.numa_node,
            hosts: json.on.clone(),
        },
        latency_today: json.latency_today,
        ..Stream::default()
    };
    stream.set_block_keys(Blocks {
        align_bytes: json.align_bytes,
        overlap: json.overlap,
        split_cursors: json.split_cursors,
        append: json.append,
        probe_ops: json.probe_ops,
    });
    stream.set_pace_keys(PaceKeys {
        rate_iops: json.rate_iops,
        profile: profile_from_json(json)?,
        arrival: json.arrival,
        users: json.users,
        follow: json.follow.clone(),
        think_s: json.think_s,
        burst_ops: json.burst,
    });
    Ok(stream)
}

fn profile_from_json(json: &v1::Stream) -> Result<Option<Profile>, Refusal> {
    Ok(match (&json.profile, &json.read_profile, &json.write_profile) {
        (Some(whole), _, _) => Some(Profile::Whole(RateCurve::parse(whole)?)),
        (None, Some(reads), Some(writes)) => Some(Profile::ByKind {
            reads: RateCurve::parse(reads)?,
            writes: RateCurve::parse(writes)?,
        }),
        _ => None,
    })
}

fn ops_from_json(json: &v1::Stream) -> Ops {
    if let Some(v1::Replay { speed, span_s, ops }) = json.replay {
        Ops::Replay(Replay { speed, span_s, ops, source: None })
    } else if json.file_sizes.is_empty() {
        Ops::Blocks(Blocks::default())
    } else {
        Ops::Files(FileTree { file_sizes: json.file_sizes.clone() })
    }
}

/// `None` for streams.
fn application_to_json(load: &Load) -> Option<v1::App> {
    let mut json = v1::App {
        kind: load.app_kind()?,
        users: load.users(),
        think_s: load.think_s(),
        ..v1::App::default()
    };
    match load {
        Load::Streams(_) => {}
        Load::Database(database) => {
            match database.benchmark {
                Benchmark::Orders { warehouses, keying } => {
                    json.warehouses = warehouses;
                    json.keying = keying;
                }
                Benchmark::Mailbox { size_bytes } => json.size_bytes = size_bytes,
            }
            if let Some(line) = &database.unused_keys.line {
                store_command_line(line, &mut json);
            }
            json.timeout_s = database.unused_keys.timeout_s;
        }
        Load::Command(command) => {
            store_command_line(&command.line, &mut json);
            json.timeout_s = command.timeout_s;
            json.logon_window_s = command.logon_window_s;
        }
        Load::Imported(imported) => json.title = imported.title.clone(),
    }
    Some(json)
}

fn store_command_line(line: &CommandLine, json: &mut v1::App) {
    json.in_shell = matches!(line, CommandLine::Shell(_));
    json.command = match line {
        CommandLine::Shell(text) => vec![text.clone()],
        CommandLine::Arguments(arguments) => arguments.clone(),
    };
}

fn application_from_json(json: &v1::App) -> Load {
    match json.kind {
        AppKind::Orders => database_from_json(
            json,
            Benchmark::Orders { warehouses: json.warehouses, keying: json.keying },
        ),
        AppKind::Mailbox => {
            database_from_json(json, Benchmark::Mailbox { size_bytes: json.size_bytes })
        }
        AppKind::Command => Load::Command(Command {
            line: command_line_from_json(json),
            users: json.users,
            think_s: json.think_s,
            timeout_s: json.timeout_s,
            logon_window_s: json.logon_window_s,
        }),
        AppKind::Other => Load::Imported(Imported { title: json.title.clone(), users: json.users }),
    }
}

fn database_from_json(json: &v1::App, benchmark: Benchmark) -> Load {
    let line = if json.command.is_empty() { None } else { Some(command_line_from_json(json)) };
    Load::Database(Database {
        benchmark,
        users: json.users,
        think_s: json.think_s,
        unused_keys: UnusedCommandKeys { line, timeout_s: json.timeout_s },
    })
}

fn command_line_from_json(json: &v1::App) -> CommandLine {
    if json.in_shell {
        CommandLine::Shell(json.command.concat())
    } else {
        CommandLine::Arguments(json.command.clone())
    }
}
