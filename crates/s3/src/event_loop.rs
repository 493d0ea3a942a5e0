//! Runs many operations at once on the calling thread.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use futures_util::task::AtomicWaker;
use iogauge_core::Refusal;
use tokio::time::Sleep;

use crate::alarm::Alarm;

/// No wait lasts longer than this, so that the caller can look around.
const MAX_WAIT: Duration = Duration::from_millis(100);

/// A runtime without threads of its own, except for looking up names.
#[derive(Debug)]
pub(crate) struct Runtime {
    handle: tokio::runtime::Handle,
    /// This is `None` only while it is dropped.
    runtime: Option<tokio::runtime::Runtime>,
}

impl Runtime {
    pub fn new() -> io::Result<Runtime> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Runtime { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    pub fn new_or_refuse() -> Result<Runtime, Refusal> {
        Runtime::new().map_err(|error| {
            Refusal::new(format!("cannot start the S3 client: {error}"), "raise `ulimit -n`")
        })
    }

    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        match &self.runtime {
            Some(runtime) => runtime.block_on(future),
            None => self.handle.block_on(future),
        }
    }
}

impl Drop for Runtime {
    /// An ordinary drop would wait for a name server that does not answer.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

pub struct EventLoop<T> {
    running: FuturesUnordered<Pin<Box<dyn Future<Output = T>>>>,
    relay: Arc<WakeRelay>,
    max_wait_timer: Pin<Box<Sleep>>,
    alarm: Alarm,
    runtime: Runtime,
}

impl<T> std::fmt::Debug for EventLoop<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("EventLoop").field("running", &self.running.len()).finish_non_exhaustive()
    }
}

impl<T> EventLoop<T> {
    /// `set_up_timer_thread` is called on the thread that ends the waits, to make it punctual.
    pub fn new(set_up_timer_thread: fn()) -> io::Result<Self> {
        let runtime = Runtime::new()?;
        let max_wait_timer = {
            let _context = runtime.handle.enter();
            Box::pin(tokio::time::sleep(MAX_WAIT))
        };
        let alarm = Alarm::start(set_up_timer_thread)?;
        Ok(EventLoop {
            running: FuturesUnordered::new(),
            relay: Arc::default(),
            max_wait_timer,
            alarm,
            runtime,
        })
    }

    /// The work begins in the next call of [`EventLoop::run`].
    pub fn add(&mut self, work: impl Future<Output = T> + 'static) {
        self.running.push(Box::pin(work));
    }

    /// Does the work of many futures at once, outside the loop's own.
    pub fn run_all<F: Future>(&self, work: impl Iterator<Item = F>) -> Vec<F::Output> {
        self.runtime.block_on(work.collect::<FuturesUnordered<F>>().collect())
    }

    /// Goes on until some work has ended or the time is up, and adds the results to `results`. It
    /// may return early with none.
    pub fn run(&mut self, timeout: Option<Duration>, results: &mut Vec<T>) {
        let EventLoop { running, relay, max_wait_timer, alarm, runtime } = self;
        if running.is_empty() {
            std::thread::sleep(timeout.unwrap_or(MAX_WAIT).min(MAX_WAIT));
            return;
        }
        let mut has_results = |context: &mut Context<'_>| {
            relay.poll_until_quiet(context, |context| {
                while let Poll::Ready(Some(result)) = running.poll_next_unpin(context) {
                    results.push(result);
                }
            });
            !results.is_empty()
        };
        if timeout == Some(Duration::ZERO) {
            return runtime.block_on(async {
                if !poll_fn(|context| Poll::Ready(has_results(context))).await {
                    // This lets the runtime look at the sockets once, without waiting.
                    tokio::task::yield_now().await;
                    poll_fn(|context| Poll::Ready(has_results(context))).await;
                }
            });
        }
        let deadline = timeout.filter(|time| *time < MAX_WAIT).map(|time| Instant::now() + time);
        runtime.block_on(poll_fn(|context| {
            if has_results(context) || deadline.is_some_and(|time| time <= Instant::now()) {
                return Poll::Ready(());
            }
            if max_wait_timer.as_mut().poll(context).is_ready() {
                max_wait_timer.as_mut().reset(tokio::time::Instant::now() + MAX_WAIT);
                return Poll::Ready(());
            }
            if let Some(deadline) = deadline {
                alarm.set(deadline, context.waker());
            }
            Poll::Pending
        }));
    }
}

/// The halves of a connection wake each other several times in each request. If the runtime saw
/// those wake-ups, it would ask the system about its sockets after each.
#[derive(Default)]
struct WakeRelay {
    is_polling: AtomicBool,
    has_been_woken: AtomicBool,
    runtime_waker: AtomicWaker,
}

impl WakeRelay {
    /// This ends however busy the sockets are, because the runtime rations their reads and writes.
    fn poll_until_quiet(
        self: &Arc<Self>,
        context: &Context<'_>,
        mut poll: impl FnMut(&mut Context<'_>),
    ) {
        self.runtime_waker.register(context.waker());
        let waker = Waker::from(self.clone());
        self.has_been_woken.store(true, SeqCst);
        while self.has_been_woken.swap(false, SeqCst) {
            self.is_polling.store(true, SeqCst);
            poll(&mut Context::from_waker(&waker));
            self.is_polling.store(false, SeqCst);
        }
    }
}

impl Wake for WakeRelay {
    fn wake(self: Arc<Self>) {
        self.has_been_woken.store(true, SeqCst);
        if !self.is_polling.load(SeqCst) {
            self.runtime_waker.wake();
        }
    }
}
