//! Counts the requests that a command would make, for a dry run.

use iogauge_core::schema::v1::bucket::{Bucket, PlannedRequests, RequestPlan};
use iogauge_core::workload::{ObjectTransfer, OpKind, Stream, Test};
use iogauge_s3::MAX_KEYS_PER_DELETE;

use super::lease::RENEWAL_INTERVAL;
use crate::assignment::Assignment;
use crate::dataset::TreeShape;
use crate::layout::TestLayout;

/// `datasets` are the trees that the store at `store_index` would create.
pub fn plan_requests(
    bucket: &Bucket,
    store_index: usize,
    datasets: &[&Assignment],
    layouts: &[TestLayout],
) -> RequestPlan {
    let is_versioned = bucket.is_versioned == Some(true);
    let mut plan = RequestPlan::default();
    // These are the requests of `preflight`.
    plan.preparation.list = bucket.endpoints.len() as u64 + 2 * u64::from(is_versioned);
    plan.preparation.get = 3;
    plan.preparation.delete = 1 + 2 * u64::from(is_versioned);
    let mut stored_count = 0.0;
    let mut has_parts = false;
    for dataset in datasets {
        let Some(shape) = &dataset.content.tree else { continue };
        plan.preparation.put += 1;
        if dataset.transfer.part_bytes.is_some() {
            has_parts = true;
            plan.preparation.list += 1;
            plan.preparation.delete += 1;
        }
        let object_count = shape.file_count as f64;
        add_ops(&mut plan.preparation, OpKind::Create, object_count, shape, dataset.transfer);
        stored_count += object_count;
    }

    let mut total_s = 0.0;
    for layout in layouts {
        let test = &layout.test;
        total_s += (test.warmup_range() + test.duration_range()).max_s * f64::from(test.repeat);
        for assignment in layout.assignments.iter().filter(|it| it.store_index == store_index) {
            let stream = layout.stream_of(assignment);
            let name = format!("{}.{}", test.name, stream.name);
            match add_stream(&mut plan.load, layout, assignment) {
                Some(new_version_count) if is_versioned => stored_count += new_version_count,
                None if !plan.unknown_streams.contains(&name) => plan.unknown_streams.push(name),
                _ => {}
            }
        }
    }
    plan.load.put += (total_s / RENEWAL_INTERVAL.as_secs_f64()) as u64;

    // The trees and then the manifest are listed and deleted until a listing shows nothing.
    plan.clean_up.post = (stored_count / MAX_KEYS_PER_DELETE as f64).ceil() as u64 + 1;
    let last_listing_count = if is_versioned { 2 } else { 4 };
    plan.clean_up.list = plan.clean_up.post + last_listing_count + u64::from(has_parts);
    plan
}

/// Returns how many versions and delete markers the stream makes, or `None` if its operations
/// cannot be counted.
fn add_stream(
    requests: &mut PlannedRequests,
    layout: &TestLayout,
    assignment: &Assignment,
) -> Option<f64> {
    let stream = layout.stream_of(assignment);
    let shape = assignment.content.tree.as_ref()?;
    let run_count = f64::from(layout.test.repeat);
    let ops = ops_in_one_run(layout, stream)? / target_count(layout, stream);
    let ops_of = |kind: OpKind| ops * stream.pct_of(kind) / 100.0;
    for kind in OpKind::ALL {
        add_ops(requests, kind, ops_of(kind) * run_count, shape, stream.transfer);
    }
    let write_count = ops_of(OpKind::Write) + ops_of(OpKind::Create);
    if stream.content.verify {
        // Each object whose latest operation with all of its data was a write is read back.
        let whole_reads =
            if stream.transfer.range_bytes.is_some() { 0.0 } else { ops_of(OpKind::Read) };
        let visit_count = write_count + whole_reads;
        let object_count = shape.file_count as f64;
        let visited_count = -object_count * (-visit_count / object_count).exp_m1();
        let read_count = visited_count * write_count / visit_count.max(1.0) * run_count;
        add_ops(requests, OpKind::Read, read_count, shape, ObjectTransfer::default());
    }
    Some((write_count + ops_of(OpKind::Delete)) * run_count)
}

fn target_count(layout: &TestLayout, stream: &Stream) -> f64 {
    layout.assignments.iter().filter(|it| layout.stream_of(it).name == stream.name).count() as f64
}

/// The operations of a stream on all of its targets, with the warm-up.
fn ops_in_one_run(layout: &TestLayout, stream: &Stream) -> Option<f64> {
    let test: &Test = &layout.test;
    if let Some(follow) = stream.follow() {
        let leader = test.leader_of(stream)?;
        let followed = leader.mix.iter().filter(|entry| follow.follows(entry.op));
        let followed_share = followed.map(|entry| entry.pct / 100.0).sum::<f64>();
        return Some(ops_in_one_run(layout, leader)? * followed_share * follow.ratio);
    }
    let lifetime = stream.lifetime;
    let amounts = [
        lifetime.ops.map(|ops| ops as f64),
        lifetime.amount_bytes.map(|bytes| bytes as f64 / stream.mean_block_bytes()),
    ];
    let amount_ops = amounts.into_iter().flatten().reduce(f64::min);
    let amount_ops = amount_ops.map(|ops| ops * target_count(layout, stream));
    let delay_s = lifetime.delay_s.unwrap_or(0.0);
    let warmup_s = if delay_s > 0.0 { 0.0 } else { test.warmup_range().max_s };
    let Some(rate_iops) = stream.rate_iops() else {
        return amount_ops.filter(|_| warmup_s == 0.0);
    };
    let test_time_s = (!test.has_unknown_duration()).then(|| test.duration_range().max_s - delay_s);
    let time_s = test_time_s.into_iter().chain(lifetime.duration_s).reduce(f64::min);
    let measured_ops =
        time_s.map(|it| it * rate_iops).into_iter().chain(amount_ops).reduce(f64::min);
    Some(measured_ops?.max(0.0) + warmup_s * rate_iops)
}

fn add_ops(
    requests: &mut PlannedRequests,
    kind: OpKind,
    op_count: f64,
    shape: &TreeShape,
    transfer: ObjectTransfer,
) {
    let total_of = |amount_for_size: &dyn Fn(u64) -> u64| {
        let amounts = shape.file_sizes.iter().map(|it| amount_for_size(it.bytes) as f64 * it.pct);
        (amounts.sum::<f64>() / 100.0 * op_count).round() as u64
    };
    let mut added = PlannedRequests::default();
    let one_each = op_count.round() as u64;
    match kind {
        OpKind::Read => {
            added.get = one_each;
            added.download_bytes = total_of(&|bytes| transfer.read_bytes(bytes));
        }
        OpKind::Write | OpKind::Create => {
            added.put = total_of(&|bytes| transfer.part_count(bytes).unwrap_or(1));
            added.post = total_of(&|bytes| transfer.part_count(bytes).map_or(0, |_| 2));
            added.upload_bytes = total_of(&|bytes| bytes);
        }
        OpKind::Stat => added.head = one_each,
        OpKind::List => added.list = one_each,
        OpKind::Delete => added.delete = one_each,
        OpKind::Rename | OpKind::Flush | OpKind::Commit | OpKind::Trim => {}
    }
    requests.merge(&added);
}
