//! `iogauge capacity`.

use std::time::Instant;

use iogauge_core::Error;
use iogauge_core::result::Status;
use iogauge_core::runner::Runner;
use iogauge_core::workload::Test;
use iogauge_engine::{DiskOptions, Fit};
use iogauge_study::Search;

use crate::Exit;
use crate::args::Capacity;
use crate::progress::Progress;
use crate::session::{Labels, Session, opening};

const LEAST_BUDGET_S: f64 = 5.0;
/// The share of the budget that writing a working set of the default size may take.
const PREPARING: f64 = 0.2;
/// The share that goes to runs; draining their queues takes some of the rest.
const SEARCHING: f64 = 0.92;

pub fn capacity(args: &Capacity) -> Result<Exit, Error> {
    let (start, run, measuring) = (Instant::now(), &args.run, &args.run.measuring);
    let budget_s = super::budget_s(&args.budget, LEAST_BUDGET_S)?;
    let (tests, notes) = run.tests()?;
    let (test, overrides) = (Search::prepare(tests)?, run.overrides()?);
    let is_unsized =
        matches!(&test.streams[..], [stream] if stream.size.is_none() && stream.is_plain());
    let options = DiskOptions {
        fit: is_unsized.then_some(Fit { prepare_s: budget_s * PREPARING }),
        ..run.disk_options()
    };
    let outputs = measuring.outputs(&options, run.workload.as_slice())?;
    let mut runner = run.runner(options)?;
    let mut plan = runner.plan(&[test])?;
    plan.notes.extend(notes);
    if measuring.dry_run {
        return measuring.show_search_plan(plan, budget_s);
    }
    let mut outcome = opening(&measuring.naming, Vec::new());
    outcome.learn_from(&plan);
    let mut session =
        Session::open(measuring, outputs, outcome, Progress::new(0, (0.0, budget_s)))?;
    let ended = session.prepare(runner.as_mut()).and_then(|plan| {
        let Some(test) = plan.tests.into_iter().next() else { return Ok(()) };
        // A workload's own times are for a run. Only flags set those of a probe.
        let (probe_s, warmup_s) = (
            test.duration_s.filter(|_| overrides.has("duration")),
            test.warmup_s.filter(|_| overrides.has("warmup")),
        );
        // A database is also checked after each probe.
        let share = if test.app.as_ref().is_some_and(|app| app.kind.is_database()) {
            0.7
        } else {
            SEARCHING
        };
        let mut search = Search::new(
            test,
            (budget_s - start.elapsed().as_secs_f64()) * share,
            probe_s,
            warmup_s,
        );
        let searched = search.run(&mut |test: &Test| trial(&mut session, runner.as_mut(), test));
        session.outcome.capacity = Some(search.capacity());
        searched
    });
    session.close(ended, |sink| runner.teardown(sink))
}

fn trial(
    session: &mut Session,
    runner: &mut dyn Runner,
    test: &Test,
) -> Result<(usize, iogauge_core::result::Run), Error> {
    let (at, offered) = (
        session.outcome.runs.len(),
        test.streams.iter().filter_map(|stream| stream.rate_iops).reduce(|a, b| a + b),
    );
    let offered = offered.map_or_else(|| "flat out".to_owned(), |iops| format!("{iops:.0}"));
    let run = session.run(
        runner,
        test,
        at as u32,
        Labels::from([test.app.as_ref().map_or(("offered-iops".to_owned(), offered), |app| {
            ("users".to_owned(), app.users.unwrap_or(1).to_string())
        })]),
    )?;
    match run.status {
        Status::Complete => Ok((at, run.clone())),
        Status::Interrupted => Err(Error::Interrupted),
        Status::Failed => Err(Error::Failed(run.error.clone().unwrap_or_default())),
    }
}
