//! Prepares one set of targets, and makes the runs that a search on them asks for.

use std::time::Instant;

use iogauge_core::Error;
use iogauge_core::runner::Runner;
use iogauge_core::schema::v1::result::{Capacity, LackOfSpace, Status};
use iogauge_core::workload::{Overrides, Stream, Test};
use iogauge_study::{CapacitySearch, RecordedRun, SearchTimes};

use crate::measurement::Measurement;
use crate::request::Labels;

const THROTTLED_NOTE: &str = "A CPU quota throttled iogauge at the higher loads, so the storage may \
     carry more. Raise the quota, which for pods is --pod-cpus.";

pub struct TargetSearch<'a> {
    /// It has planned the test.
    pub runner: Box<dyn Runner>,
    /// The target, if it is one of several candidates.
    pub candidate_path: Option<String>,
    /// This is known only before planning, which gives an application a default number of users.
    pub is_load_stated: bool,
    pub lack_of_space: Option<LackOfSpace>,
    pub budget_s: f64,
    pub overrides: &'a Overrides,
}

/// The share of the time after preparation that goes to runs. Draining their queues takes some of
/// the rest, and a database's data is also checked after each run.
pub fn search_share(test: &Test) -> f64 {
    if test.load.database().is_some() { 0.7 } else { 0.92 }
}

impl TargetSearch<'_> {
    /// Returns what the search has found, even if it ended early, and how it ended.
    pub fn run(
        &mut self,
        measurement: &mut Measurement<'_>,
    ) -> (Option<Capacity>, Result<(), Error>) {
        let started = Instant::now();
        let test = match measurement.prepare(self.runner.as_mut()) {
            Ok(plan) => plan.tests.into_iter().next(),
            Err(error) => return (None, Err(error)),
        };
        let Some(test) = test else { return (None, Ok(())) };
        // The times in a workload file are meant for a single run. Only flags set those of a probe.
        let times = SearchTimes {
            budget_s: (self.budget_s - started.elapsed().as_secs_f64()) * search_share(&test),
            probe_s: if self.overrides.has("duration") { test.duration_s } else { None },
            warmup_s: if self.overrides.has("warmup") { test.warmup_s } else { None },
        };
        let mut search = CapacitySearch::new(test, times);
        if !self.is_load_stated {
            search.forget_stated_load();
        }
        let ending = search.run(&mut |test: &Test| self.run_probe(measurement, test));
        let capacity = Capacity { lack_of_space: self.lack_of_space, ..search.capacity() };
        let notes = search.notes().iter().map(String::as_str);
        for note in notes.chain(capacity.cpu_throttled.then_some(THROTTLED_NOTE)) {
            match &self.candidate_path {
                Some(path) => measurement.outcome.add_note(&format!("On {path}: {note}")),
                None => measurement.outcome.add_note(note),
            }
        }
        (Some(capacity), ending)
    }

    fn run_probe(
        &mut self,
        measurement: &mut Measurement<'_>,
        test: &Test,
    ) -> Result<RecordedRun, Error> {
        let mut labels = offered_load_label(test);
        if let Some(path) = &self.candidate_path {
            labels.insert("target".to_owned(), path.clone());
        }
        let index = measurement.outcome.runs.len();
        let run = measurement.run(self.runner.as_mut(), test, index as u32, labels)?;
        match run.status {
            Status::Complete => Ok(RecordedRun { index, run: run.clone() }),
            Status::Interrupted => Err(Error::Interrupted),
            Status::Failed => Err(Error::Failed(run.error.clone().unwrap_or_default())),
        }
    }
}

/// The label that says how much load a probe asked for.
fn offered_load_label(test: &Test) -> Labels {
    if test.needs_baseline() {
        return Labels::from([("load".to_owned(), "baseline".to_owned())]);
    }
    if test.is_application() {
        let users = test.load.users().unwrap_or(1);
        return Labels::from([("users".to_owned(), users.to_string())]);
    }
    let rates: Vec<f64> = test.streams().iter().filter_map(Stream::rate_iops).collect();
    let offered = if rates.is_empty() {
        "flat out".to_owned()
    } else {
        format!("{:.0}", rates.iter().sum::<f64>())
    };
    Labels::from([("offered-iops".to_owned(), offered)])
}
