//! `iogauge cost`: lists the cheapest cloud disks for a load.

mod need;

use std::path::PathBuf;

use iogauge_core::judge::capture_caveats;
use iogauge_core::workload::{Overrides, Slo, Test};
use iogauge_core::{Error, Location, Refusal};
use iogauge_report::Subject;
use iogauge_study::cost::{self, LatencyObjective, PriceCatalog, Quote, QuoteRequest, Timeline};
use need::{Need, need_of_result, need_of_workload, stated_need, working_set_bytes};

use crate::cloud;
use crate::conclusion::{CommandOutput, Conclusion};
use crate::outputs::ReportFiles;
use crate::request::{CloudOptions, OutputRequest, Throughput};
use crate::session::Session;

/// The default headroom for the load of a result or a workload. Stated figures get none.
const DEFAULT_HEADROOM_PCT: f64 = 20.0;
const DEFAULT_MAX_DISKS: u32 = 16;
/// A real load does not spread evenly over a wide stripe, so an application gets one only if no
/// narrower stripe will do.
const PREFERRED_MAX_DISKS_FOR_WORKLOAD: u32 = 4;

#[derive(Debug)]
pub struct CostRequest {
    pub need: NeedSource,
    /// The default is the working set of the result or workload.
    pub size_bytes: Option<u64>,
    pub headroom_pct: Option<f64>,
    /// The share of the time during which the load runs.
    pub busy_pct: f64,
    /// If this is empty, all providers are listed.
    pub providers: Vec<String>,
    pub max_disks: Option<u32>,
    /// If this is empty, the objectives of the workload or the result apply.
    pub objectives: Vec<Slo>,
    pub cloud: CloudOptions,
    pub output: OutputRequest,
}

/// Where the load that the disks must carry comes from.
#[derive(Debug)]
pub enum NeedSource {
    /// What the workload of this result asked for, or else what it achieved.
    Result(String),
    /// What a workload with fixed rates asks for.
    Workload {
        source: PathBuf,
        overrides: Overrides,
    },
    Stated(StatedNeed),
}

#[derive(Debug, Default)]
pub struct StatedNeed {
    pub iops: Option<f64>,
    pub throughput: Option<Throughput>,
    pub block_bytes: Option<u64>,
}

pub fn run(session: &Session, request: &CostRequest) -> Result<CommandOutput<Quote>, Error> {
    let report_files = ReportFiles::check(session, &request.output, &input_paths(request))?;
    report_files.refuse_junit()?;
    cloud::explain_ambiguous_units(session, &request.cloud, stated_throughput_text(request));
    let Need { load, tests, mut notes } = match &request.need {
        NeedSource::Result(name) => need_of_result(session, name)?,
        NeedSource::Workload { source, overrides } => need_of_workload(session, source, overrides)?,
        NeedSource::Stated(stated) => stated_need(stated)?,
    };

    let largest_working_set_bytes = tests.iter().filter_map(working_set_bytes).max();
    let data_bytes = tests.iter().filter_map(|test| test.captured?.data_bytes).max();
    let default_size_bytes = data_bytes.max(largest_working_set_bytes);
    let size_bytes = request.size_bytes.or(default_size_bytes).filter(|bytes| *bytes > 0);
    let size_bytes = size_bytes.ok_or_else(|| {
        Refusal::new(
            "the size of the disk is not known",
            "give it with --size, as in: iogauge cost --size 1TiB --iops 5000",
        )
    })?;
    match (request.size_bytes, data_bytes) {
        (None, None) => notes
            .push("The size is only the working set; give the real size with --size.".to_owned()),
        (None, Some(_)) => notes.push(
            "The size is that of the captured data; give one with room to grow with --size."
                .to_owned(),
        ),
        (Some(_), _) => {}
    }
    let default_headroom_pct = if tests.is_empty() { 0.0 } else { DEFAULT_HEADROOM_PCT };
    let objectives = latency_objectives(request, &tests, &mut notes)?;
    let timeline_of = |test| Timeline::of_test(test, !objectives.is_empty());
    let quote_request = QuoteRequest {
        size_bytes,
        timelines: tests.iter().filter_map(timeline_of).collect(),
        objectives,
        excludes_hard_disks: !tests.is_empty() && load.has_mostly_small_requests(),
        is_demand_unknown: tests
            .iter()
            .filter_map(|test| test.captured)
            .any(|captured| captured.is_demand_unknown()),
        load,
        headroom_pct: request.headroom_pct.unwrap_or(default_headroom_pct),
        busy_pct: request.busy_pct,
        vm: cloud::vm_limit(&request.cloud),
        providers: request.providers.clone(),
        max_disks: request.max_disks.unwrap_or(DEFAULT_MAX_DISKS),
    };
    let catalog = cloud::load_catalog(session, &request.cloud)?;
    let mut quote = if request.max_disks.is_none() && !tests.is_empty() {
        quote_with_narrow_stripes(&catalog, &quote_request)?
    } else {
        cost::quote(&catalog, &quote_request)?
    };
    for caveat in tests.iter().flat_map(capture_caveats) {
        if !quote.caveats.contains(&caveat) {
            quote.caveats.push(caveat);
        }
    }
    quote.notes = [notes, quote.notes].concat();
    let written = report_files.write(Subject::Cost(&quote));
    Ok(CommandOutput { document: quote, conclusion: written.and(Ok(Conclusion::Success)) })
}

fn quote_with_narrow_stripes(
    catalog: &PriceCatalog,
    request: &QuoteRequest,
) -> Result<Quote, Refusal> {
    let narrow = QuoteRequest { max_disks: PREFERRED_MAX_DISKS_FOR_WORKLOAD, ..request.clone() };
    cost::quote(catalog, &narrow).or_else(|_| cost::quote(catalog, request))
}

/// The objectives of the request, or else those of the tests. Any that is not used gets a note.
fn latency_objectives(
    request: &CostRequest,
    tests: &[Test],
    notes: &mut Vec<String>,
) -> Result<Vec<LatencyObjective>, Refusal> {
    let mut objectives = Vec::new();
    for slo in &request.objectives {
        let refuse = |cause: String, fix: &str| {
            Refusal::new(cause, fix).at(Location::Flag(format!("--slo {slo}")))
        };
        let has_stream = |test: &&Test| {
            let mut names = test.streams().iter().map(|stream| stream.name.as_str());
            slo.stream_name().is_none_or(|named| names.any(|name| name == named))
        };
        let test = tests.iter().find(has_stream);
        if let (None, Some(name)) = (test, slo.stream_name()) {
            let cause = format!("no stream is called `{name}`");
            return Err(refuse(cause, "name a stream of the workload, or leave the name out"));
        }
        objectives.push(LatencyObjective::new(slo, test).ok_or_else(|| {
            let cause = "cost takes only upper limits on a latency".to_owned();
            refuse(cause, "give a rate with --iops or --throughput")
        })?);
    }
    if !request.objectives.is_empty() {
        return Ok(objectives);
    }
    let mut seen = Vec::new();
    for test in tests {
        for slo in &test.slo {
            if seen.contains(&slo) {
                continue;
            }
            seen.push(slo);
            match LatencyObjective::new(slo, Some(test)).filter(|_| !test.is_application()) {
                Some(objective) => objectives.push(objective),
                None => notes.push(format!(
                    "The objective {slo} was not used, because it is no limit on the latency of I/O."
                )),
            }
        }
    }
    Ok(objectives)
}

fn input_paths(request: &CostRequest) -> Vec<PathBuf> {
    let need_path = match &request.need {
        NeedSource::Result(name) => Some(PathBuf::from(name)),
        NeedSource::Workload { source, .. } => Some(source.clone()),
        NeedSource::Stated(_) => None,
    };
    need_path.into_iter().chain(request.cloud.prices_file.clone()).collect()
}

fn stated_throughput_text(request: &CostRequest) -> Option<&str> {
    let NeedSource::Stated(stated) = &request.need else { return None };
    Some(&stated.throughput.as_ref()?.typed_text)
}
