//! Finds what made a test easier for the after side, so that its figures cannot clear the change.

use std::path::Path;

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::stats::mean;
use iogauge_core::units::{show_bytes, show_ns, show_number};
use iogauge_core::workload::Stream;

use super::failures::ExecutionCounts;
use super::kinds::kinds_missing_from;
use super::run_groups::{RunGroup, TestPair};
use super::steps::steps_missing_from;

/// Each advantage is a clause that can follow "because".
pub fn advantages_of_after_side(pair: TestPair<'_>, margin_pct: f64) -> Vec<String> {
    let (before, after) = (pair.before.runs(), pair.after.runs());
    let sides: Sides<'_> = [&before, &after];
    let mut advantages = Vec::from_iter(missing_mount(pair));
    if pair.before.key.is_search {
        advantages.extend(smaller_working_set(sides));
        advantages.extend(more_caching(sides));
        advantages.extend(looser_limits(sides, max_ratio(margin_pct)));
        return advantages;
    }
    advantages.extend(advantages_in_runs(sides, margin_pct));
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
    let advantages = [
        lighter_load(sides, max_ratio(margin_pct)),
        shallower_queue(sides, max_ratio(margin_pct)),
        smaller_working_set(sides),
        more_caching(sides),
        more_failures(sides),
        missing_step(sides),
    ];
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

/// The mean over the runs of a figure that is added up over each run's streams.
fn stream_sums(sides: Sides<'_>, figure_of: fn(&Stream) -> Option<f64>) -> Option<(f64, f64)> {
    means(sides, |run| run.test.streams().iter().map(figure_of).sum())
}

/// With fewer operations in flight, each waits for less time, however slow the storage is. A paced
/// stream is timed from when each operation was due, so it gains nothing.
fn shallower_queue(sides: Sides<'_>, max_ratio: f64) -> Option<String> {
    let (before, after) = stream_sums(sides, |stream| {
        let depth = f64::from(stream.depth) * f64::from(stream.workers);
        Some(if stream.is_paced() { 0.0 } else { depth })
    })?;
    (before > max_ratio * after).then(|| {
        format!(
            "the after side had a lighter load: the queue depth fell from {} to {}",
            show_number(before),
            show_number(after)
        )
    })
}

/// A cache holds more of a smaller working set. Sizes that follow the free space or the time for
/// writing always differ a little, so only a large difference counts.
fn smaller_working_set(sides: Sides<'_>) -> Option<String> {
    const MAX_SIZE_RATIO: f64 = 2.0;
    let (before, after) = stream_sums(sides, |stream| Some(stream.working_set.size_bytes? as f64))?;
    (before > MAX_SIZE_RATIO * after).then(|| {
        format!(
            "the after side worked on less data: {} in place of {}",
            show_bytes(after as u64),
            show_bytes(before as u64)
        )
    })
}

fn more_caching(sides: Sides<'_>) -> Option<String> {
    let (before, after) = stream_sums(sides, |stream| Some(u8::from(stream.io.buffered).into()))?;
    if after > before {
        return Some("the after side used the page cache where the before side did not".to_owned());
    }
    let (before, after) = stream_sums(sides, |stream| {
        Some(u8::from(stream.io.write_through || stream.io.flush_every.is_some()).into())
    })?;
    (after < before)
        .then(|| "the before side flushed its writes where the after side did not".to_owned())
}

/// If a volume is not mounted again after a reboot, its path leads to the file system above it.
fn missing_mount(pair: TestPair<'_>) -> Option<String> {
    fn mounts<'a>(group: &RunGroup<'a>) -> Vec<(&'a str, &'a Path)> {
        let mount_of = |target: &'a Target| {
            Some((target.path.as_str(), Path::new(&target.file_system.as_ref()?.mount_point)))
        };
        let targets = group.measurements.iter().flat_map(|it| &it.outcome.environment.targets);
        targets.filter_map(mount_of).collect()
    }
    let before = mounts(pair.before);
    mounts(pair.after).into_iter().filter(|mount| !before.contains(mount)).find_map(
        |(path, after)| {
            let (_, missing) = before.iter().find(|it| it.0 == path && it.1.starts_with(after))?;
            Some(format!(
                "{} was not mounted on the after side, so that side measured the file system at {}",
                missing.display(),
                after.display()
            ))
        },
    )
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
