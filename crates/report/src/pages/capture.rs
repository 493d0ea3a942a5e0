//! What a capture saw, and how well its copy matches.

use iogauge_core::observe::{Capture, Fidelity, Observed};
use iogauge_core::units::{grouped, show_bytes, show_ns, show_number, show_seconds};

use crate::page::{Page, Tone};

const FILES_SHOWN: usize = 10;

fn conclusion(seen: &Observed) -> String {
    let size = |bytes: f64| {
        show_bytes(if bytes < 4096.0 { bytes } else { (bytes / 512.0).round() * 512.0 } as u64)
    };
    let sizes = match (seen.bytes_per_read, seen.bytes_per_write) {
        (None, None) => Vec::from_iter(
            seen.bytes_per_op.map(|bytes| format!("operations of {} on average", size(bytes))),
        ),
        (read, write) => [(read, "reads"), (write, "writes")]
            .into_iter()
            .filter_map(|(bytes, kind)| Some(format!("{kind} of {} on average", size(bytes?))))
            .collect(),
    };
    let rate = seen.total_iops.zip(seen.peak_iops).map(|(mean, peak)| {
        format!("{} IOPS ({} at the peak)", show_number(mean), show_number(peak))
    });
    let shares = [
        seen.read_pct.map(|pct| format!("{pct:.0}% reads")),
        seen.random_pct.map(|pct| format!("{pct:.0}% random")),
    ];
    let depth = seen.depth.map(|depth| format!("a mean depth of {}", show_number(depth)));
    let parts = Vec::from_iter(
        rate.into_iter().chain(shares.into_iter().flatten()).chain(sizes).chain(depth),
    );
    format!(
        "The load{} was {}.",
        seen.duration_s
            .map(|seconds| format!(" over {}", show_seconds(seconds)))
            .unwrap_or_default(),
        iogauge_core::text::listed(&parts)
    )
}

pub fn write(page: &mut Page, capture: &Capture) {
    page.conclusion(Tone::Plain, &conclusion(&capture.observed));
    let rows = capture.files.iter().take(FILES_SHOWN).flat_map(|file| {
        file.kinds.iter().map(|(kind, own)| {
            let time = own.time_ns.map(|ns| show_ns(ns as f64));
            vec![
                (*kind).to_owned(),
                grouped(own.ops),
                show_bytes(own.bytes),
                time.unwrap_or_default(),
                file.path.clone(),
            ]
        })
    });
    if !capture.files.is_empty() {
        page.grid(&["", "Operations", "Bytes", "Time", ""], &Vec::from_iter(rows), 1);
        page.gap();
    }
    if !capture.fidelity.is_empty() {
        page.grid(
            &["", "Original", "Copy", "Error"],
            &Vec::from_iter(capture.fidelity.iter().map(fidelity_row)),
            1,
        );
        page.gap();
    }
    page.item(Tone::Dim, "Source", &capture.source);
    if let Some(wall_s) = capture.wall_s {
        let end =
            capture.exit_code.map_or("was killed".to_owned(), |code| format!("exited with {code}"));
        page.item(Tone::Dim, "Command", &format!("ran for {} and {end}", show_seconds(wall_s)));
    }
    capture.tests.iter().for_each(|test| super::plan::load_lines(page, test, false));
    capture.notes.iter().for_each(|note| page.item(Tone::Dim, "Note", note));
}

fn fidelity_row(row: &Fidelity) -> Vec<String> {
    let is_pct = row.name.ends_with("_pct");
    let show = |value: f64| {
        if is_pct {
            format!("{value:.1}%")
        } else if row.name.ends_with("_bytes") {
            show_bytes(value as u64)
        } else {
            show_number(value)
        }
    };
    let error = row
        .error_pct
        .map(|error| if is_pct { format!("{error:+.1} points") } else { super::signed(error) });
    let name = row.name.trim_end_matches("_pct").trim_end_matches("_bytes").replace('_', " ");
    [Some(name), row.original.map(show), row.copy.map(show), error]
        .map(Option::unwrap_or_default)
        .to_vec()
}
