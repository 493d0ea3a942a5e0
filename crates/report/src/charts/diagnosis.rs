//! The chart of `diagnose`: where the application's time went, or else the storage's latencies.

use iogauge_study::diagnose::{ApplicationTime, Diagnosis};

use super::bars::{Bar, BarChart, MAX_BARS_OF_ANSWER};
use super::plotly::Chart;
use crate::formatting::Quantity;
use crate::pages::diagnosis::{device_label, thread_states};

pub fn chart(diagnosis: &Diagnosis) -> Option<Chart> {
    diagnosis.application.as_ref().and_then(application_time).or_else(|| latencies(diagnosis))
}

fn bar(name: String, value: Option<f64>, is_highlighted: bool) -> Bar {
    Bar { hover_text: name.clone(), name, value, interval: None, is_highlighted }
}

fn application_time(application: &ApplicationTime) -> Option<Chart> {
    // A server has so many idle threads that their bar would dwarf the others.
    let [states @ .., asleep] = thread_states(application);
    if states.iter().all(|state| state.threads <= 0.0) {
        return None;
    }
    let bars = states.iter().map(|it| bar(it.name.to_owned(), Some(it.threads), it.may_be_storage));
    let bar_chart = BarChart {
        title: &format!("What the threads of {} were doing", application.process),
        caption: &format!(
            "Storage can hold up only the threads in the hatched rows. On average, {:.1} more were \
             asleep.",
            asleep.threads
        ),
        axis_title: "Mean number of threads",
        quantity: Quantity::Iops,
        bars: bars.collect(),
    };
    Some(bar_chart.into_chart_with(states.map(|state| format!("{:.2}", state.threads)).into()))
}

/// The slow periods of a log come first, and then the means of each volume.
fn latencies(diagnosis: &Diagnosis) -> Option<Chart> {
    let mut bars = Vec::new();
    for period in diagnosis.periods.iter().take(MAX_BARS_OF_ANSWER / 2) {
        let name =
            format!("{}, from {}", device_label(&period.device), period.start.replace('T', " "));
        bars.push(bar(name, period.mean_latency_ns, true));
    }
    for storage in &diagnosis.storage {
        let device = device_label(&storage.device);
        let kinds = [
            ("reads", storage.read_latency_ns),
            ("writes", storage.write_latency_ns),
            ("flushes", storage.flush_latency_ns),
        ];
        if !diagnosis.periods.is_empty() || kinds.iter().all(|(_, ns)| ns.is_none()) {
            let name = format!("{device}, on average");
            bars.push(bar(name, storage.mean_latency_ns, false));
        } else {
            bars.extend(kinds.map(|(kind, ns)| bar(format!("{device}, {kind}"), ns, false)));
        }
    }
    bars.retain(|bar| bar.value.is_some());
    bars.truncate(MAX_BARS_OF_ANSWER);
    if bars.len() < 2 {
        return None;
    }
    let bar_chart = BarChart {
        title: "How long the storage took to answer",
        caption: if diagnosis.periods.is_empty() { "" } else { "The slow periods are hatched." },
        axis_title: "Mean latency",
        quantity: Quantity::Latency,
        bars,
    };
    Some(bar_chart.into_chart())
}
