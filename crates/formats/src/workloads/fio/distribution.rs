//! Reads how a fio job spreads its random operations.

use iogauge_core::Refusal;
use iogauge_core::workload::{Skew, Stream, Zone};

use super::values::{JobValues, parse_split};
use super::working_set::Region;
use crate::numbers::parse_decimal;
use crate::workloads::mix;
use crate::workloads::notes::ImportNotes;

const DEFAULT_ZIPF_EXPONENT: f64 = 1.1;

/// The meaning of the option `random_distribution`.
#[derive(Debug)]
enum Distribution {
    Uniform,
    Skewed(Skew),
    Unmapped { reason: &'static str },
}

pub fn apply(
    values: JobValues<'_>,
    region: &Region,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    const KEY: &str = "random_distribution";
    let parse = |text: &str| parse_distribution(text, values, region.bytes_per_worker);
    let distribution = values.read(KEY, "zipf:1.2 or zoned:90/10:10/90", parse)?;
    if !stream.seeks() {
        return Ok(());
    }
    match distribution {
        Some(Distribution::Skewed(skew)) => stream.hot_spots.skew = Some(skew),
        Some(Distribution::Unmapped { reason }) => values.job.report_unmapped(KEY, reason, notes),
        Some(Distribution::Uniform) | None => {}
    }
    Ok(())
}

fn parse_distribution(
    text: &str,
    values: JobValues<'_>,
    size_bytes: Option<u64>,
) -> Option<Distribution> {
    let (name, parameters) = text.split_once(':').unwrap_or((text, ""));
    Some(match name {
        // `order` reads a sequence.
        "random" | "sequence" => Distribution::Uniform,
        "zipf" if parameters.is_empty() => Distribution::Skewed(Skew::Zipf(DEFAULT_ZIPF_EXPONENT)),
        "zipf" => Distribution::Skewed(Skew::Zipf(parse_decimal(parameters.split(':').next()?)?)),
        "zoned" | "zoned_abs" if parameters.contains(',') => {
            Distribution::Unmapped { reason: "in iogauge, all directions have the same zones" }
        }
        "zoned" => {
            let entries = parse_split(parameters, parse_decimal)?.into_iter();
            let zones = entries.map(|entry| Zone { io_pct: entry.value, space_pct: entry.pct });
            Distribution::Skewed(mix::zoned_skew(zones)?)
        }
        "zoned_abs" => match parse_zones_in_bytes(parameters, values, size_bytes) {
            Some(skew) => Distribution::Skewed(skew),
            None => {
                Distribution::Unmapped { reason: "the zones need a `size` that holds them all" }
            }
        },
        "pareto" | "normal" | "gauss" => Distribution::Unmapped {
            reason: "iogauge has only zones and Zipf, so it spreads the random I/O evenly",
        },
        _ => return None,
    })
}

/// Reads `90/10m:10/90m`.
fn parse_zones_in_bytes(
    text: &str,
    values: JobValues<'_>,
    size_bytes: Option<u64>,
) -> Option<Skew> {
    let total_bytes = size_bytes?;
    let mut zones = Vec::new();
    for zone in text.split(':') {
        let (io_pct, bytes) = zone.split_once('/')?;
        let space_pct = 100.0 * values.parse_size(bytes)? / total_bytes as f64;
        zones.push(Zone { io_pct: parse_decimal(io_pct)?, space_pct });
    }
    mix::zoned_skew(zones)
}
