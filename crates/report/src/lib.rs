//! Renders results, comparisons and plans for people and for their tools.
//!
//! A [`Subject`] is laid out as a page, which is rendered as text, Markdown or HTML. It is also
//! laid out as sheets, which are rendered as CSV or xlsx.
//!
//! This crate is an internal part of the iogauge program, and has no stable API.
#![forbid(unsafe_code)]

mod charts;
mod formatting;
mod names;
mod options;
mod page;
mod pages;
mod redact;
mod render;
mod sheets;
mod subject;
mod summary;
mod verdict_grid;

use std::io::{self, Write};

use iogauge_study::capture::Capture;
pub use options::{Format, Listing, ReportOptions};
use page::{DetailLevel, Page};
pub use redact::Redactor;
pub use render::text::TextStyle;
pub use subject::Subject;
pub use summary::run_summary;

/// Describes what a capture observed, for a terminal.
pub fn capture_text(capture: &Capture, style: TextStyle) -> String {
    render::text::render(&pages::capture::page(capture), style)
}

impl Subject<'_> {
    /// The report for a terminal.
    pub fn text(self, style: TextStyle) -> String {
        let detail = if style.verbose { DetailLevel::Verbose } else { DetailLevel::Brief };
        render::text::render(&self.page(detail), style)
    }

    /// Writes the report for a file.
    pub fn write(
        self,
        format: &Format,
        options: ReportOptions,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        match format {
            Format::Json => {
                serde_json::to_writer(&mut *out, &self)?;
                out.write_all(b"\n")
            }
            Format::Text => {
                let text = render::text::render(&self.document(options), TextStyle::default());
                out.write_all(text.as_bytes())
            }
            Format::Markdown => {
                out.write_all(render::markdown::render(&self.document(options)).as_bytes())
            }
            Format::Html => {
                let page = self.document(options);
                let html = render::html::render(&page, &charts::of_subject(self, page.chart()));
                out.write_all(html.as_bytes())
            }
            Format::Csv(sheet_name) => {
                render::csv::write(&sheets::of_subject(self), sheet_name, out)
            }
            Format::Xlsx => {
                let workbook =
                    render::xlsx::render(&self.document(options), &sheets::of_subject(self));
                out.write_all(&workbook.map_err(io::Error::other)?)
            }
            Format::Junit => out.write_all(render::junit::render(self, options.strict).as_bytes()),
        }
    }

    fn page(self, detail: DetailLevel) -> Page {
        match self {
            Subject::Result(outcome) => pages::result::page(outcome, detail),
            Subject::Comparison(comparisons) => pages::comparison::page(comparisons, detail),
            Subject::History(history) => pages::history::page(history, detail),
            Subject::Plan(plan) => pages::plan::page(plan, detail),
            Subject::Cost(quote) => pages::cost::page(quote, detail),
            Subject::Diagnosis(diagnosis) => pages::diagnosis::page(diagnosis, detail),
        }
    }

    /// The page in full detail, with the command and the job files that repeat a test.
    fn document(self, options: ReportOptions) -> Page {
        let mut page = self.page(DetailLevel::Document);
        if let Subject::Result(outcome) = self {
            pages::method::write_listings(page.folded("To repeat this test"), outcome, options);
        }
        page
    }
}
