//! Follows the progress of a command, and keeps what an observer needs to show it.

mod live_view;
mod log_lines;
mod run_status;
mod stall_notes;
mod time_left;

use iogauge_core::judge::{CheckId, Evidence, Run, Setup};
use iogauge_core::runner::{Event, HostRate};
use iogauge_core::schema::v1::evidence::{Counts, Sample};
use iogauge_core::schema::v1::result::{Check, Verdict, title_with_labels};
use iogauge_core::text::counted;
use iogauge_core::units::{seconds, show_ns, show_number, show_throughput};
pub use live_view::LiveView;
pub use log_lines::LogLines;
pub use run_status::{RecentSeconds, RunStatus, Warning};
use stall_notes::StallNotes;
use time_left::{Phase, TimeLeft};

use crate::observer::Progress;
use crate::request::Labels;

const MAX_HOSTS_LISTED: usize = 40;
/// Keeps a rate finite if a sample has no duration.
const MIN_SAMPLE_S: f64 = 1e-9;

/// An observer passes each [`Progress`] to `update`, and then reads what it wants to show.
#[derive(Debug, Default)]
pub struct ProgressTracker {
    /// `None` in a search, which decides on its runs as it goes.
    run_count: Option<u64>,
    /// Counts from 1.
    run_number: u64,
    varied_values: Labels,
    time_left: TimeLeft,
    /// What the current run has measured so far.
    evidence: Option<Evidence>,
    /// The checks that the current run would not pass if it ended now.
    concerns: Vec<Check>,
    /// The first warning of each check in the finished runs.
    earlier_warnings: Vec<Warning>,
    stall_notes: StallNotes,
    status: RunStatus,
}

impl ProgressTracker {
    pub fn update(&mut self, progress: Progress<'_>) {
        match progress {
            Progress::Scheduled(schedule) => {
                self.run_count = schedule.run_count;
                self.run_number = schedule.finished_runs;
                self.time_left = TimeLeft::new(schedule.remaining_time);
            }
            Progress::NextRun { varied_values } => {
                self.run_number += 1;
                self.varied_values.clone_from(varied_values);
            }
            Progress::Runner(Event::Started(setup)) => self.start_run(setup),
            Progress::Runner(Event::Second(sample)) => self.add_second(sample),
            Progress::Runner(Event::Hosts(rates)) => {
                self.status.host_rates = describe_host_rates(rates);
            }
            Progress::RunFinished(run) if !self.is_search() => self.remember_warnings(run),
            Progress::Runner(_) | Progress::RunFinished(_) | Progress::Idle => {}
        }
    }

    pub fn status(&self) -> &RunStatus {
        &self.status
    }

    pub fn has_only_one_run(&self) -> bool {
        self.run_count == Some(1)
    }

    /// The concerns about the current run that are unexpected, and unlikely to go away before it ends.
    pub fn lasting_concerns(&self) -> Vec<&Check> {
        if self.is_search() {
            return Vec::new();
        }
        let is_lasting =
            |check: &&Check| check.status == Verdict::Fail || check.is(CheckId::Stalls);
        self.concerns.iter().filter(is_lasting).collect()
    }

    /// A sentence on each stall that has ended since the last call.
    pub fn take_stall_notes(&mut self) -> Vec<String> {
        let notes = self.stall_notes.take();
        if self.is_search() { Vec::new() } else { notes }
    }

    /// A search overloads the storage on purpose, so the warnings of its runs are expected.
    fn is_search(&self) -> bool {
        self.run_count.is_none()
    }

    fn start_run(&mut self, setup: &Setup) {
        let mut title = title_with_labels(&setup.test.name, &self.varied_values);
        if let Some(run_count) = self.run_count.filter(|count| *count > 1) {
            title = format!("[{}/{run_count}] {title}", self.run_number);
        }
        self.time_left.start_run(&setup.test);
        self.evidence = Some(Evidence::new(setup.clone()));
        self.concerns.clear();
        self.stall_notes = StallNotes::default();
        self.status = RunStatus {
            title,
            load_description: setup.test.describe_fully(),
            time_left: self.time_left.describe(Phase::Warmup),
            fraction_done: self.time_left.fraction_done(),
            warnings: self.earlier_warnings.clone(),
            ..RunStatus::default()
        };
    }

    fn add_second(&mut self, sample: &Sample) {
        let duration_s = seconds(sample.duration_ns).max(MIN_SAMPLE_S);
        let phase = if sample.warmup { Phase::Warmup } else { Phase::Measuring };
        self.time_left.advance(phase, duration_s);
        if let Some(time_left_ns) = sample.time_left_ns {
            self.time_left.set_estimate(seconds(time_left_ns));
        }
        self.status.time_left = self.time_left.describe(phase);
        self.status.fraction_done = self.time_left.fraction_done();

        let tally = sample.totals();
        let counts = tally.total();
        let rate_caption = self.describe_rate(&counts, duration_s);
        self.status.rate.add(counts.ops as f64 / duration_s, rate_caption);
        self.status.latency.add(counts.latency.mean_ns().unwrap_or(0.0), describe_latency(&counts));

        if let Some(evidence) = &mut self.evidence {
            evidence.add_to_totals(sample);
            self.concerns = evidence.concerns();
            if !tally.pauses.is_empty() {
                self.stall_notes.update(evidence);
            }
        }
        self.status.warnings = self.current_warnings(tally.errors);
    }

    fn describe_rate(&self, counts: &Counts, duration_s: f64) -> String {
        let ops_per_s = show_number(counts.ops as f64 / duration_s);
        let load = self.evidence.as_ref().map(|evidence| &evidence.setup.test.load);
        match load.and_then(|load| load.operation_noun()) {
            Some(noun) => format!("{ops_per_s} {noun}s a second"),
            None => {
                format!("{ops_per_s} IOPS, {}", show_throughput(counts.bytes as f64 / duration_s))
            }
        }
    }

    /// A warning of the current run replaces an earlier one on the same topic.
    fn current_warnings(&self, failed_ops: u64) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if failed_ops > 0 {
            warnings.push(Warning {
                topic: "errors".to_owned(),
                is_failure: false,
                message: format!("{} in the last second.", counted(failed_ops, "failed operation")),
            });
        }
        warnings.extend(self.concerns.iter().map(Warning::from));
        for earlier in &self.earlier_warnings {
            if warnings.iter().all(|warning| warning.topic != earlier.topic) {
                warnings.push(earlier.clone());
            }
        }
        warnings
    }

    fn remember_warnings(&mut self, run: &Run) {
        for check in run.checks.iter().filter(|check| check.status >= Verdict::Warn) {
            if self.earlier_warnings.iter().all(|earlier| earlier.topic != check.id) {
                let message = format!("In {}: {}", run.title(), check.message);
                self.earlier_warnings.push(Warning { message, ..Warning::from(check) });
            }
        }
    }
}

fn describe_latency(counts: &Counts) -> String {
    match (counts.latency.mean_ns(), counts.latency.max_ns()) {
        (Some(mean_ns), Some(max_ns)) => {
            format!("mean latency {}, max {}", show_ns(mean_ns), show_ns(max_ns as f64))
        }
        _ => "no operation completed".to_owned(),
    }
}

fn describe_host_rates(rates: &[HostRate<'_>]) -> String {
    let mut slowest_first = rates.to_vec();
    slowest_first.sort_by(|left, right| left.ops_per_s.total_cmp(&right.ops_per_s));
    let listed: Vec<String> = slowest_first
        .iter()
        .take(MAX_HOSTS_LISTED)
        .map(|host| format!("{} {}", host.name, show_number(host.ops_per_s)))
        .collect();
    format!("operations a second, slowest host first: {}", listed.join(", "))
}
