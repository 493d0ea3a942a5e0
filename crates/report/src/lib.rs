//! Renders results, comparisons and plans for people and their tools.
//!
//! A subject is laid out once as a page, which becomes text, Markdown or HTML, and once as
//! sheets, which become CSV or xlsx.
#![forbid(unsafe_code)]

mod charts;
mod page;
mod pages;
mod redact;
mod render;
mod sheets;

use iogauge_core::result::{Comparisons, History, Outcome};
use iogauge_core::runner::PlanDocument;
use iogauge_core::workload::Test;
use page::{Depth, Page};
pub use pages::conclusion::summary;
pub use redact::Redactor;
pub use render::text::Style;

/// What a capture saw, for a terminal.
pub fn capture_text(capture: &iogauge_core::observe::Capture, style: Style) -> String {
    let mut page = Page::new(Depth::Brief);
    pages::capture::write(&mut page, capture);
    render::text::of(&page, style)
}

#[derive(Debug, Clone, Copy)]
pub enum Subject<'a> {
    Result(&'a Outcome),
    Comparison(&'a Comparisons),
    History(&'a History),
    Plan(&'a PlanDocument),
    Cost(&'a iogauge_core::cost::Quote),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Format {
    Json,
    Text,
    Markdown,
    Html,
    /// The sheet of this name, if there is one; otherwise the first.
    Csv(String),
    Xlsx,
    Junit,
}

/// A text that a report shows as it is, such as a job file.
#[derive(Debug, Clone)]
pub struct Listing {
    pub title: String,
    pub text: String,
}

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// A failed check or an undecided comparison is a failure in JUnit XML.
    pub strict: bool,
    /// The tests of a result in the form of other tools.
    pub equivalents: fn(&[Test]) -> Vec<Listing>,
}

impl Format {
    pub fn of(file_name: &str) -> Option<Format> {
        let name = file_name.to_lowercase();
        let (stem, extension) = name.rsplit_once('.')?;
        Some(match extension {
            "json" => Format::Json,
            "txt" => Format::Text,
            "md" | "markdown" => Format::Markdown,
            "html" | "htm" => Format::Html,
            "csv" => Format::Csv(stem.rsplit_once('.').map_or("", |(_, sheet)| sheet).to_owned()),
            "xlsx" => Format::Xlsx,
            "xml" => Format::Junit,
            _ => return None,
        })
    }
}

impl Subject<'_> {
    fn page(self, depth: Depth) -> Page {
        let mut page = Page::new(depth);
        match self {
            Subject::Result(outcome) => pages::result::write(&mut page, outcome),
            Subject::Comparison(document) => pages::comparison::write(&mut page, document),
            Subject::History(history) => pages::history::write(&mut page, history),
            Subject::Plan(plan) => pages::plan::write(&mut page, plan),
            Subject::Cost(quote) => pages::cost::write(&mut page, quote),
        }
        page
    }

    fn document(self, options: Options) -> Page {
        let mut page = self.page(Depth::Document);
        if let Subject::Result(outcome) = self {
            pages::method::listings(&mut page, outcome, options.equivalents);
        }
        page
    }

    /// For a terminal.
    pub fn text(self, style: Style) -> String {
        render::text::of(
            &self.page(if style.verbose { Depth::Verbose } else { Depth::Brief }),
            style,
        )
    }

    pub fn write(
        self,
        format: &Format,
        options: Options,
        out: &mut dyn std::io::Write,
    ) -> std::io::Result<()> {
        match format {
            Format::Json => {
                match self {
                    Subject::Result(document) => serde_json::to_writer(&mut *out, document),
                    Subject::Comparison(document) => serde_json::to_writer(&mut *out, document),
                    Subject::History(document) => serde_json::to_writer(&mut *out, document),
                    Subject::Plan(document) => serde_json::to_writer(&mut *out, document),
                    Subject::Cost(document) => serde_json::to_writer(&mut *out, document),
                }?;
                out.write_all(b"\n")
            }
            Format::Text => out
                .write_all(render::text::of(&self.document(options), Style::default()).as_bytes()),
            Format::Markdown => {
                out.write_all(render::markdown::of(&self.document(options)).as_bytes())
            }
            Format::Html => out
                .write_all(render::html::of(&self.document(options), &charts::of(self)).as_bytes()),
            Format::Csv(name) => render::csv::write(&sheets::of(self), name, out),
            Format::Xlsx => {
                let bytes = render::xlsx::of(&self.document(options), &sheets::of(self));
                out.write_all(&bytes.map_err(std::io::Error::other)?)
            }
            Format::Junit => out.write_all(render::junit::of(self, options.strict).as_bytes()),
        }
    }
}
