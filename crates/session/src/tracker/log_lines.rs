//! Words the progress as occasional lines, for a log in which no live view can be drawn.

use std::time::{Duration, Instant};

use iogauge_core::runner::Event;
use iogauge_core::units::show_bytes;

use super::{ProgressTracker, RunStatus};
use crate::observer::Progress;

/// While nothing new happens, there is one line in this time.
const LINE_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct LogLines {
    print_line: fn(&str),
    last_line_at: Instant,
    last_task_description: String,
    /// The ids of the checks that a line has reported already.
    reported_checks: Vec<String>,
}

impl LogLines {
    pub fn new(print_line: fn(&str)) -> LogLines {
        LogLines {
            print_line,
            last_line_at: Instant::now(),
            last_task_description: String::new(),
            reported_checks: Vec::new(),
        }
    }

    pub fn update(&mut self, progress: Progress<'_>, tracker: &ProgressTracker) {
        let RunStatus { title, time_left, rate, latency, .. } = tracker.status();
        match progress {
            Progress::Runner(Event::UnmeasuredTask { description, done_bytes, total_bytes }) => {
                self.report_task(description, done_bytes, total_bytes);
            }
            Progress::Runner(Event::Started(_)) if tracker.has_only_one_run() => {
                self.print(&format!("{title}: started"));
            }
            Progress::Scheduled(_) | Progress::Runner(Event::Started(_)) => {
                self.last_line_at = Instant::now();
            }
            Progress::Runner(Event::Second(_)) => {
                self.report_new_concerns(tracker);
                let figures = format!("{}, {}", rate.caption, latency.caption);
                self.print_if_due(&format!("{title}: {time_left}; {figures}"));
            }
            // The result of a single run follows at once, so it needs no summary.
            Progress::RunFinished(run) if !tracker.has_only_one_run() => {
                (self.print_line)(&format!("{title}: {}", iogauge_report::run_summary(run)));
            }
            _ => {}
        }
    }

    /// `total_bytes` is zero for a task whose size is not known.
    fn report_task(&mut self, description: &str, done_bytes: u64, total_bytes: u64) {
        if total_bytes == 0 {
            return self.print_if_due(description);
        }
        let line =
            format!("{description}: {} of {}", show_bytes(done_bytes), show_bytes(total_bytes));
        if self.last_task_description == description {
            self.print_if_due(&line);
        } else {
            description.clone_into(&mut self.last_task_description);
            self.print(&line);
        }
    }

    /// A line cannot be taken back, so the log gets only concerns that are unlikely to go away.
    fn report_new_concerns(&mut self, tracker: &ProgressTracker) {
        for check in tracker.lasting_concerns() {
            if !self.reported_checks.contains(&check.id) {
                (self.print_line)(&format!("so far, {}: {}", check.id, check.message));
                self.reported_checks.push(check.id.clone());
            }
        }
    }

    fn print_if_due(&mut self, line: &str) {
        if self.last_line_at.elapsed() >= LINE_INTERVAL {
            self.print(line);
        }
    }

    fn print(&mut self, line: &str) {
        self.last_line_at = Instant::now();
        (self.print_line)(line);
    }
}
