//! How a result was measured, and what is needed to measure it again.

use std::collections::BTreeSet;

use iogauge_core::judge::{Outcome, Run, Study};
use iogauge_core::schema::v1::result::Table;
use iogauge_core::text::{counted, printable, shell_word};
use iogauge_core::units::{show_bytes, show_ns, show_seconds};
use iogauge_core::workload::{Test, to_toml};

use super::load::{test_prefix, write_application_figures, write_load};
use super::machine::{describe_target, write_device_stack, write_list, write_machine};
use crate::names::test_name;
use crate::options::ReportOptions;
use crate::page::{DetailLevel, FIGURES_TITLE, Page, Section, Tone};

pub const METHOD_TITLE: &str = "The method";
const MAX_SHOWN_TARGETS: usize = 12;

/// One run of each test. In a table, the baseline stands for all the settings of its test.
fn example_runs(outcome: &Outcome) -> Vec<&Run> {
    let mut runs: Vec<&Run> = outcome.decisive_runs().collect();
    // The result of another tool may not state its load.
    runs.retain(|run| run.test.is_application() || !run.test.streams().is_empty());
    runs.sort_by_key(|run| !outcome.tables.iter().any(|table| is_in_baseline(table, run)));

    let mut seen = BTreeSet::new();
    runs.retain(|&run| {
        let load_key = if outcome.tables.is_empty() { run.fingerprint.as_str() } else { "" };
        seen.insert((run.name.as_str(), load_key))
    });
    runs
}

fn is_in_baseline(table: &Table, run: &Run) -> bool {
    table.rows.first().is_some_and(|baseline| {
        let mut axis_values = table.axes.iter().zip(&baseline.values);
        axis_values.all(|(axis, value)| run.labels.get(axis) == Some(value))
    })
}

/// Describes the load of each test, unless the table of figures already does so.
pub fn write_loads(section: &mut Section, outcome: &Outcome) {
    let runs = example_runs(outcome);
    if outcome.study.capacity().is_some_and(|capacity| capacity.stated_load.is_some()) {
        section.paragraph(Tone::Dim, "The load of the run that gave the answer:");
    }
    for run in &runs {
        if runs.len() > 1 && name_describes_load(run, &outcome.study) {
            continue;
        }
        let prefix = test_prefix(&test_name(run), runs.len());
        write_load(section, &run.test, &prefix);
        write_application_figures(section, run, &prefix);
    }
}

/// A name that iogauge chose describes a load of one kind and size, but not a mix.
fn name_describes_load(run: &Run, study: &Study) -> bool {
    let is_simple_load = matches!(run.test.streams(), [stream] if stream.mix.len() == 1);
    is_simple_load && (matches!(study, Study::Quick) || run.name == run.test.default_name())
}

pub fn write(page: &mut Page, outcome: &Outcome) {
    page.notes(outcome.notes.iter().chain(outcome.runs.iter().flat_map(|run| &run.notes)));
    let detail = page.detail;
    // Even a brief page says which storage was tested.
    let is_brief = detail == DetailLevel::Brief;
    let section = if is_brief { page.evidence(FIGURES_TITLE) } else { page.folded(METHOD_TITLE) };
    write_targets(section, outcome, detail);
    super::drives::write(section, &outcome.runs);
    super::bucket::write_requests(section, &outcome.runs);

    let section = page.folded(METHOD_TITLE);
    if let Some(method) = describe_method(outcome) {
        section.fact("Method", &method);
    }
    if detail == DetailLevel::Document {
        write_machine(section, &outcome.environment);
        write_list(section, "Tags", tags(outcome));
        write_list(section, "Digest", fingerprints(outcome));
    }
    match &outcome.label {
        Some(label) => section.fact("Result", &format!("{}, labelled {label}", outcome.id)),
        None => section.fact("Result", &outcome.id),
    }
}

fn write_targets(section: &mut Section, outcome: &Outcome, detail: DetailLevel) {
    let mut shown_descriptions = BTreeSet::new();
    for target in &outcome.environment.targets {
        if shown_descriptions.len() == MAX_SHOWN_TARGETS {
            break;
        }
        let description = describe_target(target);
        if shown_descriptions.insert(description.clone()) {
            section.fact("Target", &description);
            if detail == DetailLevel::Document {
                write_device_stack(section, target);
            }
        }
    }
}

/// The labels that the user gave, as opposed to those that a study varied.
fn tags(outcome: &Outcome) -> BTreeSet<String> {
    let mut tags = BTreeSet::new();
    for run in &outcome.runs {
        for (key, value) in run.labels.iter().filter(|(key, _)| !run.varied.contains(key)) {
            tags.insert(format!("{key}={value}"));
        }
    }
    tags
}

fn fingerprints(outcome: &Outcome) -> Vec<String> {
    let runs = example_runs(outcome);
    let mut fingerprints = Vec::new();
    if let Some(fingerprint) = &outcome.fingerprint
        && runs.len() > 1
    {
        fingerprints.push(format!("all together {fingerprint}"));
    }
    fingerprints.extend(runs.iter().map(|run| format!("{} {}", run.name, run.fingerprint)));
    fingerprints
}

fn describe_method(outcome: &Outcome) -> Option<String> {
    if let Some(tool) = outcome.study.imported_from() {
        let total_s = outcome.runs.iter().map(|run| run.duration_s).sum();
        return Some(format!("{} measured by {tool}", show_seconds(total_s)));
    }
    // A run that never started has no engine.
    let runs: Vec<&Run> = outcome.runs.iter().filter(|run| !run.engine.is_empty()).collect();
    let timing = match runs[..] {
        [] => return None,
        [run] => describe_single_run(run),
        _ => describe_several_runs(&runs),
    };
    let mut parts = vec![describe_engines(&runs)];
    if let Some(flush_call) = runs.iter().find_map(|run| run.flush_call.as_ref()) {
        parts.push(format!("flushes by {flush_call}"));
    }
    parts.extend(timing);
    Some(parts.join(", "))
}

fn engine_in_words(engine: &str) -> &str {
    match engine {
        "blocking" => "blocking calls",
        "mmap" => "mapped files",
        _ => engine,
    }
}

/// Names the engine of each stream if they differ, and otherwise only the engines.
fn describe_engines(runs: &[&Run]) -> String {
    // In the JSON, a run's `engine` joins the engines of its streams with " and ".
    let engines: BTreeSet<&str> = runs.iter().flat_map(|run| run.engine.split(" and ")).collect();
    let mut stream_engines = BTreeSet::new();
    for stream in runs.iter().flat_map(|run| &run.streams) {
        if let Some(engine) = &stream.engine {
            stream_engines.insert(format!("{} for {}", engine_in_words(engine), stream.name));
        }
    }
    let has_several_streams = runs.first().is_some_and(|run| run.streams.len() > 1);
    if engines.len() > 1 && has_several_streams && !stream_engines.is_empty() {
        Vec::from_iter(stream_engines).join(", ")
    } else {
        engines.into_iter().map(engine_in_words).collect::<Vec<_>>().join(" and ")
    }
}

fn describe_single_run(run: &Run) -> Vec<String> {
    let measured = show_seconds(run.duration_s);
    let mut parts = vec![format!("{measured} after {} of warm-up", show_seconds(run.warmup_s))];
    if let Some(flush_s) = run.final_flush_s {
        parts.push(format!("including {} for the final flush", show_seconds(flush_s)));
    }
    // Less than this is only the time in which the end of the last stream was noticed.
    const NOTABLE_IDLE_S: f64 = 0.05;
    if let Some(idle_s) = run.idle_s.filter(|idle_s| *idle_s >= NOTABLE_IDLE_S) {
        parts.push(format!("the rates leave out {} in which no stream ran", show_seconds(idle_s)));
    }
    if let Some(bytes) = run.distinct_bytes {
        parts.push(format!("{} of distinct data touched", show_bytes(bytes)));
    }
    if let Some(p99_ns) = run.lateness_ns.as_ref().and_then(|lateness| lateness.p99) {
        let lateness = show_ns(p99_ns as f64);
        parts.push(format!("the load generator was at most {lateness} late for 99% of operations"));
    }
    if let Some(seed) = run.seed {
        parts.push(format!("seed {seed}"));
    }
    parts
}

fn describe_several_runs(runs: &[&Run]) -> Vec<String> {
    let measured = show_seconds(runs.iter().map(|run| run.duration_s).sum());
    let mut parts = vec![format!("{measured} measured in {}", counted(runs.len() as u64, "run"))];
    let streams = runs.iter().flat_map(|run| run.test.streams());
    let sizes: BTreeSet<Option<u64>> =
        streams.map(|stream| stream.working_set.size_bytes).collect();
    if let [Some(only_size_bytes)] = Vec::from_iter(sizes)[..] {
        parts.push(format!("working set {}", show_bytes(only_size_bytes)));
    }
    parts
}

/// The command line, the workload file, and the same workload for other tools.
pub fn write_listings(section: &mut Section, outcome: &Outcome, options: ReportOptions) {
    let mut write_listing = |title: &str, text: &str| {
        section.blank_line();
        section.listing(title, text);
    };
    if let [_program, arguments @ ..] = &outcome.environment.command[..] {
        let mut words = vec!["iogauge".to_owned()];
        words.extend(arguments.iter().map(|argument| shell_word(argument)));
        // A line break in an argument is escaped, so that the command stays on one line.
        write_listing("The command", &printable(&words.join(" ")));
    }

    // The probes of an x-ray or a watch are not a workload that could be run again.
    if outcome.study.xray().is_some() || outcome.study.watch().is_some() {
        return;
    }
    let mut tests: Vec<Test> = Vec::new();
    let mut listed_names = BTreeSet::new();
    for run in example_runs(outcome) {
        if listed_names.insert(&run.name) {
            tests.push(Test { seed: run.seed, ..run.test.clone() });
        }
    }
    if tests.is_empty() {
        return;
    }
    let title = if outcome.tables.is_empty() {
        "The workload file"
    } else {
        "The workload of the baseline"
    };
    write_listing(title, &to_toml(&tests));
    for listing in (options.equivalents)(&tests) {
        write_listing(&listing.title, &listing.text);
    }
}
