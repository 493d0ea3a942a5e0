//! The sentences of the checks on the load that ran, and on iogauge as the generator of that load.

use super::phrases::{show_pct, subject};
use crate::judge::reason::{
    Depth, DepthReason, GeneratorReason, NumaReason, RateReason, RealisticReason, StreamName,
    WorkerCpu,
};
use crate::text::listed;
use crate::units::{show_bytes, show_ns, show_number};

pub fn depth_held(reason: &DepthReason) -> String {
    match reason {
        DepthReason::NothingCompleted { stream } => format!(
            "{} completed no operation, so its queue depth was not measured.",
            subject(stream)
        ),
        DepthReason::Held { stream, depth } => format!("{}.", compare_depths(stream, depth)),
        DepthReason::CpuBound { stream, depth } => format!(
            "{}. Operations completed so quickly that the CPUs could not keep the queue full.",
            compare_depths(stream, depth)
        ),
        DepthReason::NotRefilled { stream, depth } => format!(
            "{}. iogauge could not refill the queue fast enough. Add `workers`, and lower the \
             `depth` of each.",
            compare_depths(stream, depth)
        ),
        DepthReason::TooFewOperations { stream, depth } => format!(
            "{}. It ended after too few operations to keep such a queue full. Let it do more I/O.",
            compare_depths(stream, depth)
        ),
        DepthReason::Synchronous { stream, depth, synchronous_pct } => format!(
            "{}. But Windows finished {} of the operations within the call that started them, so \
             the storage got them one at a time. Use `--engine threads`.",
            compare_depths(stream, depth),
            show_pct(*synchronous_pct)
        ),
        DepthReason::TrimsSerialized { stream, depth } => format!(
            "{}. But Linux passes trims to the storage one at a time, so the queue depth at the \
             storage is not known.",
            compare_depths(stream, depth)
        ),
        DepthReason::Inconsistent { stream, depth, implied_depth_ops } => format!(
            "{}. But IOPS times the mean service time gives a depth of {}, and the two should be \
             equal. Repeat the run.",
            compare_depths(stream, depth),
            show_number(*implied_depth_ops)
        ),
    }
}

fn compare_depths(stream: &StreamName, depth: &Depth) -> String {
    format!(
        "{} had a mean queue depth of {}, and {} was requested",
        subject(stream),
        show_number(depth.achieved_depth_ops),
        show_number(depth.requested_depth_ops)
    )
}

pub fn rate_held(reason: &RateReason) -> String {
    match reason {
        RateReason::NeverStarted { stream } => {
            format!("{} had not started when the run ended.", subject(stream))
        }
        RateReason::Held { stream, achieved_iops, requested_iops, mean_lateness_ns } => {
            let mut message =
                format!("{}.", compare_rates(stream, *achieved_iops, *requested_iops));
            if let Some(lateness_ns) = mean_lateness_ns {
                message += &format!(
                    " On average, iogauge started each operation {} late.",
                    show_ns(*lateness_ns)
                );
            }
            message
        }
        RateReason::Missed {
            stream,
            achieved_iops,
            requested_iops,
            achieved_pct,
            was_queue_full,
            ..
        } => {
            let cause = if *was_queue_full {
                "The queue was full, so the storage cannot carry this rate at this queue depth. \
                 Lower the `rate` or raise the `depth`."
            } else {
                "The queue was not always full, so the cause is a stall or iogauge itself."
            };
            format!(
                "{} ({}). The latency includes the time that operations waited to start. {cause}",
                compare_rates(stream, *achieved_iops, *requested_iops),
                show_pct(*achieved_pct)
            )
        }
    }
}

fn compare_rates(stream: &StreamName, achieved_iops: f64, requested_iops: f64) -> String {
    format!(
        "{} completed {} of the {} IOPS requested",
        subject(stream),
        show_number(achieved_iops),
        show_number(requested_iops)
    )
}

pub fn realistic(reason: &RealisticReason) -> String {
    match reason {
        RealisticReason::Realistic => {
            "Neither the block size nor the queue depth makes the figures misleading.".to_owned()
        }
        RealisticReason::PatternedData { stream } => format!(
            "{} has a repeating pattern as its data. Storage that compresses or deduplicates \
             stores almost none of it, and is then faster than with real data. To measure speed, \
             leave `data-pattern` out.",
            subject(stream)
        ),
        RealisticReason::TinyBlocks { stream, smallest_block_bytes } => format!(
            "{} uses blocks of {}. Blocks this small give high IOPS, but few applications use less \
             than 4 KiB. Test with your application's block size.",
            subject(stream),
            show_bytes(*smallest_block_bytes)
        ),
        RealisticReason::DeepQueue {
            stream,
            requested_depth_ops,
            achieved_iops,
            queue_time_ns,
        } => {
            format!(
                "{} mostly measures the wait in its own queue: at {} IOPS, a queue of {} \
                 operations takes {} to pass through. To see the latency of the storage itself, \
                 lower the `depth` or set a `rate`.",
                subject(stream),
                show_number(*achieved_iops),
                show_number(*requested_depth_ops),
                show_ns(*queue_time_ns)
            )
        }
    }
}

pub fn headroom(reason: &GeneratorReason) -> String {
    const MORE_CPU: &str = "so the storage may be faster than shown. Use a machine with more \
        cores, or stop other work.";
    match reason {
        GeneratorReason::NoCpuTimes => {
            "The workers' CPU time is not known, so iogauge cannot tell \
            whether the CPU limited the test."
                .to_owned()
        }
        GeneratorReason::Polling => {
            "Polling always keeps a core busy, so CPU use cannot show whether iogauge kept up."
                .to_owned()
        }
        GeneratorReason::HasHeadroom(cpu) => format!("The {}.", describe_worker_cpu(cpu)),
        GeneratorReason::WorkerSaturated(cpu) => format!(
            "The CPU limited the test: the {}. The storage may be faster than shown. Add `workers`.",
            describe_worker_cpu(cpu)
        ),
        GeneratorReason::WaitedForCpu { cpu_wait_pct } => format!(
            "iogauge's threads waited for a CPU for up to {} of the measured latency, {MORE_CPU}",
            show_pct(*cpu_wait_pct)
        ),
        GeneratorReason::MachineBusy { machine_busy_pct } => {
            format!("The machine's CPUs were {} busy, {MORE_CPU}", show_pct(*machine_busy_pct))
        }
        GeneratorReason::Steal { steal_pct } => format!(
            "The hypervisor took {} of the CPU time (steal time). That adds latency which is not \
             caused by the storage. Repeat the run when the host is less busy.",
            show_pct(*steal_pct)
        ),
        GeneratorReason::Throttled { throttled_pct } => format!(
            "A control group's CPU quota throttled iogauge for {} of the time. Raise the quota.",
            show_pct(*throttled_pct)
        ),
        GeneratorReason::Late { mean_lateness_ns, mean_latency_ns } => format!(
            "On average, iogauge started each operation {} late, which is most of the mean latency \
             of {}. The service time does not include this delay. Stop other work on this machine.",
            show_ns(*mean_lateness_ns),
            show_ns(*mean_latency_ns)
        ),
    }
}

/// The words that follow "the" in a sentence.
fn describe_worker_cpu(cpu: &WorkerCpu) -> String {
    let mut text = format!("busiest worker used {} of a core", show_pct(cpu.busiest_worker_pct));
    if let Some(cpu_ns) = cpu.cpu_per_op_ns {
        text += &format!(", and iogauge used {} of CPU per operation", show_ns(cpu_ns));
    }
    text
}

pub fn numa(reason: &NumaReason) -> String {
    let mut message = format!(
        "The workers ran on NUMA {}, and the storage of {} is attached to {}.",
        show_nodes(&reason.worker_nodes),
        reason.path,
        show_nodes(&reason.device_nodes)
    );
    if !reason.is_local {
        message += " I/O from another node is slower. Set `numa-node` to `device`, unless your \
            application will run on the other node too.";
    }
    message
}

fn show_nodes(nodes: &[u32]) -> String {
    let noun = if nodes.len() == 1 { "node" } else { "nodes" };
    let numbers: Vec<String> = nodes.iter().map(u32::to_string).collect();
    format!("{noun} {}", listed(&numbers))
}
