//! Version 1 of the JSON.

pub mod bucket;
pub mod comparison;
mod counts;
mod data_pattern;
pub mod environment;
pub mod evidence;
mod fingerprint;
pub mod history;
mod io_values;
mod op_kind;
pub mod pods;
pub mod result;
mod stack;
mod stack_text;
mod test;
mod values;
mod windows;

pub use data_pattern::DataPattern;
pub use io_values::{Alignment, DropCache, IoPriority, LatencyTarget, PriorityShare};
pub use op_kind::OpKind;
pub use test::{App, FlexibleTime, Replay, Stream, Test};
pub use values::{
    AppKind, Arrival, Captured, EngineKind, FileSize, FlushKind, Follow, LatencyToday, MixEntry,
    NumaNode, OnError, Poll, Reuse, Size, Skew, Zone,
};
