//! A titled part of a page, which holds tables, lists and listings in any order.

use super::{Tone, to_printable};

#[derive(Debug)]
pub struct PageTable {
    pub header: Vec<String>,
    /// Every row has as many cells as the header.
    pub rows: Vec<Vec<String>>,
    text_column_count: usize,
}

impl PageTable {
    /// Whether a column holds numbers, which are aligned to the right.
    pub fn is_numeric(&self, column: usize) -> bool {
        column >= self.text_column_count && !self.header[column].is_empty()
    }
}

/// A text with a short label to its left, such as `Note` or `WARN`.
#[derive(Debug)]
pub struct Item {
    pub tone: Tone,
    pub label: String,
    pub text: String,
}

impl Item {
    pub fn new(tone: Tone, label: &str, text: &str) -> Item {
        Item { tone, label: to_printable(label), text: to_printable(text) }
    }
}

#[derive(Debug)]
pub enum Block {
    Paragraph(Tone, String),
    Items(Vec<Item>),
    Table(PageTable),
    /// Lines that are shown exactly as they are. The title may be empty.
    Listing {
        title: String,
        lines: Vec<String>,
    },
    BlankLine,
}

#[derive(Debug)]
pub struct Section {
    pub title: &'static str,
    pub blocks: Vec<Block>,
}

/// The printable text in each of these columns. It is empty where the row has ended.
fn cells_in(row: &[impl AsRef<str>], columns: &[usize]) -> Vec<String> {
    let cell = |column: &usize| to_printable(row.get(*column).map_or("", AsRef::as_ref));
    columns.iter().map(cell).collect()
}

impl Section {
    pub fn is_empty(&self) -> bool {
        self.blocks.iter().all(|block| matches!(block, Block::BlankLine))
    }

    pub fn paragraph(&mut self, tone: Tone, text: &str) {
        self.blocks.push(Block::Paragraph(tone, to_printable(text)));
    }

    /// Adds a labelled text. Items that follow each other are aligned as one list.
    pub fn item(&mut self, tone: Tone, label: &str, text: &str) {
        let item = Item::new(tone, label, text);
        match self.blocks.last_mut() {
            Some(Block::Items(items)) => items.push(item),
            _ => self.blocks.push(Block::Items(vec![item])),
        }
    }

    /// Adds an item that gives background, with a label that does not stand out.
    pub fn fact(&mut self, label: &str, text: &str) {
        self.item(Tone::Dim, label, text);
    }

    /// Adds a table. The first `text_column_count` columns hold text, and so does any column
    /// without a heading. The other columns hold numbers. A column without any value is left out.
    pub fn table(
        &mut self,
        header: &[impl AsRef<str>],
        rows: &[Vec<String>],
        text_column_count: usize,
    ) {
        if rows.is_empty() {
            return;
        }
        let column_count = rows.iter().map(Vec::len).fold(header.len(), usize::max);
        let has_value = |column: &usize| {
            rows.iter().any(|row| row.get(*column).is_some_and(|cell| !cell.is_empty()))
        };
        let columns = Vec::from_iter((0..column_count).filter(has_value));
        self.blocks.push(Block::Table(PageTable {
            header: cells_in(header, &columns),
            rows: rows.iter().map(|row| cells_in(row, &columns)).collect(),
            text_column_count: columns.partition_point(|column| *column < text_column_count),
        }));
    }

    pub fn listing(&mut self, title: &str, text: &str) {
        let lines = text.lines().map(to_printable).collect();
        self.blocks.push(Block::Listing { title: to_printable(title), lines });
    }

    pub fn blank_line(&mut self) {
        self.blocks.push(Block::BlankLine);
    }
}
