//! The sheets of sweeps, searches, comparisons and the history.

use iogauge_core::result::{Change, Comparisons, History, Outcome, Table};

use super::{Plot, Record, Sheet, time};
use crate::pages::studies::setting;

fn changed(record: Record, change: Option<Change>) -> Record {
    let record = record.with("change_pct", change.map(|change| change.change_pct));
    record
        .with_interval("change_pct", change.and_then(|change| change.interval_pct))
        .with("verdict", change.map(|change| change.verdict.name()))
}

pub fn tables(tables: &[Table]) -> Sheet {
    let (mut records, mut plots) = (Vec::new(), Vec::new());
    for table in tables {
        let title = format!(
            "Compared on {}{}",
            table.metric,
            table.rows.first().map(|row| format!(". Baseline: {}", row.load)).unwrap_or_default()
        );
        plots.push(Plot {
            title,
            is_bars: true,
            x: "setting",
            y: &["value"],
            rows: records.len()..records.len() + table.rows.len(),
        });
        records.extend(table.rows.iter().enumerate().map(|(at, row)| {
            let record = Record::default()
                .with("test", table.name.as_ref())
                .with("setting", setting(table, row))
                .with_labels(table.axes.iter().zip(&row.values))
                .with("load", &row.load)
                .with("runs", row.runs)
                .with("iops", row.iops)
                .with("bytes_per_s", row.bytes_per_s)
                .with("mean_ns", row.mean_ns)
                .with("p99_ns", row.p99_ns)
                .with("metric", &table.metric)
                .with("value", row.value)
                .with_interval("value_ci95", row.value_ci95);
            changed(record, row.change)
                .with("efficiency_pct", row.efficiency_pct)
                .with("sweet_spot", table.sweet_spot == Some(at))
                .with("error", row.error.as_ref())
        }));
    }
    Sheet { plots, ..Sheet::new("Sweep", records) }
}

pub fn curve(outcome: &Outcome) -> Sheet {
    let points = outcome.capacity.iter().flat_map(|capacity| &capacity.curve).map(|point| {
        Record::default()
            .with("run", point.run.saturating_add(1))
            .with("load", outcome.runs.get(point.run).map(|run| run.test.describe_fully()))
            .with("offered_iops", point.offered_iops)
            .with("iops", point.iops)
            .with("mean_ns", point.mean_ns)
            .with("p99_ns", point.p99_ns)
            .with("missed", point.missed.as_ref())
    });
    let sheet = Sheet::new("Capacity", points);
    let plot = Plot {
        title: "Latency against load".into(),
        is_bars: false,
        x: "offered_iops",
        y: &["mean_ns", "p99_ns"],
        rows: 0..sheet.rows.len(),
    };
    Sheet { plots: vec![plot], ..sheet }
}

pub fn comparison(document: &Comparisons) -> Sheet {
    let (mut records, mut plots) = (Vec::new(), Vec::new());
    for pair in &document.comparisons {
        let rows = records.len()..records.len() + pair.metrics.len();
        plots.push(Plot {
            title: format!("Change in {}: {}", pair.name, pair.load),
            is_bars: true,
            x: "metric",
            y: &["change_pct"],
            rows,
        });
        records.extend(pair.metrics.iter().map(|metric| {
            let record = Record::default()
                .with("test", &pair.name)
                .with_labels(&pair.labels)
                .with("load", &pair.load);
            let record = record
                .with("runs_before", pair.runs.0)
                .with("runs_after", pair.runs.1)
                .with("metric", &metric.name);
            changed(
                record.with("before", metric.before).with("after", metric.after),
                Some(metric.change),
            )
        }));
    }
    plots.truncate(24);
    Sheet { plots, ..Sheet::new("Comparison", records) }
}

pub fn history(history: &History) -> Sheet {
    let runs = history
        .results
        .iter()
        .rev()
        .flat_map(|entry| entry.runs.iter().map(move |run| (entry, run)));
    let records = runs.map(|(entry, run)| {
        Record::default()
            .with("result", &entry.id)
            .with("started_at", time(Some(&entry.started_at)))
            .with("result_label", entry.label.as_ref())
            .with("host", entry.hostname.as_ref())
            .with("test", &run.name)
            .with("status", run.status.name())
            .with("load", &run.load)
            .with("iops", run.iops)
            .with("bytes_per_s", run.bytes_per_s)
            .with("mean_ns", run.mean_ns)
            .with("p99_ns", run.p99_ns)
            .with("samples", run.samples)
            .with("worst_check", run.worst_check.map(|verdict| verdict.name()))
            .with("fingerprint", &run.fingerprint)
            .with_labels(&run.labels)
    });
    let sheet = Sheet::new("History", records);
    let plot = |test| Plot {
        title: format!("IOPS of {test}"),
        is_bars: false,
        x: "started_at",
        y: &["iops"],
        rows: 0..sheet.rows.len(),
    };
    Sheet { plots: Vec::from_iter(history.test.as_ref().map(plot)), ..sheet }
}

pub fn findings(outcome: &Outcome) -> Sheet {
    let records = outcome.findings.iter().flatten().chain(&outcome.not_found).map(|own| {
        let shown = own.unit.zip(own.value).map(|(unit, value)| unit.show(value));
        Record::default()
            .with("finding", &own.id)
            .with("found", own.value.is_some())
            .with("value", own.value)
            .with("shown", shown)
            .with("message", &own.message)
    });
    Sheet::new("Findings", records)
}

pub fn offers(quote: &iogauge_core::cost::Quote) -> Sheet {
    let records = quote.options.iter().map(|offer| {
        Record::default()
            .with("provider", &offer.provider)
            .with("disk", &offer.disk)
            .with("count", u64::from(offer.count))
            .with("usd_per_month", offer.usd_per_month)
            .with("usd_per_month_low", offer.usd_per_month_low)
            .with("transactions_usd_per_month", offer.transactions_usd_per_month)
            .with("limit", &offer.limit)
            .with("size_bytes", offer.size_bytes)
            .with("iops", offer.iops)
            .with("bytes_per_s", offer.bytes_per_s)
            .with("burst_s", offer.burst_s)
            .with("price_verified", offer.price_verified)
            .with("prices_date", &quote.prices_date)
    });
    Sheet::new("Options", records)
}
