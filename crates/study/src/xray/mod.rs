//! Probes unknown storage for its caps, caches and write cliffs.
//!
//! An examination is a fixed list of steps. Each step runs a few short tests, called probes, and
//! reports what it found or how far it looked.

mod burst;
mod cache_rates;
mod cap;
mod cap_evidence;
mod cap_search;
mod depth;
mod findings;
mod options;
mod probe;
mod prober;
mod rate_drop;
mod read_cache;
mod service_times;
mod shared_cap;
mod state;
mod statistics;
mod write_cache;
mod write_cliff;
mod write_penalty;
mod write_variants;

pub use findings::FindingId;
use iogauge_core::Error;
use iogauge_core::schema::v1::result::XrayFinding;
use iogauge_core::units::show_bytes;
use iogauge_core::workload::OpKind;
pub use options::{
    CacheLayer, MIN_BUDGET_S, MIN_WORKING_SET_BYTES, ProbeRunner, RaidLevel, XrayOptions,
};
use probe::StopReason;
pub use probe::{is_sustained_probe, planning_test};
use state::Xray;

/// What an examination concluded.
#[derive(Debug)]
pub struct Examination {
    pub findings: Vec<XrayFinding>,
    /// What the probes did not show, and how far they looked.
    pub not_found: Vec<XrayFinding>,
    /// What ended the examination early. The findings up to then are still valid.
    pub error: Option<Error>,
}

struct Step {
    /// The findings that are reported as not examined if the step cannot finish.
    examines: &'static [FindingId],
    run: fn(&mut Xray<'_>) -> Result<(), StopReason>,
}

/// The order matters. Burst credits are examined first, while their buckets are still full. The
/// write cliff comes before the other large writes, which would fill the cache that causes it.
/// A cache layer comes early, because it may need much of the time to take in new data.
const STEPS: &[Step] = &[
    Step { examines: &[FindingId::Burst], run: burst::examine_small_reads },
    Step { examines: &[FindingId::ReadCache], run: read_cache::examine_cache_layer },
    Step { examines: &[FindingId::DepthKnee], run: depth::examine },
    Step { examines: &[FindingId::Burst], run: burst::examine_large_reads },
    Step {
        examines: &[FindingId::IopsCap, FindingId::BandwidthCap],
        run: |xray| cap_search::examine(xray, OpKind::Read),
    },
    Step { examines: &[FindingId::SharedCap], run: shared_cap::examine },
    Step { examines: &[FindingId::ReadAhead, FindingId::ReadCache], run: read_cache::examine },
    Step { examines: &[FindingId::WritePenalty], run: write_penalty::measure_small_writes },
    Step { examines: &[FindingId::WriteCache], run: write_cache::examine },
    Step { examines: &[FindingId::UnalignedWrites], run: write_variants::examine_alignment },
    Step { examines: &[FindingId::WriteCliff], run: write_cliff::examine },
    Step {
        examines: &[FindingId::WriteCaps],
        run: |xray| cap_search::examine(xray, OpKind::Write),
    },
    Step { examines: &[FindingId::WritePenalty], run: write_penalty::judge },
    Step {
        examines: &[FindingId::Compression, FindingId::Deduplication],
        run: write_variants::examine_data_reduction,
    },
];

pub fn examine(runner: &mut dyn ProbeRunner, options: XrayOptions) -> Examination {
    let mut xray = Xray::new(runner, &options);
    let error = run_steps(&mut xray).err();
    if error.is_none() {
        xray.findings.remove_absences_of_what_was_found();
    }
    Examination { findings: xray.findings.found, not_found: xray.findings.not_found, error }
}

fn run_steps(xray: &mut Xray<'_>) -> Result<(), Error> {
    let mut was_throttled = false;
    for step in STEPS {
        // Later steps build on the rates of earlier ones, which a throttled probe does not give.
        let outcome = if was_throttled { Err(StopReason::CpuThrottled) } else { (step.run)(xray) };
        let reason = match outcome {
            Ok(()) => continue,
            Err(StopReason::Error(error)) => return Err(error),
            Err(StopReason::OutOfTime) => "the time ran out. Allow more with --budget".to_owned(),
            Err(StopReason::TooFewOperations) => {
                "too few operations completed in a probe. Allow more time with --budget".to_owned()
            }
            Err(StopReason::CpuThrottled) => {
                was_throttled = true;
                "a CPU quota throttled iogauge. Raise the quota".to_owned()
            }
            Err(StopReason::WriteLimitReached) => match xray.options.write_limit_bytes {
                Some(bytes) => format!("the {} of --write-limit were used up", show_bytes(bytes)),
                None => "the target is only read, unless --overwrite names it".to_owned(),
            },
        };
        tracing::debug!(examines = ?step.examines, reason, "an xray step could not finish");
        for &id in step.examines {
            if !xray.findings.mentions(id) {
                xray.findings.add_not_examined(id, &reason);
            }
        }
    }
    Ok(())
}
