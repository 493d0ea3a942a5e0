//! The page of a result: the conclusion, the figures, the checks, the charts and the method.

use iogauge_core::judge::{Outcome, Run, Study};
use iogauge_core::schema::v1::result::{Fit, Status, Verdict};

use super::conclusion::conclusion;
use super::{capacity, checks, events, figures, method, pivot, sweep, xray};
use crate::formatting::utc_time;
use crate::page::{Page, Tone};

const MAX_TARGETS_IN_SUBTITLE: usize = 2;

pub fn write(page: &mut Page, outcome: &Outcome) {
    if matches!(outcome.study, Study::ClusterEvents) && !outcome.cluster_groups.is_empty() {
        events::write_cluster_page(page, outcome);
        return;
    }
    let decisive_runs: Vec<&Run> = outcome.decisive_runs().collect();
    page.set_title(&title(outcome), &subtitle(outcome));
    if let Some(watch) = outcome.study.watch().filter(|_| outcome.tables.is_empty()) {
        super::watch::write(page, outcome, watch);
        return;
    }
    page.conclusion(conclusion_tone(outcome, &decisive_runs), &conclusion(outcome));

    match &outcome.study {
        Study::Xray(result) => xray::write(page, result),
        Study::Capacity(capacity) => capacity::write_curve(page, outcome, capacity),
        Study::Quick if super::quick_bucket::is_on_bucket(&outcome.runs) => {
            super::quick_bucket::write_table(page, &outcome.runs);
        }
        _ => {
            if outcome.tables.is_empty() && outcome.runs.iter().any(|run| run.duration_s > 0.0) {
                figures::write(page, &outcome.runs);
                page.blank_line();
            }
        }
    }
    for table in &outcome.tables {
        page.blank_line();
        sweep::write_table(page, table);
    }
    super::bucket::write_first_bytes(page, outcome);
    if outcome.tables.is_empty() && outcome.study.xray().is_none() {
        method::write_loads(page, outcome);
    }

    checks::write(page, &decisive_runs);
    events::write(page, outcome);
    page.charts();
    page.section("To repeat this test");
    method::write(page, outcome);
}

fn title(outcome: &Outcome) -> String {
    let kind = match outcome.study {
        Study::Xray(_) => "Storage x-ray",
        Study::Capacity(_) => "Storage capacity",
        Study::Watch(_) => "Storage watch",
        _ if outcome.tables.is_empty() => "Storage test",
        _ => "Storage experiment",
    };
    match &outcome.label {
        Some(label) => format!("{kind}: {label}"),
        None => kind.to_owned(),
    }
}

fn subtitle(outcome: &Outcome) -> String {
    let mut parts = Vec::from_iter(outcome.environment.hostname.clone());
    for target in outcome.environment.targets.iter().take(MAX_TARGETS_IN_SUBTITLE) {
        parts.push(format!("{} ({})", target.path, target.describe_storage()));
    }
    if !outcome.started_at.is_empty() {
        parts.push(format!("{} UTC", utc_time(&outcome.started_at)));
    }
    parts.join(" · ")
}

fn conclusion_tone(outcome: &Outcome, decisive_runs: &[&Run]) -> Tone {
    let worst_check = decisive_runs.iter().filter_map(|run| run.worst_check()).max();
    let has_missed_objective = decisive_runs.iter().any(|run| run.has_missed_objective());
    let has_xray_warning =
        outcome.study.xray().is_some_and(|xray| xray.findings.iter().any(|finding| finding.warns));
    let fit = outcome.study.capacity().and_then(|capacity| capacity.verdict);
    if outcome.status == Status::Failed
        || fit == Some(Fit::No)
        || has_missed_objective
        || outcome.tables.iter().any(|table| table.across.is_some() && pivot::has_worse_row(table))
        || worst_check == Some(Verdict::Fail)
    {
        Tone::Bad
    } else if outcome.status == Status::Interrupted
        || has_xray_warning
        || outcome.is_undecided_verification()
        || fit == Some(Fit::Undecided)
        || worst_check == Some(Verdict::Warn)
    {
        Tone::Warning
    } else {
        Tone::Good
    }
}
