//! What a page adds for a bucket: the time to the first byte, the requests, and how it was reached.

use iogauge_core::judge::{Outcome, Run, Study};
use iogauge_core::schema::v1::bucket::{Addressing, Bucket, RequestCounts};
use iogauge_core::schema::v1::result::Distribution;
use iogauge_core::text::{counted, listed};
use iogauge_core::units::{grouped, show_ns};

use super::few_samples::FewSamplesFootnote;
use crate::formatting::optional_text;
use crate::names::run_title;
use crate::page::{FIGURES_TITLE, Page, Section};

/// A larger study has these figures only in its sheets and its JSON.
const MAX_RUNS_IN_TABLE: usize = 24;

/// For example, `MinIO at https://s3.example.org, region us-east-1, versioned`.
pub fn describe(bucket: &Bucket) -> String {
    let server = bucket.server.as_deref().unwrap_or("bucket");
    let mut text = format!("{server} at {}, region {}", listed(&bucket.endpoints), bucket.region);
    if bucket.addressing == Addressing::Virtual {
        text += ", by virtual host";
    }
    if bucket.is_versioned == Some(true) {
        text += ", versioned";
    }
    text
}

/// A table with the time to the first byte of each run's reads, beside their whole time.
pub fn write_first_bytes(page: &mut Page, outcome: &Outcome) {
    // The table of `quick` has these times already.
    if outcome.study == Study::Quick {
        return;
    }
    let runs: Vec<&Run> = outcome.decisive_runs().collect();
    let mut footnote = FewSamplesFootnote::default();
    let mut cells = |times: &Distribution| {
        let p99 = footnote.percentile_cell(times.p99.map(|ns| ns as f64), times.supports(99.0));
        [optional_text(times.mean, show_ns), p99]
    };
    let mut rows = Vec::new();
    for run in &runs {
        let Some(first_byte) = &run.ops.read.first_byte_ns else { continue };
        let name = if runs.len() == 1 { "Reads".to_owned() } else { run_title(run) };
        rows.push([&[name][..], &cells(first_byte), &cells(&run.ops.read.latency_ns)].concat());
    }
    if (1..=MAX_RUNS_IN_TABLE).contains(&rows.len()) {
        let section = page.evidence(FIGURES_TITLE);
        section.blank_line();
        section.table(&["", "First byte, mean", "p99", "Whole read, mean", "p99"], &rows, 1);
        footnote.write(section);
        section.blank_line();
    }
}

pub fn all_requests(runs: &[Run]) -> RequestCounts {
    let mut total = RequestCounts::default();
    for requests in runs.iter().filter_map(|run| run.ops.requests.as_ref()) {
        total.merge(requests);
    }
    total
}

/// One line on the requests of all runs together, if they used a bucket.
pub fn write_requests(section: &mut Section, runs: &[Run]) {
    let total = all_requests(runs);
    if total.is_empty() {
        return;
    }
    let mut text = format!(
        "{} in the measured time, of which {} throttled and {} failed",
        grouped(total.attempts),
        grouped(total.throttled),
        grouped(total.failed)
    );
    if total.missing > 0 {
        text += &format!("; {} did not find an object", counted(total.missing, "operation"));
    }
    section.fact("Requests", &format!("{text}. The store's other clients cannot be seen."));
}
