//! The model of a test. It is free to change, because only `schema::v1` is saved.

mod application;
mod lifetime;
mod load;
mod offsets;
mod ops;
mod origins;
mod pace;
mod profile;
mod stream;
mod test;

pub use application::{Benchmark, Command, CommandLine, Database, Imported, UnusedCommandKeys};
pub use lifetime::Lifetime;
pub use load::Load;
pub use offsets::Offsets;
pub use ops::{Blocks, FileTree, Ops, Replay, TraceSource};
pub use origins::{Level, Origins};
pub use pace::{Pace, PaceKeys, Rate, Think};
pub use profile::{OpGroup, Profile};
pub use stream::{
    DataContent, HotSpots, IoOptions, MAX_REUSE_DISTANCE_OPS, ObjectTransfer, Placement, Stream,
    UnusedKeys, WorkingSet, gcd,
};
pub use test::{MAX_AUTO_PROFILE_S, MAX_RUNS, Test};
