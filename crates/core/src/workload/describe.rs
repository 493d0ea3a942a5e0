//! A stream's load in words, so that no figure has to stand without its context.

use super::{MixEntry, OpKind, Stream, Test};
use crate::text::counted;
use crate::units::{show_bytes, show_number};

impl Stream {
    /// Sizes, randomness and directions: `4 KiB random reads`.
    pub fn shape(&self) -> String {
        let smallest = self.mix.iter().map(|entry| entry.bytes).min().unwrap_or(0);
        let sizes = match self.largest_block_bytes() {
            largest if largest == smallest => show_bytes(largest),
            largest => format!("{} to {}", show_bytes(smallest), show_bytes(largest)),
        };
        let seeks = |entry: &MixEntry| entry.pct * entry.random_pct / 100.0;
        let access = match self.mix.iter().map(seeks).sum::<f64>() {
            ..0.005 => "sequential".to_owned(),
            99.995.. => "random".to_owned(),
            pct => format!("{}% random", show_number(pct)),
        };
        let kinds: Vec<_> = OpKind::ALL.into_iter().filter(|&k| self.pct_of(k) > 0.0).collect();
        match kinds.as_slice() {
            [only] => format!("{sizes} {access} {}s", only.name()),
            _ => {
                let share = |&k: &OpKind| format!("{}% {}s", show_number(self.pct_of(k)), k.name());
                let shares: Vec<_> = kinds.iter().map(share).collect();
                format!("{sizes} {access} I/O ({})", shares.join(", "))
            }
        }
    }

    /// The shape with the depth, the pace and whatever else changes the figures.
    pub fn describe(&self) -> String {
        let mut parts = vec![format!("{} at depth {}", self.shape(), self.depth)];
        parts.extend((self.workers > 1).then(|| counted(self.workers.into(), "worker")));
        parts.extend(self.rate_iops.map(|rate| format!("paced at {} IOPS", show_number(rate))));
        parts.extend(self.buffered.then(|| "buffered".to_owned()));
        parts.extend(self.write_through.then(|| "write-through".to_owned()));
        parts.extend(self.flush_every.filter(|_| self.writes()).map(|writes| match writes {
            1 => "each write flushed".to_owned(),
            _ => format!("flushed every {writes} writes"),
        }));
        parts.join(", ")
    }
}

impl Test {
    /// A name for a test that was given none: `random-read-4KiB-depth16`.
    pub(super) fn default_name(&self) -> String {
        let [stream] = self.streams.as_slice() else {
            let names: Vec<_> = self.streams.iter().map(|stream| stream.name.as_str()).collect();
            return names.join("+");
        };
        let all = |random_pct: f64| stream.mix.iter().all(|entry| entry.random_pct == random_pct);
        let access = [(0.0, "sequential-"), (100.0, "random-")].into_iter().find(|a| all(a.0));
        let kind = OpKind::ALL.into_iter().find(|&kind| stream.pct_of(kind) > 99.99);
        let size = match stream.largest_block_bytes() {
            bytes if bytes == stream.grain_bytes() => {
                show_bytes(bytes).replace([' ', ','], "") + "-"
            }
            _ => String::new(),
        };
        let (access, kind) = (access.map_or("", |a| a.1), kind.map_or("mixed", OpKind::name));
        format!("{access}{kind}-{size}depth{}", stream.depth)
    }
}
