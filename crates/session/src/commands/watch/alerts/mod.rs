//! Runs the user's `--on-alert` command.

mod limiter;

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use iogauge_core::schema::v1::result::{WatchEvent, WatchEventKind};
use iogauge_host::ProcessGroup;
use iogauge_host::prelude::*;
use limiter::{Alert, AlertLimiter};

use super::background::BackgroundThread;
use super::state::SharedWatch;
use crate::observer::Notice;

/// A command that takes longer is killed, with all that it has started.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
/// At the end of the watch, commands get this long to finish.
const END_TIMEOUT: Duration = Duration::from_secs(3);
/// The next command waits this long for the one before it, which keeps quick commands in order.
const ORDERING_WAIT: Duration = Duration::from_millis(200);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

struct RunningCommand {
    group: Arc<ProcessGroup>,
    waiter: BackgroundThread,
    deadline: Instant,
}

pub struct AlertRunner {
    watch: SharedWatch,
    script: String,
    limiter: AlertLimiter,
    commands: Vec<RunningCommand>,
}

impl AlertRunner {
    pub fn new(watch: SharedWatch, script: String, limit_per_minute: u32) -> AlertRunner {
        let limiter = AlertLimiter::new(limit_per_minute);
        AlertRunner { watch, script, limiter, commands: Vec::new() }
    }

    /// Returns when the queue is closed, and the commands have ended.
    pub fn run(mut self, events: &Receiver<WatchEvent>) {
        loop {
            match events.recv_timeout(CHECK_INTERVAL) {
                Ok(event) if is_alert(event.kind) => {
                    if self.limiter.add(event) {
                        self.watch.lock().alert_counts.suppressed += 1;
                    }
                }
                Ok(_) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            while let Some(alert) = self.limiter.take_allowed(self.watch.now().ns) {
                self.start(&alert);
            }
            self.commands.retain(|command| !command.waiter.has_ended());
            for command in self.commands.iter().filter(|it| Instant::now() >= it.deadline) {
                command.group.kill();
            }
        }
        // Otherwise the last that the user heard could be that all is well, when it is not.
        for alert in self.limiter.take_all() {
            self.start(&alert);
        }
        let deadline = Instant::now() + END_TIMEOUT;
        for command in &self.commands {
            if !command.waiter.wait_until(deadline) {
                command.group.kill();
                command.waiter.wait_until(Instant::now() + ORDERING_WAIT);
            }
        }
    }

    fn start(&mut self, alert: &Alert) {
        let group = match ProcessGroup::start(&mut self.command_for(alert)) {
            Ok(group) => Arc::new(group),
            Err(error) => return report_failure(&self.watch, &format!("could not start: {error}")),
        };
        let watch = self.watch.clone();
        let awaited_group = group.clone();
        let wait = move || match awaited_group.wait() {
            Ok(outcome) if outcome.status.success() => watch.lock().alert_counts.succeeded += 1,
            Ok(outcome) => report_failure(&watch, &format!("failed ({})", outcome.status)),
            Err(error) => report_failure(&watch, &format!("could not be waited for: {error}")),
        };
        match BackgroundThread::start("alert", wait) {
            Ok(waiter) => {
                waiter.wait_until(Instant::now() + ORDERING_WAIT);
                let deadline = Instant::now() + COMMAND_TIMEOUT;
                self.commands.push(RunningCommand { group, waiter, deadline });
            }
            Err(error) => report_failure(&self.watch, &format!("is not followed: {error}")),
        }
    }

    /// The facts reach the command through its environment and never as part of its text, so that
    /// a path or a message cannot be run as a command.
    fn command_for(&self, alert: &Alert) -> Command {
        let Alert { event, suppressed_count } = alert;
        let state = self.watch.lock();
        let hostname =
            event.hostname.clone().or_else(|| state.outcome.environment.hostname.clone());
        let facts = [
            ("IOGAUGE_EVENT", Some(event.kind.to_string())),
            ("IOGAUGE_TIME", Some(event.at.clone())),
            ("IOGAUGE_HOST", hostname),
            ("IOGAUGE_TARGET", Some(event.path.clone())),
            ("IOGAUGE_MESSAGE", Some(event.message.clone())),
            ("IOGAUGE_STALL_NUMBER", event.stall_number.map(|number| number.to_string())),
            ("IOGAUGE_DURATION_S", event.duration_s.map(|time_s| format!("{time_s:.3}"))),
            ("IOGAUGE_ERRORS", event.errors.map(|errors| errors.to_string())),
            ("IOGAUGE_OBJECTIVE", event.slo.clone()),
            ("IOGAUGE_VALUE", event.value.map(|value| value.to_string())),
            ("IOGAUGE_SUPPRESSED", Some(suppressed_count.to_string())),
            ("IOGAUGE_RESULT_ID", Some(state.outcome.id.clone())),
        ];
        let mut command = System::shell_command(&self.script);
        for (name, value) in facts {
            command.env(name, value.unwrap_or_default());
        }
        // Standard output is kept for the lines of the watch, or for its JSON.
        command.stdin(Stdio::null()).stdout(std::io::stderr());
        command
    }
}

fn is_alert(kind: WatchEventKind) -> bool {
    use WatchEventKind::{
        HostBack, HostLost, ObjectiveMissed, ObjectiveRecovered, Recovery, Stall,
    };
    matches!(kind, Stall | Recovery | ObjectiveMissed | ObjectiveRecovered | HostLost | HostBack)
}

fn report_failure(watch: &SharedWatch, failure: &str) {
    watch.lock().alert_counts.failed += 1;
    let now = watch.now();
    let remark = format!("{} the --on-alert command {failure}", now.utc_text_of(now.ns));
    watch.observer().notice(Notice::Remark(&remark));
}
