//! Before against after, from two monitoring logs.

use std::collections::BTreeMap;

use iogauge_core::Refusal;
use iogauge_core::observe::{Counter, Log};
use iogauge_core::result::{Change, Comparison, Comparisons, MetricChange, Timeline};
use iogauge_core::stats::{correlated_mean, t_value};
use iogauge_core::text::counted;

use crate::metric::judge;

const MOST_COUNTERS: usize = 24;
const LEAST_SAMPLES: usize = 5;
const PEGGED_PCT: f64 = 99.0;
const CHART_POINTS: usize = 400;

#[derive(Debug, Clone, Copy)]
pub struct LogTerms {
    pub margin_pct: f64,
    pub higher_is_better: bool,
}

pub fn compare_logs(before: &Log, after: &Log, terms: LogTerms) -> Result<Comparisons, Refusal> {
    let later = BTreeMap::from_iter(
        after.counters.iter().map(|counter| (counter.title().to_lowercase(), counter)),
    );
    let shared = before
        .counters
        .iter()
        .filter_map(|old| Some((old, *later.get(&old.title().to_lowercase())?)));
    let mut pairs =
        Vec::from_iter(shared.filter(|(old, new)| sum(old) > 0.0 && !new.points.is_empty()));
    if pairs.is_empty() {
        let titles = |log: &Log| {
            Vec::from_iter(
                log.counters
                    .iter()
                    .filter(|own| !own.points.is_empty())
                    .take(5)
                    .map(Counter::title),
            )
            .join(", ")
        };
        let cause = format!(
            "the logs share no counter that is above zero: before has [{}], and after has [{}]",
            titles(before),
            titles(after)
        );
        return Err(Refusal::new(
            cause,
            "record the same counters on both sides, and check --counter and --business-hours",
        ));
    }
    let mut notes = [("Before", before), ("After", after)]
        .map(|(side, log)| Vec::from_iter(log.notes.iter().map(|note| format!("{side}: {note}"))))
        .concat();
    match before.is_of_operations {
        true => pairs.sort_by(|a, b| sum(b.0).max(sum(b.1)).total_cmp(&sum(a.0).max(sum(a.1)))),
        false if pairs.len() > MOST_COUNTERS => {
            pairs.sort_by_key(|(old, _)| std::cmp::Reverse(interest(old)))
        }
        false => {}
    }
    let left_out = pairs.split_off(pairs.len().min(MOST_COUNTERS)).len() as u64;
    notes.extend((left_out > 0).then(|| {
        format!("Left out: {}. --counter picks others.", counted(left_out, "more counter"))
    }));
    notes.push("The intervals allow for neighbouring samples being alike. They cannot tell whether both sides had the same work to do.".to_owned());
    let comparisons = pairs
        .iter()
        .map(|(old, new)| comparison([(before, old), (after, new)], terms, pairs.len()))
        .collect();
    Ok(Comparisons {
        format: "iogauge-comparison".into(),
        version: 1,
        margin_pct: terms.margin_pct,
        of_logs: true,
        comparisons,
        differences: Vec::new(),
        notes,
    })
}

fn sum(counter: &Counter) -> f64 {
    counter.points.iter().map(|point| point.1).sum()
}

/// Totals of processors and disks come first.
fn interest(counter: &Counter) -> (bool, bool) {
    let title = counter.title().to_lowercase();
    (
        ["cpu", "processor(", "disk"].iter().any(|word| title.contains(word)),
        title.contains("_total") || title.contains("(all)"),
    )
}

fn comparison(sides: [(&Log, &Counter); 2], terms: LogTerms, questions: usize) -> Comparison {
    let (title, is_timing) = (sides[0].1.title(), sides[0].0.is_of_operations);
    let is_spare = ["idle", "free", "avail", "inactiv", "disponib"]
        .iter()
        .any(|word| sides[0].1.name.to_lowercase().contains(word));
    let is_more_better = !is_timing && (terms.higher_is_better || is_spare);
    let values =
        sides.map(|(_, counter)| Vec::from_iter(counter.points.iter().map(|point| point.1)));
    let metric = |name: &str, [old, new]: [&[f64]; 2]| {
        let ((before, old_error, old_freedom), (after, new_error, new_freedom)) =
            (correlated_mean(old), correlated_mean(new));
        let (a, b) = ((new_error / before).powi(2), (old_error * after / before / before).powi(2));
        let freedom =
            (a + b).powi(2) / (a * a / new_freedom + b * b / old_freedom).max(f64::MIN_POSITIVE);
        let (change_pct, half_pct) = (
            100.0 * (after / before - 1.0),
            100.0 * t_value(freedom.clamp(2.0, 1e4), 0.05 / questions as f64) * (a + b).sqrt(),
        );
        let interval_pct = (old.len().min(new.len()) >= LEAST_SAMPLES)
            .then_some(((change_pct - half_pct).max(-100.0), change_pct + half_pct));
        let change = Change {
            change_pct,
            interval_pct,
            verdict: judge(interval_pct, terms.margin_pct, (after > before) == is_more_better),
        };
        MetricChange {
            name: name.to_owned(),
            before,
            after,
            few_samples: false,
            is_counter: !is_timing,
            change,
        }
    };
    let timelines = Vec::from_iter(
        sides.iter().filter(|_| !is_timing).filter_map(|(log, counter)| timeline(log, counter)),
    );
    let mut metrics = vec![metric("mean", [&values[0], &values[1]])];
    if let [old, new] = &timelines[..]
        && old.hourly_peaks.len().min(new.hourly_peaks.len()) >= LEAST_SAMPLES
        && !is_spare
    {
        let [old, new] =
            [old, new].map(|own| Vec::from_iter(own.hourly_peaks.iter().map(|peak| peak.1)));
        metrics.push(metric("hourly_peak", [&old, &new]));
    }
    let [old_total, new_total] =
        sides.map(|(_, counter)| iogauge_core::units::show_ns(sum(counter)));
    Comparison {
        load: match (is_timing, is_more_better) {
            (true, _) => format!("time for each; in all {old_total} before and {new_total} after"),
            (_, true) => "higher is better".to_owned(),
            (_, false) => "lower is better".to_owned(),
        },
        runs: (values[0].len(), values[1].len()),
        ceiling: pegged(&title, &values).filter(|_| !is_spare && !is_timing),
        name: title,
        metrics,
        timelines,
        ..Comparison::default()
    }
}

fn pegged(title: &str, values: &[Vec<f64>; 2]) -> Option<String> {
    let is_pct = ["%", "cpu", "util", "pct", "percent", "processor"]
        .iter()
        .any(|word| title.to_lowercase().contains(word))
        && values.iter().flatten().all(|value| *value <= 101.0);
    let [before, after] = [0, 1].map(|side| {
        100.0 * values[side].iter().filter(|value| **value >= PEGGED_PCT).count() as f64
            / values[side].len() as f64
    });
    (is_pct && before.max(after) >= 1.0).then(|| format!("It was pegged at 100% for {before:.0}% of the time before and {after:.0}% after. Demand above that does not show, so the true change may be greater."))
}

fn timeline(log: &Log, counter: &Counter) -> Option<Timeline> {
    let start = *log.times.first()?;
    let hours =
        |row: u32| Some(log.times.get(row as usize)?.duration_since(start).as_secs_f64() / 3600.0);
    let points = Vec::from_iter(
        counter.points.iter().filter_map(|&(row, value)| Some((hours(row)?, value))),
    );
    let (step, window) =
        (points.len().div_ceil(CHART_POINTS).max(1), points.len().div_ceil(50).max(1));
    let averaged = |slice: &[(f64, f64)]| {
        (
            slice[slice.len() / 2].0,
            slice.iter().map(|point| point.1).sum::<f64>() / slice.len() as f64,
        )
    };
    let past_hour = f64::from(start.minute()) / 60.0 + f64::from(start.second()) / 3600.0 + 1e-9;
    let by_hour = points.chunk_by(|a, b| (a.0 + past_hour).floor() == (b.0 + past_hour).floor());
    Some(Timeline {
        moving_average: points.windows(window).step_by(step).map(averaged).collect(),
        hourly_peaks: by_hour
            .filter_map(|hour| hour.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1)))
            .collect(),
    })
}
