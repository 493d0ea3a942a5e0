//! A load as a cloud counts it.

use iogauge_core::result::Run;
use iogauge_core::workload::{Stream, Test};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Flow {
    pub iops: f64,
    pub block_bytes: f64,
    /// Or else the sizes are unknown, and `block_bytes` is their mean.
    pub is_exact: bool,
    /// The share that goes on where the last request ended.
    pub sequential: f64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Load(pub Vec<Flow>);

impl Load {
    pub fn of_stream(stream: &Stream, iops: f64) -> Load {
        let flows = stream.mix.iter().map(|entry| Flow {
            iops: iops * entry.pct / 100.0,
            block_bytes: if entry.op.moves_data() || entry.op.carries_data() {
                entry.bytes as f64
            } else {
                0.0
            },
            is_exact: !stream.is_tree(),
            sequential: 1.0 - entry.random_pct / 100.0,
        });
        Load(flows.collect())
    }

    /// None if a stream runs as fast as it can.
    pub fn of_test(test: &Test) -> Option<Load> {
        let rate = |stream: &Stream| {
            let Some(follow) = &stream.follow else { return stream.rate_iops };
            let leader = test.streams.iter().find(|other| other.name == follow.stream)?;
            Some(
                leader.rate_iops?
                    * follow.ratio
                    * follow.op.map_or(1.0, |op| leader.pct_of(op) / 100.0),
            )
        };
        let loads: Option<Vec<_>> = test
            .streams
            .iter()
            .map(|stream| Some(Load::of_stream(stream, rate(stream)?).0))
            .collect();
        Some(Load(loads?.concat()))
    }

    /// What was achieved.
    pub fn of_run(run: &Run) -> Load {
        let streams = run.streams.iter().zip(&run.test.streams);
        let known = Load(
            streams
                .flat_map(|(own, stream)| {
                    Load::of_stream(stream, own.ops.total.iops.unwrap_or(0.0)).0
                })
                .collect(),
        );
        let (iops, bytes_per_s) =
            (run.ops.total.iops.unwrap_or(0.0), run.ops.total.bytes_per_s.unwrap_or(0.0));
        // Another tool's result, or an application's, may not tell its sizes.
        if iops == 0.0 || (known.bytes_per_s() / bytes_per_s - 1.0).abs() < 0.05 {
            return known;
        }
        Load(vec![Flow { iops, block_bytes: bytes_per_s / iops, is_exact: false, sequential: 0.0 }])
    }

    pub fn times(&self, factor: f64) -> Load {
        Load(self.0.iter().map(|flow| Flow { iops: flow.iops * factor, ..*flow }).collect())
    }

    pub fn iops(&self) -> f64 {
        self.operations(None)
    }

    pub fn bytes_per_s(&self) -> f64 {
        self.0.iter().fold(0.0, |sum, flow| sum + flow.iops * flow.block_bytes)
    }

    /// Operations a second, where a request larger than the unit counts as several.
    pub(super) fn operations(&self, unit_bytes: Option<f64>) -> f64 {
        self.0.iter().fold(0.0, |sum, flow| sum + flow.iops * flow.parts(unit_bytes))
    }

    /// The same, if sequential requests are merged up to the unit.
    pub(super) fn merged_operations(&self, unit_bytes: f64) -> f64 {
        let each = |flow: &Flow| {
            flow.sequential * flow.block_bytes / unit_bytes
                + (1.0 - flow.sequential) * flow.parts(Some(unit_bytes))
        };
        self.0.iter().map(|flow| flow.iops * each(flow)).sum()
    }
}

impl Flow {
    fn parts(&self, unit_bytes: Option<f64>) -> f64 {
        let parts = unit_bytes.map_or(1.0, |unit| self.block_bytes / unit).max(1.0);
        if self.is_exact { parts.ceil() } else { parts }
    }
}
