//! The model of a test. It is free to change, because only `schema::v1` is saved.

mod application;
mod depth_search;
mod lifetime;
mod load;
mod offsets;
mod ops;
mod origins;
mod pace;
mod profile;
mod single_ops;
mod stream;
mod test;

pub use application::{Benchmark, Command, CommandLine, Database, Imported, UnusedCommandKeys};
pub use depth_search::DepthSearch;
pub use lifetime::Lifetime;
pub use load::Load;
pub use offsets::{DEFAULT_SSD_AGING_STEPS, MAX_SSD_AGING_STEPS, Offsets};
pub use ops::{Blocks, FileTree, Ops, Replay, TraceSource};
pub use origins::{Level, Origins};
pub use pace::{Pace, PaceKeys, Rate, Think};
pub use profile::{OpGroup, Profile};
pub use stream::{
    DataContent, HotSpots, IoOptions, MAX_REUSE_DISTANCE_OPS, MAX_VERIFY_EVERY, ObjectTransfer,
    Placement, Stream, UnusedKeys, WorkingSet, gcd,
};
pub use test::{MAX_AUTO_PROFILE_S, MAX_RUNS, Test};
