//! A page as Markdown, for tickets.

use crate::page::{Block, Grid, Page, Tone};

/// Leaves nothing that could open a tag, a link, a mention, a formula or a table cell.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '@' => format!("\\{c}"),
        _ => c.to_string(),
    };
    text.trim().chars().map(escape).collect()
}

pub fn of(page: &Page) -> String {
    let blocks = page.blocks.iter().filter_map(|block| {
        Some(match block {
            Block::Conclusion(_, text) | Block::Paragraph(Tone::Bold, text) => {
                format!("**{}**", escaped(text))
            }
            Block::Heading(text) => format!("## {text}"),
            // A leading entity keeps a name such as "1. try" or "- x" from starting a list.
            Block::Paragraph(_, text) if !text.starts_with(char::is_alphabetic) => {
                format!("&#8203;{}", escaped(text))
            }
            Block::Paragraph(_, text) => escaped(text),
            Block::Items(items) => Vec::from_iter(
                items
                    .iter()
                    .map(|item| format!("- **{}** {}", escaped(&item.label), escaped(&item.text))),
            )
            .join("\n"),
            Block::Grid(grid) => table(grid),
            Block::Listing(title, lines) => {
                let longest =
                    lines.iter().flat_map(|line| line.split(|c| c != '`')).map(str::len).max();
                let fence = "`".repeat(longest.unwrap_or(0).max(2) + 1);
                format!("{}\n\n{fence}text\n{}\n{fence}", escaped(title), lines.join("\n"))
            }
            Block::Charts | Block::Gap => return None,
        })
    });
    let head = [format!("# {}", escaped(&page.title)), escaped(&page.subtitle)];
    Vec::from_iter(head.into_iter().filter(|line| !line.is_empty()).chain(blocks)).join("\n\n")
        + "\n"
}

fn table(grid: &Grid) -> String {
    let cell = |text: &String| {
        "&ensp;".repeat(text.len() - text.trim_start_matches(' ').len()) + &escaped(text)
    };
    let row =
        |cells: &Vec<String>| format!("| {} |", Vec::from_iter(cells.iter().map(cell)).join(" | "));
    let rule = String::from_iter(
        (0..grid.header.len()).map(|at| if grid.is_figure(at) { "--:|" } else { "---|" }),
    );
    Vec::from_iter(
        [row(&grid.header), format!("|{rule}")].into_iter().chain(grid.rows.iter().map(row)),
    )
    .join("\n")
}
