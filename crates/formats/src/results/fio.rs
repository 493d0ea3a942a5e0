//! What fio's text and JSON have in common: jobs, which are joined by their reporting group.

use std::collections::BTreeMap;

use iogauge_core::result::{DiskCounts, Reported, Run, Status, StreamResult};
use iogauge_core::workload::{Stream, Test};

use super::Found;
use super::figures::{self, Flow};
use crate::workloads::Nothing;
use crate::workloads::fio::{Job, Load};
use crate::workloads::parts::Findings;

#[derive(Debug, Clone)]
pub struct Report {
    pub group: u64,
    pub error: u64,
    /// Reads, writes and trims.
    pub flows: [Flow; 3],
    pub duration_s: f64,
    pub cpu_pct: Option<f64>,
    /// The options, as far as the output shows them.
    pub job: Job,
    /// Whether those would include `direct`.
    pub shows_caching: bool,
}

/// The runs of one invocation of fio. `disks` is what its disks counted, and the busiest one's use.
pub fn add_runs(found: &mut Found, reports: &[Report], disks: Option<(f64, f64)>) {
    let mut groups: BTreeMap<u64, Vec<&Report>> = BTreeMap::new();
    reports.iter().for_each(|report| groups.entry(report.group).or_default().push(report));
    let issued = reports
        .iter()
        .flat_map(|report| &report.flows)
        .fold(0u64, |sum, flow| sum.saturating_add(flow.ops));
    let disks = disks.map(|(requests, busy_pct)| DiskCounts {
        requests: requests as u64,
        issued,
        busy_pct,
    });
    for group in groups.values() {
        let run = run(group, disks);
        if run.ops.total.latency_ns.p99.is_none()
            && group
                .iter()
                .flat_map(|report| &report.flows)
                .any(|flow| !flow.percentiles_ns.is_empty())
        {
            found.note("Percentiles of several jobs or directions cannot be joined. fio's --output-format=json+ has the histograms that can.");
        }
        found.runs.push(run);
    }
    if reports.iter().flat_map(|report| &report.flows).any(|flow| !flow.percentiles_ns.is_empty()) {
        found.note("Unless `lat_percentiles` is set, fio's percentiles leave out the time to submit; its mean includes it.");
    }
}

fn run(group: &[&Report], disks: Option<DiskCounts>) -> Run {
    let mut by_name: Vec<(&str, Vec<&Report>)> = Vec::new();
    for &report in group {
        match by_name.iter_mut().take(256).find(|(name, _)| *name == report.job.name) {
            Some((_, alike)) => alike.push(report),
            None => by_name.push((&report.job.name, vec![report])),
        }
    }
    let sum = |reports: &[&Report], way: usize| {
        Flow::sum(reports.iter().map(|report| &report.flows[way]))
    };
    let figures = |reports: &[&Report]| {
        let (mut ops, trims) =
            (figures::breakdown(&sum(reports, 0), &sum(reports, 1)), sum(reports, 2));
        ops.other.extend((trims.ops > 0).then(|| ("trim".to_owned(), trims.stats())));
        ops
    };
    let streams: Option<Vec<Stream>> = by_name.iter().map(|(_, alike)| stream(alike)).collect();
    let name = Vec::from_iter(by_name.iter().take(8).map(|(name, _)| *name)).join("+");
    let test = Test { name, streams: streams.unwrap_or_default(), ..Test::default() };
    let mut run = figures::run(
        test,
        group.iter().map(|report| report.duration_s).fold(0.0, f64::max),
        figures(group),
    );
    run.streams = by_name
        .iter()
        .map(|(name, alike)| StreamResult {
            name: (*name).to_owned(),
            ops: figures(alike),
            ..StreamResult::default()
        })
        .collect();
    run.engine = group[0].job.raw("ioengine").unwrap_or_default().to_owned();
    run.cpu.busiest_worker_pct = group.iter().filter_map(|report| report.cpu_pct).reduce(f64::max);
    if let Some(failed) = group.iter().find(|report| report.error != 0) {
        (run.status, run.error) = (
            Status::Failed,
            Some(format!("fio's job {} ended with error {}", failed.job.name, failed.error)),
        );
    }
    let mut reported = Reported {
        disks,
        busiest_pct: run.cpu.busiest_worker_pct,
        is_null_engine: run.engine == "null",
        ..figures::reported(&run.test)
    };
    if !group.iter().all(|report| report.shows_caching) {
        // Nor would it show a rate, which explains a low depth.
        reported.buffered = None;
        reported.depth.take_if(|depth| run.depth_achieved < Some(0.8 * *depth));
    }
    run.checks = reported.checks(&run);
    run
}

fn stream(alike: &[&Report]) -> Option<Stream> {
    let report =
        alike.first().filter(|report| report.shows_caching || report.job.raw("rw").is_some())?;
    let mut stream = Load::of(&report.job, &Nothing, &mut Findings::default()).ok()?.stream;
    // Without `group_reporting`, each of the `numjobs` reports for itself.
    stream.workers = if alike.len() > 1 { alike.len() as u32 } else { stream.workers };
    stream.overlap &= report.shows_caching;
    Some(stream)
}
