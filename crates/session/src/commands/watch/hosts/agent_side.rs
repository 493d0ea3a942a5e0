//! The agent's part: it watches its host's targets, and passes on all that it observes.

use std::sync::Arc;

use iogauge_core::Error;
use iogauge_core::judge::{Moment, Observation, Outcome};
use iogauge_core::runner::Cancel;
use iogauge_remote::{WatchOrder, WatchReporter};
use serde_json::Value;

use super::messages::{Order, Report, decode, encode};
use crate::commands::watch::clock::RealClock;
use crate::commands::watch::local_targets::{LocalRole, LocalTargets};
use crate::commands::watch::plan::{WatchPlan, plan_targets};
use crate::commands::watch::state::SharedWatch;
use crate::observer::{Notice, Observer, Progress};
use crate::request::Naming;
use crate::session::Session;

/// Carries out one order of the coordinator, and returns the answer.
pub fn serve_order(
    order: WatchOrder,
    reporter: WatchReporter,
    cancel: &Cancel,
) -> Result<Value, Error> {
    let role = LocalRole {
        host_index: Some(order.settings.host.index),
        is_resumed: false,
        bucket_access: order.settings.bucket_access,
    };
    match decode(order.contents)? {
        Order::Plan { plan, load } => {
            encode(&plan_targets(plan, &load, &order.settings.targets, &role)?)
        }
        Order::Watch { plan, is_resumed } => {
            let link = CoordinatorLink { reporter, cancel: cancel.clone() };
            watch_until_end(plan, &LocalRole { is_resumed, ..role }, &link)?;
            Ok(Value::Null)
        }
    }
}

fn watch_until_end(plan: WatchPlan, role: &LocalRole, link: &CoordinatorLink) -> Result<(), Error> {
    let session = Session::new(Arc::new(link.clone()), None, Vec::new());
    // The agent has monitors too, which tell it what to diagnose and when to end.
    let watch = SharedWatch::new(&session, &Naming::default(), &plan, Arc::new(RealClock::start()));
    watch.lock().outlets.coordinator = Some(link.clone());
    watch.observe_on_all(&Observation::Progress);

    let targets = LocalTargets::start(&watch, plan.targets, role, |target_index| {
        let link = link.clone();
        Box::new(move |stall_number, diagnosis| {
            let diagnosis = Box::new(diagnosis);
            link.send(&Report::Diagnosis { target_index, stall_number, diagnosis });
        })
    })?;
    targets.keep_time_until_end(&link.cancel);
    let was_stopped = link.cancel.is_requested();
    targets.clean_up();

    if let Some(refusal) = watch.lock().refusal.take() {
        return Err(refusal.into());
    }
    if was_stopped { Err(Error::Interrupted) } else { Ok(()) }
}

/// Sending never blocks.
#[derive(Debug, Clone)]
pub struct CoordinatorLink {
    reporter: WatchReporter,
    cancel: Cancel,
}

impl CoordinatorLink {
    pub fn send_observation(&self, target_index: usize, now: Moment, observation: &Observation) {
        self.send(&Report::Observation {
            target_index,
            time_ns: now.ns,
            unix_time_us: now.utc.as_microsecond(),
            observation: observation.clone(),
        });
    }

    fn send(&self, report: &Report) {
        match encode(report) {
            Ok(report) => self.reporter.send(report),
            // The coordinator must not judge a watch of which it has missed a part.
            Err(_) => self.cancel.request(),
        }
    }
}

impl Observer for CoordinatorLink {
    fn notice(&self, notice: Notice<'_>) {
        self.send(&Report::Remark(notice.to_string()));
    }

    fn progress(&self, _progress: Progress<'_>) {}

    fn show_result(&self, _result: &Outcome) -> Result<(), Error> {
        Ok(())
    }

    fn listen_for_stop_request(&self) -> Cancel {
        self.cancel.clone()
    }
}
