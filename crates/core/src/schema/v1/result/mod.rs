//! The saved result. Scripts depend on its JSON names: add new ones, but never change one.
//!
//! The doc comments in this folder are also the descriptions in the published JSON schema.

mod application;
mod capacity;
mod check;
mod drive;
mod empty_as_null;
mod events;
mod figures;
mod file;
mod host;
mod integrity;
mod quick;
mod recovery;
mod run;
mod status;
mod sweep;
mod watch;
mod whole_load;
mod xray;

pub use application::{CommandFigures, DatabaseFigures, Resource};
pub use capacity::{
    Candidate, Capacity, CapacityInterval, CapacityPoint, Fit, LackOfSpace, LatencyChange,
    StatedLoad,
};
pub use check::{Check, Figures, Objective, Verdict};
pub use drive::{Drive, DriveFault, EbsLimits, TelemetrySource};
pub use events::{ClusterGroup, GroupState, OutsideEvent};
pub(crate) use figures::HistogramDetail;
pub use figures::{Breakdown, Cpu, Distribution, Interval, Stats};
pub use file::{FORMAT, JournalState, VERSION};
pub(crate) use file::{ResultFile, ResultKind};
pub use host::HostResult;
pub use integrity::{Damage, DamageKind, Integrity};
pub use quick::{
    ClassFigures, JudgedNeed, JudgedUse, MemorySign, NeedMetric, NeedVerdict, NotShown,
    QuickAnswer, SlowEffect, StorageClass, UndecidedCause, UseId,
};
pub use recovery::{Recovery, VolumeRecovery, WriteRecord};
pub(crate) use run::RunWithoutDetails;
pub use run::{
    RunRecord, Stall, SteadyState, StreamResult, SuspendedTime, TargetResult, time_after,
    title_with_labels,
};
pub use status::Status;
pub use sweep::{Change, Judgement, NoSweetSpot, Sweep, Table, TableRow};
pub use watch::{
    Watch, WatchEvent, WatchEventKind, WatchedObjective, WatchedTarget, WindowVerdict,
};
pub use xray::{Curve, CurveLine, MAIN_PROBE, Unit, XrayFinding};
