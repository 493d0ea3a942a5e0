//! The page of a capture: what was observed, and how well the copy matches it.

use iogauge_core::judge::capture_caveats;
use iogauge_core::text::listed;
use iogauge_core::units::{grouped, show_bytes, show_ns, show_number, show_seconds};
use iogauge_study::capture::{Capture, Fidelity, FidelityUnit, FidelityVerdict, FileUse, Observed};

use super::load::write_load;
use crate::formatting::{optional_text, signed_pct};
use crate::names::operation_name;
use crate::page::{Answer, DetailLevel, FIGURES_TITLE, Figure, Page, Section, Tone};

const MAX_SHOWN_FILES: usize = 5;
/// The busiest 100 ms is mentioned if it is this many times as busy as the busiest second.
const NOTABLE_BURST_RATIO: f64 = 1.5;

/// `capture` has no `--verbose`, so its page folds nothing.
pub fn page(capture: &Capture) -> Page {
    let caveats: Vec<String> = capture.tests.iter().flat_map(capture_caveats).collect();
    let mut page = Page::new(DetailLevel::Brief, answer(capture));
    if !caveats.is_empty() {
        page.answer.add_doubt(Tone::Warning, "that may not be the application's real demand");
    }
    if capture.wall_s.is_some() && capture.exit_code != Some(0) {
        page.answer.add_doubt(Tone::Warning, "the command did not succeed");
    }
    page.add_figures(figures(&capture.observed));
    write_evidence(page.evidence(FIGURES_TITLE), capture);
    if !caveats.is_empty() {
        page.next_step("If you can, capture again without the cause of the warning below.");
    }
    page.next_step(
        "To learn whether other storage carries this load, run `iogauge capacity DIRECTORY -w FILE \
         --slo \"p99<20ms\"` with the workload file and the latency that you need.",
    );
    if let Some(fidelity) = &capture.fidelity_conclusion {
        match fidelity.verdict {
            FidelityVerdict::Matches => page.note(&fidelity.message),
            FidelityVerdict::Undecided | FidelityVerdict::Differs => {
                page.warning(&fidelity.message)
            }
        }
    }
    for caveat in &caveats {
        page.warning(caveat);
    }
    page.notes(capture.notes.iter().filter(|note| !caveats.contains(note)));
    page
}

fn answer(capture: &Capture) -> Answer {
    let observed = &capture.observed;
    let claim = match (observed.total_iops, observed.read_pct) {
        (Some(iops), Some(pct)) => {
            format!("The load was {} IOPS, {pct:.0}% reads", show_number(iops))
        }
        (Some(iops), None) => format!("The load was {} IOPS", show_number(iops)),
        (None, _) => "The load was captured without its rate".to_owned(),
    };
    match capture.fidelity_conclusion.as_ref().map(|fidelity| fidelity.verdict) {
        None => Answer::new(Tone::Plain, &claim),
        Some(FidelityVerdict::Matches) => {
            Answer::new(Tone::Good, "The copy matches the original load")
        }
        Some(FidelityVerdict::Differs) => {
            Answer::new(Tone::Bad, "The copy differs from the original load")
        }
        Some(FidelityVerdict::Undecided) => {
            Answer::new(Tone::Warning, "Whether the copy matches the original load is undecided")
        }
    }
}

fn figures(observed: &Observed) -> Vec<Figure> {
    let figure = |label, value: Option<f64>, show: fn(f64) -> String| {
        value.map(|value| Figure::new(label, &show(value)))
    };
    let figures = [
        figure("Mean IOPS", observed.total_iops, show_number),
        figure("Peak IOPS", observed.peak_iops, show_number),
        figure("Reads", observed.read_pct, |pct| format!("{pct:.0}%")),
        figure("Mean size", observed.bytes_per_op, show_mean_size),
    ];
    figures.into_iter().flatten().collect()
}

fn write_evidence(section: &mut Section, capture: &Capture) {
    if !capture.files.is_empty() {
        let rows: Vec<Vec<String>> =
            capture.files.iter().take(MAX_SHOWN_FILES).flat_map(file_rows).collect();
        section.paragraph(Tone::Bold, "The busiest files");
        section.table(&["", "Operations", "Bytes", "Time", ""], &rows, 1);
        section.blank_line();
    }
    if !capture.fidelity.is_empty() {
        let rows: Vec<Vec<String>> = capture.fidelity.iter().map(fidelity_row).collect();
        section.table(&["", "Original", "Copy", "Error", ""], &rows, 1);
        section.blank_line();
    }
    section.fact("Seen", &describe_observed(&capture.observed));
    section.fact("Source", &capture.source);
    if let Some(wall_s) = capture.wall_s {
        let ending = match capture.exit_code {
            Some(code) => format!("exited with {code}"),
            None => "was killed".to_owned(),
        };
        section.fact("Command", &format!("ran for {} and {ending}", show_seconds(wall_s)));
    }
    for test in &capture.tests {
        write_load(section, test, "");
    }
}

fn describe_observed(observed: &Observed) -> String {
    let describe_size = |operations: &str, mean_bytes: Option<f64>| {
        mean_bytes.map(|bytes| format!("{operations} of {} on average", show_mean_size(bytes)))
    };
    let has_separate_sizes =
        observed.bytes_per_read.is_some() || observed.bytes_per_write.is_some();
    let combined_size = if has_separate_sizes { None } else { observed.bytes_per_op };
    let facts = [
        observed.total_iops.zip(observed.peak_iops).map(|(mean_iops, peak_iops)| {
            let burst_iops =
                observed.burst_iops.filter(|iops| *iops > NOTABLE_BURST_RATIO * peak_iops);
            let burst = optional_text(burst_iops, |iops| {
                format!(", {} in the busiest 100 ms", show_number(iops))
            });
            format!(
                "{} IOPS ({} at the peak{burst})",
                show_number(mean_iops),
                show_number(peak_iops)
            )
        }),
        observed.read_pct.map(|pct| format!("{pct:.0}% reads")),
        observed.random_pct.map(|pct| format!("{pct:.0}% random")),
        describe_size("reads", observed.bytes_per_read),
        describe_size("writes", observed.bytes_per_write),
        describe_size("operations", combined_size),
        observed.depth.map(|depth| format!("a mean queue depth of {}", show_number(depth))),
    ];
    let facts: Vec<String> = facts.into_iter().flatten().collect();
    let duration =
        optional_text(observed.duration_s, |seconds| format!(" over {}", show_seconds(seconds)));
    format!("The load{duration} was {}.", listed(&facts))
}

/// A mean size of a page or more is rounded to whole sectors, so that it is shown in KiB.
fn show_mean_size(mean_bytes: f64) -> String {
    const PAGE_BYTES: f64 = 4096.0;
    const SECTOR_BYTES: f64 = 512.0;
    if mean_bytes < PAGE_BYTES {
        show_bytes(mean_bytes as u64)
    } else {
        show_bytes(((mean_bytes / SECTOR_BYTES).round() * SECTOR_BYTES) as u64)
    }
}

/// One row for each kind of operation on the file.
fn file_rows(file: &FileUse) -> impl Iterator<Item = Vec<String>> {
    file.kinds.iter().map(|(kind_name, totals)| {
        vec![
            operation_name(kind_name),
            grouped(totals.ops),
            show_bytes(totals.bytes),
            optional_text(totals.time_ns, |ns| show_ns(ns as f64)),
            file.path.clone(),
        ]
    })
}

fn fidelity_row(fidelity: &Fidelity) -> Vec<String> {
    let show_value = |value: f64| match fidelity.unit {
        FidelityUnit::Number => show_number(value),
        FidelityUnit::Percent => format!("{value:.1}%"),
        FidelityUnit::Bytes => show_bytes(value as u64),
        FidelityUnit::Seconds => show_ns(value * 1e9),
    };
    let show_error = |error_pct: f64| match fidelity.unit {
        FidelityUnit::Percent => format!("{error_pct:+.1} points"),
        FidelityUnit::Number | FidelityUnit::Bytes | FidelityUnit::Seconds => signed_pct(error_pct),
    };
    vec![
        fidelity.label.clone(),
        optional_text(fidelity.original, show_value),
        optional_text(fidelity.copy, show_value),
        optional_text(fidelity.error_pct, show_error),
        optional_text(fidelity.matches, |matches| {
            if matches { "matches" } else { "differs" }.to_owned()
        }),
    ]
}
