//! Workloads: the tests to run, and how workload files and flags become those tests.
//!
//! Each module uses only the ones above it in this list.
//!
//! | Module | Job |
//! |---|---|
//! | `slo` | Parses an objective |
//! | `curve` | A rate over time, and its text |
//! | `model` | [`Test`], [`Stream`] and their parts |
//! | `baseline` | The light load at which a baseline is measured |
//! | `demand` | What the streams of a test ask of the storage together, over time |
//! | `playback` | Chooses the part of a profile that a run plays |
//! | `json` | Converts the model to and from the JSON of `schema::v1` |
//! | `describe` | Describes and names a test in words |
//! | `experiment` | What a workload file can add for `sweep` |
//! | `values` | Parses the value of one key |
//! | `profile_draft` | Combines the keys of a profile with the rate and the mix |
//! | `draft` | A test or stream while its keys are being applied |
//! | `keys` | Defines each key: its help text, how it is read and how it is written |
//! | `resolve` | Turns a file and flags into checked tests |
//! | `toml_writer` | Turns tests back into a file |
//! | `presets` | The built-in workload files |

mod baseline;
mod curve;
mod demand;
mod describe;
mod draft;
mod experiment;
mod json;
mod keys;
mod model;
mod playback;
mod presets;
mod profile_draft;
mod resolve;
mod slo;
mod toml_writer;
mod values;

pub use crate::schema::v1::{
    Alignment, AppKind, Arrival, Captured, DataPattern, DropCache, EngineKind, FileSize,
    FlexibleTime, FlushKind, Follow, IoPriority, LatencyTarget, LatencyToday, MixEntry, NumaNode,
    OnError, OpKind, Poll, PriorityShare, Reuse, Size, Skew, Zone,
};
pub use curve::{BusyWindow, MAX_PROFILE_S, MAX_PROFILE_STEPS, RateCurve, RateStep};
pub use demand::{Demand, DemandStep};
pub use experiment::{Axis, Experiment, LAYOUT_KEYS, VOLUME_KEYS};
pub use keys::{Form, KEYS, Key};
pub use model::{
    Benchmark, Blocks, Command, CommandLine, DEFAULT_SSD_AGING_STEPS, DataContent, Database,
    DepthSearch, FileTree, HotSpots, Imported, IoOptions, Lifetime, Load, MAX_AUTO_PROFILE_S,
    MAX_REUSE_DISTANCE_OPS, MAX_RUNS, MAX_SSD_AGING_STEPS, MAX_VERIFY_EVERY, ObjectTransfer,
    Offsets, OpGroup, Ops, Origins, Pace, Placement, Profile, Rate, Replay, Stream, Test, Think,
    TraceSource, UnusedCommandKeys, UnusedKeys, WorkingSet, gcd,
};
pub use playback::{Playback, PlayedRate, worst_stretches};
pub use presets::{PRESETS, Preset};
pub use resolve::{MAX_FILE_BYTES, Overrides, Workload};
pub use slo::SloMetric;
pub use slo::{LikelySlip, Slo, parse_latency_ns};
pub use toml_writer::to_toml;
pub use values::{MAX_BLOCK_BYTES, MAX_PRIORITY_SHARES, MAX_REUSE_PCT, cpu_list};
