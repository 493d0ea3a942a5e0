//! Turns an Iometer configuration into tests.
//!
//! Iometer runs every worker's first access specification, then every worker's second, and so on.
//! Each such round becomes one test, or one test for each step if the test type cycles.

mod access_spec;
mod config;
mod cycling;
mod fields;

use std::collections::BTreeMap;

use iogauge_core::Refusal;
use iogauge_core::workload::{Load, Size, Stream, Test};

use super::assemble::{StreamOnPath, check_test_count, test_with_streams};
use super::environment::WorkloadFile;
use super::mix;
use super::notes::ImportNotes;
use crate::numbers::{SECTOR_BYTES, if_positive};
use crate::pattern::pattern;
use crate::source_line::SourceLine;
pub use access_spec::AccessSpec;
use config::{Config, Worker};
use cycling::{Assignment, Step};

/// The access specifications, by their names in the form of keys.
type SpecsByName<'a> = BTreeMap<String, &'a AccessSpec>;

pub fn recognizes(text: &str) -> bool {
    pattern!(r"(?m)^([\w ]*[,;\t])?\W*'(TEST SETUP|ACCESS SPECIFICATIONS|MANAGER LIST)")
        .is_match(text)
}

pub fn read(file: WorkloadFile<'_>, notes: &mut ImportNotes) -> Result<Vec<Test>, Refusal> {
    let lines = file.lines();
    let mut config = Config::parse(&lines, notes)?;
    // Messages about the file as a whole point to this line.
    let Some(line) = config.test_type_line.as_ref().or(lines.first()).cloned() else {
        return Ok(Vec::new());
    };
    if config.run_time_s == 0.0 {
        notes.add_note(
            "With a run time of 0, Iometer runs until it is stopped. iogauge runs until it knows \
             the rate to within 2%, or for --duration.",
        );
    }
    remove_inactive_workers(&mut config.workers, &line, notes);
    if config.workers.is_empty() {
        Ok(menu_of_specs(&config, notes))
    } else {
        tests_of_workers(&config, &line, notes)
    }
}

fn remove_inactive_workers(workers: &mut Vec<Worker>, line: &SourceLine, notes: &mut ImportNotes) {
    workers.retain(|worker| !worker.assigned_specs.is_empty());
    if workers.iter().any(|worker| worker.is_network) {
        notes.add_unmapped(line, "Worker type NETWORK", "iogauge tests only storage");
        workers.retain(|worker| !worker.is_network);
    }
    if workers.iter().all(|worker| worker.targets.is_empty()) {
        // The file is a template, in which the user would tick one target for every worker.
        for worker in workers.iter_mut() {
            worker.targets.push(String::new());
        }
    } else if workers.iter().any(|worker| worker.targets.is_empty()) {
        notes.add_note("Workers without a target stay idle, as in Iometer.");
        workers.retain(|worker| !worker.targets.is_empty());
    }
    if workers.windows(2).any(|pair| pair[0].manager_number != pair[1].manager_number) {
        notes.add_note(
            "The file has workers on several machines, but iogauge runs them all on one. Use \
             --hosts to run a workload on several machines.",
        );
    }
}

fn empty_test(name: String, config: &Config) -> Test {
    Test {
        name,
        duration_s: if_positive(config.run_time_s),
        warmup_s: Some(config.ramp_up_s),
        ..Test::default()
    }
}

fn menu_of_specs(config: &Config, notes: &mut ImportNotes) -> Vec<Test> {
    notes.is_menu = true;
    notes.add_note(
        "No worker has an access specification, so each specification is offered as a test at \
         Iometer's default queue depth of 1. Pick one with --test NAME.",
    );
    let mut tests = Vec::new();
    for spec in &config.specs {
        if let Some(stream) = spec.to_stream(notes) {
            let load = Load::Streams(vec![Stream { depth: 1, ..stream }]);
            tests.push(Test { load, ..empty_test(spec.name.clone(), config) });
        }
    }
    tests
}

fn tests_of_workers(
    config: &Config,
    line: &SourceLine,
    notes: &mut ImportNotes,
) -> Result<Vec<Test>, Refusal> {
    let specs: SpecsByName<'_> =
        config.specs.iter().map(|spec| (fields::normalize_key(&spec.name), spec)).collect();
    let round_count = config.workers.iter().map(|worker| worker.assigned_specs.len()).max();
    let mut tests = Vec::new();
    for round in 0..round_count.unwrap_or(0) {
        let is_busy = |worker: &&Worker| {
            let spec_line = worker.assigned_specs.get(round);
            spec_line.is_some_and(|line| !line.text.eq_ignore_ascii_case("idle"))
        };
        let busy_workers: Vec<&Worker> = config.workers.iter().filter(is_busy).collect();
        for step in cycling::steps(config, &busy_workers, line)? {
            check_test_count(tests.len(), line)?;
            let mut streams = streams_of_step(&step, round, &specs, notes)?;
            if streams.is_empty() {
                continue;
            }
            let test = empty_test(joined_names(&streams) + &step.name_suffix, config);
            if let [only] = &mut streams[..] {
                only.stream.name = Stream::default().name;
            }
            tests.push(test_with_streams(test, streams, line, notes)?);
        }
    }
    Ok(tests)
}

/// Each stream is named after its specification.
fn streams_of_step(
    step: &Step<'_>,
    round: usize,
    specs: &SpecsByName<'_>,
    notes: &mut ImportNotes,
) -> Result<Vec<StreamOnPath>, Refusal> {
    let mut streams = Vec::new();
    for &Assignment { worker, target } in &step.assignments {
        let spec = find_spec(&worker.assigned_specs[round], specs)?;
        let Some(mut stream) = spec.to_stream(notes) else { continue };
        stream.name = spec.name.clone();
        stream.depth = step.depth.unwrap_or(worker.depth);
        let to_bytes = |sectors: u64| if_positive(sectors.saturating_mul(SECTOR_BYTES));
        stream.working_set.size = to_bytes(worker.sector_count).map(Size::Bytes);
        stream.working_set.offset_bytes = to_bytes(worker.first_sector);
        if stream.writes() && !worker.writes_random_data {
            notes.add_note(
                "Iometer would write repeating bytes, which storage can compress and deduplicate. \
                 iogauge writes fresh random data.",
            );
        }
        notes.add_ignored_target(target);
        let path = format!("manager {}|{target}", worker.manager_number);
        add_worker(&mut streams, StreamOnPath { stream, path });
    }
    if streams.iter().any(|placed| mix::overlaps(&placed.stream)) {
        notes.add_note(
            "Sequential workers on one target all go through the same blocks, as in Iometer. Most \
             of their operations may be cache hits.",
        );
    }
    Ok(streams)
}

fn find_spec<'a>(
    name_line: &SourceLine,
    specs: &SpecsByName<'a>,
) -> Result<&'a AccessSpec, Refusal> {
    specs.get(&fields::normalize_key(&name_line.text)).copied().ok_or_else(|| {
        name_line.refusal(
            "the file does not define this access specification",
            "add it under ACCESS SPECIFICATIONS",
        )
    })
}

/// Workers that do the same on the same target become one stream.
fn add_worker(streams: &mut Vec<StreamOnPath>, worker: StreamOnPath) {
    let does_the_same = |known: &&mut StreamOnPath| {
        let mut as_one_worker = Stream { workers: 1, ..known.stream.clone() };
        mix::set_overlap(&mut as_one_worker, false);
        known.path == worker.path && as_one_worker == worker.stream
    };
    match streams.iter_mut().find(does_the_same) {
        Some(StreamOnPath { stream, .. }) => {
            stream.workers += 1;
            mix::set_overlap(stream, !worker.stream.seeks());
        }
        None => streams.push(worker),
    }
}

/// The different names of the streams, such as `Mail+Log`.
fn joined_names(streams: &[StreamOnPath]) -> String {
    let mut names: Vec<&str> = Vec::new();
    for StreamOnPath { stream, .. } in streams {
        if !names.contains(&stream.name.as_str()) {
            names.push(&stream.name);
        }
    }
    names.join("+")
}
