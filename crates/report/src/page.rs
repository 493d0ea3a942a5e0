//! What a report says, before it has a form. All text is defused of control characters here.

use iogauge_core::result::Verdict;
use iogauge_core::text::printable;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Brief,
    /// Also gives the evidence of the checks that passed.
    Verbose,
    /// For a reader who was not there: also headings, and all that it takes to repeat the run.
    Document,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
pub struct Grid {
    pub header: Vec<String>,
    /// All of one width.
    pub rows: Vec<Vec<String>>,
    named: usize,
}

impl Grid {
    /// Whether the column holds figures, which line up on the right.
    pub fn is_figure(&self, column: usize) -> bool {
        column >= self.named && !self.header[column].is_empty()
    }
}

/// A short label, with text hanging beside it.
#[derive(Debug)]
pub struct Item {
    pub tone: Tone,
    pub label: String,
    pub text: String,
}

#[derive(Debug)]
pub enum Block {
    Conclusion(Tone, String),
    Heading(&'static str),
    Paragraph(Tone, String),
    Items(Vec<Item>),
    Grid(Grid),
    /// Lines that stay as they are, under a title that may be empty.
    Listing(String, Vec<String>),
    /// Where the charts go, in a form that has them.
    Charts,
    Gap,
}

#[derive(Debug)]
pub struct Page {
    pub depth: Depth,
    pub title: String,
    pub subtitle: String,
    pub blocks: Vec<Block>,
}

fn safe(text: &str) -> String {
    printable(text).into_owned()
}

impl Page {
    pub fn new(depth: Depth) -> Self {
        Page { depth, title: String::new(), subtitle: String::new(), blocks: Vec::new() }
    }

    pub fn name(&mut self, title: &str, subtitle: &str) {
        (self.title, self.subtitle) = (safe(title), safe(subtitle));
    }

    pub fn conclusion(&mut self, tone: Tone, text: &str) {
        self.blocks.extend([Block::Conclusion(tone, safe(text)), Block::Gap]);
    }

    /// Starts a section. Only a document shows its heading.
    pub fn section(&mut self, heading: &'static str) {
        self.gap();
        self.blocks.extend((self.depth == Depth::Document).then_some(Block::Heading(heading)));
    }

    pub fn paragraph(&mut self, tone: Tone, text: &str) {
        self.blocks.push(Block::Paragraph(tone, safe(text)));
    }

    pub fn item(&mut self, tone: Tone, label: &str, text: &str) {
        let item = Item { tone, label: safe(label), text: safe(text) };
        match self.blocks.last_mut() {
            Some(Block::Items(items)) => items.push(item),
            _ => self.blocks.push(Block::Items(vec![item])),
        }
    }

    /// A table whose first `named` columns, and those without a heading, are text; the rest are figures.
    pub fn grid(&mut self, header: &[impl AsRef<str>], rows: &[Vec<String>], named: usize) {
        let width = rows.iter().map(Vec::len).fold(header.len(), usize::max);
        let filled = |cells: Vec<&str>| {
            cells.into_iter().chain(std::iter::repeat("")).take(width).map(safe).collect()
        };
        self.blocks.push(Block::Grid(Grid {
            header: filled(header.iter().map(AsRef::as_ref).collect()),
            rows: rows.iter().map(|row| filled(row.iter().map(String::as_str).collect())).collect(),
            named,
        }));
    }

    pub fn listing(&mut self, title: &str, text: &str) {
        self.blocks.push(Block::Listing(safe(title), text.lines().map(safe).collect()));
    }

    pub fn charts(&mut self) {
        self.blocks.push(Block::Charts);
    }

    pub fn gap(&mut self) {
        self.blocks.push(Block::Gap);
    }
}
