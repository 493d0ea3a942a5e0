//! The figures of each priority in a stream that has several.

use std::collections::BTreeMap;

use crate::schema::v1::evidence::Tally;
use crate::schema::v1::result::{Breakdown, HistogramDetail, Stats, StreamResult};
use crate::units::{show_ns, show_number};

pub(super) fn figures_by_priority(tally: &Tally, rate_time_s: f64) -> BTreeMap<String, Breakdown> {
    let figures = |tally| Breakdown::from_tally(tally, rate_time_s, HistogramDetail::Full);
    tally.by_priority.iter().map(|(priority, tally)| (priority.clone(), figures(tally))).collect()
}

/// One note for each priority, so that every kind of report shows its latency.
pub(super) fn notes_on_priorities(streams: &[StreamResult]) -> Vec<String> {
    let mut notes = Vec::new();
    for stream in streams {
        let of_stream =
            if streams.len() > 1 { format!(" in `{}`", stream.name) } else { String::new() };
        for (priority, figures) in &stream.priorities {
            if let Some(text) = describe_figures(&figures.total) {
                notes.push(format!("Priority {priority}{of_stream}: {text}."));
            }
        }
    }
    notes
}

fn describe_figures(stats: &Stats) -> Option<String> {
    let latency = &stats.latency_ns;
    let iops = show_number(stats.iops?);
    let mut text = format!("{iops} IOPS, mean latency {}", show_ns(latency.mean?));
    if latency.supports(99.0) {
        text += &format!(", p99 {}", show_ns(latency.p99? as f64));
    }
    Some(format!("{text}, max {}", show_ns(latency.max? as f64)))
}
