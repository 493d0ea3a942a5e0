//! What a monitor concludes when the host of its target is lost.

use jiff::Timestamp;

use super::{Moment, Observation, TargetMonitor};
use crate::schema::v1::OpKind;
use crate::schema::v1::evidence::{Sample, Tally};
use crate::schema::v1::result::WatchEventKind::{self, HostBack, HostLost, Stall};
use crate::schema::v1::result::{Status, WindowVerdict};
use crate::units::NS_PER_S;
use crate::workload::{Overrides, Slo, Workload};

/// A probe of 10 reads a second, in windows of 5 s.
struct Watched {
    monitor: TargetMonitor,
    second: u64,
}

impl Watched {
    fn start(slo: &str) -> Watched {
        let workload = Workload::parse("probe", b"rate = 10").unwrap();
        let probe = workload.tests(&Overrides::default()).unwrap().swap_remove(0);
        let start = Moment { ns: 0, utc: Timestamp::UNIX_EPOCH };
        let slos = [Slo::parse(slo).unwrap()];
        let monitor = TargetMonitor::new("db1:/data".into(), probe, &slos, 5 * NS_PER_S, start);
        Watched { monitor, second: 0 }
    }

    fn observe(&mut self, observation: Observation) {
        let now = Moment { ns: self.second * NS_PER_S, utc: Timestamp::UNIX_EPOCH };
        self.monitor.observe(now, &observation);
    }

    fn work(&mut self, duration_s: u64) {
        self.observe(Observation::Start);
        for index in 0..duration_s {
            self.second += 1;
            let mut tally = Tally::default();
            tally.counts_mut(OpKind::Read).ops = 10;
            tally.counts_mut(OpKind::Read).latency.record(1_000_000, 10);
            self.observe(Observation::Sample(Box::new(Sample {
                start_ns: index * NS_PER_S,
                duration_ns: NS_PER_S,
                tallies: vec![tally],
                ..Sample::default()
            })));
        }
    }

    fn lose_host(&mut self, duration_s: u64) {
        self.observe(Observation::HostLost { reason: "the host was lost".into() });
        for _ in 0..duration_s {
            self.second += 1;
            self.observe(Observation::Tick);
            assert_eq!(self.verdict(), WindowVerdict::Undecided);
            assert!(!self.monitor.is_stalled());
        }
    }

    fn verdict(&self) -> WindowVerdict {
        self.monitor.summary().objectives[0].state
    }

    fn event_kinds(&mut self) -> Vec<WatchEventKind> {
        self.monitor.take_events().iter().map(|event| event.kind).collect()
    }
}

#[test]
fn the_time_without_the_host_misses_no_objective_and_meets_none() {
    for slo in ["iops>9", "max<1s"] {
        let mut watched = Watched::start(slo);
        watched.work(10);
        watched.lose_host(60);
        watched.observe(Observation::HostBack);
        watched.work(10);
        assert_eq!(watched.verdict(), WindowVerdict::Met);
        watched.observe(Observation::End);

        assert_eq!(watched.event_kinds(), [HostLost, HostBack], "{slo}");
        assert_eq!(watched.monitor.summary().host_lost_s, Some(60.0));
        let run = watched.monitor.to_run(false);
        assert_eq!((run.status, run.stalls.len()), (Status::Failed, 0));
        assert!(!run.objectives[0].met && run.objectives[0].undecided, "{slo}");
    }
}

#[test]
fn a_stall_counts_only_until_its_host_is_lost_and_has_no_recovery() {
    let mut watched = Watched::start("max<1h");
    watched.work(3);
    watched.second += 2;
    watched.observe(Observation::Wait { stream_index: Some(0), waited_ns: 2 * NS_PER_S });
    watched.second += 6;
    watched.lose_host(60);
    watched.observe(Observation::End);

    assert_eq!(watched.event_kinds(), [Stall, HostLost]);
    let summary = watched.monitor.summary();
    assert_eq!((summary.stalled_s, summary.host_lost_s), (2.0, Some(66.0)));
}
