//! Workers on threads of their own, in real time.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use iogauge_core::workload::EngineKind;
use iogauge_host::{ThreadClock, process};

use crate::backend::{Backend, Spec, now_ns, time_until};
use crate::board::Board;
use crate::footprint::Footprint;
use crate::job::Job;
use crate::schedule::Schedule;
use crate::stage::Stage;
use crate::worker::Worker;

/// A job, when to start it, and whether the worker may spin.
type Go = (Job, u64, bool);

#[derive(Debug)]
struct Hand {
    go: SyncSender<Go>,
    thread: JoinHandle<Option<Footprint>>,
    clock: Option<ThreadClock>,
    cpu_ns: u64,
}

/// Threads that each have a backend, and wait for a job.
#[derive(Debug)]
pub struct Crew {
    engine: EngineKind,
    pub notes: Vec<String>,
    hands: Vec<Hand>,
    boards: Vec<Arc<Board>>,
    start_ns: u64,
}

impl Crew {
    pub fn gather<B: Backend + 'static>(
        engine: EngineKind,
        specs: &[Spec],
        new: fn(&Spec) -> io::Result<B>,
    ) -> io::Result<Crew> {
        let mut crew =
            Crew { engine, notes: Vec::new(), hands: Vec::new(), boards: Vec::new(), start_ns: 0 };
        for (number, spec) in specs.iter().enumerate() {
            let spec = spec.clone();
            let (report, ready) = sync_channel(1);
            let (go, orders) = sync_channel::<Go>(1);
            let supervisor = thread::current();
            let thread = thread::Builder::new().name("iogauge-worker".into()).spawn(move || {
                process::use_precise_timers();
                process::place_worker(number);
                // Built here, because a ring belongs to the thread that makes it.
                let backend = new(&spec).map_err(|error| report.send(Err(error))).ok()?;
                report.send(Ok((ThreadClock::of_this_thread(), backend.note()))).ok()?;
                let (job, start_ns, may_spin) = orders.recv().ok()?;
                let worker = Worker::new(job, backend, start_ns, may_spin);
                thread::sleep(
                    time_until(start_ns).saturating_sub(std::time::Duration::from_micros(200)),
                );
                while now_ns() < start_ns {
                    thread::yield_now();
                }
                let footprint = worker.run();
                supervisor.unpark();
                footprint
            })?;
            let (clock, note) = ready.recv().map_err(io::Error::other)??;
            crew.notes.extend(note.filter(|_| crew.notes.is_empty()));
            crew.hands.push(Hand { go, thread, clock, cpu_ns: 0 });
        }
        Ok(crew)
    }

    pub fn start(mut self, jobs: Vec<Job>) -> Self {
        // Spinning helps only while it takes no core from another worker.
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let wakes = |job: &Job| {
            if matches!(job.schedule, Schedule::Thinking(_)) {
                Some(f64::INFINITY)
            } else {
                job.schedule.rate_iops()
            }
        };
        let may_spin = jobs.len() < cores
            || jobs.iter().filter_map(wakes).sum::<f64>() <= 1000.0 * cores as f64;
        // Enough for all to wake, and for the supervisor to read its counters first.
        self.start_ns = now_ns() + 2_000_000 + 50_000 * jobs.len() as u64;
        self.boards = jobs.iter().map(|job| job.pen.board()).collect();
        for (hand, job) in self.hands.iter().zip(jobs) {
            // A thread that is gone shows as a worker that never finishes.
            let _ = hand.go.send((job, self.start_ns, may_spin));
        }
        self
    }
}

impl Stage for Crew {
    fn start_ns(&self) -> u64 {
        self.start_ns
    }

    fn engine(&self) -> (String, Vec<String>) {
        (self.engine.name().to_owned(), self.notes.clone())
    }

    fn advance(&mut self, until_ns: u64) {
        thread::park_timeout(time_until(until_ns));
    }

    fn worker_cpu_ns(&mut self) -> Vec<u64> {
        let read = |hand: &mut Hand| {
            hand.cpu_ns = hand.clock?.cpu_ns().unwrap_or(hand.cpu_ns);
            Some(hand.cpu_ns)
        };
        self.hands.iter_mut().map(read).collect::<Option<_>>().unwrap_or_default()
    }

    fn close(self: Box<Self>) -> Vec<Option<Footprint>> {
        let join = |(hand, board): (Hand, &Arc<Board>)| {
            board.finished.load(Acquire).then(|| hand.thread.join().ok()?)?
        };
        self.hands.into_iter().zip(&self.boards).map(join).collect()
    }
}
