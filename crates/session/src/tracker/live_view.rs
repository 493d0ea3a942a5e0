//! Lays out the live view as lines of text. The caller draws them.

use iogauge_core::text::printable;
use iogauge_core::units::show_bytes;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{LineGauge, Paragraph, Sparkline, Widget, Wrap};

use super::{RecentSeconds, RunStatus};

const MAX_WIDTH: u16 = 140;
const MAX_HEIGHT: u16 = 24;
/// In a view with fewer rows, each chart is one row high instead of three.
const MIN_HEIGHT_FOR_TALL_CHARTS: u16 = 16;
const MAX_WARNINGS: usize = 3;
const MAX_PARAGRAPH_ROWS: usize = 3;
/// An allowance for a paragraph's label, and for the columns that wrapping leaves empty.
const WRAPPING_ALLOWANCE: usize = 15;

#[derive(Debug)]
pub enum LiveView {
    /// Work such as writing the test files. `total_bytes` is zero if its size is not known.
    UnmeasuredTask {
        description: String,
        done_bytes: u64,
        total_bytes: u64,
    },
    Run(Box<RunStatus>),
}

impl LiveView {
    /// The lines fit in this many columns and rows.
    pub fn lines(&self, columns: u16, rows: u16, use_colour: bool) -> Vec<String> {
        let area = Rect::new(0, 0, columns.clamp(1, MAX_WIDTH), rows.clamp(1, MAX_HEIGHT));
        let mut canvas = Canvas { buffer: Buffer::empty(area), used_rows: 0 };
        match self {
            LiveView::UnmeasuredTask { description, done_bytes, total_bytes } => {
                canvas.add_task(description, *done_bytes, *total_bytes);
            }
            LiveView::Run(status) => canvas.add_run(status),
        }
        (0..canvas.used_rows.min(area.height)).map(|row| canvas.row_text(row, use_colour)).collect()
    }
}

/// A buffer that is filled from the top down. Whatever does not fit is cut off.
struct Canvas {
    buffer: Buffer,
    used_rows: u16,
}

impl Canvas {
    fn add_task(&mut self, description: &str, done_bytes: u64, total_bytes: u64) {
        self.add(Line::from(printable(description)).bold(), 1);
        if total_bytes > 0 {
            let label = format!("{} of {}", show_bytes(done_bytes), show_bytes(total_bytes));
            self.add_progress_bar(&label, done_bytes as f64 / total_bytes as f64);
        }
    }

    fn add_run(&mut self, status: &RunStatus) {
        self.add(Line::from(printable(&status.title)).bold(), 1);
        self.add(Line::from(printable(&status.load_description)).dim(), 1);
        self.add_progress_bar(&status.time_left, status.fraction_done);
        self.add_chart(&status.rate, Color::Cyan);
        self.add_chart(&status.latency, Color::Magenta);
        if !status.host_rates.is_empty() {
            self.add_paragraph(Line::from(printable(&status.host_rates)));
        }
        for warning in status.warnings.iter().take(MAX_WARNINGS) {
            let label = if warning.is_failure { "FAIL ".red() } else { "WARN ".yellow() };
            let text = format!("{}: {}", warning.topic, warning.message);
            self.add_paragraph(Line::from(vec![label, printable(&text).into()]));
        }
    }

    fn add(&mut self, widget: impl Widget, rows: u16) {
        let whole = self.buffer.area;
        let area = Rect::new(0, self.used_rows, whole.width, rows).intersection(whole);
        widget.render(area, &mut self.buffer);
        self.used_rows += rows;
    }

    fn add_progress_bar(&mut self, label: &str, fraction_done: f64) {
        let bar = LineGauge::default()
            .ratio(fraction_done.clamp(0.0, 1.0))
            .label(label)
            .filled_symbol("━")
            .filled_style(Color::Cyan)
            .unfilled_style(Style::new().dim());
        self.add(bar, 1);
    }

    fn add_chart(&mut self, chart: &RecentSeconds, colour: Color) {
        let area = self.buffer.area;
        let hidden_seconds = chart.values.len().saturating_sub(area.width.into());
        // A sparkline takes whole numbers, so small values are scaled up to keep their shape.
        let bars = chart.values.iter().skip(hidden_seconds).map(|value| (value * 100.0) as u64);
        let rows = if area.height < MIN_HEIGHT_FOR_TALL_CHARTS { 1 } else { 3 };
        self.add(Line::from(chart.caption.as_str()), 1);
        self.add(Sparkline::default().data(bars).style(colour), rows);
    }

    fn add_paragraph(&mut self, text: Line<'_>) {
        let rows = (text.width() + WRAPPING_ALLOWANCE).div_ceil(self.buffer.area.width.into());
        let paragraph = Paragraph::new(text).wrap(Wrap { trim: true });
        self.add(paragraph, rows.min(MAX_PARAGRAPH_ROWS) as u16);
    }

    /// One row without its trailing spaces, with escape sequences for its styles.
    fn row_text(&self, row: u16, use_colour: bool) -> String {
        let is_filled = |column: &u16| self.buffer[(*column, row)].symbol() != " ";
        let Some(last_column) = (0..self.buffer.area.width).rfind(is_filled) else {
            return String::new();
        };
        let mut text = String::new();
        let mut current_style = PLAIN_STYLE;
        let mut column = 0;
        while column <= last_column {
            let cell = &self.buffer[(column, row)];
            let style = if use_colour { ansi_style(cell) } else { PLAIN_STYLE };
            if style != current_style {
                text += &format!("\x1b[0;{style}m");
                current_style = style;
            }
            text += cell.symbol();
            // A wide character also covers the next cell.
            column += Line::from(cell.symbol()).width().max(1) as u16;
        }
        if current_style != PLAIN_STYLE {
            text += "\x1b[0m";
        }
        text
    }
}

const PLAIN_STYLE: u8 = 0;

/// The number that selects a cell's style in an ANSI escape sequence.
fn ansi_style(cell: &Cell) -> u8 {
    match cell.fg {
        Color::Red => 31,
        Color::Yellow => 33,
        Color::Magenta => 35,
        Color::Cyan => 36,
        _ if cell.modifier.contains(Modifier::BOLD) => 1,
        _ if cell.modifier.contains(Modifier::DIM) => 2,
        _ => PLAIN_STYLE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Warning;

    #[test]
    fn the_view_fits_any_terminal_and_passes_on_no_control_characters() {
        let chart =
            RecentSeconds { values: (0..300).map(f64::from).collect(), caption: "1".into() };
        let warning =
            Warning { topic: "stalls".into(), is_failure: false, message: "long ".repeat(99) };
        let view = LiveView::Run(Box::new(RunStatus {
            title: "\x1b[2J日本語".repeat(40),
            time_left: "measuring".into(),
            rate: chart.clone(),
            latency: chart,
            warnings: vec![warning; 5],
            ..RunStatus::default()
        }));
        for (width, height) in [(79, 23), (1, 1), (20, 5), (140, 24)] {
            let lines = view.lines(width, height, false);
            assert!(lines.len() <= height.into());
            for line in lines {
                assert!(Line::from(line.as_str()).width() <= width.into(), "{line:?}");
                assert!(!line.contains('\x1b'), "{line:?}");
            }
        }
    }
}
