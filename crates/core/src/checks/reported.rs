//! The checks that another tool's output allows.

use super::{Finding, worst};
use crate::result::Verdict::{Fail, Pass, Unknown, Warn};
use crate::result::{Check, Run};
use crate::stats::{Series, find_shift};
use crate::units::{grouped, nanos, show_ns, show_number, show_throughput};

const SATURATED_PCT: f64 = 90.0;

/// What a tool says about a run, besides its figures.
#[derive(Debug, Clone, Default)]
pub struct Reported {
    /// Whether the operating system's cache was in use.
    pub buffered: Option<bool>,
    pub is_null_engine: bool,
    pub disks: Option<DiskCounts>,
    /// The busiest core or worker.
    pub busiest_pct: Option<f64>,
    /// The operations that should have been in flight, in an unpaced run.
    pub depth: Option<f64>,
}

/// What the disks counted over a whole file of runs.
#[derive(Debug, Clone, Copy)]
pub struct DiskCounts {
    /// With those that were merged into others.
    pub requests: u64,
    /// The operations of all the runs.
    pub issued: u64,
    pub busy_pct: f64,
}

impl Reported {
    pub fn checks(&self, run: &Run) -> Vec<Check> {
        let findings = [
            ("reached-device", Some(self.reached_device(run))),
            ("depth-held", self.depth_held(run)),
            ("generator-headroom", Some(self.headroom())),
            ("steady", Some(steady(run))),
            ("stalls", Some(stalls(run))),
        ];
        findings.into_iter().filter_map(|(id, finding)| worst(id, vec![finding?])).collect()
    }

    fn reached_device(&self, run: &Run) -> Finding {
        let rate = show_throughput(run.ops.total.bytes_per_s.unwrap_or(0.0));
        let counted = |disks: DiskCounts| {
            format!(
                "The disks counted {} requests for {} operations",
                grouped(disks.requests),
                grouped(disks.issued)
            )
        };
        let share = |disks: DiskCounts| disks.requests as f64 / disks.issued.max(1) as f64;
        match (self.buffered, self.disks) {
            _ if self.is_null_engine => (Fail, "The null engine does no I/O.".into()),
            (Some(true), _) if self.busiest_pct >= Some(SATURATED_PCT) => (
                Fail,
                format!(
                    "Caching was on and a core was saturated, so {rate} is the speed of memory and a CPU, not of a disk. Run it again with direct I/O."
                ),
            ),
            // Read-ahead and write-back also make few requests, but keep the disk busy.
            (_, Some(disks)) if share(disks) < 0.5 && disks.busy_pct < 50.0 => (
                Fail,
                format!(
                    "{}, and stood idle for most of the time: a cache or an unwritten file answered.",
                    counted(disks)
                ),
            ),
            (Some(true), _) => (
                Warn,
                format!(
                    "Caching was on, so {rate} may be the speed of memory. Run it again with direct I/O."
                ),
            ),
            (_, Some(disks)) if share(disks) >= 0.9 => (Pass, format!("{}.", counted(disks))),
            (Some(false), _) => (
                Unknown,
                "The I/O was direct, but the file has no counters that show it reached a disk."
                    .into(),
            ),
            (None, _) => (Unknown, "The file does not show whether the cache was bypassed.".into()),
        }
    }

    fn depth_held(&self, run: &Run) -> Option<Finding> {
        let asked = self.depth.filter(|depth| *depth > 0.0)?;
        let Some(achieved) = run.depth_achieved else {
            return Some((Unknown, "Without latencies, the depth cannot be worked out.".into()));
        };
        let seen = format!(
            "IOPS times latency gives a depth of {}, of {} asked",
            show_number(achieved),
            show_number(asked)
        );
        Some(match achieved / asked {
            ..0.5 => (
                Fail,
                format!("{seen}. The engine was synchronous, or the generator could not keep up."),
            ),
            ..0.8 => (Warn, format!("{seen}. The generator may not have kept up.")),
            _ => (Pass, format!("{seen}.")),
        })
    }

    fn headroom(&self) -> Finding {
        match self.busiest_pct {
            None => (Unknown, "The file has no CPU figures.".into()),
            Some(pct @ SATURATED_PCT..) => (
                Warn,
                format!(
                    "A core was {pct:.0}% busy, so the CPU may have been the limit. Add threads."
                ),
            ),
            Some(pct) => (Pass, format!("The busiest core or worker was {pct:.0}% busy.")),
        }
    }
}

fn steady(run: &Run) -> Finding {
    if run.intervals.len() < 5 {
        return (Unknown, "The file has no figures over time.".into());
    }
    let mut series = Series::default();
    run.intervals
        .iter()
        .for_each(|interval| series.push(nanos(interval.duration_s), interval.ops.total.ops));
    find_shift(&series).map_or((Pass, "The rate kept its level.".into()), |shift| {
        let [before, after, at] = [shift.before_iops, shift.after_iops, shift.at_s].map(show_number);
        (Warn, format!("The rate went from {before} to {after} IOPS after {at} s, so the mean describes neither level."))
    })
}

fn stalls(run: &Run) -> Finding {
    let latency = &run.ops.total.latency_ns;
    let Some((max_ns, mean_ns)) = latency.max.map(|ns| ns as f64).zip(latency.mean) else {
        return (Unknown, "The file has no longest latency.".into());
    };
    let seen = format!("The slowest operation took {}", show_ns(max_ns));
    match max_ns {
        ..5e8 => (Pass, format!("{seen}.")),
        _ if max_ns > 100.0 * mean_ns => {
            (Warn, format!("{seen}, over a hundred times the mean. I/O may have stalled."))
        }
        _ => (Unknown, format!("{seen}; the file cannot show whether all I/O paused.")),
    }
}
