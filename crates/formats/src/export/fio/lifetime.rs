//! Writes when a fio job starts and ends, and its share of a flow.

use iogauge_core::workload::{Stream, Test, gcd};

use super::{JobWriter, fio_size_text};
use crate::export::translator::{TestTimes, Translator};
use crate::numbers::MS_PER_S;

/// A search among 65,536 depths takes 32 windows, and a few more where fio goes back.
const MAX_SEARCH_WINDOWS: f64 = 40.0;

/// If every stream has an end of its own, a test needs no duration.
pub fn test_times(test: &Test, translator: &mut Translator) -> TestTimes {
    if test.streams().iter().all(|stream| stream.lifetime.has_end()) {
        let duration_s = test.duration_s.unwrap_or(f64::INFINITY);
        TestTimes { warmup_s: test.warmup_s.unwrap_or(0.0), duration_s }
    } else {
        translator.fixed_times(test)
    }
}

fn time_text(seconds: f64) -> String {
    if seconds.fract() == 0.0 {
        seconds.to_string()
    } else {
        format!("{:.0}ms", seconds * MS_PER_S)
    }
}

impl JobWriter<'_> {
    pub(super) fn add_lifetime(&mut self, test: &Test, times: TestTimes) {
        let lifetime = self.stream.lifetime;
        let workers = u64::from(self.stream.workers);
        self.add_option("ramp_time", time_text(times.warmup_s));
        if let Some(delay_s) = lifetime.delay_s {
            self.add_option("startdelay", time_text(delay_s));
        }
        let rest_of_test_s = times.duration_s - lifetime.delay_s.unwrap_or(0.0);
        let runtime_s = lifetime.duration_s.unwrap_or(f64::INFINITY).min(rest_of_test_s);
        if self.stream.latency_target().is_some() {
            // fio's `runtime` would cut the search short, and the job ends by itself after it.
            let window_s = self.stream.depth_search.window_or_default_s();
            self.add_option("runtime", time_text(MAX_SEARCH_WINDOWS * window_s));
        } else if runtime_s.is_finite() {
            self.add_option("runtime", time_text(runtime_s));
        }
        if lifetime.has_amount() {
            self.add_option("time_based", 0);
        }
        let ops = lifetime.ops.map(|ops| ops.div_ceil(workers));
        // Without `io_size`, fio would end after one `size`, whatever `number_ios` says.
        let bytes_of_ops = ops.map(|ops| ops.saturating_mul(self.stream.largest_block_bytes()));
        let mut loops = 1;
        match (lifetime.amount_bytes.map(|bytes| bytes / workers), lifetime.passes) {
            (None, Some(passes)) => {
                loops = passes.into();
                self.add_option("loops", passes);
            }
            (amount_bytes, passes) => {
                self.translator.leave_out_if(passes.is_some(), "`passes` beside an `amount`");
                if let Some(bytes) = amount_bytes.or(bytes_of_ops) {
                    self.add_option("io_size", fio_size_text(bytes));
                }
            }
        }
        if let Some(ops) = ops {
            self.add_option("number_ios", ops.div_ceil(loops));
        }
        let ends_others = |stream: &Stream| stream.lifetime.ends_test || !test.waits_for(stream);
        if ends_others(self.stream) {
            self.add_switch("exitall");
            self.translator.add_note(
                "With `exitall`, any fio job that ends also ends the others of its test.",
            );
        }
        if let Some(weight) = self.stream.weight {
            let all_workers = test.streams().iter().map(|stream| u64::from(stream.workers));
            // fio's weight is for each of the `numjobs`, and must be a whole number.
            let scale = all_workers
                .fold(1, |scale: u64, count| (scale / gcd(scale, count)).saturating_mul(count));
            self.add_option("flow", u64::from(weight).saturating_mul(scale / workers));
        }
    }
}
