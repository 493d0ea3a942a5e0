//! Renders a page as one HTML file that needs no other file and no network.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::spans::{Span, spans};
use crate::charts::ChartData;
use crate::charts::plotly::Chart;
use crate::page::{Answer, Block, Figure, Item, Medium, Page, PageTable, Part, Section, Tone};

const PLOTLY_GZIP: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plotly.js.gz"));
/// Forbids the browser to fetch anything, whatever text the page holds.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; \
    style-src 'unsafe-inline'; img-src data: blob:; base-uri 'none'; form-action 'none'";
/// A table cell with this many characters or more may be wrapped.
const LONG_CELL_CHARS: usize = 48;
/// If a large figure has this many characters or more, they are all set smaller.
const LONG_VALUE_CHARS: usize = 13;

pub fn render(page: &Page, charts: &ChartData) -> String {
    let parts = page.parts(Medium::WithCharts);
    // A page without a script passes more mail filters.
    let needs_script = !charts.is_empty() || parts.iter().any(|part| part.is_folded());
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title()) }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                header {
                    h1 { (page.title()) }
                    p.dim { (page.subtitle()) }
                }
                main {
                    @for part in parts { (render_part(part)) }
                    @if charts.has_more_charts() {
                        details #more-charts { summary { "More charts" } }
                    }
                }
                footer.dim {
                    "Made by iogauge " (env!("CARGO_PKG_VERSION")) "."
                    @if !charts.is_empty() { " Charts by Plotly.js, under the MIT licence." }
                }
                @if !charts.is_empty() { (chart_data(charts)) }
                @if needs_script { script { (PreEscaped(include_str!("report.js"))) } }
            }
        }
    };
    markup.into_string()
}

fn chart_data(charts: &ChartData) -> Markup {
    // A `<` in a user's text could otherwise close the script element.
    let chart_json = serde_json::json!(charts).to_string().replace('<', "\\u003c");
    html! {
        script #chart-data type="application/json" { (PreEscaped(chart_json)) }
        script #chart-library type="application/gzip" { (BASE64_STANDARD.encode(PLOTLY_GZIP)) }
    }
}

fn render_part(part: Part<'_>) -> Markup {
    let heading = part.heading().unwrap_or_default();
    html! {
        @match part {
            Part::Answer(answer) => (render_answer(answer)),
            Part::Figures(figures) => ul.figures.long-values[figures.iter().any(has_long_value)] {
                @for figure in figures { (render_figure(figure)) }
            },
            Part::Chart(chart) => (render_chart(chart)),
            Part::Evidence(content) => section.evidence { h2 { (heading) } (render_section(content)) },
            Part::NextSteps(steps) => section.next-steps {
                h2 { (heading) }
                ul { @for step in steps { li { (render_with_code(step)) } } }
            },
            Part::Warnings(items) => section.warnings { h2 { (heading) } (render_items(items)) },
            Part::Notes(notes) => section.notes {
                h2 { (heading) }
                ul { @for note in notes { li { (render_with_code(&note.text)) } } }
            },
            Part::FullConclusion(text) => details { summary { (heading) } p { (text) } },
            Part::Folded(content) => details { summary { (heading) } (render_section(content)) },
        }
    }
}

/// The sign says what the colour says, for a reader who sees no colour.
fn render_answer(answer: &Answer) -> Markup {
    let sign = match answer.tone() {
        Tone::Good => "✓",
        Tone::Warning => "!",
        Tone::Bad => "✕",
        Tone::Plain | Tone::Bold | Tone::Dim => "i",
    };
    html! {
        .answer.(tone_class(answer.tone())) {
            span.sign aria-hidden="true" { (sign) }
            p { (answer.sentence()) }
        }
    }
}

fn has_long_value(figure: &Figure) -> bool {
    figure.value.chars().count() >= LONG_VALUE_CHARS
}

fn render_figure(figure: &Figure) -> Markup {
    html! {
        li.(tone_class(figure.tone)) {
            strong { (figure.value) }
            span.label { (figure.label) }
            span.remark { (figure.remark) }
        }
    }
}

/// `report.js` draws the chart. Its place has its final height from the start, so nothing moves.
fn render_chart(chart: &Chart) -> Markup {
    html! {
        figure #answer-chart {
            h3 { (chart.title) }
            p.dim { (chart.caption) }
            .chart style={ "height: " (chart.height) "px" } {
                p.dim { "The chart needs JavaScript, in a browser from 2023 or later." }
            }
        }
    }
}

fn render_with_code(text: &str) -> Markup {
    html! {
        @for span in spans(text) {
            @match span {
                Span::Text(text) => (text),
                Span::Code(text) => code { (text) },
            }
        }
    }
}

fn render_items(items: &[Item]) -> Markup {
    html! {
        dl {
            @for item in items {
                dt.(tone_class(item.tone)) { (item.label) }
                dd { (render_with_code(&item.text)) }
            }
        }
    }
}

fn render_section(section: &Section) -> Markup {
    html! {
        @for block in &section.blocks {
            @match block {
                Block::Paragraph(tone, text) => p.(tone_class(*tone)) { (text) },
                Block::Items(items) => (render_items(items)),
                Block::Table(table) => (render_table(table)),
                Block::Listing { title, lines } => {
                    @if !title.is_empty() { h3 { (title) } }
                    pre { (lines.join("\n")) }
                },
                Block::BlankLine => {},
            }
        }
    }
}

fn render_table(table: &PageTable) -> Markup {
    html! {
        .table-scroller tabindex="0" {
            table {
                thead {
                    tr {
                        @for (column, text) in table.header.iter().enumerate() {
                            th class=[cell_class(table, column, text)] { (text) }
                        }
                    }
                }
                tbody {
                    @for row in &table.rows {
                        tr {
                            @for (column, text) in row.iter().enumerate() {
                                td class=[cell_class(table, column, text)] { (text) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn tone_class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Bold => "strong",
        Tone::Dim => "dim",
        Tone::Good => "good",
        Tone::Warning => "warning",
        Tone::Bad => "bad",
    }
}

fn cell_class(table: &PageTable, column: usize, text: &str) -> Option<&'static str> {
    if table.is_numeric(column) {
        Some("numeric")
    } else if text.chars().count() >= LONG_CELL_CHARS {
        Some("long-text")
    } else {
        None
    }
}
