//! The charts of the HTML report, as Plotly figures. `render/report.js` draws them.
//!
//! Each page chooses the one chart that shows its answer. [`of_subject`] gives the others, which
//! are folded away.

pub mod answer_of_runs;
pub mod bars;
pub mod capacity;
pub mod comparison;
pub mod cost;
pub mod diagnosis;
mod heat_maps;
pub mod limits;
mod percentiles;
pub mod plotly;
mod run_view;
pub mod sweep;
mod time_axis;
mod time_slices;
mod timelines;
pub mod trend;
mod verdict_grid;
pub mod verification;
pub mod xray;

use std::cmp::Reverse;

use iogauge_core::judge::{Outcome, Run, Study};
use iogauge_core::schema::v1::comparison::{Comparison, Comparisons};
use iogauge_core::schema::v1::result::Judgement;
use iogauge_study::xray::is_sustained_probe;
pub use plotly::PALETTE;
use plotly::{Chart, MIN_LINE_POINTS};
use run_view::RunView;
use serde::Serialize;

use crate::names::run_title;
use crate::subject::Subject;

// These limits bound the size of a page, however many runs there are and however long they took.
const MAX_OVERVIEW_SUBJECTS: usize = 24;
const MAX_RUN_VIEWS: usize = 60;
const MAX_POINTS_IN_ALL_VIEWS: usize = 3000;
const MAX_POINTS_PER_VIEW: usize = 600;
/// A probe of an x-ray with fewer intervals than this has no timeline that is worth showing.
const MIN_PROBE_INTERVALS: usize = 4;

/// All the charts of a page. `report.js` reads these fields by their names.
#[derive(Debug, Default, Serialize)]
pub struct ChartData {
    answer: Option<Chart>,
    /// The further charts that are not about one run.
    overview: Vec<Chart>,
    /// The charts of each run. The page shows those of one run at a time.
    views: Vec<RunView>,
    /// The index of the view that is shown when the page opens.
    first_view: usize,
}

impl ChartData {
    pub fn is_empty(&self) -> bool {
        self.answer.is_none() && !self.has_more_charts()
    }

    pub fn has_more_charts(&self) -> bool {
        !self.overview.is_empty() || !self.views.is_empty()
    }
}

pub fn of_subject(subject: Subject<'_>, answer: Option<&Chart>) -> ChartData {
    let mut charts = further_charts(subject);
    charts.overview.retain(|chart| answer.is_none_or(|answer| answer.data != chart.data));
    ChartData { answer: answer.cloned(), ..charts }
}

fn further_charts(subject: Subject<'_>) -> ChartData {
    let overview = match subject {
        Subject::Result(outcome) => return of_result(outcome),
        Subject::Comparison(document) => comparison_overview(document),
        Subject::History(history) => trend::charts(history),
        Subject::Plan(_) | Subject::Cost(_) | Subject::Diagnosis(_) => Vec::new(),
    };
    ChartData { overview, ..ChartData::default() }
}

fn comparison_overview(document: &Comparisons) -> Vec<Chart> {
    let mut charts = Vec::from_iter(verdict_grid::of_groups(document));
    let comparisons = &document.comparisons;
    charts.extend(
        comparisons.iter().filter_map(comparison::latency_curves).take(MAX_OVERVIEW_SUBJECTS),
    );
    // The grid stands for the groups that did not change.
    let has_changed = |comparison: &&Comparison| {
        let mut verdicts = comparison.metrics.iter().map(|metric| metric.change.verdict);
        verdicts.any(|verdict| matches!(verdict, Judgement::Worse | Judgement::Better))
    };
    let drawn = comparisons
        .iter()
        .filter(|it| document.groups.is_empty() || (it.curves.is_empty() && has_changed(it)));
    for comparison in drawn.take(MAX_OVERVIEW_SUBJECTS) {
        charts.extend(comparison::counter_timelines(comparison, document.pairing));
        charts.extend(comparison::changes(comparison, document.margin_pct));
    }
    charts
}

fn result_overview(outcome: &Outcome) -> Vec<Chart> {
    match &outcome.study {
        Study::Xray(result) => {
            let findings = result.findings.iter().chain(&result.not_found);
            findings.filter_map(xray::evidence_chart).take(MAX_OVERVIEW_SUBJECTS).collect()
        }
        Study::Capacity(_) | Study::Watch(_) if outcome.tables.is_empty() => Vec::new(),
        _ if outcome.tables.is_empty() => {
            let host_charts = outcome.runs.iter().filter_map(bars::hosts_chart);
            let charts =
                bars::run_charts(&Vec::from_iter(&outcome.runs)).into_iter().chain(host_charts);
            charts.take(MAX_OVERVIEW_SUBJECTS).collect()
        }
        _ => outcome.tables.iter().flat_map(sweep::charts).take(MAX_OVERVIEW_SUBJECTS).collect(),
    }
}

/// Decides which runs get a view when there are too many. The fields are in order of weight.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Importance {
    has_stalls: bool,
    gave_the_answer: bool,
}

fn of_result(outcome: &Outcome) -> ChartData {
    let runs = &outcome.runs;
    let answer_run = outcome.decisive_runs().next();
    let importance = |run: &Run| Importance {
        has_stalls: !run.stalls.is_empty(),
        gave_the_answer: answer_run.is_some_and(|answer_run| std::ptr::eq(answer_run, run)),
    };
    let mut run_indexes: Vec<usize> =
        (0..runs.len()).filter(|&index| deserves_view(&runs[index], &outcome.study)).collect();
    run_indexes.sort_by_key(|&index| Reverse(importance(&runs[index])));
    run_indexes.truncate(MAX_RUN_VIEWS);
    let most_important_index = run_indexes.first().copied();
    run_indexes.sort_unstable();

    let max_points = (MAX_POINTS_IN_ALL_VIEWS / run_indexes.len().max(1)).min(MAX_POINTS_PER_VIEW);
    let mut chart_data = ChartData { overview: result_overview(outcome), ..ChartData::default() };
    for index in run_indexes {
        if Some(index) == most_important_index {
            chart_data.first_view = chart_data.views.len();
        }
        let run = &runs[index];
        let label = if runs.len() > 1 {
            format!("{} of {}: {}", index + 1, runs.len(), run_title(run))
        } else {
            run_title(run)
        };
        chart_data.views.push(RunView::new(run, &label, &outcome.events, max_points));
    }
    chart_data
}

fn deserves_view(run: &Run, study: &Study) -> bool {
    if let Study::Xray(_) = study {
        return is_sustained_probe(run) && run.intervals.len() >= MIN_PROBE_INTERVALS;
    }
    let has_percentiles = run.ops.kinds().any(|(_, stats)| stats.latency_ns.p50.is_some());
    run.intervals.len() >= MIN_LINE_POINTS || has_percentiles
}
