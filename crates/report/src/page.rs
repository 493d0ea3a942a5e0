//! Text for a terminal. Everything passes through here, so users' text cannot steer it.

use comfy_table::{CellAlignment, Table, presets};
use iogauge_core::result::Verdict;
use iogauge_core::text::printable;

#[derive(Debug, Clone, Copy)]
pub struct Style {
    pub colour: bool,
    pub width: usize,
    /// Also gives the evidence of the checks that passed.
    pub verbose: bool,
}

impl Default for Style {
    fn default() -> Self {
        Style { colour: false, width: 100, verbose: false }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Tone {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Tone::Green,
            Verdict::Unknown => Tone::Dim,
            Verdict::Warn => Tone::Yellow,
            Verdict::Fail => Tone::Red,
        }
    }
}

#[derive(Debug)]
pub struct Page {
    pub style: Style,
    text: String,
}

impl Page {
    const LABEL_WIDTH: usize = 9;

    pub fn new(style: Style) -> Self {
        Page { style, text: String::new() }
    }

    fn paint(&self, tone: Tone, text: &str) -> String {
        if self.style.colour {
            format!("\x1b[{}m{text}\x1b[0m", tone as u8)
        } else {
            text.to_owned()
        }
    }

    fn wrap(&self, text: &str, indent: usize) -> Vec<String> {
        // Paths and flags stay whole, so that they can be copied.
        let options = textwrap::Options::new(self.style.width.saturating_sub(indent).max(30))
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(&printable(text), options).into_iter().map(Into::into).collect()
    }

    pub fn line(&mut self, tone: Tone, text: &str) {
        self.text += &self.paint(tone, &printable(text));
        self.text.push('\n');
    }

    pub fn paragraph(&mut self, tone: Tone, text: &str) {
        self.wrap(text, 0).iter().for_each(|line| self.line(tone, line));
    }

    /// A short label, with text hanging beside it.
    pub fn item(&mut self, tone: Tone, label: &str, text: &str) {
        for (at, line) in self.wrap(text, Self::LABEL_WIDTH).iter().enumerate() {
            let label = format!("{:1$}", if at == 0 { label } else { "" }, Self::LABEL_WIDTH);
            self.text += &format!("{}{line}\n", self.paint(tone, &label));
        }
    }

    /// A table whose first `named` columns, and those without a heading, are text; the rest are figures.
    pub fn grid(&mut self, header: &[String], rows: &[Vec<String>], named: usize) {
        let defused = |cells: &[String]| {
            Vec::from_iter(cells.iter().map(|cell| printable(cell).into_owned()))
        };
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(defused(header))
            .add_rows(rows.iter().map(|row| defused(row)));
        for (at, column) in table.column_iter_mut().enumerate() {
            let is_text = at < named || header.get(at).is_none_or(String::is_empty);
            column.set_padding((if at == 0 { 0 } else { 2 }, 0));
            column.set_cell_alignment(if is_text {
                CellAlignment::Left
            } else {
                CellAlignment::Right
            });
        }
        for (at, line) in table.lines().enumerate() {
            self.line(if at == 0 { Tone::Bold } else { Tone::Plain }, line.trim_end());
        }
    }

    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn finish(self) -> String {
        format!("{}\n", self.text.trim_end())
    }
}
