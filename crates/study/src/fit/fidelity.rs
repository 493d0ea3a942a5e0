//! The original beside its copy.

use iogauge_core::observe::{Fidelity, Observed};
use iogauge_core::units::{MIB, exact_bytes};

use super::Fit;

type Property = (&'static str, fn(&Observed) -> Option<f64>);

const PROPERTIES: [Property; 10] = [
    ("total_iops", |own| own.total_iops),
    ("read_pct", |own| own.read_pct),
    ("bytes_per_read", |own| own.bytes_per_read),
    ("bytes_per_write", |own| own.bytes_per_write),
    ("random_pct", |own| own.random_pct),
    ("flushes_per_s", |own| own.flushes_per_s),
    ("burstiness", |own| own.burstiness),
    ("depth", |own| own.depth),
    ("working_set_bytes", |own| own.working_set_bytes.map(|bytes| bytes as f64)),
    ("hottest_tenth_pct", |own| own.hottest_tenth_pct),
];

pub fn fidelity(original: &Fit, copy: &Fit) -> Vec<Fidelity> {
    let plain = PROPERTIES
        .iter()
        .map(|(name, of)| ((*name).to_owned(), of(&original.observed), of(&copy.observed)));
    let whole = original.observed.working_set_bytes.unwrap_or(0).min(1 << 60).next_power_of_two();
    let sizes = [64, 16, 4, 1].into_iter().map(|parts| whole / parts).filter(|bytes| *bytes >= MIB);
    let hits = sizes.map(|bytes| {
        let [original, copy] = [original, copy].map(|fit| fit.reuse.as_ref()?.hit_pct(bytes));
        (format!("cache_{}_hit_pct", exact_bytes(bytes)), original, copy)
    });
    let row = |(name, original, copy): (String, Option<f64>, Option<f64>)| {
        let error = |(from, to): (f64, f64)| {
            if name.ends_with("_pct") || from == to {
                Some(to - from)
            } else {
                (from > 0.0).then(|| 100.0 * (to / from - 1.0))
            }
        };
        Fidelity { error_pct: original.zip(copy).and_then(error), name, original, copy }
    };
    plain.chain(hits).filter(|row| row.1.is_some()).map(row).collect()
}
