//! The worker: the one loop that issues operations and counts their completions.
//!
//! It reads the clock once for each batch that it submits and once for each batch that it reaps.
//! It never allocates, locks or logs, except to reopen a file or to record damaged data. The
//! backend for a bucket is an exception, as any HTTP client allocates.

mod count;
mod factory;
mod issue;
mod main_loop;
mod pool;
mod retry;
mod state;
mod timers;

#[cfg(feature = "sim")]
pub use factory::RunnableBackend;
pub use factory::{BackendFactory, BuiltBackend, LocalFileBackends};
pub use main_loop::{Worker, WorkerStart};
pub use pool::ThreadPoolWorker;
pub use state::MEMORY_BYTES_PER_SLOT;
