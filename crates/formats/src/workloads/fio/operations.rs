//! Reads which operations a fio job does, how large they are, and at what pace it does them.

use iogauge_core::Refusal;
use iogauge_core::workload::{Arrival, MixEntry, Pace, Rate, Stream, Think};

use super::expression::MICROSECOND_S;
use super::values::{DIRECTIONS, JobValues, PerDirection, SplitEntry, parse_split};
use crate::numbers::if_positive;
use crate::workloads::mix::{self, DEFAULT_BLOCK_BYTES, FULLY_RANDOM_PCT, WeightedSize};
use crate::workloads::notes::{ImportNotes, RATE_AND_THINK_TIME};

/// Positions in a [`PerDirection`].
const WRITES: usize = 1;
const TRIMS: usize = 2;

/// A job's reads, writes or trims.
#[derive(Debug)]
struct Direction {
    /// The position of this direction's value in a [`PerDirection`].
    index: usize,
    /// How often this direction occurs, relative to the others.
    weight: f64,
    /// The weights add up to 1.
    sizes: Vec<WeightedSize>,
    random_pct: f64,
}

/// Sets the mix, the alignment and the pace of the stream. Returns whether the alignment lets fio
/// keep its random map.
pub fn apply(
    values: JobValues<'_>,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<bool, Refusal> {
    let mut sizes = read_sizes(values, notes)?;
    let pattern = read_access_pattern(values)?;
    if pattern.trims_each_write() && pattern.is_random {
        // Each random write takes the size of its trim.
        sizes[WRITES] = sizes[TRIMS].clone();
    }
    let min_bytes = sizes.each_ref().map(|sizes| smallest_bytes(sizes));
    let mut directions = read_used_directions(values, &pattern, sizes)?;
    apply_rates(values, &mut directions, stream, notes)?;

    let mut entries = Vec::new();
    for direction in &directions {
        entries.extend(direction.sizes.iter().map(|size| MixEntry {
            op: DIRECTIONS[direction.index],
            bytes: size.bytes,
            pct: direction.weight * size.weight,
            random_pct: direction.random_pct,
        }));
    }
    stream.mix = mix::normalize(entries);
    stream.trim_before_write = pattern.trims_each_write() && stream.has_a_trim_for_each_write();
    if pattern.trims_each_write() && !stream.trim_before_write {
        let reason = "iogauge pairs trims and writes only if they have the same sizes and rates";
        values.job.report_unmapped("rw", reason, notes);
    }
    // fio keeps a separate sequential offset for each direction.
    let split_cursors =
        directions.len() > 1 && !stream.trim_before_write && stream.random_pct() < FULLY_RANDOM_PCT;
    if let Some(blocks) = stream.blocks_mut() {
        blocks.split_cursors = split_cursors;
    }

    let mut stated =
        values.read_numbers_per_direction("blockalign", "4k", |text| values.parse_size(text))?;
    if stream.trim_before_write {
        stated[WRITES] = stated[TRIMS];
    }
    let alignments: PerDirection<u64> = std::array::from_fn(|index| {
        stated[index].and_then(if_positive).map_or(min_bytes[index], |bytes| bytes as u64)
    });
    mix::set_alignments(stream, |entry| {
        let index = DIRECTIONS.iter().position(|kind| *kind == entry.op);
        alignments[index.unwrap_or(0)]
    });
    apply_think_time(values, stream, notes)?;
    Ok(alignments == min_bytes)
}

fn smallest_bytes(sizes: &[WeightedSize]) -> u64 {
    sizes.iter().map(|size| size.bytes).min().unwrap_or(1)
}

fn read_used_directions(
    values: JobValues<'_>,
    pattern: &AccessPattern,
    sizes: PerDirection<Vec<WeightedSize>>,
) -> Result<Vec<Direction>, Refusal> {
    let random_pcts = read_random_pcts(values)?;

    let mut directions = Vec::new();
    for (index, sizes) in sizes.into_iter().enumerate() {
        let weight = pattern.direction_pcts[index];
        let random_pct = if pattern.is_random {
            random_pcts[index].unwrap_or(100.0) / pattern.ops_per_seek
        } else {
            0.0
        };
        if weight > 0.0 {
            directions.push(Direction { index, weight, sizes, random_pct });
        }
    }
    Ok(directions)
}

/// `bssplit` wins over `bsrange`, which wins over `bs`.
fn read_sizes(
    values: JobValues<'_>,
    notes: &mut ImportNotes,
) -> Result<PerDirection<Vec<WeightedSize>>, Refusal> {
    let parse_bytes = |text: &str| values.parse_size(text).filter(|&bytes| bytes >= 1.0);
    let mut splits = values.read_per_direction("bssplit", "4k/60:64k/40", |text| {
        Some(split_sizes(&parse_split(text, parse_bytes)?))
    })?;
    let ranges = values.read_per_direction("bsrange", "4k-64k", |text| {
        let (first, second) = text.split_once(['-', ':'])?;
        let first_bytes = parse_bytes(first)? as u64;
        let second_bytes = parse_bytes(second)? as u64;
        Some(range_sizes(first_bytes.min(second_bytes), first_bytes.max(second_bytes)))
    })?;
    if !values.is_switched_on("bs_unaligned")? {
        splits.iter_mut().flatten().for_each(|sizes| round_to_smallest(sizes, notes));
    } else if ranges.iter().flatten().any(|sizes| sizes.len() > 1) {
        let reason = "iogauge uses only multiples of the smallest size in a `bsrange`";
        values.job.report_unmapped("bs_unaligned", reason, notes);
    }
    let single_sizes = values.read_numbers_per_direction("bs", "4k", parse_bytes)?;
    Ok(std::array::from_fn(|index| {
        let single_bytes = single_sizes[index].map_or(DEFAULT_BLOCK_BYTES, |bytes| bytes as u64);
        let listed_sizes = splits[index].clone().or(ranges[index].clone());
        mix::normalize_weights(listed_sizes.unwrap_or_else(|| WeightedSize::only(single_bytes)))
    }))
}

/// If the percentages add up to less than 100, fio gives the rest to the largest of them.
fn split_sizes(entries: &[SplitEntry]) -> Vec<WeightedSize> {
    let to_size =
        |entry: &SplitEntry| WeightedSize { bytes: entry.value as u64, weight: entry.pct };
    let mut sizes: Vec<WeightedSize> = entries.iter().map(to_size).collect();
    let remaining_pct = 100.0 - entries.iter().map(|entry| entry.pct).sum::<f64>();
    if let Some(commonest) = sizes.iter_mut().max_by(|a, b| a.weight.total_cmp(&b.weight)) {
        commonest.weight += remaining_pct;
    }
    sizes
}

/// fio picks among the multiples of the smallest size, and cuts one that is too large.
fn range_sizes(min_bytes: u64, max_bytes: u64) -> Vec<WeightedSize> {
    let mut sizes = mix::size_range(min_bytes, max_bytes, min_bytes);
    let remainder_bytes = max_bytes % min_bytes;
    if remainder_bytes > 0 {
        let weight = remainder_bytes as f64 / min_bytes as f64;
        sizes.push(WeightedSize { bytes: max_bytes, weight });
    }
    sizes
}

fn round_to_smallest(sizes: &mut [WeightedSize], notes: &mut ImportNotes) {
    let min_bytes = smallest_bytes(sizes);
    for size in sizes.iter_mut().filter(|size| !size.bytes.is_multiple_of(min_bytes)) {
        size.bytes -= size.bytes % min_bytes;
        notes.add_note(
            "Without `bs_unaligned`, fio rounds each size in `bssplit` down to a multiple of the \
             smallest, and so does iogauge here.",
        );
    }
}

/// The meaning of the option `rw`.
#[derive(Debug)]
struct AccessPattern {
    direction_pcts: PerDirection<f64>,
    is_random: bool,
    /// The number after the colon in `randread:8`.
    ops_per_seek: f64,
}

impl AccessPattern {
    fn trims_each_write(&self) -> bool {
        self.direction_pcts[WRITES] > 0.0 && self.direction_pcts[TRIMS] > 0.0
    }
}

fn read_access_pattern(values: JobValues<'_>) -> Result<AccessPattern, Refusal> {
    let read_pct = if values.job.overrides("rwmixwrite", "rwmixread") {
        values.read_pct("rwmixwrite")?.map(|write_pct| 100.0 - write_pct)
    } else {
        values.read_pct("rwmixread")?
    };
    let read_pct = read_pct.unwrap_or(50.0);
    let pattern = values.read("rw", "randread, write or randrw", |text| {
        let (name, modifier) = text.split_once(':').unwrap_or((text, "1"));
        let direction_pcts = match name.trim_start_matches("rand") {
            "read" => [100.0, 0.0, 0.0],
            "write" => [0.0, 100.0, 0.0],
            "trim" => [0.0, 0.0, 100.0],
            "rw" | "readwrite" => [read_pct, 100.0 - read_pct, 0.0],
            "trimwrite" => [0.0, 50.0, 50.0],
            _ => return None,
        };
        let is_random = name.starts_with("rand");
        // In sequential I/O, the number is a gap, which `offsets` reads.
        let ops_per_seek = if is_random { if_positive(values.parse_size(modifier)?)? } else { 1.0 };
        Some(AccessPattern { direction_pcts, is_random, ops_per_seek })
    })?;
    let sequential_reads =
        AccessPattern { direction_pcts: [100.0, 0.0, 0.0], is_random: false, ops_per_seek: 1.0 };
    Ok(pattern.unwrap_or(sequential_reads))
}

fn read_random_pcts(values: JobValues<'_>) -> Result<PerDirection<Option<f64>>, Refusal> {
    if values.job.overrides("percentage_sequential", "percentage_random") {
        let parse_rest = |text: &str| Some(100.0 - values.parse_pct(text)?);
        values.read_numbers_per_direction("percentage_sequential", "85", parse_rest)
    } else {
        values.read_numbers_per_direction("percentage_random", "85", |text| values.parse_pct(text))
    }
}

/// If every direction has a rate, the stream gets their sum, and the rates become the weights.
fn apply_rates(
    values: JobValues<'_>,
    directions: &mut [Direction],
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    let limits = RateLimits::read(values)?;
    let iops_per_job: Vec<f64> =
        directions.iter().filter_map(|direction| limits.iops(direction)).collect();
    if iops_per_job.is_empty() {
        return Ok(());
    }
    if iops_per_job.len() < directions.len() {
        for key in ["rate", "rate_iops"] {
            let reason = "it limits only one direction, so iogauge limits neither";
            values.job.report_unmapped(key, reason, notes);
        }
        return Ok(());
    }

    if directions.len() > 1 {
        notes.add_note(
            "fio limits reads and writes separately, so their rates decide the mix, and \
             `rwmixread` does not.",
        );
    }
    notes.add_note(
        "With a rate, iogauge measures latency from when an operation was due, but fio measures it \
         from when it was sent. So a stall shows in iogauge's latency and not in fio's.",
    );
    let total_iops = iops_per_job.iter().sum::<f64>() * f64::from(stream.workers);
    let rate = Rate::new(mix::round_to_millionths(total_iops));
    stream.pace = Pace::Rate(Rate { arrival: limits.arrival, ..rate });
    for (direction, iops) in directions.iter_mut().zip(iops_per_job) {
        direction.weight = iops;
    }
    Ok(())
}

#[derive(Debug)]
struct RateLimits {
    iops: PerDirection<Option<f64>>,
    bytes_per_s: PerDirection<Option<f64>>,
    arrival: Arrival,
    has_split_sizes: bool,
}

impl RateLimits {
    fn read(values: JobValues<'_>) -> Result<RateLimits, Refusal> {
        let parse_rate = |text: &str| values.parse_size(text);
        let parse_arrival = |text: &str| match text {
            "linear" => Some(Arrival::Uniform),
            "poisson" => Some(Arrival::Poisson),
            _ => None,
        };
        Ok(RateLimits {
            iops: values.read_numbers_per_direction("rate_iops", "500", parse_rate)?,
            bytes_per_s: values.read_numbers_per_direction("rate", "10m", parse_rate)?,
            arrival: values.read("rate_process", "poisson", parse_arrival)?.unwrap_or_default(),
            has_split_sizes: values.job.raw_value("bssplit").is_some(),
        })
    }

    /// The rate that one job would reach in one direction, or `None` if it has no limit.
    ///
    /// fio turns `rate_iops` into bytes a second by the smallest block size. It turns that back
    /// by the same size only with Poisson arrivals or with `bssplit`. In all other cases it paces
    /// the bytes, so the mean size decides the number of operations.
    fn iops(&self, direction: &Direction) -> Option<f64> {
        let min_bytes = smallest_bytes(&direction.sizes) as f64;
        let stated_bytes_per_s = self.bytes_per_s[direction.index];
        let bytes_per_s = match stated_bytes_per_s.and_then(if_positive) {
            Some(bytes_per_s) => bytes_per_s,
            None => self.iops[direction.index]? * min_bytes,
        };
        let paces_operations =
            self.arrival.is_poisson() || (stated_bytes_per_s.is_none() && self.has_split_sizes);
        let bytes_per_op =
            if paces_operations { min_bytes } else { mix::mean_bytes(&direction.sizes) };
        if_positive(bytes_per_s / bytes_per_op)
    }
}

fn apply_think_time(
    values: JobValues<'_>,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    let Some(time_s) = values.read_seconds("thinktime", MICROSECOND_S)? else { return Ok(()) };
    if stream.is_paced() {
        values.job.report_unmapped("thinktime", RATE_AND_THINK_TIME, notes);
    } else {
        let burst_ops = values.read_count("thinktime_blocks")?.or(Some(1));
        stream.pace = Pace::Think(Think { time_s, burst_ops });
    }
    Ok(())
}
