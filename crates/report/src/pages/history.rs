//! The page of `history`: the saved results, or the trend of one test.

use std::collections::BTreeSet;

use iogauge_core::schema::v1::history::{History, HistoryEntry, HistoryStatus, RunSummary};
use iogauge_core::schema::v1::result::Verdict;
use iogauge_core::stats::supports_percentile;
use iogauge_core::text::{counted, shell_word};
use iogauge_core::units::{show_ns, show_number, show_throughput};

use super::few_samples::FewSamplesFootnote;
use crate::charts::plotly::MIN_LINE_POINTS;
use crate::charts::trend;
use crate::formatting::{optional_text, signed_pct, utc_time, utc_time_as};
use crate::names::{first_names, spoken_name};
use crate::page::{Answer, DetailLevel, FIGURES_TITLE, Figure, Page, Section, Tone};

/// A sparkline shows only the latest runs, so that it fits on one line.
const MAX_SPARKLINE_RUNS: usize = 70;
const SPARKLINE_BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A run, and the saved result that it belongs to.
#[derive(Debug, Clone, Copy)]
pub struct SavedRun<'a> {
    pub result: &'a HistoryEntry,
    pub run: &'a RunSummary,
}

pub fn runs_oldest_first(history: &History) -> Vec<SavedRun<'_>> {
    let mut runs = Vec::new();
    for result in history.results.iter().rev() {
        runs.extend(result.runs.iter().map(|run| SavedRun { result, run }));
    }
    runs
}

/// The complete runs that have a rate, oldest first.
pub fn trend_runs(history: &History) -> Vec<SavedRun<'_>> {
    let mut runs = runs_oldest_first(history);
    runs.retain(|saved| saved.run.status == HistoryStatus::Complete && saved.run.iops.is_some());
    runs
}

pub fn page(history: &History, detail: DetailLevel) -> Page {
    let mut page = if history.results.is_empty() {
        Page::new(detail, Answer::new(Tone::Plain, "No saved result matches"))
    } else if history.test.is_some() {
        trend_page(history, detail)
    } else {
        list_page(&history.results, detail)
    };
    match &history.test {
        Some(test_name) => page.set_title(&format!("Trend of {}", spoken_name(test_name)), ""),
        None => page.set_title("Saved results", ""),
    }
    page
}

fn list_page(results: &[HistoryEntry], detail: DetailLevel) -> Page {
    let count_with = |problem: Problem| {
        results.iter().filter(|it| Problem::all_of(it.status, &it.runs).contains(&problem)).count()
    };
    let listed = counted(results.len() as u64, "result");
    let worst = Problem::BY_WEIGHT.into_iter().find(|problem| count_with(*problem) > 0);
    let answer = match worst {
        Some(problem) => {
            let claim =
                format!("Of the {listed} listed, {} {}", count_with(problem), problem.words());
            Answer::new(problem.tone(), &claim)
        }
        None => Answer::new(Tone::Plain, &format!("No problem was found in the {listed} listed")),
    };
    let mut page = Page::new(detail, answer);
    let header = ["Id", "Problems", "Started (UTC)", "Label", "Host", "Tests"];
    let rows: Vec<Vec<String>> = results.iter().map(result_row).collect();
    page.evidence(FIGURES_TITLE).table(&header, &rows, header.len());
    page.next_step("To open a result, give its id or its label to `iogauge report`.");
    if let Some(run) = results.iter().find_map(|result| result.runs.first()) {
        let name = shell_word(&run.name);
        page.next_step(&format!("For the trend of a test, use `iogauge history --test {name}`."));
    }
    page
}

/// What is wrong with a saved result or a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Problem {
    Failed,
    MissedObjective,
    FailedCheck,
    UndecidedObjective,
    Unfinished,
    Warning,
}

impl Problem {
    const BY_WEIGHT: [Problem; 6] = [
        Self::Failed,
        Self::MissedObjective,
        Self::FailedCheck,
        Self::UndecidedObjective,
        Self::Unfinished,
        Self::Warning,
    ];

    fn all_of(status: HistoryStatus, runs: &[RunSummary]) -> Vec<Problem> {
        let worst_check = runs.iter().filter_map(|run| run.worst_check).max();
        let is_present = |problem: &Problem| match problem {
            Self::Failed => status == HistoryStatus::Failed,
            Self::MissedObjective => runs.iter().any(|run| !run.missed_objectives.is_empty()),
            Self::FailedCheck => worst_check == Some(Verdict::Fail),
            Self::UndecidedObjective => runs.iter().any(|run| !run.undecided_objectives.is_empty()),
            Self::Unfinished => {
                matches!(status, HistoryStatus::Interrupted | HistoryStatus::Running)
            }
            Self::Warning => worst_check == Some(Verdict::Warn),
        };
        Self::BY_WEIGHT.into_iter().filter(is_present).collect()
    }

    fn words(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::MissedObjective => "missed an objective",
            Self::FailedCheck => "failed a check",
            Self::UndecidedObjective => "left an objective undecided",
            Self::Unfinished => "did not reach the end",
            Self::Warning => "had a warning",
        }
    }

    fn tone(self) -> Tone {
        match self {
            Self::Failed | Self::MissedObjective | Self::FailedCheck => Tone::Bad,
            Self::UndecidedObjective | Self::Unfinished | Self::Warning => Tone::Warning,
        }
    }
}

fn result_row(result: &HistoryEntry) -> Vec<String> {
    let test_names: BTreeSet<&str> = result.runs.iter().map(|run| run.name.as_str()).collect();
    let tests = match Vec::from_iter(test_names)[..] {
        [name] if result.runs.len() == 1 => spoken_name(name),
        [name] => format!("{}, {} runs", spoken_name(name), result.runs.len()),
        ref names => counted(names.len() as u64, "test"),
    };
    vec![
        result.id.clone(),
        problem_text(result.status, &result.runs),
        utc_time(&result.started_at),
        result.label.clone().unwrap_or_default(),
        result.hostname.clone().unwrap_or_default(),
        tests,
    ]
}

fn problem_text(status: HistoryStatus, runs: &[RunSummary]) -> String {
    let slos = |slos_of: fn(&RunSummary) -> &Vec<String>| {
        first_names(&Vec::from_iter(BTreeSet::from_iter(runs.iter().flat_map(slos_of))), 2)
    };
    let describe = |problem| match problem {
        Problem::Failed | Problem::Unfinished => status.name().to_owned(),
        Problem::MissedObjective => format!("missed {}", slos(|run| &run.missed_objectives)),
        Problem::UndecidedObjective => {
            format!("undecided on {}", slos(|run| &run.undecided_objectives))
        }
        Problem::FailedCheck => "a check failed".to_owned(),
        Problem::Warning => "a check warned".to_owned(),
    };
    Vec::from_iter(Problem::all_of(status, runs).into_iter().map(describe)).join(", ")
}

fn trend_page(history: &History, detail: DetailLevel) -> Page {
    let runs = trend_runs(history);
    let (Some(first), Some(latest)) = (runs.first(), runs.last()) else {
        return Page::new(detail, Answer::new(Tone::Warning, "No run of this test is complete"));
    };
    let since = utc_time_as(&first.result.started_at, "%Y-%m-%d");
    let run_count = counted(runs.len() as u64, "run");
    let claim = match first.run.iops.zip(latest.run.iops).filter(|_| runs.len() > 1) {
        Some((first_iops, latest_iops)) => format!(
            "Over {run_count} since {since}, IOPS went from {} to {}",
            show_number(first_iops),
            show_number(latest_iops)
        ),
        None => format!("There is no trend yet, with {run_count} since {since}"),
    };
    let mut page = Page::new(detail, Answer::new(Tone::Plain, &claim));
    let missed_count = runs.iter().filter(|saved| !saved.run.missed_objectives.is_empty()).count();
    if missed_count > 0 {
        page.answer.add_problem(
            Tone::Bad,
            &format!("{} missed an objective", counted(missed_count as u64, "run")),
        );
    }
    if runs.iter().any(|saved| saved.run.fingerprint != first.run.fingerprint) {
        page.answer.add_doubt(Tone::Warning, "the runs did not all have the same load");
        page.warning("The load, the size or the duration was not the same in all runs.");
    }
    if [first, latest].iter().any(|saved| saved.run.worst_check == Some(Verdict::Fail)) {
        page.answer.add_doubt(Tone::Warning, "a check failed in the first or the latest run");
    }
    if runs.len() > 1 {
        page.answer.add_doubt(Tone::Plain, "that may be noise");
        page.next_step("Use `iogauge compare` to find out whether a change is more than noise.");
    }
    page.add_figures(latest_figures(first.run, latest.run));
    page.set_chart(trend::charts(history).into_iter().next());
    write_trend(page.evidence(FIGURES_TITLE), &runs, first.run);
    page
}

fn latest_figures(first: &RunSummary, latest: &RunSummary) -> Vec<Figure> {
    let figure = |label, value_of: fn(&RunSummary) -> Option<f64>, show: fn(f64) -> String| {
        let change = change_text(value_of(first), value_of(latest));
        let remark = optional_text(change, |change| format!("{change} since the first run"));
        Some(Figure::new(label, &show(value_of(latest)?)).with_remark(&remark))
    };
    let p99_of = |run: &RunSummary| {
        run.p99_ns.filter(|_| supports_percentile(run.samples, 99.0)).map(|ns| ns as f64)
    };
    let figures = [
        figure("Latest IOPS", |run| run.iops, show_number),
        figure("Latest mean latency", |run| run.mean_ns, show_ns),
        figure("Latest p99 latency", p99_of, show_ns),
    ];
    figures.into_iter().flatten().collect()
}

fn write_trend(section: &mut Section, runs: &[SavedRun<'_>], first: &RunSummary) {
    // Each distinct load gets a number in the table, and is described below it.
    let mut distinct_loads: Vec<&RunSummary> = Vec::new();
    let mut footnote = FewSamplesFootnote::default();
    let mut rows = Vec::new();
    for SavedRun { result, run } in runs {
        let known_index =
            distinct_loads.iter().position(|load| load.fingerprint == run.fingerprint);
        let load_index = known_index.unwrap_or(distinct_loads.len());
        if known_index.is_none() {
            distinct_loads.push(run);
        }
        let has_enough_samples = supports_percentile(run.samples, 99.0);
        rows.push(vec![
            utc_time(&result.started_at),
            result.label.clone().unwrap_or_default(),
            result.hostname.clone().unwrap_or_default(),
            (load_index + 1).to_string(),
            optional_text(run.iops, show_number),
            change_text(first.iops, run.iops).unwrap_or_default(),
            optional_text(run.bytes_per_s, show_throughput),
            optional_text(run.mean_ns, show_ns),
            footnote.percentile_cell(run.p99_ns.map(|ns| ns as f64), has_enough_samples),
            problem_text(run.status, std::slice::from_ref(run)),
        ]);
    }
    let header = [
        "Started (UTC)",
        "Label",
        "Host",
        "Load",
        "IOPS",
        "Change",
        "Throughput",
        "Mean",
        "p99",
        "",
    ];
    section.table(&header, &rows, 3);
    footnote.write(section);
    section.blank_line();

    if runs.len() >= MIN_LINE_POINTS {
        section.fact("IOPS", &sparkline(runs, |run| run.iops));
        section.fact("Latency", &sparkline(runs, |run| run.mean_ns));
    }
    for (number, run) in (1..).zip(&distinct_loads) {
        section.fact(&format!("Load {number}"), &run.load);
    }
}

fn change_text(first_value: Option<f64>, value: Option<f64>) -> Option<String> {
    let first_value = first_value.filter(|value| *value > 0.0)?;
    Some(signed_pct(100.0 * (value? / first_value - 1.0)))
}

/// One bar for each run, with a scale from zero to the highest value.
fn sparkline(runs: &[SavedRun<'_>], figure: fn(&RunSummary) -> Option<f64>) -> String {
    let latest_runs = &runs[runs.len().saturating_sub(MAX_SPARKLINE_RUNS)..];
    let values: Vec<f64> = latest_runs.iter().filter_map(|saved| figure(saved.run)).collect();
    let highest_value = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let top_level = SPARKLINE_BARS.len() - 1;
    let bar = |value: &f64| {
        let level = (top_level as f64 * value / highest_value).round() as usize;
        SPARKLINE_BARS[level.min(top_level)]
    };
    values.iter().map(bar).collect()
}
