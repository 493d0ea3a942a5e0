//! Writes which operations a fio job does, where they go, and at what pace.

use iogauge_core::workload::{MixEntry, OpKind, Pace, Skew, gcd};

use super::{JobWriter, fio_size_text};
use crate::export::translator::{BlockStream, Translator, ops_between_pauses};
use crate::workloads::mix::FULLY_RANDOM_PCT;

/// A stream with more trims than this has nothing else, apart from rounding.
const ONLY_TRIMS_PCT: f64 = 99.99;
/// fio refuses a Zipf exponent of exactly 1.
const NEARLY_ONE: f64 = 1.0001;
const US_PER_S: f64 = 1e6;

/// A stream's reads, writes or trims. It has at least one entry.
#[derive(Debug)]
struct Direction {
    kind: OpKind,
    entries: Vec<MixEntry>,
}

impl Direction {
    fn pct(&self) -> f64 {
        self.entries.iter().map(|entry| entry.pct).sum()
    }

    fn smallest_bytes(&self) -> u64 {
        self.entries.iter().map(|entry| entry.bytes).min().unwrap_or(1)
    }

    fn mean_random_pct(&self) -> f64 {
        self.entries.iter().map(|entry| entry.pct * entry.random_pct).sum::<f64>() / self.pct()
    }

    fn has_several_random_pcts(&self) -> bool {
        self.entries.windows(2).any(|pair| pair[0].random_pct != pair[1].random_pct)
    }
}

impl JobWriter<'_> {
    pub(super) fn add_operations(&mut self, BlockStream { stream, blocks }: BlockStream<'_>) {
        let directions = self.exportable_directions();
        let order = if stream.seeks() { "rand" } else { "" };
        let gap = self.add_stride();
        match &directions[..] {
            [] => return,
            [only] => self.add_option("rw", format!("{order}{}{gap}", only.kind.name())),
            [first, _] if first.kind == OpKind::Write => {
                self.add_option("rw", format!("{order}trimwrite{gap}"))
            }
            _ => {
                self.add_option("rw", format!("{order}rw{gap}"));
                let pcts = self.translator.whole_pcts(directions.iter().map(Direction::pct));
                self.add_option("rwmixread", pcts[0]);
            }
        }
        self.add_block_sizes(&directions);

        let has_sequential_ops = stream.random_pct() < FULLY_RANDOM_PCT;
        if stream.seeks() && has_sequential_ops {
            self.add_per_direction("percentage_random", &directions, |direction, translator| {
                translator.round_random_pct(direction.mean_random_pct()).to_string()
            });
        }
        self.translator.leave_out_if(
            directions.iter().any(Direction::has_several_random_pcts),
            "a different percentage of random I/O for each block size",
        );
        self.translator.leave_out_if(
            directions.len() > 1
                && directions[0].kind == OpKind::Read
                && has_sequential_ops
                && !blocks.split_cursors,
            "one sequential offset that reads and writes share",
        );
        self.add_pace(&directions);
        if stream.seeks() {
            self.add_alignment(&directions);
            self.add_distribution();
            self.add_order();
        }
    }

    /// Writes a value for each direction, or one value if they are equal.
    fn add_per_direction(
        &mut self,
        key: &str,
        directions: &[Direction],
        value_of: impl Fn(&Direction, &mut Translator) -> String,
    ) {
        let mut values = Vec::new();
        for direction in directions {
            values.push(value_of(direction, self.translator));
        }
        values.dedup();
        self.add_option(key, values.join(","));
    }

    /// fio can mix reads and writes, but trims only with nothing else or with their writes.
    fn exportable_directions(&mut self) -> Vec<Direction> {
        let mut kinds = vec![OpKind::Read, OpKind::Write];
        let is_trimwrite =
            self.stream.trims_each_write() && self.stream.pct_of(OpKind::Read) == 0.0;
        if self.stream.pct_of(OpKind::Trim) > ONLY_TRIMS_PCT || is_trimwrite {
            kinds.push(OpKind::Trim);
        } else {
            self.translator.leave_out_if(self.stream.trims(), "trims within a mix");
            self.translator
                .leave_out_if(self.stream.trims_each_write(), "`trim-before-write` beside reads");
        }
        let direction_of = |kind: OpKind| Direction {
            kind,
            entries: self.stream.mix.iter().filter(|entry| entry.op == kind).copied().collect(),
        };
        kinds
            .into_iter()
            .map(direction_of)
            .filter(|direction| !direction.entries.is_empty())
            .collect()
    }

    fn add_block_sizes(&mut self, directions: &[Direction]) {
        if directions.iter().all(|direction| direction.entries.len() == 1) {
            self.add_per_direction("bs", directions, |direction, _| {
                fio_size_text(direction.entries[0].bytes)
            });
            return;
        }
        let has_odd_sizes = |direction: &Direction| {
            direction
                .entries
                .iter()
                .any(|entry| !entry.bytes.is_multiple_of(direction.smallest_bytes()))
        };
        if directions.iter().any(has_odd_sizes) {
            // Without this, fio would round each size down to a multiple of the smallest.
            self.add_switch("bs_unaligned");
        }
        self.add_per_direction("bssplit", directions, |direction, translator| {
            let pcts = translator.whole_pcts(direction.entries.iter().map(|entry| entry.pct));
            let mut sizes = Vec::new();
            for (entry, pct) in direction.entries.iter().zip(pcts) {
                if pct > 0 {
                    sizes.push(format!("{}/{pct}", fio_size_text(entry.bytes)));
                }
            }
            sizes.join(":")
        });
    }

    /// Returns what follows the value of `rw`, which is the gap after each sequential operation.
    fn add_stride(&mut self) -> String {
        let offsets = &self.stream.offsets;
        let Some(stride_bytes) = offsets.stride_bytes else { return String::new() };
        match (offsets.stride_after_bytes, self.stream.only_block_bytes()) {
            _ if self.stream.seeks() => {
                self.translator.leave_out_if(true, "a `stride` beside random I/O")
            }
            (Some(run_bytes), _) => {
                self.add_option("zonemode", "strided");
                self.add_option("zonesize", fio_size_text(run_bytes));
                self.add_option(
                    "zoneskip",
                    fio_size_text(stride_bytes.unsigned_abs().saturating_sub(run_bytes)),
                );
            }
            (None, Some(block_bytes)) => {
                return format!(":{}", stride_bytes.saturating_sub_unsigned(block_bytes));
            }
            (None, None) => {
                self.translator.leave_out_if(true, "a `stride` with several block sizes")
            }
        }
        String::new()
    }

    /// By default, fio aligns each direction to its smallest size.
    fn add_alignment(&mut self, directions: &[Direction]) {
        let stream = self.stream;
        let alignment = |direction: &Direction| {
            direction.entries.iter().map(|entry| stream.alignment_of(entry)).fold(0, gcd)
        };
        for direction in directions {
            let varies = direction
                .entries
                .iter()
                .any(|entry| stream.alignment_of(entry) != alignment(direction));
            self.translator.leave_out_if(varies, "an alignment for each block size");
        }
        let is_default =
            directions.iter().all(|direction| alignment(direction) == direction.smallest_bytes());
        if !is_default {
            self.add_per_direction("blockalign", directions, |direction, _| {
                fio_size_text(alignment(direction))
            });
        }
        if stream.visits_each_block_once() && is_default {
            self.add_option("norandommap", 0);
        } else {
            let feature = "`each-block-once` with these block sizes";
            self.translator.leave_out_if(stream.visits_each_block_once(), feature);
        }
    }

    fn add_pace(&mut self, directions: &[Direction]) {
        let workers = f64::from(self.stream.workers);
        match self.stream.pace {
            Pace::FlatOut | Pace::Follow(_) => {}
            Pace::Rate(ref rate) => {
                self.add_per_direction("rate_iops", directions, |direction, translator| {
                    let iops_per_job = rate.iops * direction.pct() / 100.0 / workers;
                    translator.round("A job's rate", iops_per_job).max(1).to_string()
                });
                if directions.iter().any(|direction| direction.entries.len() > 1)
                    && !rate.arrival.is_poisson()
                {
                    self.translator.add_note(
                        "With `bssplit`, older versions of fio, 3.33 among them, count `rate_iops` \
                         in units of the smallest block, and so run slower.",
                    );
                }
                if rate.arrival.is_poisson() {
                    self.add_option("rate_process", "poisson");
                }
                self.translator.add_note(
                    "fio measures a paced operation's latency from when it was sent, so its \
                     percentiles hide stalls.",
                );
            }
            Pace::Think(think) => {
                self.add_option("thinktime", format!("{:.0}", think.time_s * US_PER_S));
                self.add_option("thinktime_blocks", ops_between_pauses(self.stream, think));
            }
        }
    }

    fn add_order(&mut self) {
        /// fio takes no longer sequence.
        const MAX_SEQUENCE_LENGTH: usize = 64;
        let stream = self.stream;
        let offsets = &stream.offsets;
        if let Some(spare_pct) = offsets.ssd_aging_pct {
            self.add_option("sprandom", 1);
            self.add_option("spr_op", spare_pct / 100.0);
            if let Some(step_count) = offsets.ssd_aging_steps {
                self.add_option("spr_num_regions", step_count);
            }
            let feature = "more or less than one pass of `ssd-aging`";
            self.translator.leave_out_if(stream.lifetime.passes != Some(1), feature);
        }
        if offsets.block_order.is_empty() {
            return;
        }
        let is_simple = stream.mix.len() == 1
            && !stream.has_sequential_ops()
            && stream.working_set.files.is_none()
            && offsets.block_order.len() <= MAX_SEQUENCE_LENGTH;
        if !is_simple {
            let feature = "a `block-order` that is over 64 long, or is for a mix or several files";
            self.translator.leave_out_if(true, feature);
            return;
        }
        let blocks: Vec<String> = offsets.block_order.iter().map(u64::to_string).collect();
        self.add_option("random_distribution", format!("sequence:{}", blocks.join(",")));
        if offsets.block_order_advances {
            self.add_option("random_sequence_stride", 1);
            self.translator.add_note("fio ends the job when the sequence runs past its data.");
        }
    }

    fn add_distribution(&mut self) {
        let distribution = match &self.stream.hot_spots.skew {
            None => return,
            Some(Skew::Zipf(1.0)) => format!("zipf:{NEARLY_ONE}"),
            Some(Skew::Zipf(exponent)) => format!("zipf:{exponent}"),
            Some(Skew::Zones(zones)) => format!("zoned:{}", self.translator.zones_text(zones)),
        };
        self.add_option("random_distribution", distribution);
    }
}
