//! A result as text: the conclusion, the figures, the checks, and how it was measured.

use std::collections::BTreeSet;

use iogauge_core::result::{Check, Outcome, Run, Verdict};
use iogauge_core::slo::Slo;
use iogauge_core::text::counted;
use iogauge_core::units::{show_bytes, show_ns, show_seconds};

use crate::conclusion::conclusion;
use crate::page::{Page, Style, Tone};
use crate::{plan, studies, table};

pub fn result_text(outcome: &Outcome, style: Style) -> String {
    let mut page = Page::new(style);
    page.paragraph(Tone::Bold, &conclusion(outcome));
    page.gap();
    if let Some(capacity) = &outcome.capacity {
        studies::write_curve(&mut page, capacity);
    } else if outcome.tables.is_empty() && outcome.runs.iter().any(|run| run.duration_s > 0.0) {
        table::write(&mut page, &outcome.runs);
        page.gap();
    }
    for table in &outcome.tables {
        page.gap();
        studies::write_table(&mut page, table);
    }
    let runs: Vec<&Run> = outcome.decisive_runs().collect();
    objectives(&mut page, &runs);
    checks(&mut page, &runs);
    page.gap();
    method(&mut page, outcome);
    page.finish()
}

/// A run's name, with the values that were varied.
fn title(run: &Run) -> String {
    let varied =
        run.varied.iter().filter_map(|axis| Some(format!(" {axis}={}", run.labels.get(axis)?)));
    format!("{}{}", run.name, varied.collect::<String>())
}

/// Each objective of each test once: a miss if any of its runs missed.
fn objectives(page: &mut Page, runs: &[&Run]) {
    let mut all: Vec<_> = runs
        .iter()
        .flat_map(|run| run.objectives.iter().map(|objective| (title(run), objective)))
        .collect();
    all.sort_by_key(|(_, objective)| objective.met);
    let mut seen = BTreeSet::new();
    for (title, objective) in
        all.iter().filter(|(title, objective)| seen.insert((title, &objective.slo)))
    {
        let shown = objective
            .value
            .zip(Slo::parse(&objective.slo).ok())
            .map(|(value, slo)| slo.show(value));
        let of = if runs.len() > 1 { format!(" in a run of {title}") } else { String::new() };
        let (tone, label) =
            if objective.met { (Tone::Green, "met") } else { (Tone::Red, "MISSED") };
        page.item(
            tone,
            label,
            &format!("{}: {}{of}", objective.slo, shown.as_deref().unwrap_or("not measured")),
        );
    }
}

/// Each check once, at its worst.
fn checks(page: &mut Page, runs: &[&Run]) {
    let mut all: Vec<(&Run, &Check)> =
        runs.iter().flat_map(|&run| run.checks.iter().map(move |check| (run, check))).collect();
    all.sort_by_key(|(_, check)| std::cmp::Reverse(check.status));
    let (mut shown, mut passed) = (BTreeSet::new(), Vec::new());
    for &(run, check) in all.iter().filter(|(_, check)| shown.insert(&check.id)) {
        let label = match check.status {
            Verdict::Pass if !page.style.verbose && check.id != "integrity" => {
                passed.push(check.id.as_str());
                continue;
            }
            Verdict::Pass => "pass",
            Verdict::Unknown => "unknown",
            Verdict::Warn => "WARN",
            Verdict::Fail => "FAIL",
        };
        let alike = all
            .iter()
            .filter(|(_, other)| other.id == check.id && other.status == check.status)
            .count() as u64;
        let place = match (runs.len(), alike - 1) {
            (1, _) => String::new(),
            (_, 0) => format!(", in {}", title(run)),
            (_, more) => format!(", in {} and {}", title(run), counted(more, "more run")),
        };
        page.item(check.status.into(), label, &format!("{}{place}: {}", check.id, check.message));
    }
    if !passed.is_empty() {
        page.item(Tone::Green, "pass", &passed.join(", "));
    }
}

fn method(page: &mut Page, outcome: &Outcome) {
    let mut lines = BTreeSet::new();
    for line in outcome
        .environment
        .targets
        .iter()
        .map(plan::target_line)
        .filter(|line| lines.insert(line.clone()))
        .take(12)
    {
        page.item(Tone::Dim, "Target", &line);
    }
    // Of a test that was varied, the first form stands for all.
    let mut names = BTreeSet::new();
    let baseline = |run: &&Run| {
        outcome
            .tables
            .iter()
            .filter_map(|table| Some(table.axes.iter().zip(&table.rows.first()?.values)))
            .any(|mut row| row.all(|(axis, value)| run.labels.get(axis) == Some(value)))
    };
    let tests: Vec<&Run> = outcome
        .decisive_runs()
        .filter(baseline)
        .chain(outcome.decisive_runs())
        .filter(|run| names.insert(&run.name))
        .collect();
    for run in &tests {
        // A name that iogauge made up already says what the load is.
        if run.test.streams.len() > 1 || tests.len() == 1 || !run.name.contains("-depth") {
            plan::load_lines(page, &run.test, tests.len() > 1);
        }
    }
    let measured: Vec<&Run> = outcome.runs.iter().filter(|run| !run.engine.is_empty()).collect();
    if let [first, rest @ ..] = &measured[..] {
        page.item(Tone::Dim, "Method", &how(first, rest));
    }
    let mut seen = BTreeSet::new();
    for note in outcome
        .notes
        .iter()
        .chain(outcome.runs.iter().flat_map(|run| &run.notes))
        .filter(|note| seen.insert(*note))
    {
        page.item(Tone::Dim, "Note", note);
    }
    let label = outcome.label.as_ref().map(|label| format!(", labelled {label}"));
    page.item(Tone::Dim, "Result", &format!("{}{}", outcome.id, label.unwrap_or_default()));
}

fn how(first: &Run, rest: &[&Run]) -> String {
    let all = || std::iter::once(first).chain(rest.iter().copied());
    let engines = Vec::from_iter(all().map(|run| run.engine.as_str()).collect::<BTreeSet<_>>());
    let mut parts = vec![engines.join(" and ")];
    parts.extend(
        all().find_map(|run| run.flush_call.as_ref()).map(|call| format!("flushes by {call}")),
    );
    if rest.is_empty() {
        parts.push(format!(
            "{} after {} of warm-up",
            show_seconds(first.duration_s),
            show_seconds(first.warmup_s)
        ));
        parts.extend(
            first
                .final_flush_s
                .map(|seconds| format!("of which {} is the final flush", show_seconds(seconds))),
        );
        parts.extend(
            first
                .distinct_bytes
                .map(|bytes| format!("{} of distinct data touched", show_bytes(bytes))),
        );
        parts.extend(
            first
                .lateness_ns
                .as_ref()
                .and_then(|late| late.p99)
                .map(|ns| format!("generator lateness p99 {}", show_ns(ns as f64))),
        );
        parts.push(format!("seed {}", first.seed));
    } else {
        let measured = show_seconds(all().map(|run| run.duration_s).sum());
        parts.push(format!("{measured} measured in {}", counted(rest.len() as u64 + 1, "run")));
        let sizes: BTreeSet<_> =
            all().flat_map(|run| &run.test.streams).map(|stream| stream.size_bytes).collect();
        parts.extend(
            sizes
                .first()
                .copied()
                .flatten()
                .filter(|_| sizes.len() == 1)
                .map(|bytes| format!("working set {}", show_bytes(bytes))),
        );
    }
    parts.join(", ")
}
