//! The words for each cause.

use iogauge_core::units::{show_ns, show_number, show_seconds, show_throughput};

use crate::diagnose::reason::Reason;

#[derive(Debug)]
pub struct Words {
    /// A clause that can follow "It is the storage:".
    pub headline: String,
    pub evidence: String,
    pub next_step: String,
}

const AFTER_PAUSE: &str = "Look in the kernel's log and in the storage's own log for a failover, a \
    reset or a lost path. `iogauge watch` records when it happens again.";
const AFTER_NEIGHBOUR: &str =
    "Run that load at another time, limit its I/O, or move it to other disks.";
const AFTER_SLOW_FLUSHES: &str = "Put the log on storage with a protected write cache, or check \
    that the cache and its battery work. Committing in batches needs fewer flushes.";
const AFTER_HEALTHY: &str = "If the application was slow during this time, run `diagnose` with its \
    `--pid` to see what it waits for. If it is slow only now and then, use `iogauge watch`.";

pub fn words(reason: &Reason) -> Words {
    let (headline, evidence, next_step) = match reason {
        Reason::DevicePaused { device, longest_s } => (
            format!("{device} stopped answering for {}", show_seconds(*longest_s)),
            format!(
                "{device} had requests in flight and completed none for at least {}.",
                show_seconds(*longest_s)
            ),
            AFTER_PAUSE,
        ),
        Reason::Frozen { path, frozen_s } => (
            format!("the file system of {path} was frozen for about {}", show_seconds(*frozen_s)),
            format!(
                "Writers to {path} were blocked by a freeze of its file system for about {}.",
                show_seconds(*frozen_s)
            ),
            "Find the snapshot or backup that freezes it. `fsfreeze --unfreeze` ends a freeze.",
        ),
        Reason::NothingCompleted { path, paused_s } => (
            format!("{path} stopped answering for about {}", show_seconds(*paused_s)),
            format!(
                "Threads waited for {path} for about {}, in which it completed nothing.",
                show_seconds(*paused_s)
            ),
            AFTER_PAUSE,
        ),
        Reason::PathUnresponsive { path, waited_s } => (
            format!("{path} does not answer"),
            format!("Looking up {path} had not finished after {}.", show_seconds(*waited_s)),
            AFTER_PAUSE,
        ),
        Reason::LongWait { path, process, waited_s } => (
            format!("{process} waited about {} for {path}", show_seconds(*waited_s)),
            format!("{process} waited about {} on end for {path}.", show_seconds(*waited_s)),
            AFTER_PAUSE,
        ),
        Reason::Rebuild { device, action, done_pct } => (
            format!("a {action} of the RAID array {device} is competing for its disks"),
            format!(
                "A {action} of {device} is running{}.",
                optional(*done_pct, |pct| format!(", and is {}% done", show_number(pct)))
            ),
            "Wait until it ends, as /proc/mdstat shows. Lowering the array's sync_speed_min and \
             sync_speed_max helps the application, but a degraded array then stays at risk longer.",
        ),
        Reason::NeighbourProcess { device, process, pid, share_pct } => (
            format!("another program, {process} (pid {pid}), is loading {device}"),
            format!("{process} (pid {pid}) makes {share_pct:.0}% of the load on {device}."),
            AFTER_NEIGHBOUR,
        ),
        Reason::NeighbourVolume { device, sibling, share_pct } => (
            format!("another volume, {sibling}, is loading the disks of {device}"),
            format!(
                "{sibling} shares disks with {device}, and makes {share_pct:.0}% of their I/O."
            ),
            AFTER_NEIGHBOUR,
        ),
        Reason::UnseenNeighbour { device, share_pct } => (
            format!("another program is loading {device}"),
            format!(
                "Reads that the application did not make are {share_pct:.0}% of the load on {device}."
            ),
            "Find that program, for which `diagnose` needs root. Then run it at another time, or \
             limit its I/O.",
        ),
        Reason::CgroupCap {
            path,
            device,
            operations,
            cap_iops,
            cap_bytes_per_s,
            used_pct,
            device_latency_ns,
        } => {
            let cap = rate(*cap_iops, *cap_bytes_per_s);
            (
                format!("a control group caps the {operations} on {device} at {cap}"),
                format!(
                    "{path} limits the {operations} on {device} to {cap}{}. The throttle acts above \
                     the device, so the wait is not in the device's own latency{}.",
                    optional(*used_pct, use_of_limit),
                    optional(*device_latency_ns, |ns| format!(" of {}", show_ns(ns)))
                ),
                "Raise or remove the limit where it was set: in the container's, the pod's or the \
                 systemd unit's settings. A faster disk would not help.",
            )
        }
        Reason::FixedRate { device, cap_iops, cap_bytes_per_s } => {
            let cap = rate(*cap_iops, *cap_bytes_per_s);
            (
                format!("{device} stays at {cap}"),
                format!(
                    "{device} is fast, but stays at {cap}. That is the mark of a control group's \
                     limit, or of a paced load."
                ),
                "Look for a limit in the application's control group.",
            )
        }
        Reason::CloudCap { device, cap_iops, cap_bytes_per_s, latency_ns, depth } => {
            let cap = rate(*cap_iops, *cap_bytes_per_s);
            (
                format!("{device} is held at {cap}, which looks like the cap of a cloud disk"),
                format!(
                    "{device} stayed at {cap} while {} requests were in flight and each took {}. Such \
                     a steady rate is the mark of a cap.",
                    show_number(*depth),
                    show_ns(*latency_ns)
                ),
                "Compare that rate with the limits of the disk and of the virtual machine, and with \
                 any burst credits. `iogauge cost` lists disks with higher limits.",
            )
        }
        Reason::SlowFlushes { device, flush_latency_ns, flushes_per_s } => (
            format!("each flush of {device} takes {}", show_ns(*flush_latency_ns)),
            format!(
                "{device} spends most of its busy time on flushes, which take {} each{}.",
                show_ns(*flush_latency_ns),
                optional(*flushes_per_s, |rate| format!(", at {} a second", show_number(rate)))
            ),
            AFTER_SLOW_FLUSHES,
        ),
        Reason::WaitingForFlushes { device, flushing_threads, write_latency_ns } => (
            format!("the application waits for its flushes to {device}"),
            format!(
                "On average, {} waited in a flush to {device}{}.",
                threads(*flushing_threads),
                optional(*write_latency_ns, |ns| format!(", where a write takes {}", show_ns(ns)))
            ),
            AFTER_SLOW_FLUSHES,
        ),
        Reason::Saturated { device, operations, latency_ns, depth, iops, bytes_per_s, slow_s } => (
            format!("{device} is saturated, and {operations} take {}", show_ns(*latency_ns)),
            format!(
                "For {}, {device} had {} requests in flight, and {operations} took {} each{}{}.",
                show_seconds(*slow_s),
                show_number(*depth),
                show_ns(*latency_ns),
                optional(*iops, |iops| format!(", at {} IOPS", show_number(iops))),
                optional(*bytes_per_s, |bytes| format!(" ({})", show_throughput(bytes)))
            ),
            "Make less I/O, such as with more cache or better indexes, or move to faster storage. \
             `iogauge capture` and `iogauge capacity` show whether a candidate carries this load.",
        ),
        Reason::SlowDevice { device, operations, latency_ns, depth, slow_s } => (
            format!("{operations} on {device} take {} each", show_ns(*latency_ns)),
            format!(
                "For {}, {operations} on {device} took {} each{}.",
                show_seconds(*slow_s),
                show_ns(*latency_ns),
                optional(*depth, |depth| format!(", with only {} in flight", show_number(depth)))
            ),
            "Check the device's health and the path to it, and ask whether other machines load the \
             same array. If this latency is normal for it, the application needs faster storage.",
        ),
        Reason::IoBound { device, process, waiting_pct, latency_ns, iops } => (
            format!("{process} spends {waiting_pct:.0}% of its time waiting for {device}"),
            format!(
                "A thread of {process} waits for {device} {waiting_pct:.0}% of the time.{}",
                optional(latency_ns.zip(*iops), |(latency_ns, iops)| format!(
                    " The device is not slow: it does {} IOPS in {} each.",
                    show_number(iops),
                    show_ns(latency_ns)
                ))
            ),
            "Make fewer or larger requests, make them in parallel, or give the application more \
             cache. Otherwise only storage with a lower latency helps.",
        ),
        Reason::OtherStorage { path, waiting_threads } => (
            format!(
                "the application waits for other storage than the one named, which holds {path}"
            ),
            format!(
                "On average, {} waited for files on other storage, such as {path}.",
                threads(*waiting_threads)
            ),
            "Run `diagnose` with `--pid` and without a path, so that it watches that storage too.",
        ),
        Reason::Blocked { blocked_threads } => (
            "threads are blocked".to_owned(),
            format!(
                "On average, {} could not be interrupted. That usually means a wait for storage, \
                 though not always for this one.",
                threads(*blocked_threads)
            ),
            "Run `diagnose` as root, with the application's `--pid`.",
        ),
        Reason::UnexplainedIoWait { iowait_pct } => (
            "the CPUs wait for I/O that no disk shows".to_owned(),
            format!(
                "The CPUs waited for I/O {iowait_pct:.0}% of the time, while these disks had almost \
                 nothing in flight. A throttle, a network share or another disk may be the reason."
            ),
            "Run `diagnose` on the machine itself.",
        ),
        Reason::Swapping { swapped_in_pages_per_s, major_faults_per_s } => (
            "memory is short, and programs wait for swap".to_owned(),
            format!(
                "The machine read {} pages a second from swap{}.",
                show_number(*swapped_in_pages_per_s),
                optional(*major_faults_per_s, |rate| format!(
                    ", and the application had {} major page faults a second",
                    show_number(rate)
                ))
            ),
            "Add memory, raise the memory limit of the application's control group, or make its \
             caches smaller.",
        ),
        Reason::ApplicationWaitsForCpu {
            running_threads,
            cpu_waiting_threads,
            cpu_throttled_pct,
            cpu_steal_pct,
        } => (
            "the application waits for a CPU".to_owned(),
            format!(
                "On average, {} waited for a CPU while {} ran.{}{}",
                threads(*cpu_waiting_threads),
                threads(*running_threads),
                optional(cpu_throttled_pct.filter(|pct| *pct >= 1.0), |pct| format!(
                    " A control group's CPU quota throttled it {:.0}% of the time.",
                    pct.min(100.0)
                )),
                stolen(*cpu_steal_pct)
            ),
            "Give it more CPUs or a higher CPU quota, or move other work away.",
        ),
        Reason::CpusBusy { cpu_busy_pct, cpu_steal_pct } => (
            "the storage keeps up, and the machine is short of CPU time".to_owned(),
            format!("The CPUs were {cpu_busy_pct:.0}% busy.{}", stolen(*cpu_steal_pct)),
            "Find what uses the CPUs, with top or Task Manager.",
        ),
        Reason::CpuBound { running_threads, storage_waiting_threads } => (
            "the application spends its time on the CPU".to_owned(),
            format!(
                "On average, {} ran and {} waited for storage.",
                threads(*running_threads),
                threads(*storage_waiting_threads)
            ),
            "Profile the application, or look for its most costly queries.",
        ),
        Reason::WaitingElsewhere {
            running_threads,
            storage_waiting_threads,
            sleeping_threads,
            lock_waiting_threads,
            event_waiting_threads,
            stopped_threads,
        } => (
            "the application waits for something else, such as a lock, the network or its clients"
                .to_owned(),
            format!(
                "On average, {} slept, {} ran and {} waited for storage.{}{}",
                threads(*sleeping_threads),
                threads(*running_threads),
                threads(*storage_waiting_threads),
                optional(lock_waiting_threads.zip(*event_waiting_threads), |(locks, events)| {
                    format!(
                        " Of the sleepers, {} waited for a mutex or a file lock, and {} for a \
                         socket, a pipe or another process, which is also how a database's lock \
                         may look.",
                        show_number(locks),
                        show_number(events)
                    )
                }),
                optional(Some(*stopped_threads).filter(|count| *count > 0.0), |count| {
                    format!(" A signal, a debugger or a freezer had stopped {}.", threads(count))
                })
            ),
            "Look at the application's own list of waits and locks, such as pg_stat_activity, and \
             at the services that it calls.",
        ),
        Reason::Healthy { device, iops, latency_ns, busy_pct } => {
            let latency = optional(*latency_ns, |ns| format!(" in {}", show_ns(ns)));
            (
                format!("{device} answers{latency}"),
                format!(
                    "{device} answered{latency} on average{}.{}",
                    optional(*iops, |iops| format!(", at {} IOPS", show_number(iops))),
                    optional(busy_pct.filter(|pct| *pct >= 80.0), |pct| format!(
                        " It is {pct:.0}% utilised, which means nothing for a device that serves \
                         many requests at once."
                    ))
                ),
                AFTER_HEALTHY,
            )
        }
        Reason::Idle { device, iops } => (
            format!("{device} is idle"),
            format!("{device} did {} operations a second.", show_number(*iops)),
            AFTER_HEALTHY,
        ),
    };
    Words { headline, evidence, next_step: next_step.to_owned() }
}

fn optional<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

/// Threads can wait at a limit that the group's statistics stay far below.
fn use_of_limit(used_pct: f64) -> String {
    const NEAR_LIMIT_PCT: f64 = 85.0;
    /// A group may count a whole burst when it is submitted, long before the throttle lets it pass.
    const OVER_LIMIT_PCT: f64 = 115.0;
    if used_pct > OVER_LIMIT_PCT {
        return ", and the group asked for more than that".to_owned();
    }
    if used_pct >= NEAR_LIMIT_PCT {
        return format!(", and the group used {used_pct:.0}% of that");
    }
    format!(
        ". The group's statistics show only {used_pct:.0}% of that, but they hide short bursts, \
         and I/O that was already waiting"
    )
}

fn rate(iops: Option<f64>, bytes_per_s: Option<f64>) -> String {
    match iops {
        Some(iops) => format!("{} IOPS", show_number(iops)),
        None => optional(bytes_per_s, show_throughput),
    }
}

fn threads(mean_count: f64) -> String {
    let count = show_number(mean_count);
    if count == "1" { "1 thread".to_owned() } else { format!("{count} threads") }
}

fn stolen(cpu_steal_pct: Option<f64>) -> String {
    optional(cpu_steal_pct.filter(|pct| *pct >= 5.0), |pct| {
        format!(" The hypervisor gave {pct:.0}% of the CPU time to other machines.")
    })
}
