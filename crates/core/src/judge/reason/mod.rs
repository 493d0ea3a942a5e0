//! Why a check gave its verdict. A reason carries every fact that its sentences need.
//!
//! Each field that is a number becomes one of the check's `figures` in the JSON, under the field's
//! name. So the name must end with its unit, and it must not change once it is released.

mod application;
mod bucket;
mod cloud;
mod device;
mod hosts;
mod imported;
mod integrity;
mod load;
mod profile;
mod stack;
mod timeline;
mod windows;

pub use application::{
    AuditReason, BottleneckReason, DatabaseReason, ExecutionEnd, ExecutionFailure, FailureReason,
    StatisticsErrors, WaitProfile,
};
pub use bucket::BucketReason;
pub use cloud::CloudReason;
pub use device::{
    DataWrittenReason, LinkReason, MissedDeviceCause, OtherLoadReason, ReachedDeviceReason,
    Transfer,
};
pub use hosts::{HostsReason, SkewedClock, StartSpread, Straggler};
pub use imported::{DiskRequests, ImportedReason};
pub use integrity::{IntegrityReason, RecordReason, RecoveryPointReason, VerifiedBlocks};
pub use load::{
    Depth, DepthReason, GeneratorReason, NumaReason, RateReason, RealisticReason, StreamName,
    WorkerCpu,
};
pub use profile::{CaptureReason, ProfileReason};
use serde::Serialize;
pub use stack::{ArraySync, EbsReason, MediaReason, RedundancyReason, TemperatureReason};
pub use timeline::{
    ChangeTime, Outages, RateChange, RateUnit, StallReason, SteadyReason, SteadyStateReason,
    SuspendedReason, ThroughputChange,
};
pub use windows::WindowsReason;

/// Defines [`Reason`] with one variant for each family of reasons, and a conversion from each.
macro_rules! reasons {
    ($($variant:ident($family:ty)),* $(,)?) => {
        #[derive(Debug, Clone, PartialEq, Serialize)]
        pub enum Reason {
            /// The run ended before or during its warm-up.
            NothingMeasured,
            $($variant($family)),*
        }

        $(impl From<$family> for Reason {
            fn from(reason: $family) -> Self {
                Reason::$variant(reason)
            }
        })*
    };
}

reasons! {
    Integrity(IntegrityReason),
    Record(RecordReason),
    RecoveryPoint(RecoveryPointReason),
    ReachedDevice(ReachedDeviceReason),
    DataWritten(DataWrittenReason),
    Link(LinkReason),
    OtherLoad(OtherLoadReason),
    Redundancy(RedundancyReason),
    Temperature(TemperatureReason),
    Media(MediaReason),
    Ebs(EbsReason),
    Depth(DepthReason),
    Rate(RateReason),
    Profile(ProfileReason),
    Capture(CaptureReason),
    Realistic(RealisticReason),
    Generator(GeneratorReason),
    Numa(NumaReason),
    Windows(WindowsReason),
    Suspended(SuspendedReason),
    Steady(SteadyReason),
    SteadyState(SteadyStateReason),
    Stall(StallReason),
    Database(DatabaseReason),
    Bottleneck(BottleneckReason),
    Failure(FailureReason),
    Audit(AuditReason),
    Imported(ImportedReason),
    Hosts(HostsReason),
    Cloud(CloudReason),
    Bucket(BucketReason),
}
