//! Looks for caps on operations and on bytes per second.
//!
//! Any storage has a highest rate. That rate counts as a cap only if it is the same for several
//! block sizes, and the speed of the storage itself does not explain that.

use iogauge_core::schema::v1::result::{Curve, Unit};
use iogauge_core::units::{exact_bytes, show_bytes};
use iogauge_core::workload::OpKind;

use super::cap::{Cap, cap_id};
use super::cap_evidence::{
    LoadedAndIdle, SAME_RATE_TOLERANCE, SizePoint, is_even, is_steadier_than_chance,
    most_capped_first, plateau, points_above,
};
use super::findings::{FindingId, RateKind, curve_line};
use super::probe::{LARGEST_BLOCK_BYTES, Probe, StopReason};
use super::state::{FullLoad, Xray};
use super::statistics::{is_close, median};

/// Each block size is this many times the one before.
const SIZE_FACTOR: u64 = 4;
const MIN_PLATEAU_POINTS: usize = 2;
/// Operations count as split if the device saw more than this many requests for each.
const MIN_REQUESTS_IF_SPLIT: f64 = 1.3;
/// Split operations are at the IOPS cap if their requests per second are this close to it.
const SPLIT_RATE_TOLERANCE: f64 = 0.12;
/// If the second point has between these shares of the rate of the first, it is just off the
/// plateau.
const MIN_NEAR_PLATEAU_SHARE: f64 = 0.85;
const MAX_NEAR_PLATEAU_SHARE: f64 = 0.96;
const IDLE_PROBE_LENGTHS: f64 = 0.5;

/// `op_kind` is `Read` or `Write`.
pub fn examine(xray: &mut Xray<'_>, op_kind: OpKind) -> Result<(), StopReason> {
    if op_kind == OpKind::Write {
        if xray.prober.remaining_write_bytes() == 0 {
            return Err(StopReason::WriteLimitReached);
        }
        if xray.small_reads.has_burst || xray.large_reads.has_burst {
            let reason = "burst credits would build up between the probes and hide a cap";
            xray.findings.add_not_examined(FindingId::WriteCaps, reason);
            return Ok(());
        }
    }
    let mut search = CapSearch { xray, op_kind, points: Vec::new() };
    search.measure_sizes()?;
    let iops_cap = search.find_cap(RateKind::Operations)?;
    if let Some(iops_cap) = iops_cap {
        search.record_iops_cap(iops_cap);
    }
    // A later probe may be cut short by the write limit, and is no evidence on this cap.
    let iops_evidence = search.evidence(RateKind::Operations);
    let bandwidth_cap = search.find_cap(RateKind::Bytes)?;
    let bandwidth_evidence = search.evidence(RateKind::Bytes);

    let crossover_bytes = iops_cap.zip(bandwidth_cap).map(|(iops, bytes_per_s)| bytes_per_s / iops);
    search.report(RateKind::Operations, iops_cap, crossover_bytes, iops_evidence);
    search.report(RateKind::Bytes, bandwidth_cap, crossover_bytes, bandwidth_evidence);
    Ok(())
}

/// The search for the caps on reads, or for those on writes.
struct CapSearch<'x, 'a> {
    xray: &'x mut Xray<'a>,
    op_kind: OpKind,
    points: Vec<SizePoint>,
}

impl CapSearch<'_, '_> {
    fn is_reading(&self) -> bool {
        self.op_kind == OpKind::Read
    }

    /// The longer load from an earlier step that a cap of this kind must have limited too.
    fn earlier_load(&self, rate_kind: RateKind) -> &FullLoad {
        match rate_kind {
            RateKind::Operations if self.is_reading() => &self.xray.small_reads,
            RateKind::Operations => &self.xray.small_writes,
            RateKind::Bytes if self.is_reading() => &self.xray.large_reads,
            RateKind::Bytes => &self.xray.large_writes,
        }
    }

    fn has_iops_cap(&self) -> bool {
        if self.is_reading() { self.xray.has_read_iops_cap } else { self.xray.has_write_iops_cap }
    }

    fn record_iops_cap(&mut self, iops_cap: f64) {
        if self.is_reading() {
            self.xray.has_read_iops_cap = true;
        } else {
            self.xray.has_write_iops_cap = true;
        }
        // If the device splits large operations, the cap on its requests looks like a cap on bytes.
        self.points.retain(|point| {
            let requests = point.measured.requests_per_operation;
            let is_split_and_capped = requests > MIN_REQUESTS_IF_SPLIT
                && is_close(point.measured.iops * requests, iops_cap, SPLIT_RATE_TOLERANCE);
            !is_split_and_capped
        });
    }

    fn has_plateau(&self, rate_kind: RateKind) -> bool {
        plateau(&self.points, rate_kind).len() >= MIN_PLATEAU_POINTS
    }

    /// Measures larger and larger blocks, until the throughput stops growing.
    fn measure_sizes(&mut self) -> Result<(), StopReason> {
        let mut expected_iops = self.earlier_load(RateKind::Operations).measured_iops()?;
        let mut block_bytes = self.xray.small_block_bytes();
        let large_reads = &self.xray.large_reads;
        let known_bytes_per_s = RateKind::Bytes.rate(large_reads.iops, large_reads.block_bytes);
        loop {
            let iops = self.measure_size(block_bytes, expected_iops)?;
            if block_bytes >= LARGEST_BLOCK_BYTES || self.has_plateau(RateKind::Bytes) {
                return Ok(());
            }
            block_bytes = (SIZE_FACTOR * block_bytes).min(LARGEST_BLOCK_BYTES);
            expected_iops =
                (known_bytes_per_s / block_bytes as f64).clamp(iops / SIZE_FACTOR as f64, iops);
        }
    }

    /// Adds or replaces the point of a block size, and returns its IOPS.
    fn measure_size(&mut self, block_bytes: u64, expected_iops: f64) -> Result<f64, StopReason> {
        let name = format!("{}s-{}", self.op_kind.name(), exact_bytes(block_bytes));
        let depth = self.xray.depth_for(expected_iops, block_bytes);
        let probe = Probe::random(&name, self.op_kind, block_bytes, depth);
        let measured = self.xray.prober.measure_rate(probe, expected_iops, 1.0)?;
        self.points.retain(|point| point.block_bytes != block_bytes);
        self.points.push(SizePoint { block_bytes, measured });
        Ok(measured.iops)
    }

    fn find_cap(&mut self, rate_kind: RateKind) -> Result<Option<f64>, StopReason> {
        let earlier_load = self.earlier_load(rate_kind).clone();
        if earlier_load.has_burst {
            // The baseline after a burst is a cap.
            return Ok(Some(rate_kind.rate(earlier_load.iops, earlier_load.block_bytes)));
        }
        self.points.sort_by_key(|point| point.block_bytes);
        if !self.has_plateau(rate_kind) {
            self.measure_one_more_size(rate_kind)?;
        }
        let plateau = plateau(&self.points, rate_kind);
        let [first, .., last] = plateau[..] else { return Ok(None) };
        if !self.is_caused_by_cap(rate_kind, first, last, &earlier_load)? {
            return Ok(None);
        }
        let cap_rate = median(plateau.iter().map(|point| point.rate(rate_kind)));
        // A throttle may let one short probe through, but a rate that is exceeded twice is no cap.
        for point in points_above(&self.points, rate_kind, cap_rate) {
            self.measure_size(point.block_bytes, point.measured.iops)?;
        }
        self.points.sort_by_key(|point| point.block_bytes);
        Ok(points_above(&self.points, rate_kind, cap_rate).is_empty().then_some(cap_rate))
    }

    /// Gives a plateau a second chance. It may end between two of the sizes, or a probe may have
    /// been disturbed.
    fn measure_one_more_size(&mut self, rate_kind: RateKind) -> Result<(), StopReason> {
        let [first, second, ..] = most_capped_first(&self.points, rate_kind)[..] else {
            return Ok(());
        };
        if first.measured.is_cpu_bound {
            return Ok(());
        }
        let first_rate = first.rate(rate_kind);
        let second_rate = second.rate(rate_kind);
        let is_just_off_plateau = second_rate > MIN_NEAR_PLATEAU_SHARE * first_rate
            && second_rate < MAX_NEAR_PLATEAU_SHARE * first_rate;
        let block_bytes = if is_just_off_plateau {
            first.block_bytes.max(second.block_bytes) / 2
        } else if second_rate > first_rate {
            // The first point should have the highest rate, so its probe was probably disturbed.
            first.block_bytes
        } else if rate_kind == RateKind::Operations {
            2 * first.block_bytes
        } else {
            // Below this size, the IOPS of the second point could not reach the first one's rate.
            let plateau_start_bytes = first_rate / second.measured.iops;
            let halfway_bytes = (plateau_start_bytes + first.block_bytes as f64) as u64 / 2;
            halfway_bytes.clamp(first.block_bytes / 2, first.block_bytes / 8 * 7)
        };
        let block_bytes = block_bytes.next_multiple_of(self.xray.small_block_bytes());
        self.measure_size(block_bytes, first.measured.iops)?;
        Ok(())
    }

    /// Decides whether the plateau from `first` to `last` is a cap, or the storage's natural speed.
    fn is_caused_by_cap(
        &mut self,
        rate_kind: RateKind,
        first: SizePoint,
        last: SizePoint,
        earlier_load: &FullLoad,
    ) -> Result<bool, StopReason> {
        let last_size = self.measure_idle_times(last)?;
        if last_size.is_throttled() {
            return Ok(true);
        }

        // Every rate levels off towards its maximum, so equal rates at close sizes prove little.
        let smallest_bytes = first.block_bytes.min(last.block_bytes);
        let largest_bytes = first.block_bytes.max(last.block_bytes);
        let is_wide = largest_bytes >= 2 * smallest_bytes || self.has_iops_cap();
        // Short probes may agree by chance. A cap also held the longer load at this rate, evenly,
        // unless the blocks of that load were too small to reach it.
        let earlier_rate = rate_kind.rate(earlier_load.iops, earlier_load.block_bytes);
        let has_earlier_rate = is_close(earlier_rate, first.rate(rate_kind), SAME_RATE_TOLERANCE);
        let fits_earlier_load = (has_earlier_rate
            && is_even(&earlier_load.iops_each_second, earlier_load.iops))
            || earlier_load.block_bytes < smallest_bytes;
        // Small writes are not sustained. A cap on them is plausible only if reads have one too.
        let has_other_support =
            !earlier_load.iops_each_second.is_empty() || self.xray.has_read_iops_cap;
        if !(is_wide && fits_earlier_load && has_other_support) {
            return Ok(false);
        }

        let first_size = self.measure_idle_times(first)?;
        let is_too_steady = has_earlier_rate
            && is_steadier_than_chance(&earlier_load.iops_each_second, &first_size.idle_times);
        Ok(first_size.is_throttled()
            || first_size.has_different_parallelism(&last_size)
            || is_too_steady)
    }

    fn measure_idle_times(&mut self, point: SizePoint) -> Result<LoadedAndIdle, StopReason> {
        let name = format!("lone-{}s-{}", self.op_kind.name(), exact_bytes(point.block_bytes));
        let probe = Probe::random(&name, self.op_kind, point.block_bytes, 1);
        let idle_times = self.xray.prober.measure_service_times(
            probe,
            point.measured.iops,
            IDLE_PROBE_LENGTHS,
        )?;
        Ok(LoadedAndIdle { loaded: point.measured, idle_times })
    }

    fn evidence(&self, rate_kind: RateKind) -> Curve {
        let op_name = self.op_kind.name();
        let rates =
            self.points.iter().map(|point| (point.block_bytes as f64, point.rate(rate_kind)));
        Curve {
            title: format!("Random {op_name}s at full load, by block size"),
            x_unit: Unit::Bytes,
            y_unit: rate_kind.unit(),
            lines: vec![curve_line(op_name, rates)],
        }
    }

    fn report(
        &mut self,
        rate_kind: RateKind,
        cap_rate: Option<f64>,
        crossover_bytes: Option<f64>,
        evidence: Curve,
    ) {
        match cap_rate {
            Some(rate) => self.report_cap(Cap {
                op_kind: self.op_kind,
                rate_kind,
                rate,
                crossover_bytes,
                also_limits_writes: false,
                evidence,
            }),
            None if self.is_reading() => self.report_no_cap(rate_kind, evidence),
            None => {}
        }
    }

    /// A cap on writes that equals the cap on reads is reported as a part of that finding.
    fn report_cap(&mut self, cap: Cap) {
        if self.is_reading() {
            self.xray.findings.add(cap.to_feature());
            self.xray.read_caps.push(cap);
            return;
        }
        let equal_read_cap = self.xray.read_caps.iter_mut().find(|read_cap| {
            read_cap.rate_kind == cap.rate_kind
                && is_close(read_cap.rate, cap.rate, SAME_RATE_TOLERANCE)
        });
        match equal_read_cap {
            Some(read_cap) => {
                read_cap.also_limits_writes = true;
                read_cap.evidence.lines.extend(cap.evidence.lines);
                self.xray.findings.replace(read_cap.to_feature());
            }
            None => self.xray.findings.add(cap.to_feature()),
        }
    }

    fn report_no_cap(&mut self, rate_kind: RateKind, evidence: Curve) {
        let fastest =
            self.points.iter().max_by(|a, b| a.rate(rate_kind).total_cmp(&b.rate(rate_kind)));
        let Some(fastest) = fastest else { return };
        let cpu_remark = if fastest.measured.is_cpu_bound {
            " At that rate, this machine's CPU was the limit."
        } else {
            ""
        };
        let message = format!(
            "No cap was seen up to {}, the rate that reads of {} reached.{cpu_remark}",
            rate_kind.unit().show(fastest.rate(rate_kind)),
            show_bytes(fastest.block_bytes)
        );
        self.xray.findings.add_absence(cap_id(rate_kind), message, Some(evidence));
    }
}
