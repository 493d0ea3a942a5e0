//! `iogauge quick`.

use iogauge_core::units::{parse_seconds, show_seconds};
use iogauge_core::workload::{EngineKind, Workload};
use iogauge_core::{Error, Place, Refusal};
use iogauge_engine::Fit;

use super::run::measure;
use crate::Exit;
use crate::args::Quick;

const WORKLOAD: &str = include_str!("quick.toml");
/// Shares of the budget. The rest is for flushing, for draining queues and for tidying up.
const PREPARING: f64 = 0.17;
const TESTING: f64 = 0.75;
/// The share of each test's time that is warm-up.
const WARMING: f64 = 0.2;
const LEAST_TEST_S: f64 = 0.1;

pub fn quick(args: &Quick) -> Result<Exit, Error> {
    let budget = args.budget.as_deref().unwrap_or("60s");
    let place = Place::Flag(format!("--budget {budget}"));
    let budget_s = parse_seconds(budget).map_err(|refusal| refusal.at(place.clone()))?;
    let overrides = args.keys.overrides()?;
    let mut tests = Workload::parse("quick", WORKLOAD.as_bytes())?.tests(&overrides)?;
    let mut note = None;
    let is_null = tests.iter().all(|test| test.engine == EngineKind::Null);
    // What a path is on other hosts, only their agents can tell.
    let is_here = !is_null && !args.many.are_named();
    if is_here && !args.target.is_dir() && args.measuring.overwrite.is_empty() {
        tests.retain(|test| !test.writes());
        note = Some("The write tests are skipped: a file or device is only read, unless `--overwrite` names it.".to_owned());
    }

    let runs: f64 = tests.iter().map(|test| f64::from(test.repeat)).sum();
    let each_s = budget_s * TESTING / runs;
    if each_s < LEAST_TEST_S {
        let fix = format!("allow {} or more", show_seconds((LEAST_TEST_S * runs / TESTING).ceil()));
        return Err(Refusal::new(format!("the budget is too short for {runs} runs"), fix)
            .at(place)
            .into());
    }
    let rounded = |seconds: f64| Some((seconds * 100.0).round() / 100.0);
    for test in &mut tests {
        if !overrides.has("warmup") {
            test.warmup_s = rounded(each_s * WARMING);
        }
        if !overrides.has("duration") {
            test.duration_s = rounded(each_s * (1.0 - WARMING));
        }
    }
    let mut options = args.measuring.disk_options(vec![args.target.clone()]);
    // A size that the user chose is not second-guessed unless they set a budget too.
    let fits = !overrides.has("size") || args.budget.is_some();
    options.fit = fits.then_some(Fit { prepare_s: budget_s * PREPARING });
    let mut outputs = args.measuring.outputs(&options, &[])?;
    outputs.saves_page = true;
    measure(
        &tests,
        args.many.runner(options, None, &args.measuring)?.as_mut(),
        outputs,
        Vec::from_iter(note),
        &args.measuring,
    )
}
