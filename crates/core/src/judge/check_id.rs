//! The names of the checks.

use crate::schema::v1::result::Check;

/// One of the checks that this build can make. Its name is the `id` in a result.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::EnumIter,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
pub enum CheckId {
    Integrity,
    WriteRecord,
    RecoveryPoint,
    ReachedDevice,
    DataWritten,
    LinkRate,
    OtherLoad,
    Redundancy,
    DriveTemperature,
    MediaErrors,
    EbsLimits,
    DepthHeld,
    RateHeld,
    Profile,
    Capture,
    Realistic,
    GeneratorHeadroom,
    Numa,
    WindowsSettings,
    Suspended,
    Steady,
    SteadyState,
    Stalls,
    Throttling,
    RequestErrors,
    ReadAfterWrite,
    Connections,
    Durability,
    DataInMemory,
    Bottleneck,
    Executions,
    Transactions,
    Consistency,
    ServerStatistics,
    HostsTogether,
    Stragglers,
    BurstWindow,
    VmLimit,
}

impl CheckId {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Check {
    pub fn is(&self, id: CheckId) -> bool {
        self.id == id.name()
    }
}
