//! Renders a page as text for a terminal.

use comfy_table::{CellAlignment, Table, presets};
use iogauge_core::text::listed;

use crate::page::{
    Block, DetailLevel, FIGURES_TITLE, Figure, Item, Medium, Page, PageTable, Part, Section, Tone,
};

const MIN_LABEL_WIDTH: usize = 8;
/// Text is never wrapped narrower than this, however narrow the terminal is.
const MIN_TEXT_WIDTH: usize = 30;
const COLUMN_GAP: u16 = 2;

#[derive(Debug, Clone, Copy)]
pub struct TextStyle {
    pub colour: bool,
    /// The width of the terminal, in characters.
    pub width: usize,
    /// Whether to show the sections that a page folds away.
    pub verbose: bool,
}

impl Default for TextStyle {
    fn default() -> Self {
        TextStyle { colour: false, width: 100, verbose: false }
    }
}

pub fn render(page: &Page, style: TextStyle) -> String {
    let mut parts = page.parts(Medium::TextOnly);
    let mut left_out = Vec::new();
    if page.detail == DetailLevel::Brief {
        let folded_parts = parts.extract_if(.., |part| part.is_folded());
        left_out.extend(folded_parts.filter_map(Part::heading).map(str::to_lowercase));
    }
    let mut lines: Vec<String> = Vec::new();
    for part in parts {
        end_paragraph(&mut lines);
        lines.extend(style.part_lines(part));
    }
    if !left_out.is_empty() {
        end_paragraph(&mut lines);
        let hint = format!("{} shows {}.", page.command_that_unfolds, listed(&left_out));
        lines.extend(style.paragraph_lines(Tone::Dim, &hint));
    }
    format!("{}\n", lines.join("\n").trim_end())
}

fn end_paragraph(lines: &mut Vec<String>) {
    if lines.last().is_some_and(|line| !line.is_empty()) {
        lines.push(String::new());
    }
}

/// The parameter of the ANSI escape sequence that selects a tone.
fn ansi_code(tone: Tone) -> u8 {
    match tone {
        Tone::Plain => 0,
        Tone::Bold => 1,
        Tone::Dim => 2,
        Tone::Bad => 31,
        Tone::Good => 32,
        Tone::Warning => 33,
    }
}

impl TextStyle {
    fn paint(self, tone: Tone, text: &str) -> String {
        if self.colour {
            format!("\x1b[{}m{text}\x1b[0m", ansi_code(tone))
        } else {
            text.to_owned()
        }
    }

    fn wrap(self, text: &str, indent: usize) -> Vec<String> {
        // Paths and flags are never split, so that they can be copied.
        let options = textwrap::Options::new(self.width.saturating_sub(indent).max(MIN_TEXT_WIDTH))
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(text, options).into_iter().map(Into::into).collect()
    }

    /// The labels of next steps, warnings and notes say what they are, so those need no heading.
    fn part_lines(self, part: Part<'_>) -> Vec<String> {
        let heading = || self.paint(Tone::Bold, part.heading().unwrap_or_default());
        match part {
            Part::Answer(answer) => self.paragraph_lines(Tone::Bold, &answer.sentence()),
            Part::Figures(figures) => self.figure_lines(figures),
            Part::Chart(_) => Vec::new(),
            Part::Evidence(section) if section.title == FIGURES_TITLE => {
                self.section_lines(section)
            }
            Part::Evidence(section) | Part::Folded(section) => {
                [vec![heading()], self.section_lines(section)].concat()
            }
            Part::NextSteps(steps) => {
                let items = steps.iter().map(|step| Item::new(Tone::Bold, "Next", step));
                self.item_lines(&Vec::from_iter(items))
            }
            Part::Warnings(items) | Part::Notes(items) => self.item_lines(items),
            Part::FullConclusion(text) => {
                [vec![heading()], self.paragraph_lines(Tone::Plain, text)].concat()
            }
        }
    }

    fn figure_lines(self, figures: &[Figure]) -> Vec<String> {
        let width_of = |text_of: fn(&Figure) -> &String| {
            figures.iter().map(|figure| text_of(figure).chars().count()).max().unwrap_or(0)
        };
        let label_width = width_of(|figure| &figure.label);
        let value_width = width_of(|figure| &figure.value);
        let mut lines = Vec::new();
        for Figure { label, value, remark, tone } in figures {
            let mut line = format!("  {label:label_width$}  {}", self.paint(Tone::Bold, value));
            if !remark.is_empty() {
                let padding = " ".repeat(value_width - value.chars().count());
                line += &format!("{padding}  {}", self.paint(*tone, remark));
            }
            lines.push(line);
        }
        lines
    }

    fn section_lines(self, section: &Section) -> Vec<String> {
        let mut lines = Vec::new();
        for block in &section.blocks {
            match block {
                Block::Paragraph(tone, text) => lines.extend(self.paragraph_lines(*tone, text)),
                Block::Items(items) => lines.extend(self.item_lines(items)),
                Block::Table(table) => lines.extend(self.table_lines(table)),
                Block::Listing { title, lines: listing_lines } => {
                    if !title.is_empty() {
                        lines.push(self.paint(Tone::Bold, title));
                    }
                    lines.extend_from_slice(listing_lines);
                }
                Block::BlankLine => end_paragraph(&mut lines),
            }
        }
        lines
    }

    fn paragraph_lines(self, tone: Tone, text: &str) -> Vec<String> {
        self.wrap(text, 0).iter().map(|line| self.paint(tone, line)).collect()
    }

    /// The labels form one column, and the wrapped texts form another.
    fn item_lines(self, items: &[Item]) -> Vec<String> {
        let label_width =
            items.iter().map(|item| item.label.chars().count()).fold(MIN_LABEL_WIDTH, usize::max);
        let mut lines = Vec::new();
        for item in items {
            for (index, text) in self.wrap(&item.text, label_width + 1).iter().enumerate() {
                let label = if index == 0 { item.label.as_str() } else { "" };
                let label = self.paint(item.tone, &format!("{label:label_width$}"));
                lines.push(format!("{label} {text}"));
            }
        }
        lines
    }

    fn table_lines(self, page_table: &PageTable) -> Vec<String> {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(&page_table.header)
            .add_rows(&page_table.rows);
        for (index, column) in table.column_iter_mut().enumerate() {
            let left_padding = if index == 0 { 0 } else { COLUMN_GAP };
            column.set_padding((left_padding, 0));
            if page_table.is_numeric(index) {
                column.set_cell_alignment(CellAlignment::Right);
            } else {
                column.set_cell_alignment(CellAlignment::Left);
            }
        }
        let mut lines = Vec::new();
        for (index, line) in table.lines().enumerate() {
            let tone = if index == 0 { Tone::Bold } else { Tone::Plain };
            lines.push(self.paint(tone, line.trim_end()));
        }
        lines
    }
}
