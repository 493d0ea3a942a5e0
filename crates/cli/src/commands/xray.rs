//! `iogauge xray`.

use std::time::Instant;

use iogauge_core::result::Run;
use iogauge_core::runner::{Plan, Runner};
use iogauge_core::units::{GIB, MIB, show_bytes};
use iogauge_core::workload::{Size, Stream, Test};
use iogauge_core::{Error, Refusal};
use iogauge_engine::{DiskOptions, DiskRunner, Fit};
use iogauge_study::xray::{Bench, LEAST_BUDGET_S, LEAST_SIZE_BYTES, Terms, Xray};

use crate::progress::Progress;
use crate::session::{Labels, Session, opening};
use crate::{Exit, args};

/// The share of the budget that writing the working set may take.
const PREPARING: f64 = 0.1;

struct Probes<'a> {
    session: &'a mut Session,
    runner: &'a mut DiskRunner,
    start: Instant,
}

impl Bench for Probes<'_> {
    fn run(&mut self, test: &Test) -> Result<Run, Error> {
        self.session.run(self.runner, test, 0, Labels::new()).cloned()
    }

    fn now_s(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }
}

fn roles(args: &args::Xray) -> Vec<String> {
    (1..=args.targets.len())
        .filter(|_| args.targets.len() > 1)
        .map(|number| format!("target-{number}"))
        .collect()
}

/// Only the first target is written to, apart from the files that a directory needs.
fn outline(args: &args::Xray, writes: bool) -> Test {
    let (test, roles) = (Xray::outline(writes), roles(args));
    let fitted_bytes = (args.write_limit / 4 / args.targets.len() as u64).min(4 * GIB) / MIB * MIB;
    let stream = |(at, path): (usize, &std::path::PathBuf)| {
        let plain = Xray::outline(writes && at == 0).streams.remove(0);
        let size = args.size.or(path.is_dir().then_some(fitted_bytes)).map(Size::Bytes);
        let target = roles.get(at).cloned();
        Stream {
            name: target.clone().unwrap_or(plain.name.clone()),
            data: Some(plain.name.clone()),
            target,
            size,
            ..plain
        }
    };
    Test { streams: args.targets.iter().enumerate().map(stream).collect(), ..test }
}

fn terms(args: &args::Xray, plan: &Plan, writes: bool) -> Result<Terms, Refusal> {
    let sizes =
        plan.tests.iter().flat_map(|test| &test.streams).filter_map(|stream| stream.size_bytes);
    let (size_bytes, first) = (sizes.min().unwrap_or(0) / MIB * MIB, &plan.targets[0].target);
    let prepared_bytes = plan.targets.iter().map(|planned| planned.file_bytes).sum();
    if size_bytes < LEAST_SIZE_BYTES || prepared_bytes > args.write_limit {
        let cause = format!(
            "the working set is {}; xray needs from {} up to the write limit",
            show_bytes(size_bytes),
            show_bytes(LEAST_SIZE_BYTES)
        );
        return Err(Refusal::new(cause, "use a larger target, or change --size or --write-limit"));
    }
    let physical_bytes =
        first.devices.iter().filter_map(|device| device.physical_sector_bytes).max();
    Ok(Terms {
        budget_s: 0.0,
        write_limit_bytes: writes.then_some(args.write_limit),
        prepared_bytes,
        size_bytes,
        sector_bytes: (first.alignment_bytes, physical_bytes.unwrap_or(0)),
        roles: roles(args),
        raid: args.raid,
        keeps_data: args.measuring.keep,
    })
}

pub fn xray(args: &args::Xray) -> Result<Exit, Error> {
    let (start, measuring) = (Instant::now(), &args.measuring);
    let budget_s = super::budget_s(&args.budget, LEAST_BUDGET_S)?;
    let writes = args.targets[0].is_dir() || !measuring.overwrite.is_empty();
    let options = DiskOptions {
        bindings: roles(args).into_iter().zip(args.targets.clone()).collect(),
        fit: args.size.is_none().then_some(Fit { prepare_s: budget_s * PREPARING }),
        ..measuring.disk_options(args.targets.clone())
    };
    let mut outputs = measuring.outputs(&options, &[])?;
    outputs.saves_page = true;
    let mut runner = DiskRunner::new(options);
    let mut plan = runner.plan(&[outline(args, writes)])?;
    terms(args, &plan, writes)?;
    plan.notes.extend(
        writes
            .then(|| format!("The limit on what is written is {}.", show_bytes(args.write_limit))),
    );
    if measuring.dry_run {
        return measuring.show_search_plan(plan, budget_s);
    }
    let mut outcome = opening(&measuring.naming, Vec::new());
    outcome.learn_from(&plan);
    outcome.findings = Some(Vec::new());
    let mut session =
        Session::open(measuring, outputs, outcome, Progress::new(0, (0.0, budget_s)))?;
    let ended = session.prepare(&mut runner).and_then(|plan| {
        let terms = Terms {
            budget_s: 0.99 * budget_s - start.elapsed().as_secs_f64(),
            ..terms(args, &plan, writes)?
        };
        let mut probes = Probes { session: &mut session, runner: &mut runner, start };
        let mut xray = Xray::new(&mut probes, terms);
        let examined = xray.examine();
        (session.outcome.findings, session.outcome.not_found) =
            (Some(xray.findings), xray.not_found);
        examined
    });
    session.close(ended, |sink| runner.teardown(sink))
}
