//! Judges one device by its own counters.
//!
//! Utilisation is never evidence of saturation. It says only that a request was in flight, and an
//! SSD serves many at once. Latency and queue depth decide.

use super::load::{Load, NS_PER_S, median, total_duration_s};
use super::plateau::Plateau;
use super::reason::Reason;

/// No healthy disk, even a rotating one, takes this long on average.
const SLOW_LATENCY_S: f64 = 0.020;
/// This is slow for an SSD and normal for a rotating disk.
pub const DOUBTFUL_LATENCY_S: f64 = 0.005;
const SLOW_QUEUED_LATENCY_S: f64 = 0.010;
const DOUBTFUL_QUEUED_LATENCY_S: f64 = 0.002;
const SHORT_QUEUE: f64 = 2.0;
const QUEUE: f64 = 4.0;
const LONG_QUEUE: f64 = 8.0;
/// With this many requests in flight, even a fast device may be at its limit.
const DOUBTFUL_DEPTH: f64 = 16.0;
/// Below this depth, requests were in flight for too little of the time to hold much up.
const LIGHT_DEPTH: f64 = 0.1;
/// A latency of this many times the device's usual one is slow for that device.
const SLOWDOWN_FACTOR: f64 = 5.0;
pub const MIN_PAUSE_S: f64 = 0.5;

/// How a device did in one interval, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    Fine,
    /// It may or may not hold an application up.
    Doubtful,
    Slow,
}

/// The grade of each interval of a device.
pub fn grades(loads: &[Load]) -> Vec<Grade> {
    let usual_latency_s = median(loads.iter().filter_map(Load::worst_latency_s).collect());
    let mut grades: Vec<Grade> = loads.iter().map(|load| grade(load, usual_latency_s)).collect();

    // A long queue in front of a rate that never rises shows that the device is at its limit.
    let has_long_queue = |load: &Load| {
        load.depth >= Some(LONG_QUEUE) && load.worst_latency_s() >= Some(DOUBTFUL_LATENCY_S)
    };
    let queued: Vec<Load> = loads.iter().copied().filter(has_long_queue).collect();
    if Plateau::behind_queue(&queued).is_some() {
        for (grade, load) in grades.iter_mut().zip(loads) {
            if has_long_queue(load) {
                *grade = Grade::Slow;
            }
        }
    }
    grades
}

fn grade(load: &Load, usual_latency_s: Option<f64>) -> Grade {
    if load.silence_s >= MIN_PAUSE_S {
        return Grade::Slow;
    }
    let Some(latency_s) = load.worst_latency_s() else { return Grade::Fine };
    if load.depth.is_some_and(|depth| depth < LIGHT_DEPTH) {
        let is_doubtful = latency_s >= SLOW_LATENCY_S && !load.is_idle();
        return if is_doubtful { Grade::Doubtful } else { Grade::Fine };
    }
    let depth = load.depth.unwrap_or(0.0);
    let is_unusually_slow = latency_s >= DOUBTFUL_LATENCY_S
        && usual_latency_s.is_some_and(|usual_s| latency_s >= SLOWDOWN_FACTOR * usual_s);
    if latency_s >= SLOW_LATENCY_S
        || (latency_s >= SLOW_QUEUED_LATENCY_S && depth >= LONG_QUEUE)
        || (is_unusually_slow && depth >= SHORT_QUEUE)
    {
        Grade::Slow
    } else if latency_s >= DOUBTFUL_LATENCY_S
        || (latency_s >= DOUBTFUL_QUEUED_LATENCY_S && depth >= QUEUE)
        || depth >= DOUBTFUL_DEPTH
    {
        Grade::Doubtful
    } else {
        Grade::Fine
    }
}

/// The intervals whose grade is `least` or worse.
pub fn graded_at_least(loads: &[Load], grades: &[Grade], least: Grade) -> Vec<Load> {
    loads.iter().zip(grades).filter(|(_, grade)| **grade >= least).map(|(load, _)| *load).collect()
}

/// Says what is wrong with a device in these intervals, the likeliest cause first. It is empty
/// only without intervals.
pub fn explain(device: &str, troubled: &[Load]) -> Vec<Reason> {
    let (paused, working): (Vec<Load>, Vec<Load>) =
        troubled.iter().partition(|load| load.silence_s >= MIN_PAUSE_S);
    let mut reasons = Vec::new();
    // The requests that a pause held up complete in the interval after it, which is then slow too.
    let is_only_paused = working.len() <= paused.len();
    if !is_only_paused {
        reasons = explain_slowness(device, &working);
    }
    if !paused.is_empty() {
        let longest_s = Load::combined(&paused).silence_s;
        let pause = Reason::DevicePaused { device: device.to_owned(), longest_s };
        reasons.insert(if is_only_paused { 0 } else { reasons.len() }, pause);
    }
    reasons
}

fn explain_slowness(device: &str, troubled: &[Load]) -> Vec<Reason> {
    let load = Load::combined(troubled);
    let device = || device.to_owned();
    let depth = load.depth.unwrap_or(0.0);
    let latency_ns = load.worst_latency_s().unwrap_or(0.0) * NS_PER_S;
    let operations = load.slowest_kind();
    let slow_s = total_duration_s(troubled);
    let mut reasons = Vec::new();
    if let Some(flush_latency_s) = slow_flush_latency_s(&load) {
        reasons.push(Reason::SlowFlushes {
            device: device(),
            flush_latency_ns: flush_latency_s * NS_PER_S,
            flushes_per_s: load.flushes.per_s,
        });
    }
    if depth >= SHORT_QUEUE {
        let saturated = Reason::Saturated {
            device: device(),
            operations,
            latency_ns,
            depth,
            iops: load.all.per_s,
            bytes_per_s: load.all.bytes_per_s,
            slow_s,
        };
        let cap = |plateau: Plateau| Reason::CloudCap {
            device: device(),
            cap_iops: plateau.iops,
            cap_bytes_per_s: plateau.bytes_per_s,
            latency_ns,
            depth,
        };
        match Plateau::behind_queue(troubled) {
            Some(plateau) if plateau.is_round => reasons.extend([cap(plateau), saturated]),
            Some(plateau) => reasons.extend([saturated, cap(plateau)]),
            None => reasons.push(saturated),
        }
    } else if reasons.is_empty() {
        reasons.push(Reason::SlowDevice {
            device: device(),
            operations,
            latency_ns,
            depth: load.depth,
            slow_s,
        });
    }
    reasons
}

/// The latency of the flushes, if they are what keeps the device busy.
///
/// A flush behind a long queue is slow too. But then the reads and writes are as slow as it is,
/// whereas a slow flush holds up only the writers that asked for it.
fn slow_flush_latency_s(load: &Load) -> Option<f64> {
    const MIN_SHARE_OF_BUSY_TIME: f64 = 0.5;
    let latency_s = load.flushes.latency_s.filter(|latency_s| *latency_s >= DOUBTFUL_LATENCY_S)?;
    let busy_share = load.busy_share.or(load.depth)?.min(1.0);
    let fills_busy_time = load.flushes.depth()? >= MIN_SHARE_OF_BUSY_TIME * busy_share;
    let is_behind_queue = load.reads.depth() >= Some(SHORT_QUEUE)
        || (load.depth >= Some(LONG_QUEUE) && load.all.latency_s >= Some(0.8 * latency_s));
    (fills_busy_time && !is_behind_queue).then_some(latency_s)
}
