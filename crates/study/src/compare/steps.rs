//! The named steps that a user's script reported.

use std::collections::BTreeSet;

use iogauge_core::judge::Run;

/// In a result, the name of each step starts with this.
const STEP_PREFIX: &str = "step:";

pub fn step_mean_ns(run: &Run, step: &str) -> Option<f64> {
    run.ops.other.get(step)?.latency_ns.mean.filter(|mean_ns| *mean_ns > 0.0)
}

/// The steps that have a time in any of the runs.
pub fn steps_of<'a>(runs: &[&'a Run]) -> BTreeSet<&'a str> {
    let steps = runs.iter().flat_map(|&run| {
        let names = run.ops.other.keys().map(String::as_str);
        names.filter(move |name| name.starts_with(STEP_PREFIX) && step_mean_ns(run, name).is_some())
    });
    steps.collect()
}

/// The steps that `others` have and `runs` lack.
pub fn steps_missing_from<'a>(runs: &[&'a Run], others: &[&'a Run]) -> Vec<&'a str> {
    steps_of(others).difference(&steps_of(runs)).copied().collect()
}
