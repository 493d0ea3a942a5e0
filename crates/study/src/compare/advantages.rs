//! Finds what made a test easier for the after side, so that its figures cannot clear the change.

use iogauge_core::judge::Run;
use iogauge_core::stats::mean;
use iogauge_core::units::{show_ns, show_number};
use iogauge_core::workload::Stream;

use super::failures::ExecutionCounts;
use super::kinds::kinds_missing_from;
use super::run_groups::TestPair;
use super::steps::steps_missing_from;

/// Each advantage is a clause that can follow "because".
pub fn advantages_of_after_side(pair: TestPair<'_>, margin_pct: f64) -> Vec<String> {
    let (before, after) = (pair.before.runs(), pair.after.runs());
    if pair.before.key.is_search {
        return looser_limits([&before, &after], max_ratio(margin_pct));
    }
    let mut advantages = advantages_in_runs([&before, &after], margin_pct);
    // A sweep may vary the mix on purpose, so this is not among the advantages that it looks for.
    let missing_kinds = kinds_missing_from(&after, &before).into_iter();
    advantages
        .extend(missing_kinds.map(|kind| format!("only the before side has {}s", kind.name())));
    advantages
}

/// The runs before, and the runs after.
type Sides<'a> = [&'a [&'a Run]; 2];

fn max_ratio(margin_pct: f64) -> f64 {
    1.0 + margin_pct / 100.0
}

pub fn advantages_in_runs(sides: Sides<'_>, margin_pct: f64) -> Vec<String> {
    let advantages =
        [lighter_load(sides, max_ratio(margin_pct)), more_failures(sides), missing_step(sides)];
    advantages.into_iter().flatten().collect()
}

/// The mean of a figure before and after, if every run has it.
fn means(sides: Sides<'_>, figure_of: impl Fn(&Run) -> Option<f64>) -> Option<(f64, f64)> {
    let [before, after] = sides.map(|runs| {
        let figures: Option<Vec<f64>> = runs.iter().map(|run| figure_of(run)).collect();
        figures.map(|figures| mean(&figures))
    });
    before.zip(after)
}

/// Each search measures its own baseline, so a slower system gets a looser limit.
fn looser_limits(sides: Sides<'_>, max_ratio: f64) -> Vec<String> {
    let objectives = sides[0].first().into_iter().flat_map(|run| &run.test.slo);
    let looser = objectives.map(ToString::to_string).filter_map(|objective| {
        let (before_ns, after_ns) = means(sides, |run| {
            let slo = run.test.slo.iter().find(|slo| slo.to_string() == objective)?;
            slo.baseline_ns().and(slo.limit_ns())
        })?;
        (after_ns > max_ratio * before_ns).then(|| {
            format!(
                "the after side was slower at the lightest load, which raised the limit of \
                 {objective} from {} to {}. Search again with a fixed limit",
                show_ns(before_ns),
                show_ns(after_ns)
            )
        })
    });
    looser.collect()
}

fn lighter_load(sides: Sides<'_>, max_ratio: f64) -> Option<String> {
    let users = means(sides, |run| run.test.load.users().map(f64::from));
    let rates = means(sides, |run| run.test.streams().iter().map(Stream::rate_iops).sum());
    [(users, "number of users"), (rates, "paced rate")].into_iter().find_map(|(loads, name)| {
        let (before, after) = loads?;
        (before > max_ratio * after).then(|| {
            format!(
                "the after side had a lighter load: the {name} fell from {} to {}",
                show_number(before),
                show_number(after)
            )
        })
    })
}

/// Failed executions are left out of the figures, and often end early.
fn more_failures(sides: Sides<'_>) -> Option<String> {
    let [before, after] = sides.map(ExecutionCounts::of);
    (after.failed_share() > before.failed_share()).then(|| {
        format!(
            "{} of {} executions failed after, and {} of {} before",
            after.failed, after.total, before.failed, before.total
        )
    })
}

fn missing_step([before, after]: Sides<'_>) -> Option<String> {
    let step = steps_missing_from(after, before).into_iter().next()?;
    Some(format!("only the before side has {step}"))
}
