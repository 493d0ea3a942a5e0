//! All the sentences of a diagnosis.

mod causes;

use std::ops::Range;

use iogauge_core::activity::Trace;
use iogauge_core::text::counted;
use iogauge_core::units::{show_number, show_seconds};
use jiff::civil::DateTime;

use super::answer::{Doubt, Finding};
use super::reason::Reason;
pub use causes::words;

pub const HIDDEN_PROCESSES: &str = "This user cannot see the processes of other users.";

/// The answer in one sentence. `when` is empty, or starts with a comma.
pub fn summary(finding: Finding, first_reason: Option<&Reason>, when: &str) -> String {
    let opening = match finding {
        Finding::Storage => "It is the storage",
        Finding::NotStorage => "It is not the storage",
        Finding::Unknown(doubt) => {
            return format!("It is not known whether it is the storage: {}.", doubt_words(doubt).0);
        }
    };
    match first_reason {
        Some(reason) => format!("{opening}: {}{when}.", words(reason).headline),
        None => format!("{opening}."),
    }
}

pub fn next_step(finding: Finding, first_reason: Option<&Reason>) -> String {
    match finding {
        Finding::Unknown(doubt) => doubt_words(doubt).1,
        _ => first_reason.map(|reason| words(reason).next_step).unwrap_or_default(),
    }
}

/// Why there is no verdict, and what would give one.
fn doubt_words(doubt: Doubt) -> (&'static str, String) {
    let (why, next_step) = match doubt {
        Doubt::OneWorker { server_process_id } => {
            return (
                "this worker sleeps, and may be waiting for another that waits for storage",
                format!(
                    "Run `diagnose` again with `--pid {server_process_id}`, which is its parent."
                ),
            );
        }
        Doubt::NoCounters => (
            "the system does not count the latency of this storage",
            "On Linux, run `diagnose` as root with `--pid`, to see what the application waits for. \
             Otherwise, measure the latency with `iogauge watch`.",
        ),
        Doubt::LogHasNoLatency => (
            "the log does not show the latency of every disk that was used",
            "Record it with `iostat -xty 5` or `typeperf \"\\PhysicalDisk(*)\\*\" -si 5 -o disks.csv`.",
        ),
        Doubt::TooShort => {
            ("too little was observed", "Observe for longer, while the application is slow.")
        }
        Doubt::WaitsHidden => (
            "this user cannot see what the programs wait for",
            "Run `diagnose` as root, with the application's `--pid`.",
        ),
        Doubt::WaitsUnexplained => (
            "threads are blocked, but not visibly on this storage",
            "Run `diagnose` with `--pid` and without a path, so that it watches all storage.",
        ),
        Doubt::PartlyWaiting => (
            "the application waits for storage, but too little to be sure that this holds it up",
            "Run `diagnose` again while the application is at its slowest, with the `--pid` of the \
             very process that is slow.",
        ),
        Doubt::LongWait => (
            "a program seldom waited for it, but at least once for long",
            "If the application stalls now and then, run `iogauge watch` on this storage, which \
             catches and diagnoses each stall.",
        ),
        Doubt::MayBeAClient => (
            "the storage is slow, and this process sleeps and has no files on it that can be seen",
            "If it waits for a server on this machine, run `diagnose` as root with that server's `--pid`.",
        ),
        Doubt::NoApplication => (
            "that depends on the application, and none was named",
            "Run `diagnose` again with the application's `--pid`.",
        ),
        Doubt::LogIsBorderline => (
            "the latency in the log is neither clearly good nor clearly bad",
            "Run `diagnose` with `--pid` while the application is slow, or compare this log with one \
             from a good day, using `iogauge compare`.",
        ),
        Doubt::LogCannotShowThrottle => (
            "the disks are fast, but something above them may hold the I/O back",
            "Run `diagnose` on the machine itself, where it can read the limits of control groups.",
        ),
        Doubt::StallUnexplained => (
            "the counters of these seconds do not explain the stall",
            "Look in the kernel's log and in the storage's own log at this time.",
        ),
    };
    (why, next_step.to_owned())
}

pub fn only_one_waited(name: &str, process_id: u32) -> String {
    format!(
        "Nearly all the waiting for storage was by one process, {name} (pid {process_id}). If that \
         is a background task, such as a checkpoint, the slow requests may be waiting for something \
         else. Check the application's own list of waits, such as pg_stat_activity."
    )
}

pub fn harmless_trouble(trouble: &Reason) -> String {
    format!("It was not what held the application up, but {}.", words(trouble).headline)
}

pub fn no_counters(path: &str) -> String {
    format!("The system does not count the latency of {path}.")
}

pub fn partial_trace(trace: &Trace, duration_s: f64) -> Vec<String> {
    let mut notes = Vec::new();
    if trace.traced_s < 0.9 * duration_s {
        notes.push(format!(
            "To keep its cost low, tracing covered {}% of the time. Its percentiles may lack the \
             slowest operations.",
            show_number(100.0 * trace.traced_s / duration_s)
        ));
    }
    if trace.lost_events > 0 {
        notes.push(format!("The kernel dropped {}.", counted(trace.lost_events, "traced event")));
    }
    notes
}

pub fn blips(device: &str, count: u64) -> String {
    format!("{device} was slow in {}, each time only briefly.", counted(count, "interval"))
}

pub fn gap_in_log(device: &str, gap: &Range<DateTime>) -> String {
    let [from, to] = [gap.start, gap.end].map(|time| time.strftime("%H:%M:%S on %Y-%m-%d"));
    format!("The log has no readings of {device} from {from} to {to}, so that time is not judged.")
}

/// `interval_s` is `None` for a log without times.
pub fn limits_of_log(finding: Finding, interval_s: Option<f64>) -> Option<String> {
    match (finding, interval_s) {
        (Finding::Storage, None) => Some(
            "The log has no times, so the hours are not known, and each report counts as a second. \
             Record it with `iostat -t`."
                .to_owned(),
        ),
        (Finding::NotStorage, _) => Some(format!(
            "A log holds means over {}. It cannot show a shorter stall, a throttle above the disks, \
             or an application that makes a great many fast requests in turn.",
            interval_s.map_or("each interval".to_owned(), show_seconds)
        )),
        _ => None,
    }
}
