//! blkparse's default output.

use std::collections::HashMap;

use iogauge_core::Refusal;
use iogauge_core::observe::Io;
use iogauge_core::workload::OpKind;

use super::{Summary, Taker, scaled};
use crate::Input;

const VIEWS: [&str; 3] = [
    "requests as they were queued (Q)",
    "requests as they were dispatched (D), after merging",
    "requests as they completed (C), after merging",
];
const MOST_IN_FLIGHT: usize = 1 << 16;

/// Dispatch times by sector, and the number and sum of the latencies.
type Timing = (HashMap<u64, u64>, u64, f64);

pub fn read(
    mut input: Input<'_>,
    summary: &mut Summary,
    take: &mut Taker<'_>,
) -> Result<(), Refusal> {
    let (name, mut timings) = (input.name.clone(), Vec::<Timing>::new());
    input.lines(|number, line, is_open| {
        let mut words = line.split_ascii_whitespace();
        let (Some(device), Some(time), Some(action)) = (words.next(), words.nth(2), words.nth(1))
        else {
            return Ok(true);
        };
        let Some(rank) = ["Q", "D", "C"]
            .iter()
            .position(|own| *own == action)
            .filter(|_| device.starts_with(|c: char| c.is_ascii_digit()))
        else {
            return Ok(true);
        };
        let Some((io, flushes_first)) =
            event(time, words).filter(|_| line.trim_end().ends_with(']'))
        else {
            return summary.damaged(&name, number, line, is_open);
        };
        let Some(disk) = summary.disk(device, (rank as u8, VIEWS[rank])) else { return Ok(true) };
        if let Some((sector, at_ns)) =
            io.and_then(|io| io.offset.zip(io.at_ns)).filter(|_| rank > 0)
        {
            let first = summary.disks.iter().position(|own| own.name == device).unwrap_or(disk);
            timings.resize(timings.len().max(first + 1), Timing::default());
            time_it(&mut timings[first], rank == 1, sector, at_ns);
        }
        let flush = flushes_first.then(|| Io::new(OpKind::Flush, scaled(time, 9), None, 0));
        Ok(flush.into_iter().chain(io).all(|io| take(disk, io)))
    })?;
    let timed = summary.disks.iter().zip(&timings).filter(|(_, timing)| timing.1 > 0);
    summary.latencies_ns = timed
        .map(|(disk, (_, count, sum_ns))| (disk.name.clone(), sum_ns / *count as f64))
        .collect();
    Ok(())
}

fn time_it((flying, count, sum_ns): &mut Timing, is_start: bool, sector: u64, at_ns: u64) {
    if is_start {
        if flying.len() >= MOST_IN_FLIGHT {
            flying.clear();
        }
        flying.insert(sector, at_ns);
    } else if let Some(start_ns) = flying.remove(&sector) {
        (*count, *sum_ns) = (*count + 1, *sum_ns + at_ns.saturating_sub(start_ns) as f64);
    }
}

/// The transfer, if there is one, and whether a flush comes before it.
fn event<'a>(time: &str, mut words: impl Iterator<Item = &'a str>) -> Option<(Option<Io>, bool)> {
    let (at_ns, flags) = (scaled(time, 9)?, words.next()?);
    let (sector, plus, sectors) = (words.next()?, words.next(), words.next());
    let (offset, bytes) = match plus.zip(sectors) {
        Some(("+", sectors)) => (
            sector.parse::<u64>().ok()?.checked_mul(512)?,
            u64::from(sectors.parse::<u32>().ok()?) * 512,
        ),
        _ => (0, 0),
    };
    Some(Io::of_request(flags.as_bytes(), at_ns, offset, bytes))
}
