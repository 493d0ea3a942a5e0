//! The answer and the large figures of plain runs.

use iogauge_core::judge::{CheckId, MeasuredLoad, Run};
use iogauge_core::schema::v1::result::Verdict;
use iogauge_core::text::counted;
use iogauge_core::units::{KIB, show_ns};
use iogauge_core::workload::{Slo, Stream};

use super::figures::{group_by_test, interval_over_runs};
use super::objectives::JudgedObjective;
use crate::formatting::{Estimate, FEW_SAMPLES_MARK, Quantity};
use crate::names::{capitalised, run_title, short_name, stored_item};
use crate::page::{Answer, Figure, Tone};
use crate::summary::other_operations_per_s;

/// From this mean size on, people speak of throughput and not of IOPS.
const MIN_LARGE_OPERATION_BYTES: u64 = 64 * KIB;

type EstimateOf = fn(&Run) -> Option<Estimate>;

pub fn is_about_throughput(run: &Run) -> bool {
    let total = &run.ops.total;
    total.bytes > 0 && total.bytes / total.ops.max(1) >= MIN_LARGE_OPERATION_BYTES
}

/// A figure of one run, or its mean over the repeated runs of a test.
fn over_runs(runs: &[&Run], estimate_of: EstimateOf) -> Option<Estimate> {
    let first = estimate_of(runs.first()?)?;
    let Some(interval) = interval_over_runs(runs, |run| Some(estimate_of(run)?.value)) else {
        return Some(first);
    };
    Some(Estimate::new(first.quantity, interval.mean, Some(interval.half_width / interval.mean)))
}

/// A rate, and the words that follow its number.
struct Rate {
    estimate: Estimate,
    unit: String,
}

impl Rate {
    /// The rate in the unit that is usual for the load. `runs` are the runs of one test.
    fn of(runs: &[&Run]) -> Option<Rate> {
        let run = *runs.first()?;
        let rate = |estimate_of: EstimateOf, unit: &str| {
            let estimate = over_runs(runs, estimate_of).filter(|it| it.value > 0.0)?;
            Some(Rate { estimate, unit: unit.to_owned() })
        };
        if let Some(noun) = run.test.load.operation_noun() {
            return rate(nopm_of, " NOPM").or_else(|| rate(iops_of, &format!(" {noun}s a second")));
        }
        if run.test.streams().iter().any(Stream::is_tree) {
            rate(all_operations_of, &format!(" {} operations a second", stored_item(run)))
        } else if is_about_throughput(run) {
            rate(throughput_of, "")
        } else {
            rate(iops_of, " IOPS")
                .or_else(|| rate(throughput_of, ""))
                .or_else(|| rate(all_operations_of, " operations a second"))
        }
    }

    fn headline(&self) -> String {
        let text = format!("{}{}", self.estimate.text(), self.unit);
        if self.estimate.is_very_uncertain() {
            format!("roughly {text} ({})", self.estimate.interval_text())
        } else {
            text
        }
    }
}

/// A paced rate keeps its digits. It is a count of what was due, however unevenly that completed,
/// and one that fell short could be rounded up to the requested rate.
pub fn iops_of(run: &Run) -> Option<Estimate> {
    let estimate = Estimate::iops_of(run)?;
    let rate_held = run.check(CheckId::RateHeld);
    let fell_short = rate_held.is_some_and(|check| check.status >= Verdict::Warn);
    let is_paced = rate_held.is_some() && run.test.streams().iter().all(|stream| stream.is_paced());
    Some(Estimate {
        uncertainty: estimate.uncertainty.filter(|_| !is_paced && !fell_short),
        ..estimate
    })
}

fn throughput_of(run: &Run) -> Option<Estimate> {
    let uncertainty = iops_of(run).and_then(|iops| iops.uncertainty);
    Some(Estimate { uncertainty, ..Estimate::throughput_of(run)? })
}

fn nopm_of(run: &Run) -> Option<Estimate> {
    let uncertainty = iops_of(run).and_then(|rate| rate.uncertainty);
    Some(Estimate::new(Quantity::Iops, run.database.as_ref()?.nopm?, uncertainty))
}

fn all_operations_of(run: &Run) -> Option<Estimate> {
    let rate = run.ops.total.iops.unwrap_or(0.0) + other_operations_per_s(run);
    Some(Estimate::new(Quantity::Iops, rate, iops_of(run).and_then(|it| it.uncertainty)))
}

/// The answer of runs without objectives, which is a figure and no verdict.
pub fn answer(runs: &[&Run]) -> Answer {
    let tests = group_by_test(runs.iter().copied());
    let claim = match &tests[..] {
        [test_runs] => claim_of_test(test_runs),
        _ => claim_of_tests(&tests),
    };
    Answer::new(Tone::Plain, &claim)
}

fn claim_of_test(runs: &[&Run]) -> String {
    let run = runs[0];
    let Some(rate) = Rate::of(runs) else {
        return match run.test.load.operation_noun() {
            Some(noun) => format!("No {noun} succeeded"),
            None => "No reads or writes were measured".to_owned(),
        };
    };
    let subject = match run.measured_load() {
        _ if run.hosts.len() > 1 => format!("{} hosts together", run.hosts.len()),
        MeasuredLoad::Database { .. } => "The database".to_owned(),
        MeasuredLoad::Command { .. } => "The command".to_owned(),
        _ => "The storage".to_owned(),
    };
    let mut claim = format!("{subject} did {}", rate.headline());
    // The large figures have the latency too, so it gives way to whatever else the answer must say.
    let has_more_to_say = |run: &&Run| {
        run.integrity.is_some()
            || !run.stalls.is_empty()
            || run.worst_check() >= Some(Verdict::Warn)
    };
    let latency = over_runs(runs, Estimate::mean_latency_of)
        .filter(|latency| !latency.is_very_uncertain() && !runs.iter().any(has_more_to_say));
    if let Some(latency) = latency {
        claim += &format!(" at a mean {} of {}", run.ops.main_latency_name(), latency.text());
    }
    claim
}

fn claim_of_tests(tests: &[Vec<&Run>]) -> String {
    let count = counted(tests.len() as u64, "test");
    let rates: Vec<Rate> = tests.iter().filter_map(|runs| Rate::of(runs)).collect();
    let highest = |unit: &str| {
        let rates = rates.iter().filter(|rate| rate.unit == unit);
        rates.max_by(|a, b| a.estimate.value.total_cmp(&b.estimate.value)).map(Rate::headline)
    };
    let mut units: Vec<&str> = rates.iter().map(|rate| rate.unit.as_str()).collect();
    units.sort_unstable();
    units.dedup();
    let peaks: Vec<String> = units.into_iter().filter_map(highest).take(2).collect();
    if peaks.is_empty() {
        format!("{count} ran, and measured no operation")
    } else {
        format!("In {count}, the storage did up to {}", peaks.join(" and "))
    }
}

/// The main figures of one test, or the rate of each of several tests that no objective shows.
pub fn figures(runs: &[&Run], objectives: &[JudgedObjective<'_>]) -> Vec<Figure> {
    let mut tests = group_by_test(runs.iter().copied());
    if let [test_runs] = &tests[..] {
        return figures_of_test(test_runs);
    }
    let is_about_rate = |slo: &Slo| !slo.is_upper_limit();
    let of_rates = objectives.iter().filter(|it| it.slo.as_ref().is_some_and(is_about_rate));
    tests.retain(|runs| of_rates.clone().all(|judged| judged.run.name != runs[0].name));
    let figure_of = |runs: &Vec<&Run>| {
        let Rate { estimate, unit } = Rate::of(runs)?;
        let label = short_name(&run_title(runs[0]));
        Some(Figure::new(&label, &(estimate.text() + &unit)).with_remark(&estimate.interval_text()))
    };
    tests.iter().filter_map(figure_of).collect()
}

fn figures_of_test(runs: &[&Run]) -> Vec<Figure> {
    let run = runs[0];
    let figure = |label: &str, estimate_of: EstimateOf| {
        let estimate = over_runs(runs, estimate_of).filter(|it| it.value > 0.0)?;
        Some(Figure::new(label, &estimate.text()).with_remark(&estimate.interval_text()))
    };
    let mut figures = Vec::new();
    match run.test.load.operation_noun() {
        Some(noun) => {
            figures.extend(figure("New orders a minute (NOPM)", nopm_of));
            figures.extend(figure(&format!("{}s a second", capitalised(noun)), iops_of));
        }
        None => {
            if run.test.streams().iter().any(Stream::is_tree) {
                let label = format!("{} operations a second", capitalised(stored_item(run)));
                figures.extend(figure(&label, all_operations_of));
            } else {
                figures.extend(figure("IOPS", iops_of));
            }
            figures.extend(figure("Throughput", throughput_of));
            if is_about_throughput(run) {
                figures.reverse();
            }
        }
    }
    let latency_name = run.ops.main_latency_name();
    figures.extend(figure(&format!("Mean {latency_name}"), Estimate::mean_latency_of));
    figures.extend(p99_figure(runs, latency_name));
    if let Some(resource) = run.bottleneck {
        figures.push(Figure::new("The limit was", resource.name()));
    }
    figures
}

/// Percentiles cannot be averaged, so repeated runs are shown by the worst of them.
fn p99_figure(runs: &[&Run], latency_name: &str) -> Option<Figure> {
    let stats_of_runs = runs.iter().map(|run| run.ops.main_stats_of_whole_load());
    let worst_stats = stats_of_runs.max_by_key(|stats| stats.latency_ns.p99)?;
    let latency = &worst_stats.latency_ns;
    let estimate = Estimate::percentile(latency, 99.0, latency.p99? as f64);
    let label = format!("p99 {latency_name}");
    if !latency.supports(99.0) {
        let value = format!("{FEW_SAMPLES_MARK}{}", estimate.text());
        return Some(Figure::new(&label, &value).with_remark("too few samples to be sure"));
    }
    let remark = match latency.max {
        _ if runs.len() > 1 => format!("the worst of {} runs", runs.len()),
        _ if estimate.is_very_uncertain() => estimate.interval_text(),
        Some(max_ns) => format!("the longest took {}", show_ns(max_ns as f64)),
        None => String::new(),
    };
    Some(Figure::new(&label, &estimate.text()).with_remark(&remark))
}
