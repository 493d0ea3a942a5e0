//! Probes unknown storage for its caps, caches and cliffs.
//!
//! The order matters. Burst credits come first, while their buckets are full. The cliff comes
//! before the other large writes, which would use up what lies before it.

mod cache;
mod caps;
mod depth;
mod endurance;
mod penalty;
mod probe;
mod shared;
mod times;
mod writes;

use iogauge_core::Error;
use iogauge_core::result::{Curve, Finding, Line, Run, Unit};
use iogauge_core::units::show_bytes;
use iogauge_core::workload::{OpKind, Test};
pub use penalty::Raid;
use probe::{Load, Stop};

pub const LEAST_BUDGET_S: f64 = 20.0;
/// Below this, a working set would hide in any cache, and large blocks would not fit.
pub const LEAST_SIZE_BYTES: u64 = 8 << 20;

/// Where the probes run.
pub trait Bench {
    fn run(&mut self, test: &Test) -> Result<Run, Error>;
    /// The time since some fixed moment, on the clock that the budget is kept by.
    fn now_s(&self) -> f64;
}

#[derive(Debug, Clone, Default)]
pub struct Terms {
    /// For the probes alone.
    pub budget_s: f64,
    /// Null on a target that may only be read.
    pub write_limit_bytes: Option<u64>,
    /// What preparation has used of that.
    pub prepared_bytes: u64,
    /// The working set on each target.
    pub size_bytes: u64,
    /// The logical and the physical sector.
    pub sector_bytes: (u64, u64),
    /// A role for each target, if there are several. The first is the one that is examined.
    pub roles: Vec<String>,
    pub raid: Option<Raid>,
    /// Whether the data must stay incompressible, for later runs.
    pub keeps_data: bool,
}

/// What one direction does at full load, with small blocks and with large ones.
#[derive(Debug, Clone, Default)]
struct Level {
    block_bytes: u64,
    depth: u32,
    iops: f64,
    /// The rate in each second, if it was held for long.
    seconds: Vec<f64>,
    /// Whether this is the baseline after a burst.
    has_burst: bool,
}

pub struct Xray<'a> {
    bench: &'a mut dyn Bench,
    terms: Terms,
    end_s: f64,
    written_bytes: u64,
    /// About the least time that a read takes.
    lone_s: f64,
    small: Level,
    large: Level,
    large_writes: Level,
    small_write_iops: f64,
    /// Whether anything holds small reads, and small writes, to a fixed rate.
    is_capped: [bool; 2],
    /// The median time of a read from the medium.
    miss_ns: Option<f64>,
    pub findings: Vec<Finding>,
    pub not_found: Vec<Finding>,
}

impl std::fmt::Debug for Xray<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Xray").field("findings", &self.findings).finish_non_exhaustive()
    }
}

type Step<'a> = fn(&mut Xray<'a>) -> Result<(), Stop>;

impl<'a> Xray<'a> {
    /// The test to plan. Its data and its buffers serve every probe.
    pub fn outline(writes: bool) -> Test {
        let load = Load::new(
            "probes",
            if writes { OpKind::Write } else { OpKind::Read },
            probe::LARGE_BYTES,
            64,
        );
        Test { name: load.name, streams: vec![load.stream], ..Test::default() }
    }

    pub fn new(bench: &'a mut dyn Bench, terms: Terms) -> Self {
        Xray {
            end_s: bench.now_s() + terms.budget_s,
            written_bytes: terms.prepared_bytes,
            bench,
            terms,
            lone_s: 0.0,
            small: Level::default(),
            large: Level::default(),
            large_writes: Level::default(),
            small_write_iops: 0.0,
            is_capped: [false; 2],
            miss_ns: None,
            findings: Vec::new(),
            not_found: Vec::new(),
        }
    }

    /// What was found before an error stays in `findings`.
    pub fn examine(&mut self) -> Result<(), Error> {
        let steps: [(&[&str], Step<'a>); 13] = [
            (&["burst"], Self::small_burst),
            (&["depth-knee"], Self::depth_knee),
            (&["burst"], Self::large_burst),
            (&["iops-cap", "bandwidth-cap"], |own| own.caps(OpKind::Read)),
            (&["shared-cap"], Self::shared_cap),
            (&["read-ahead", "read-cache"], Self::read_caches),
            (&["write-penalty"], Self::small_writes),
            (&["write-cache"], Self::write_cache),
            (&["unaligned-writes"], Self::alignment),
            (&["write-cliff"], Self::cliff),
            (&["write-caps"], |own| own.caps(OpKind::Write)),
            (&["write-penalty"], Self::penalty),
            (&["compression", "deduplication"], Self::reduction),
        ];
        for (ids, step) in steps {
            let why = match step(self) {
                Ok(()) => continue,
                Err(Stop::Error(error)) => return Err(error),
                Err(Stop::Time) => "the budget ran out; allow more with --budget".to_owned(),
                Err(Stop::Idle) => {
                    "too few operations completed in a probe; allow more with --budget".to_owned()
                }
                Err(Stop::Bytes) => self.terms.write_limit_bytes.map_or(
                    "the target is only read, unless --overwrite names it".to_owned(),
                    |bytes| format!("the {} of --write-limit were used up", show_bytes(bytes)),
                ),
            };
            for id in ids {
                if !self.findings.iter().chain(&self.not_found).any(|known| known.id == *id) {
                    self.absent(id, format!("Not examined: {why}."), None);
                }
            }
        }
        let findings = &self.findings;
        self.not_found.retain(|absent| findings.iter().all(|found| found.id != absent.id));
        Ok(())
    }

    fn found(
        &mut self,
        id: &str,
        (value, unit): (f64, Unit),
        message: String,
        evidence: Curve,
    ) -> &mut Finding {
        let (value, unit, evidence) = (Some(value), Some(unit), Some(evidence));
        self.findings.push(Finding {
            id: id.to_owned(),
            value,
            unit,
            message,
            evidence,
            ..Finding::default()
        });
        let last = self.findings.len() - 1;
        &mut self.findings[last]
    }

    fn absent(&mut self, id: &str, message: String, evidence: impl Into<Option<Curve>>) {
        self.not_found.retain(|earlier| earlier.id != id);
        self.not_found.push(Finding {
            id: id.to_owned(),
            message,
            evidence: evidence.into(),
            ..Finding::default()
        });
    }
}

fn details<const N: usize>(figures: [(&str, f64); N]) -> std::collections::BTreeMap<String, f64> {
    figures.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn curve(
    title: String,
    (x_unit, y_unit): (Unit, Unit),
    lines: Vec<(&str, Vec<(f64, f64)>)>,
) -> Curve {
    let lines = lines.into_iter().map(|(name, mut points)| {
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        Line { name: name.to_owned(), points }
    });
    Curve { title, x_unit, y_unit, lines: lines.collect() }
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let at = |at: usize| values.get(at).copied().unwrap_or(0.0);
    (at(values.len() / 2) + at(values.len().saturating_sub(1) / 2)) / 2.0
}
