//! Runs a sweep block by block. A combination that fails is recorded, and the rest go on.

use std::collections::{BTreeMap, BTreeSet};

use iogauge_core::Error;
use iogauge_core::result::Status;
use iogauge_core::runner::{Event, Runner, Sink};
use iogauge_core::workload::Test;
use iogauge_study::Matrix;

use super::bench::Bench;
use crate::session::{Labels, Session};

/// The combinations that are out of the running.
#[derive(Debug, Default)]
struct Dropped(BTreeSet<usize>);

impl Dropped {
    fn add(
        &mut self,
        session: &mut Session,
        matrix: &Matrix,
        combinations: &[usize],
        error: Error,
    ) -> Result<(), Error> {
        if error == Error::Interrupted || session.cancel.is_requested() {
            return Err(Error::Interrupted);
        }
        let why = error.in_a_line();
        session.recorder.event(Event::Notice(&format!("skipping a combination: {why}")));
        for &at in combinations.iter().filter(|&&at| self.0.insert(at)) {
            matrix.combinations[at]
                .tests
                .iter()
                .for_each(|test| session.skip(test, matrix.labels(at), why.clone()));
        }
        Ok(())
    }
}

pub fn run_blocks(
    session: &mut Session,
    bench: &mut Bench<'_>,
    matrix: &Matrix,
    seed: u64,
) -> Result<(), Error> {
    let mut done: BTreeMap<(Labels, String), u32> = BTreeMap::new();
    for run in &session.outcome.runs {
        *done.entry((run.varied_labels(), run.name.clone())).or_default() += 1;
    }
    let is_due = |&(at, test, round): &(usize, usize, u32)| {
        done.get(&(matrix.labels(at), matrix.combinations[at].tests[test].name.clone()))
            .is_none_or(|done| round >= *done)
    };
    let (mut dropped, mut is_up) = (Dropped::default(), false);
    for block in matrix.blocks(seed) {
        let order: Vec<_> = matrix.order(&block, seed).into_iter().filter(is_due).collect();
        if order.is_empty() {
            continue;
        }
        // The last block is taken down once the result is saved. If one cannot be, nothing
        // more may be built on its disks.
        if std::mem::replace(&mut is_up, true) {
            bench.take_down(&mut session.recorder)?;
        }
        if session.cancel.is_requested() {
            return Err(Error::Interrupted);
        }
        let members = Vec::from_iter(order.iter().map(|run| run.0).collect::<BTreeSet<_>>());
        match bench.set_up(&members, &mut session.recorder) {
            Ok(refused) => refused.into_iter().try_for_each(|(at, refusal)| {
                dropped.add(session, matrix, &[at], refusal.into())
            })?,
            Err(error) => dropped.add(session, matrix, &members, error)?,
        }
        for (served, runner) in &mut bench.runners {
            if let Err(error) = session.prepare(runner.as_mut()) {
                dropped.add(session, matrix, served, error)?;
            }
        }
        for (at, test, round) in order {
            let runner = bench
                .runners
                .iter_mut()
                .find(|(served, _)| served.contains(&at) && !dropped.0.contains(&at));
            if let Some((_, runner)) = runner {
                run_one(
                    session,
                    runner.as_mut(),
                    (&matrix.combinations[at].tests[test], round),
                    matrix,
                    at,
                    &mut dropped,
                )?;
            }
        }
    }
    Ok(())
}

fn run_one(
    session: &mut Session,
    runner: &mut dyn Runner,
    (test, round): (&Test, u32),
    matrix: &Matrix,
    at: usize,
    dropped: &mut Dropped,
) -> Result<(), Error> {
    let (status, error) = match session.run(runner, test, round, matrix.labels(at)) {
        Ok(run) => (
            run.status,
            run.check("stalls")
                .filter(|check| check.status == iogauge_core::result::Verdict::Fail)
                .map(|check| check.message.clone()),
        ),
        Err(error) => return dropped.add(session, matrix, &[at], error),
    };
    match (status, error) {
        (Status::Complete, _) => Ok(()),
        (Status::Interrupted, _) => Err(Error::Interrupted),
        // Its workers are still stuck, and would skew whatever came next.
        (Status::Failed, Some(hung)) => Err(Error::Failed(hung)),
        (Status::Failed, None) => {
            dropped.0.insert(at);
            Ok(())
        }
    }
}
