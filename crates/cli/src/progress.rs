//! Shows progress on standard error: a live view on a terminal, and a few plain lines in a log.
//!
//! The view is drawn in place, below the cursor. No mode of the terminal is ever changed, so there
//! is nothing to restore, however the process ends.

use iogauge_core::runner::Event;
use iogauge_session::{LiveView, LogLines, Progress, ProgressTracker};

use crate::terminal;

/// The columns and rows that are assumed if the terminal does not report its size.
const DEFAULT_SIZE: (u16, u16) = (80, 24);

#[derive(Debug)]
pub struct ProgressDisplay {
    tracker: ProgressTracker,
    /// `None` if standard error is a terminal.
    log: Option<LogLines>,
}

impl ProgressDisplay {
    pub fn new() -> ProgressDisplay {
        let is_log = !terminal::is_screen(&std::io::stderr());
        let log = is_log.then(|| LogLines::new(terminal::print_message));
        ProgressDisplay { tracker: ProgressTracker::default(), log }
    }

    pub fn update(&mut self, progress: Progress<'_>) {
        self.tracker.update(progress);
        for note in self.tracker.take_stall_notes() {
            terminal::print_note(&note);
        }
        match (progress, &mut self.log) {
            (Progress::Runner(Event::Notice(notice)), _) => terminal::print_note(notice),
            (_, Some(log)) => log.update(progress, &self.tracker),
            (_, None) => self.update_view(progress),
        }
    }

    fn update_view(&self, progress: Progress<'_>) {
        match progress {
            Progress::Runner(Event::UnmeasuredTask { description, done_bytes, total_bytes }) => {
                let description = description.to_owned();
                draw(LiveView::UnmeasuredTask { description, done_bytes, total_bytes });
            }
            Progress::Runner(Event::Started(_) | Event::Second(_)) => {
                draw(LiveView::Run(Box::new(self.tracker.status().clone())));
            }
            Progress::Idle => terminal::clear_view(),
            _ => {}
        }
    }
}

fn draw(view: LiveView) {
    terminal::draw_view(move || {
        let size = terminal_size::terminal_size_of(std::io::stderr());
        let (columns, rows) = size.map_or(DEFAULT_SIZE, |(width, height)| (width.0, height.0));
        // The last column and row stay free, because writing there makes some terminals scroll.
        view.lines(columns.saturating_sub(1), rows.saturating_sub(1), terminal::wants_colour())
    });
}
