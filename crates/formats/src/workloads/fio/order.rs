//! Reads the options that give a fio job's random offsets an order: a sequence, or SPRandom.

use iogauge_core::Refusal;
use iogauge_core::workload::{DEFAULT_SSD_AGING_STEPS, MAX_SSD_AGING_STEPS, Stream};

use super::values::JobValues;
use super::working_set::Region;
use crate::numbers::parse_decimal;
use crate::workloads::mix::round_to_millionths;
use crate::workloads::notes::ImportNotes;

const DISTRIBUTION_KEY: &str = "random_distribution";
/// fio takes no longer sequence.
const MAX_SEQUENCE_LENGTH: usize = 64;
const DEFAULT_SPARE_SHARE: f64 = 0.15;

/// The stream must have its offsets and its amount already.
pub fn apply(
    values: JobValues<'_>,
    region: &Region,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    if values.is_switched_on("sprandom")? {
        apply_sprandom(values, stream, notes)
    } else {
        apply_sequence(values, region, stream, notes)
    }
}

fn apply_sequence(
    values: JobValues<'_>,
    region: &Region,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    let blocks =
        values.read(DISTRIBUTION_KEY, "sequence:2,0,1", parse_sequence)?.unwrap_or_default();
    if blocks.is_empty() || !stream.seeks() {
        return Ok(());
    }
    let advances = values.is_switched_on("random_sequence_stride")?;
    // fio counts the operations of each direction apart, sequential ones included, and it takes
    // turns among the files.
    let is_simple = stream.mix.len() == 1
        && !stream.has_sequential_ops()
        && stream.step_bytes() == stream.largest_block_bytes()
        && stream.working_set.files.is_none()
        && (stream.workers == 1 || values.job.raw_value("offset_increment").is_none());
    if !is_simple {
        let reason = "iogauge follows a sequence only for random operations of one kind and size, \
                      in one file; here it spreads them evenly";
        values.job.report_unmapped(DISTRIBUTION_KEY, reason, notes);
        return Ok(());
    }
    if advances && !ends_within_data(&blocks, region, stream) {
        let reason =
            "fio ends the job when the sequence runs past its data, but iogauge starts again";
        values.job.report_unmapped("random_sequence_stride", reason, notes);
    }
    if values.read_count("loops")?.is_some_and(|loops| loops > 1) {
        let reason = "iogauge does not start a sequence again with each loop";
        values.job.report_unmapped("loops", reason, notes);
    }
    stream.offsets.block_order = blocks;
    stream.offsets.block_order_advances = advances;
    Ok(())
}

/// The list is empty for any other distribution.
fn parse_sequence(text: &str) -> Option<Vec<u64>> {
    let Some(list) = text.strip_prefix("sequence") else { return Some(Vec::new()) };
    let numbers = list.strip_prefix(':')?.split(',').map(|word| word.trim().parse::<u32>().ok());
    let blocks: Vec<u64> = numbers.map(|number| number.map(u64::from)).collect::<Option<_>>()?;
    (blocks.len() <= MAX_SEQUENCE_LENGTH).then_some(blocks)
}

/// Whether the job has done its amount before a round of the sequence reaches past its data.
fn ends_within_data(blocks: &[u64], region: &Region, stream: &Stream) -> bool {
    let Some(size_bytes) = region.bytes_per_worker else { return false };
    let block_bytes = stream.largest_block_bytes();
    let block_count = size_bytes / block_bytes;
    let workers = u64::from(stream.workers);
    let lifetime = stream.lifetime;
    let limits_ops = [
        lifetime.amount_bytes.map(|bytes| (bytes / workers).div_ceil(block_bytes)),
        lifetime.ops.map(|ops| ops / workers),
        lifetime.passes.map(|passes| block_count.saturating_mul(passes.into())),
    ];
    let Some(op_count) = limits_ops.into_iter().flatten().min() else { return false };
    let length = blocks.len() as u64;
    let last_base_block = op_count.saturating_sub(1) / length * length;
    blocks.iter().all(|block| last_base_block.saturating_add(*block) < block_count)
}

fn apply_sprandom(
    values: JobValues<'_>,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    let job = values.job;
    let parse_share = |text: &str| parse_decimal(text).filter(|share| (0.0..=1.0).contains(share));
    let spare_share = values.read("spr_op", "0.15", parse_share)?.unwrap_or(DEFAULT_SPARE_SHARE);
    let step_count = values.read_count("spr_num_regions")?.unwrap_or(DEFAULT_SSD_AGING_STEPS);
    let mut aging = stream.clone();
    aging.offsets.each_block_once = false;
    let is_one_pass = aging.lifetime.passes == Some(1) && aging.working_set.files.is_none();
    if !aging.can_age_ssd() || !is_one_pass {
        let reason = "iogauge does this for one job that makes one pass of random writes of one \
                      size over one file";
        job.report_unmapped("sprandom", reason, notes);
        return Ok(());
    }
    if spare_share < 0.01 || !(2..=MAX_SSD_AGING_STEPS).contains(&step_count) {
        let reason = "iogauge needs an `spr_op` of 0.01 or more, and 2 to 100,000 regions";
        job.report_unmapped("sprandom", reason, notes);
        return Ok(());
    }
    if values.read_large_count("spr_cs")?.is_some() {
        let reason = "iogauge writes a region's stale blocks again at once, and not a region later";
        job.report_unmapped("spr_cs", reason, notes);
    }
    aging.offsets.ssd_aging_pct = Some(round_to_millionths(100.0 * spare_share));
    aging.offsets.ssd_aging_steps = (step_count != DEFAULT_SSD_AGING_STEPS).then_some(step_count);
    *stream = aging;
    Ok(())
}
