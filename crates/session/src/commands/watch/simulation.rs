//! Watches a simulated disk on a virtual clock. Only tests and benchmarks use this.
//!
//! The probe, the runner, the monitor and the saving of the result are the real ones. There are no
//! diagnoses, alerts or metrics, because those run in real time.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use iogauge_core::judge::{Evidence, Moment, Observation, Outcome};
use iogauge_core::runner::{Cancel, Event, Plan, Runner, Sink};
use iogauge_core::workload::Test;
use iogauge_core::{Error, Refusal};
use iogauge_engine::sim::{DiskModel, SimRunner, VirtualClock};
use jiff::{SignedDuration, Timestamp};

use super::WatchOptions;
use super::clock::Clock;
use super::plan::{WatchedPath, plan_without_targets, writing_probe};
use super::probe::{Probe, ProbeControl};
use super::saving::ResultSaver;
use super::state::SharedWatch;
use crate::request::RunRequest;
use crate::results::{ResultsFolder, RunningResult};
use crate::session::Session;

/// The simulated time starts at midnight on 1 January 1970. The options must have a duration.
/// `each_second` is called with the seconds that have passed, and the text of the metrics on request.
pub fn simulate(
    session: &Session,
    request: &RunRequest,
    options: &WatchOptions,
    disk: DiskModel,
    each_second: impl FnMut(u64, &dyn Fn() -> String) + 'static,
) -> Result<Outcome, Error> {
    let (mut plan, load) = plan_without_targets(request, options)?;
    let mut runner = SimRunner::new([disk]);
    let test = writing_probe(&load.test, &plan.slos);
    let target = runner.plan(std::slice::from_ref(&test))?.targets.swap_remove(0).target;
    let path =
        WatchedPath { named_path: target.path.clone().into(), hostname: None, target, probe: test };
    plan.targets.push(path.clone());

    let clock = Arc::new(SimulatedClock(runner.clock()));
    let watch = SharedWatch::new(session, &request.naming, &plan, clock);
    let id = watch.lock().outcome.id.clone();
    let result = RunningResult::new(&ResultsFolder::for_saving(session)?, &id);
    let machine = SharedMachine(Rc::new(RefCell::new(Machine {
        runner,
        watch: watch.clone(),
        saver: ResultSaver::new(watch.clone(), result),
        each_second: Box::new(each_second),
    })));
    let probe = Probe::new(watch.clone(), 0, path.target, path.probe, ProbeControl::default());
    probe.run(&|| Box::new(machine.clone()));
    Ok(watch.outcome(false))
}

struct SimulatedClock(VirtualClock);

impl Clock for SimulatedClock {
    fn now(&self) -> Moment {
        let ns = self.0.now_ns();
        Moment { ns, utc: Timestamp::UNIX_EPOCH + SignedDuration::from_nanos(ns as i64) }
    }

    fn sleep(&self, duration: Duration) {
        self.0.advance_to(self.0.now_ns() + duration.as_nanos() as u64);
    }
}

type EachSecond = dyn FnMut(u64, &dyn Fn() -> String);

/// The disk, and what the other threads of a real watch do.
struct Machine {
    runner: SimRunner,
    watch: SharedWatch,
    saver: ResultSaver,
    each_second: Box<EachSecond>,
}

/// The probe makes a new runner after each outage, but the disk must stay the same.
#[derive(Clone)]
struct SharedMachine(Rc<RefCell<Machine>>);

impl Runner for SharedMachine {
    fn plan(&mut self, tests: &[Test]) -> Result<Plan, Refusal> {
        self.0.borrow_mut().runner.plan(tests)
    }

    fn prepare(&mut self, sink: &mut dyn Sink, cancel: &Cancel) -> Result<Plan, Error> {
        self.0.borrow_mut().runner.prepare(sink, cancel)
    }

    fn run(
        &mut self,
        test: &Test,
        seed: u64,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<Evidence, Error> {
        let Machine { runner, watch, saver, each_second } = &mut *self.0.borrow_mut();
        let mut sink_with_other_threads = |event: Event<'_>| {
            sink.event(event);
            watch.observe_on_all(&Observation::Tick);
            if let Event::Second(_) = event {
                saver.save_if_due();
                let elapsed_s = Duration::from_nanos(watch.now().ns).as_secs();
                each_second(elapsed_s, &|| super::metrics::metrics_text(watch));
            }
        };
        runner.run(test, seed, &mut sink_with_other_threads, cancel)
    }

    fn teardown(&mut self, sink: &mut dyn Sink) -> Result<(), Error> {
        self.0.borrow_mut().runner.teardown(sink)
    }
}
