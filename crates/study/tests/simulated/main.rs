//! Each study, on simulated disks whose truth is known.
#![cfg(test)]

mod capacity;
mod compare;
mod fit;
mod sweep;
mod xray;

use iogauge_core::result::{Outcome, Run};
use iogauge_core::runner::{Cancel, Event, Runner};
use iogauge_core::workload::{Overrides, Test, Workload};
use iogauge_engine::sim::{DiskModel, SimRunner};

/// `keys` is a workload file, with `;` for line ends.
fn workload(keys: &str) -> Workload {
    Workload::parse("test", keys.replace(';', "\n").as_bytes()).unwrap()
}

fn tests(keys: &str) -> Vec<Test> {
    workload(keys).tests(&Overrides::default()).unwrap()
}

fn run_on(runner: &mut SimRunner, test: &Test, seed: u64) -> Run {
    runner
        .run(test, seed, &mut |_: Event<'_>| {}, &Cancel::default())
        .unwrap()
        .assess(Default::default())
}

fn disk(channels: u32, service_ms: f64) -> DiskModel {
    DiskModel { channels, service_ns: (service_ms * 1e6) as u64, ..DiskModel::default() }
}

fn outcome(runs: Vec<Run>) -> Outcome {
    Outcome { runs, ..Outcome::default() }
}

#[track_caller]
fn assert_near(value: Option<f64>, truth: f64, tolerance: f64) {
    assert!(
        (value.unwrap() / truth - 1.0).abs() <= tolerance,
        "{value:?} is not within {tolerance} of {truth}"
    );
}
