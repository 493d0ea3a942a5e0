//! Renders a page as Markdown, for tickets and wikis.

use super::spans::{Span, spans};
use crate::page::{Block, Figure, Item, Medium, Page, PageTable, Part, Tone};

const ZERO_WIDTH_SPACE: &str = "&#8203;";
const MIN_FENCE_LENGTH: usize = 3;

pub fn render(page: &Page) -> String {
    let mut paragraphs = vec![format!("# {}", escape(page.title()))];
    let subtitle = escape(page.subtitle());
    if !subtitle.is_empty() {
        paragraphs.push(subtitle);
    }
    for part in page.parts(Medium::TextOnly) {
        paragraphs.extend(part.heading().map(|heading| format!("## {heading}")));
        paragraphs.extend(render_part(part));
    }
    paragraphs.join("\n\n") + "\n"
}

fn render_part(part: Part<'_>) -> Vec<String> {
    match part {
        Part::Answer(answer) => vec![format!("**{}**", escape(&answer.sentence()))],
        Part::Figures(figures) => vec![render_list(figures, render_figure)],
        Part::Chart(_) => Vec::new(),
        Part::NextSteps(steps) => vec![render_list(steps, |step| render_step(step))],
        Part::Warnings(items) | Part::Notes(items) => vec![render_list(items, render_item)],
        Part::FullConclusion(text) => vec![render_paragraph(text)],
        Part::Evidence(section) | Part::Folded(section) => {
            section.blocks.iter().filter_map(render_block).collect()
        }
    }
}

fn render_list<T>(entries: &[T], render_entry: impl Fn(&T) -> String) -> String {
    Vec::from_iter(entries.iter().map(|entry| format!("- {}", render_entry(entry)))).join("\n")
}

fn render_figure(figure: &Figure) -> String {
    let text = format!("{}: **{}**", render_paragraph(&figure.label), escape(&figure.value));
    if figure.remark.is_empty() { text } else { format!("{text} ({})", escape(&figure.remark)) }
}

/// Markdown interprets nothing in a code span, and such a span holds no backtick.
fn render_step(step: &str) -> String {
    let render_span = |span| match span {
        Span::Text(text) => escape_characters(text),
        Span::Code(code) => format!("`{code}`"),
    };
    spans(step).into_iter().map(render_span).collect()
}

fn render_paragraph(text: &str) -> String {
    if text.starts_with(char::is_alphabetic) {
        escape(text)
    } else {
        // The invisible first character keeps a name such as "1. try" from starting a list.
        format!("{ZERO_WIDTH_SPACE}{}", escape(text))
    }
}

fn render_block(block: &Block) -> Option<String> {
    let markdown = match block {
        Block::Paragraph(Tone::Bold, text) => format!("**{}**", escape(text)),
        Block::Paragraph(_, text) => render_paragraph(text),
        Block::Items(items) => render_list(items, render_item),
        Block::Table(table) => render_table(table),
        Block::Listing { title, lines } => render_listing(title, lines),
        Block::BlankLine => return None,
    };
    Some(markdown)
}

fn render_item(item: &Item) -> String {
    format!("**{}** {}", escape(&item.label), escape(&item.text))
}

fn render_listing(title: &str, lines: &[String]) -> String {
    // The fence must be longer than any run of backticks inside, or that run would close it.
    let longest_backtick_run = lines
        .iter()
        .flat_map(|line| line.split(|character| character != '`'))
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat((longest_backtick_run + 1).max(MIN_FENCE_LENGTH));
    format!("{}\n\n{fence}text\n{}\n{fence}", escape(title), lines.join("\n"))
}

fn render_table(table: &PageTable) -> String {
    let mut alignment_row = String::from("|");
    for column in 0..table.header.len() {
        alignment_row.push_str(if table.is_numeric(column) { "--:|" } else { "---|" });
    }
    let mut lines = vec![render_row(&table.header), alignment_row];
    lines.extend(table.rows.iter().map(|row| render_row(row)));
    lines.join("\n")
}

fn render_row(cells: &[String]) -> String {
    let cells: Vec<String> = cells.iter().map(|text| render_cell(text)).collect();
    format!("| {} |", cells.join(" | "))
}

/// Markdown drops the spaces at the start of a cell, so an indent is written as entities.
fn render_cell(text: &str) -> String {
    let indent = text.len() - text.trim_start_matches(' ').len();
    "&ensp;".repeat(indent) + &escape(text)
}

fn escape(text: &str) -> String {
    escape_characters(text.trim())
}

/// Escapes every character that could start a tag, a link, a mention, a formula or a table cell.
fn escape_characters(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '@' => {
                escaped.push('\\');
                escaped.push(character);
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
