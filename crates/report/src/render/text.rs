//! A page as text for a terminal.

use comfy_table::{CellAlignment, Table, presets};

use crate::page::{Block, Grid, Item, Page, Tone};

const LABEL_WIDTH: usize = 9;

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

pub fn of(page: &Page, style: Style) -> String {
    let mut lines: Vec<String> = Vec::new();
    for block in &page.blocks {
        match block {
            Block::Conclusion(_, text) => lines.extend(style.paragraph(Tone::Bold, text)),
            Block::Heading(text) => lines.push(style.paint(Tone::Bold, text)),
            Block::Paragraph(tone, text) => lines.extend(style.paragraph(*tone, text)),
            Block::Items(items) => {
                let width = items
                    .iter()
                    .map(|item| item.label.chars().count() + 1)
                    .fold(LABEL_WIDTH, usize::max);
                lines.extend(items.iter().flat_map(|item| style.item(item, width)));
            }
            Block::Grid(grid) => lines.extend(style.grid(grid)),
            Block::Listing(title, listed) => {
                lines.extend((!title.is_empty()).then(|| style.paint(Tone::Bold, title)));
                lines.extend(listed.iter().cloned());
            }
            Block::Gap if lines.last().is_some_and(|line| !line.is_empty()) => {
                lines.push(String::new())
            }
            Block::Gap | Block::Charts => {}
        }
    }
    format!("{}\n", lines.join("\n").trim_end())
}

impl Style {
    fn paint(self, tone: Tone, text: &str) -> String {
        if self.colour { format!("\x1b[{}m{text}\x1b[0m", tone as u8) } else { text.to_owned() }
    }

    fn wrap(self, text: &str, indent: usize) -> Vec<String> {
        // Paths and flags stay whole, so that they can be copied.
        let options = textwrap::Options::new(self.width.saturating_sub(indent).max(30))
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(text, options).into_iter().map(Into::into).collect()
    }

    fn paragraph(self, tone: Tone, text: &str) -> Vec<String> {
        self.wrap(text, 0).iter().map(|line| self.paint(tone, line)).collect()
    }

    fn item(self, item: &Item, width: usize) -> Vec<String> {
        let labels = std::iter::once(item.label.as_str()).chain(std::iter::repeat(""));
        let line = |(label, text): (&str, String)| {
            format!("{} {text}", self.paint(item.tone, &format!("{label:0$}", width - 1)))
        };
        labels.zip(self.wrap(&item.text, width)).map(line).collect()
    }

    fn grid(self, grid: &Grid) -> Vec<String> {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(&grid.header).add_rows(&grid.rows);
        for (at, column) in table.column_iter_mut().enumerate() {
            column.set_padding((if at == 0 { 0 } else { 2 }, 0));
            column.set_cell_alignment(if grid.is_figure(at) {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        let tones = std::iter::once(Tone::Bold).chain(std::iter::repeat(Tone::Plain));
        table.lines().zip(tones).map(|(line, tone)| self.paint(tone, line.trim_end())).collect()
    }
}
