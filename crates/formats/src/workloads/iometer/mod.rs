//! Iometer's configuration files.

mod file;

use std::collections::BTreeMap;

use iogauge_core::Refusal;
use iogauge_core::workload::{Size, Stream, Test};

use super::Surroundings;
use super::parts::{self, Findings, check_count};
use crate::line::Line;
pub(crate) use file::Spec;
use file::{Setup, Worker};

const SECTOR_BYTES: u64 = 512;

/// A worker and one of its targets.
type Pair<'a> = (&'a Worker, &'a str);

pub fn read(
    name: &str,
    text: &str,
    _: &dyn Surroundings,
    findings: &mut Findings,
) -> Result<Vec<Test>, Refusal> {
    let lines = Line::all(name, text);
    let mut setup = Setup::read(&lines, findings)?;
    let Some(line) = setup.kind.clone().or(lines.first().cloned()) else { return Ok(Vec::new()) };
    if setup.run_s == 0.0 {
        findings.note("With a run time of 0 Iometer runs until it is stopped. iogauge runs until the rate is known to 2%, or for --duration.");
    }
    let timed = Test {
        duration_s: Some(setup.run_s).filter(|s| *s > 0.0),
        warmup_s: Some(setup.ramp_s),
        ..Test::default()
    };
    keep_active(&mut setup, &line, findings);
    if setup.workers.is_empty() {
        findings.is_menu = true;
        findings.note("No worker has a specification, so each is offered as a test at Iometer's default depth of 1. Pick with --test NAME.");
        let test = |spec: &Spec| {
            Some(Test {
                name: spec.name.clone(),
                streams: vec![Stream { depth: 1, ..spec.stream(findings)? }],
                ..timed.clone()
            })
        };
        return Ok(setup.specs.iter().filter_map(test).collect());
    }
    let specs =
        BTreeMap::from_iter(setup.specs.iter().map(|spec| (spec.name.to_lowercase(), spec)));
    let mut tests = Vec::new();
    for round in 0..setup.workers.iter().map(|worker| worker.specs.len()).max().unwrap_or(0) {
        let active = Vec::from_iter(setup.workers.iter().filter(|worker| {
            worker.specs.get(round).is_some_and(|name| !name.text.eq_ignore_ascii_case("idle"))
        }));
        for (suffix, pairs, depth) in steps(&setup, &active, &line)? {
            check_count(tests.len(), &line)?;
            let (names, streams) = streams(&specs, &pairs, round, depth, findings)?;
            if !streams.is_empty() {
                tests.push(parts::gather(
                    Test { name: names.join("+") + &suffix, ..timed.clone() },
                    streams,
                    &line,
                    findings,
                )?);
            }
        }
    }
    Ok(tests)
}

fn keep_active(setup: &mut Setup, line: &Line, findings: &mut Findings) {
    setup.workers.retain(|worker| !worker.specs.is_empty());
    if setup.workers.iter().any(|worker| worker.is_network) {
        findings.unmapped(line, "Worker type NETWORK", "iogauge tests only storage");
    }
    setup.workers.retain(|worker| !worker.is_network);
    if setup.workers.iter().all(|worker| worker.targets.is_empty()) {
        setup.workers.iter_mut().for_each(|worker| worker.targets.push(String::new()));
    } else if setup.workers.iter().any(|worker| worker.targets.is_empty()) {
        findings.note("Workers without a target stay idle, as in Iometer.");
        setup.workers.retain(|worker| !worker.targets.is_empty());
    }
    if setup.workers.windows(2).any(|pair| pair[0].manager != pair[1].manager) {
        findings.note("The workers are on several machines. Here they all run on one; --hosts runs a workload on many.");
    }
}

/// What a cycling test adds to each step's name, who takes part, and at what depth.
type Step<'a> = (String, Vec<Pair<'a>>, Option<u32>);

fn steps<'a>(setup: &Setup, active: &[&'a Worker], line: &Line) -> Result<Vec<Step<'a>>, Refusal> {
    let kind = setup
        .kind
        .as_ref()
        .map_or("NORMAL".to_owned(), |line| line.text.trim_end_matches([',', ';']).to_uppercase());
    // Given the most workers, targets of a worker, and pairs that each manager may use.
    let pick = |workers: u32, targets: u32, pairs: u32| {
        let of_manager = |own: &[&'a Worker]| {
            let numbered = own.iter().take(workers as usize).flat_map(|&worker| {
                worker
                    .targets
                    .iter()
                    .take(targets as usize)
                    .enumerate()
                    .map(move |(at, target)| (at, (worker, target.as_str())))
            });
            let mut numbered = Vec::from_iter(numbered);
            numbered.sort_by_key(|(at, _)| if kind.ends_with("PARALLEL") { *at } else { 0 });
            numbered.into_iter().take(pairs as usize).map(|(_, pair)| pair)
        };
        Vec::from_iter(active.chunk_by(|a, b| a.manager == b.manager).flat_map(of_manager))
    };
    let (all, mut steps, mut before) = (u32::MAX, Vec::new(), 0);
    for (workers, targets) in setup.worker_cycle.counts().zip(setup.target_cycle.counts()) {
        let pairs = match kind.as_str() {
            "NORMAL" | "CYCLE_OUTSTANDING_IOS" => pick(all, all, all),
            "CYCLE_TARGETS" | "CYCLE_OUTSTANDING_IOS_AND_TARGETS" => pick(all, targets, all),
            "CYCLE_WORKERS" => pick(workers, all, all),
            "CYCLE_WORKERS_AND_TARGETS" => pick(workers, targets, all),
            "INCREMENT_TARGETS_PARALLEL" | "INCREMENT_TARGETS_SERIAL" => pick(all, all, targets),
            _ => return Err(line.bad_value("test type", &kind, "NORMAL")),
        };
        if pairs.len() <= std::mem::replace(&mut before, pairs.len()) {
            break;
        }
        let is_whole = steps.is_empty() && pairs.len() == pick(all, all, all).len();
        let suffix = if is_whole { String::new() } else { format!(", {} at work", pairs.len()) };
        let depths = setup
            .depth_cycle
            .counts()
            .take_while(|depth| *depth <= setup.depth_cycle.end)
            .take(parts::MAX_TESTS + 1);
        match kind.contains("OUTSTANDING") {
            true => steps.extend(
                depths
                    .map(|depth| (format!("{suffix}, depth {depth}"), pairs.clone(), Some(depth))),
            ),
            false => steps.push((suffix, pairs, None)),
        }
        check_count(steps.len(), line)?;
    }
    Ok(steps)
}

type Streams = Vec<(Stream, String)>;

/// Workers that do the same on the same target become one stream. Also gives the specifications' names.
fn streams(
    specs: &BTreeMap<String, &Spec>,
    pairs: &[Pair<'_>],
    round: usize,
    depth: Option<u32>,
    findings: &mut Findings,
) -> Result<(Vec<String>, Streams), Refusal> {
    let (mut names, mut streams) = (Vec::new(), Streams::new());
    for (worker, target) in pairs {
        let line = &worker.specs[round];
        let spec =
            specs.get(&line.text.trim_end_matches([',', ';']).trim_matches('"').to_lowercase());
        let spec = spec.ok_or_else(|| {
            line.refuse(
                "the file does not define this access specification",
                "add it under ACCESS SPECIFICATIONS",
            )
        })?;
        let Some(stream) = spec.stream(findings) else { continue };
        let stream = Stream {
            name: spec.name.clone(),
            depth: depth.unwrap_or(worker.depth),
            size: (worker.sectors > 0)
                .then(|| Size::Bytes(worker.sectors.saturating_mul(SECTOR_BYTES))),
            offset_bytes: (worker.first_sector > 0)
                .then(|| worker.first_sector.saturating_mul(SECTOR_BYTES)),
            ..stream
        };
        if stream.writes() && !worker.has_random_data {
            findings.note("Iometer would write repeating bytes, which storage can compress and deduplicate. iogauge writes fresh random data.");
        }
        parts::note_target(target, findings);
        let path = format!("manager {}|{target}", worker.manager);
        names.extend((!names.contains(&spec.name)).then(|| spec.name.clone()));
        match streams.iter_mut().find(|(other, place)| {
            *place == path && Stream { workers: 1, overlap: false, ..other.clone() } == stream
        }) {
            Some((other, _)) => {
                (other.workers, other.overlap) = (other.workers + 1, !other.seeks())
            }
            None => streams.push((stream, path)),
        }
    }
    if streams.iter().any(|(stream, _)| stream.overlap) {
        findings.note("Sequential workers on one target all go through the same blocks, as in Iometer. A cache may answer most of them.");
    }
    if let [(only, _)] = &mut streams[..] {
        only.name = Stream::default().name;
    }
    Ok((names, streams))
}
