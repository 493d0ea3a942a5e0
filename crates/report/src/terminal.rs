//! A result as text: the conclusion, the figures, the checks, and how it was measured.

use std::collections::BTreeSet;

use iogauge_core::result::{Check, Outcome, Run, Verdict};
use iogauge_core::slo::Slo;
use iogauge_core::text::counted;
use iogauge_core::units::{show_bytes, show_ns, show_seconds};

use crate::conclusion::{by_test, conclusion};
use crate::page::{Page, Style, Tone};
use crate::{plan, table};

pub fn result_text(outcome: &Outcome, style: Style) -> String {
    let mut page = Page::new(style);
    page.paragraph(Tone::Bold, &conclusion(outcome));
    page.gap();
    if outcome.runs.iter().any(|run| run.duration_s > 0.0) {
        table::write(&mut page, &outcome.runs);
        page.gap();
    }
    objectives(&mut page, &outcome.runs);
    checks(&mut page, &outcome.runs);
    page.gap();
    method(&mut page, outcome);
    page.finish()
}

fn objectives(page: &mut Page, runs: &[Run]) {
    for run in runs {
        for objective in &run.objectives {
            let shown = objective
                .value
                .zip(Slo::parse(&objective.slo).ok())
                .map(|(value, slo)| slo.show(value));
            let of = if runs.len() > 1 { format!(" in {}", run.name) } else { String::new() };
            let text =
                format!("{}: {}{of}", objective.slo, shown.as_deref().unwrap_or("not measured"));
            let (tone, label) =
                if objective.met { (Tone::Green, "met") } else { (Tone::Red, "MISSED") };
            page.item(tone, label, &text);
        }
    }
}

/// Each check once, at its worst.
fn checks(page: &mut Page, runs: &[Run]) {
    let mut all: Vec<(&Run, &Check)> =
        runs.iter().flat_map(|run| run.checks.iter().map(move |check| (run, check))).collect();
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
            (_, 0) => format!(", in {}", run.name),
            (_, more) => format!(", in {} and {}", run.name, counted(more, "more run")),
        };
        page.item(check.status.into(), label, &format!("{}{place}: {}", check.id, check.message));
    }
    if !passed.is_empty() {
        page.item(Tone::Green, "pass", &passed.join(", "));
    }
}

fn method(page: &mut Page, outcome: &Outcome) {
    for target in &outcome.environment.targets {
        page.item(Tone::Dim, "Target", &plan::target_line(target));
    }
    for runs in by_test(&outcome.runs) {
        let test = &runs[0].test;
        // A name that iogauge made up already says what the load is.
        if test.streams.len() > 1 || outcome.runs.len() == 1 || !test.name.contains("-depth") {
            plan::load_lines(page, test, outcome.runs.len() > runs.len());
        }
    }
    if let [first, rest @ ..] = &outcome.runs[..]
        && !first.test.streams.is_empty()
    {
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

fn how(first: &Run, rest: &[Run]) -> String {
    let all = || std::iter::once(first).chain(rest);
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
