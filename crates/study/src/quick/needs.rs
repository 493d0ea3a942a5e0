//! The published needs of common uses.

use iogauge_core::schema::v1::result::{NeedMetric, UseId};

/// Microsoft's own example has this many users.
pub const DESKTOP_COUNT: f64 = 100.0;
pub const IOPS_PER_DESKTOP_AT_SIGN_IN: f64 = 50.0;

#[derive(Debug)]
pub struct PublishedUse {
    pub id: UseId,
    pub citation: &'static str,
    /// Each metric, with its limit.
    pub needs: &'static [(NeedMetric, f64)],
    /// Whether the use relies on flushed data to survive a power cut.
    pub is_durable: bool,
    /// The flags of a longer `iogauge run` that tests the same needs.
    pub longer_run_flags: &'static str,
}

pub static USES: [PublishedUse; 4] = [
    PublishedUse {
        id: UseId::Etcd,
        citation: "The FAQ of etcd 3.5 says that the p99 of its log's fsync should be less than \
                   10 ms. Its \"Hardware recommendations\" say that typically 50 sequential IOPS \
                   are required.",
        needs: &[(NeedMetric::LogFlushP99Ns, 10e6), (NeedMetric::LogAppendIops, 50.0)],
        is_durable: true,
        longer_run_flags: "-w etcd --slo flush.p99<10ms --slo iops>50",
    },
    PublishedUse {
        id: UseId::BusyEtcd,
        citation: "The \"Hardware recommendations\" of etcd 3.5 recommend 500 sequential IOPS for \
                   heavily loaded clusters. The limit on the p99 is that of any etcd.",
        needs: &[(NeedMetric::LogFlushP99Ns, 10e6), (NeedMetric::LogAppendIops, 500.0)],
        is_durable: true,
        longer_run_flags: "-w etcd --slo flush.p99<10ms --slo iops>500",
    },
    PublishedUse {
        id: UseId::DatabaseLog,
        citation: "Microsoft's \"Troubleshoot slow SQL Server performance caused by I/O issues\" \
                   says that waits for the log should generally stay below 10 to 15 ms, and calls \
                   that threshold very approximate. The lower figure is used here.",
        needs: &[(NeedMetric::CommitMeanNs, 10e6)],
        is_durable: true,
        longer_run_flags: "--read 0 --random 0 --depth 1 --flush 1 --slo commit.mean<10ms",
    },
    PublishedUse {
        id: UseId::VirtualDesktops,
        citation: "Microsoft's \"Windows Virtual Desktop FAQ\" of 2020 gives 10 IOPS for each \
                   user's FSLogix profile, and 50 at sign-in, so about 5,000 for 100 users. It \
                   says that needs vary widely, and gives no size or mix.",
        needs: &[
            (NeedMetric::RandomReadIops, DESKTOP_COUNT * IOPS_PER_DESKTOP_AT_SIGN_IN),
            (NeedMetric::RandomWriteIops, DESKTOP_COUNT * IOPS_PER_DESKTOP_AT_SIGN_IN),
        ],
        is_durable: false,
        longer_run_flags: "-w vdi --rate 5500 --depth 256 --slo iops>5000",
    },
];
