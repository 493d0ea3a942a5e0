//! Joins the signs of one stall, which arrive from several streams and at different times.

use std::collections::BTreeSet;
use std::ops::Range;

/// Waits that are closer together than this belong to one stall. The time of a wait is known only
/// to about the tenth of a second in which a runner looks at it.
const MIN_GAP_NS: u64 = 200_000_000;
/// The times of a wait and of its later record may differ by this much.
const MIN_UNCOUNTED_NS: u64 = 50_000_000;

#[derive(Debug, Clone, Default)]
pub struct OpenStall {
    /// Counts from 1.
    pub number: u64,
    /// It ends at the last time at which the storage was seen to be stalled.
    pub span_ns: Range<u64>,
    pub errors: u64,
    pub stalled_streams: BTreeSet<usize>,
    /// Samples have counted the operations that were due up to this time. It is before the end of
    /// the stall if they still wait, or if the probe's run was over and issued no more.
    pub counted_until_ns: u64,
    /// Whether the probe has lost track of its operations, because a run failed or hung.
    pub has_broken_probe: bool,
    /// After that, the streams that have yet to complete an operation.
    pub unproven_streams: BTreeSet<usize>,
    pub has_reported_outage: bool,
}

impl OpenStall {
    pub fn duration_ns(&self) -> u64 {
        self.span_ns.end - self.span_ns.start
    }

    /// The time at the end of the stall whose operations are in no sample.
    pub fn uncounted_wait_ns(&self) -> u64 {
        if self.has_broken_probe {
            return self.duration_ns();
        }
        let wait_ns = self.span_ns.end.saturating_sub(self.counted_until_ns);
        if wait_ns < MIN_UNCOUNTED_NS { 0 } else { wait_ns.min(self.duration_ns()) }
    }

    /// Whether the storage was seen to work after this stall, if it was not stalled at `time_ns`.
    fn is_over_at(&self, time_ns: u64) -> bool {
        self.unproven_streams.is_empty() && time_ns >= self.span_ns.end + MIN_GAP_NS
    }
}

#[derive(Debug, Default)]
pub struct StallTracker {
    pub open: Option<OpenStall>,
    /// This includes the open stall.
    pub count: u64,
    last_end_ns: Option<u64>,
    ended_total_ns: u64,
    ended_longest_ns: Option<u64>,
}

impl StallTracker {
    /// Whether a wait is only the late record of a stall that has been closed.
    pub fn has_counted(&self, wait_ns: &Range<u64>) -> bool {
        self.last_end_ns
            .is_some_and(|end_ns| wait_ns.start <= end_ns && wait_ns.end < end_ns + MIN_GAP_NS)
    }

    /// Closes and returns the open stall if it had ended well before `time_ns`.
    pub fn close_before(&mut self, time_ns: u64) -> Option<OpenStall> {
        if self.open.as_ref()?.is_over_at(time_ns) { self.close() } else { None }
    }

    pub fn close(&mut self) -> Option<OpenStall> {
        let stall = self.open.take()?;
        self.last_end_ns = Some(stall.span_ns.end);
        self.ended_total_ns += stall.duration_ns();
        self.ended_longest_ns = self.ended_longest_ns.max(Some(stall.duration_ns()));
        Some(stall)
    }

    /// Adds a wait to the open stall, or opens one.
    pub fn add(&mut self, wait_ns: Range<u64>) -> &mut OpenStall {
        let start_ns = wait_ns.start.max(self.last_end_ns.unwrap_or(0)).min(wait_ns.end);
        if self.open.is_none() {
            self.count += 1;
        }
        let stall = self.open.get_or_insert_with(|| OpenStall {
            number: self.count,
            span_ns: start_ns..wait_ns.end,
            ..OpenStall::default()
        });
        stall.span_ns = stall.span_ns.start.min(start_ns)..stall.span_ns.end.max(wait_ns.end);
        stall
    }

    pub fn total_ns(&self) -> u64 {
        self.ended_total_ns + self.open.as_ref().map_or(0, OpenStall::duration_ns)
    }

    pub fn longest_ns(&self) -> Option<u64> {
        self.ended_longest_ns.max(self.open.as_ref().map(OpenStall::duration_ns))
    }
}
