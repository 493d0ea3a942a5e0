//! The agent: it runs its host's runner at the coordinator's request, under that host's safety
//! rules.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use iogauge_core::Error;
use iogauge_core::judge::{CheckedData, Setup};
use iogauge_core::runner::{Cancel, Event, Runner, Sink};
use iogauge_core::state_store::StateStore;
use iogauge_host::prelude::*;

use crate::clock::{self, ClockReading};
use crate::cpu_counts::CpuCounts;
use crate::group::{WatchOrder, WatchReporter};
use crate::link::{Link, MessageSender, Received, SILENCE_TIMEOUT};
use crate::protocol::{DataCheck, Hello, HostSettings, Reply, Request, VERSION};
use crate::shared_states::CoordinatorStore;
use crate::transport::kubernetes::{advise_on_access, tie_pod_to_agent};
use crate::transport::{connect_to_coordinator, rank_from_environment};

/// An agent that has lost its coordinator removes its files and exits. If hung storage holds that
/// up for this long, it exits anyway.
const EXIT_TIMEOUT: Duration = Duration::from_secs(120);
/// The longest wait for the common start, in case the clocks were compared wrongly.
const MAX_START_DELAY: Duration = Duration::from_secs(10);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// How soon the agent notices a signal, or the coordinator's silence.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// What an agent does on its host.
pub trait HostWork {
    fn make_runner(&self, settings: HostSettings) -> Box<dyn Runner>;

    /// Checks verified data that an earlier command left.
    fn check_data(
        &self,
        check: DataCheck,
        states: Arc<dyn StateStore>,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<CheckedData, Error>;

    /// Carries out one order of `watch`, and returns the answer.
    fn watch(
        &self,
        order: WatchOrder,
        reporter: WatchReporter,
        cancel: &Cancel,
    ) -> Result<serde_json::Value, Error>;
}

/// Serves one coordinator until its link ends.
///
/// A launcher gives addresses at which to find the coordinator. If there are none, the link is this
/// process's standard input and output.
pub fn serve_as_agent(
    coordinator_addresses: &[String],
    work: &dyn HostWork,
    cancel: &Cancel,
) -> Result<(), Error> {
    tie_pod_to_agent(cancel)
        .map_err(|error| Error::Failed(format!("the agent cannot write in its pod: {error}")))?;
    let mut coordinator = Coordinator::connect(coordinator_addresses, cancel).map_err(|error| {
        Error::Failed(format!("the agent cannot reach its coordinator: {error}"))
    })?;
    let mut runner: Option<Box<dyn Runner>> = None;
    while let Ok(request) = coordinator.requests.recv() {
        let outcome = match (request, &mut runner) {
            (Request::Plan { settings, tests }, None) => {
                let targets = settings.targets.clone();
                let planned = runner.insert(work.make_runner(*settings)).plan(&tests);
                planned.map(Reply::Planned).map_err(|it| advise_on_access(it, &targets).into())
            }
            (Request::SaveStatesOnCoordinator, runner) => {
                if let Some(runner) = runner {
                    runner.save_states_in(coordinator.states.clone());
                }
                continue;
            }
            (Request::CheckData(check), _) => {
                let states = coordinator.states.clone();
                let data = work.check_data(*check, states, &mut coordinator, cancel);
                data.map(|data| Reply::DataChecked(data.into()))
            }
            (Request::Watch(order), _) => {
                let reporter = WatchReporter(coordinator.replies.clone());
                work.watch(*order, reporter, cancel).map(Reply::WatchAnswer)
            }
            (Request::Prepare, Some(runner)) => {
                runner.prepare(&mut coordinator, cancel).map(Reply::Planned)
            }
            (Request::Run { test, seed }, Some(runner)) => {
                let evidence = runner.run(&test, seed, &mut coordinator, cancel);
                evidence.map(|evidence| Reply::Ended(evidence.ending.into()))
            }
            (Request::Teardown, _) => {
                tear_down(runner.take(), &mut coordinator).map(|()| Reply::TornDown)
            }
            (Request::Plan { .. } | Request::Prepare | Request::Run { .. }, _) => {
                Err(Error::Failed("the agent got its requests in the wrong order".into()))
            }
            // The dispatcher has acted on these, or they belong to a run that has already failed.
            (Request::Cancel | Request::WithdrawCancel | Request::ReadClocks, _) => continue,
            (Request::StartAt { .. } | Request::StoreAnswer(_), _) => continue,
        };
        coordinator.replies.send(&outcome.unwrap_or_else(|error| Reply::Error(error.into())));
    }
    tear_down(runner, &mut coordinator)
}

fn tear_down(runner: Option<Box<dyn Runner>>, sink: &mut dyn Sink) -> Result<(), Error> {
    match runner {
        Some(mut runner) => runner.teardown(sink),
        None => Ok(()),
    }
}

/// The coordinator, as the agent's main thread sees it. As a sink, it sends on the runner's events.
struct Coordinator {
    /// The channel closes when the coordinator is lost.
    requests: Receiver<Request>,
    replies: MessageSender,
    states: Arc<CoordinatorStore>,
    last_progress_time: Instant,
}

impl Coordinator {
    fn connect(addresses: &[String], cancel: &Cancel) -> io::Result<Coordinator> {
        let mut link = if addresses.is_empty() {
            Link::new(io::stdin(), io::stdout())
        } else {
            connect_to_coordinator(addresses)?
        };
        let hello = Hello {
            version: VERSION.into(),
            hostname: System::live().environment().hostname.unwrap_or_default(),
            rank: rank_from_environment(),
            cpus: CpuCounts::of_this_process(),
        };
        link.writer.write_line(&serde_json::to_string(&hello)?)?;
        let replies = link.writer.start_sending()?;

        let (received_sender, received) = mpsc::channel();
        let states = Arc::new(CoordinatorStore::new(replies.clone()));
        let answered_states = states.clone();
        link.reader.start_receiving(move |message| {
            let _ = received_sender.send(answered_states.take_answer(message));
        })?;
        let (to_main_thread, requests) = mpsc::channel();
        let dispatcher = Dispatcher {
            received,
            to_main_thread,
            replies: replies.clone(),
            cancel: cancel.clone(),
            has_coordinator_cancelled: false,
        };
        std::thread::Builder::new().name("iogauge-dispatch".into()).spawn(move || {
            dispatcher.run();
            std::thread::sleep(EXIT_TIMEOUT);
            std::process::exit(1);
        })?;
        Ok(Coordinator { requests, replies, states, last_progress_time: Instant::now() })
    }

    /// Any other request, such as a cancellation, ends the wait at once.
    fn wait_for_common_start(&self) {
        if let Ok(Request::StartAt { monotonic_ns }) = self.requests.recv() {
            let delay_ns = (monotonic_ns - clock::monotonic_ns()).max(0) as u64;
            std::thread::sleep(Duration::from_nanos(delay_ns).min(MAX_START_DELAY));
        }
    }
}

impl Sink for Coordinator {
    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::UnmeasuredTask { description, done_bytes, total_bytes } => {
                if self.last_progress_time.elapsed() >= PROGRESS_INTERVAL {
                    self.last_progress_time = Instant::now();
                    let description = description.to_owned();
                    self.replies.send(&Reply::Progress { description, done_bytes, total_bytes });
                }
            }
            Event::Ready => {
                self.replies.send(&Reply::Ready);
                self.wait_for_common_start();
            }
            Event::Started(setup) => self.replies.send(&Reply::Started {
                setup: Box::new(Setup { boot_id: System::live().boot_id(), ..setup.clone() }),
                monotonic_ns: clock::monotonic_ns(),
            }),
            Event::Interval(sample) => self.replies.send(&Reply::Interval(sample.clone().into())),
            Event::Notice(text) => self.replies.send(&Reply::Notice(text.to_owned())),
            // The coordinator makes its own live view, and the ending is the answer to the run.
            Event::Second(_) | Event::Waiting { .. } | Event::Hosts(_) | Event::Ended(_) => {}
        }
    }
}

/// Acts on the requests that cannot wait for the main thread, and passes on the others.
struct Dispatcher {
    received: Receiver<Received<Request>>,
    to_main_thread: Sender<Request>,
    replies: MessageSender,
    cancel: Cancel,
    has_coordinator_cancelled: bool,
}

impl Dispatcher {
    /// Returns when the coordinator is lost, or a signal has told the agent to stop. The main
    /// thread's work is then cancelled, and its channel of requests closes.
    fn run(mut self) {
        let mut last_message_time = Instant::now();
        while last_message_time.elapsed() < SILENCE_TIMEOUT && !self.was_stopped_by_signal() {
            match self.received.recv_timeout(POLL_INTERVAL) {
                Ok(Received::Message(request)) => self.dispatch(request),
                Ok(Received::Heartbeat) => {}
                Err(RecvTimeoutError::Timeout) => continue,
                Ok(Received::LinkEnded(_)) | Err(RecvTimeoutError::Disconnected) => break,
            }
            last_message_time = Instant::now();
        }
        self.cancel.request();
    }

    fn was_stopped_by_signal(&self) -> bool {
        self.cancel.is_requested() && !self.has_coordinator_cancelled
    }

    fn dispatch(&mut self, request: Request) {
        match request {
            Request::ReadClocks => self.replies.send(&Reply::Clocks(ClockReading::now())),
            Request::WithdrawCancel => {
                self.has_coordinator_cancelled = false;
                self.cancel.withdraw();
            }
            Request::Cancel => {
                self.has_coordinator_cancelled = true;
                self.cancel.request();
                // The main thread may be waiting for the common start.
                let _ = self.to_main_thread.send(request);
            }
            _ => _ = self.to_main_thread.send(request),
        }
    }
}
