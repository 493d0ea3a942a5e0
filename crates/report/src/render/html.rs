//! A page as one HTML file that needs nothing else.

use base64::Engine;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::charts::Charts;
use crate::page::{Block, Grid, Page, Tone};

const PLOTLY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plotly.js.gz"));
/// Whatever a page holds, the browser fetches nothing for it.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:; base-uri 'none'; form-action 'none'";

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Bold => "strong",
        Tone::Dim => "dim",
        Tone::Red => "bad",
        Tone::Green => "good",
        Tone::Yellow => "doubt",
    }
}

pub fn of(page: &Page, charts: &Charts) -> String {
    // No `<` is left that could end the element.
    let data = serde_json::json!(charts).to_string().replace('<', "\\u003c");
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                header { h1 { (page.title) } p.dim { (page.subtitle) } }
                main { @for block in &page.blocks { (self::block(block, charts)) } }
                footer.dim {
                    "Made by iogauge " (env!("CARGO_PKG_VERSION")) "."
                    @if !charts.is_empty() { " Charts by Plotly.js, under the MIT licence." }
                }
                @if !charts.is_empty() {
                    script #chart-data type="application/json" { (PreEscaped(data)) }
                    script #chart-library type="application/gzip" { (base64::prelude::BASE64_STANDARD.encode(PLOTLY)) }
                    script { (PreEscaped(include_str!("report.js"))) }
                }
            }
        }
    };
    markup.into_string()
}

fn block(block: &Block, charts: &Charts) -> Markup {
    html! {
        @match block {
            Block::Conclusion(tone, text) => p.conclusion.(class(*tone)) { (text) },
            Block::Heading(text) => h2 { (text) },
            Block::Paragraph(tone, text) => p.(class(*tone)) { (text) },
            Block::Items(items) => dl {
                @for item in items { dt.(class(item.tone)) { (item.label) } dd { (item.text) } }
            },
            Block::Grid(grid) => (table(grid)),
            Block::Listing(title, lines) => { h3 { (title) } pre { (lines.join("\n")) } },
            Block::Charts => @if !charts.is_empty() {
                h2 { "Charts" }
                p #no-charts .dim { "The charts need JavaScript, in a browser from 2023 or later." }
                #charts {}
            },
            Block::Gap => {},
        }
    }
}

fn table(grid: &Grid) -> Markup {
    let kind = |at: usize, text: &str| match text.chars().count() {
        _ if grid.is_figure(at) => Some("figure"),
        48.. => Some("long"),
        _ => None,
    };
    html! {
        .wide tabindex="0" {
            table {
                thead { tr { @for (at, text) in grid.header.iter().enumerate() { th class=[kind(at, text)] { (text) } } } }
                tbody {
                    @for row in &grid.rows {
                        tr { @for (at, text) in row.iter().enumerate() { td class=[kind(at, text)] { (text) } } }
                    }
                }
            }
        }
    }
}
