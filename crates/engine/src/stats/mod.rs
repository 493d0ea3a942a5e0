//! What a worker shows to its supervisor: its counts, and the operations that it has in flight.

mod buffer;
mod fault;
mod flat_histogram;
mod in_flight;
mod priorities;
mod worker_stats;

pub use buffer::StatsBuffer;
pub use fault::WorkerFault;
pub use in_flight::InFlightOp;
pub use priorities::PriorityName;
pub use worker_stats::{SharedNumber, StatsReader, StatsSpec, StatsWriter, WorkerStats};
