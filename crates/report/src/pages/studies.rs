//! Sweep tables and capacity curves.

use iogauge_core::result::{Capacity, Change, Outcome, Point, Row, Table, supports_percentile};
use iogauge_core::text::counted;
use iogauge_core::units::{grouped, show_ns, show_number, show_throughput};
use iogauge_core::workload::KEYS;

use super::{explain_marks, percentile, signed};
use crate::page::{Page, Tone};

pub fn change_cells(change: &Change) -> [String; 3] {
    let interval =
        change.interval_pct.map(|(low, high)| format!("{} to {}", signed(low), signed(high)));
    [signed(change.change_pct), interval.unwrap_or_default(), change.verdict.name().to_owned()]
}

pub fn setting(table: &Table, row: &Row) -> String {
    table
        .axes
        .iter()
        .zip(&row.values)
        .map(|(axis, value)| format!("{axis}={value}"))
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn table_conclusion(table: &Table) -> String {
    let of = table
        .name
        .as_ref()
        .map(|name| format!("For {name}, the"))
        .unwrap_or_else(|| "The".to_owned());
    let row = |at: Option<usize>| table.rows.get(at?);
    let figures = |row: &Row| {
        let parts = [
            row.iops.map(|iops| {
                format!("{} {}", show_number(iops), if table.of_app { "a second" } else { "IOPS" })
            }),
            row.bytes_per_s.map(show_throughput),
            row.mean_ns.map(|ns| format!("mean latency {}", show_ns(ns))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    };
    let (metric, margin) = (&table.metric, table.margin_pct);
    match (row(table.sweet_spot), row(table.best)) {
        (_, None) => "No combination was measured.".to_owned(),
        (None, Some(best)) => format!(
            "{of} best {metric} was at {} ({}), but single runs prove nothing: repeat them to find the sweet spot.",
            setting(table, best),
            figures(best)
        ),
        (Some(spot), Some(best)) if spot == best => {
            format!(
                "{of} sweet spot is {} ({}): it has the best {metric}, and nothing smaller was shown to be within {margin}% of it.",
                setting(table, spot),
                figures(spot)
            )
        }
        (Some(spot), Some(best)) => {
            format!(
                "{of} sweet spot is {} ({}): the smallest whose {metric} is shown to be within {margin}% of the best, {}.",
                setting(table, spot),
                figures(spot),
                setting(table, best)
            )
        }
    }
}

pub fn write_table(page: &mut Page, table: &Table) {
    let scales = table.rows.iter().any(|row| row.efficiency_pct.is_some());
    let mut header = table.axes.clone();
    header.extend(
        [
            "Runs",
            if table.of_app { "A second" } else { "IOPS" },
            "95%",
            "Throughput",
            "Mean",
            "p99",
            &format!("Change in {}", table.metric),
            "Interval",
            "",
        ]
        .map(String::from),
    );
    header.extend(scales.then(|| "Scaling".to_owned()));
    let cells = |(at, row): (usize, &Row)| {
        let half = row
            .iops_ci95
            .zip(row.iops)
            .map(|((_, high), iops)| super::table::interval(100.0 * (high / iops - 1.0)));
        let figures = [
            Some(row.runs.to_string()),
            row.iops.map(show_number),
            half,
            row.bytes_per_s.map(show_throughput),
            row.mean_ns.map(show_ns),
            row.p99_ns.map(|ns| percentile(ns, supports_percentile(row.samples, 99.0))),
        ];
        let plain = |word: &str| [String::new(), String::new(), word.to_owned()];
        let change = row
            .change
            .as_ref()
            .map_or_else(|| plain(if row.runs > 0 { "baseline" } else { "failed" }), change_cells);
        let mut cells =
            [row.values.clone(), figures.map(Option::unwrap_or_default).to_vec(), change.to_vec()]
                .concat();
        cells.extend(
            scales.then(|| row.efficiency_pct.map(|pct| format!("{pct:.0}%")).unwrap_or_default()),
        );
        cells.extend((table.sweet_spot == Some(at)).then(|| "<- sweet spot".to_owned()));
        cells
    };
    table.name.iter().for_each(|name| page.paragraph(Tone::Bold, name));
    page.grid(&header, &Vec::from_iter(table.rows.iter().enumerate().map(cells)), table.axes.len());
    explain_marks(page);
    page.gap();
    // A load that differs only by what the row names need not be spelled out again.
    let is_told = |row: &Row| {
        table.axes.iter().all(|axis| KEYS.iter().any(|key| axis.ends_with(key.name)))
            || row.load == table.rows[0].load
    };
    for (_, row) in
        table.rows.iter().enumerate().filter(|(at, row)| *at == 0 || !is_told(row)).take(20)
    {
        page.item(Tone::Dim, "Load", &format!("{}: {}", setting(table, row), row.load));
    }
    for row in &table.rows {
        row.error.iter().for_each(|error| {
            page.item(Tone::Red, "FAILED", &format!("{}: {error}", setting(table, row)))
        });
    }
    table.warnings.iter().for_each(|warning| page.item(Tone::Yellow, "WARN", warning));
}

pub fn capacity_conclusion(outcome: &Outcome, capacity: &Capacity) -> String {
    let doubt = capacity.untried_percent.map(|percent| {
        format!(" The search was cut short, and the capacity may be up to {percent:.0}% greater: raise --budget.")
    });
    capacity_found(outcome, capacity) + &doubt.unwrap_or_default()
}

fn capacity_found(outcome: &Outcome, capacity: &Capacity) -> String {
    let Some(run) = outcome.decisive_runs().next() else {
        return "Nothing was measured.".to_owned();
    };
    let slos = run.test.slo.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ");
    if let Some(app) = &run.test.app {
        let who = if run.hosts.len() > 1 { "These hosts carry" } else { "This machine carries" };
        return users_conclusion(capacity, who, &slos, app.noun());
    }
    let Some(iops) = capacity.iops else {
        let lowest =
            capacity.curve.first().map(|point| show_number(point.offered_iops)).unwrap_or_default();
        return format!(
            "No load met {slos}: even at {lowest} IOPS, {}.",
            capacity.limit.as_deref().unwrap_or("it was missed")
        );
    };
    let load = match capacity.users.filter(|_| {
        outcome.runs.iter().any(|run| run.test.streams.iter().any(|stream| stream.users > 1))
    }) {
        Some(users) => format!("{} ({} IOPS)", counted(users, "user"), show_number(iops)),
        None => format!("{} IOPS", show_number(iops)),
    };
    let of = match &run.test.streams[..] {
        [stream] => format!(" of {}", stream.shape()),
        _ => String::new(),
    };
    let proof =
        if capacity.confirmed { "A longer run confirmed it" } else { "No longer run confirmed it" };
    let limit = capacity.limit.as_ref().map_or(
        "no load that was tried was too high, so the capacity may be greater".to_owned(),
        |limit| format!("above it, {limit}"),
    );
    let latency = run
        .ops
        .felt()
        .1
        .latency_ns
        .mean
        .map(|ns| format!(", at a mean latency of {}", show_ns(ns)));
    format!(
        "The storage carries {load}{of} within {slos}{}. {proof}; {limit}.",
        latency.unwrap_or_default()
    )
}

fn users_conclusion(capacity: &Capacity, who: &str, slos: &str, noun: &str) -> String {
    let cause = capacity.bottleneck.map_or(
        "neither the CPU, memory nor the disk was shown to run out".to_owned(),
        |resource| format!("the limit was {}", resource.name()),
    );
    let Some((users, per_s)) = capacity.users.zip(capacity.iops) else {
        return format!("Even one user missed {slos}; {cause}.");
    };
    let proof =
        if capacity.confirmed { "A longer run confirmed it" } else { "No longer run confirmed it" };
    let more = if capacity.untried_percent.is_some() { "the next number tried" } else { "more" };
    let beyond = capacity
        .limit
        .as_ref()
        .map_or("More were not tried".to_owned(), |limit| format!("With {more}, {limit}; {cause}"));
    format!(
        "{who} {} within {slos}, at {} {noun}s a second. {proof}. {beyond}.",
        counted(users, "user"),
        show_number(per_s)
    )
}

pub fn write_curve(page: &mut Page, outcome: &Outcome, capacity: &Capacity) {
    let cells = |point: &Point| {
        let is_supported = outcome
            .runs
            .get(point.run)
            .is_some_and(|run| run.ops.felt().1.latency_ns.supports(99.0));
        let marks = [
            Some(point.missed.as_deref().unwrap_or("met")),
            point.confirms.then_some("longer run"),
            (point.iops.is_some() && point.iops == capacity.knee_iops).then_some("knee"),
        ];
        let figures = [
            Some(grouped(point.users.map_or(point.offered_iops.round() as u64, u64::from))),
            point.iops.map(show_number),
            point.mean_ns.map(show_ns),
            point.p99_ns.map(|ns| percentile(ns, is_supported)),
        ];
        figures
            .map(Option::unwrap_or_default)
            .into_iter()
            .chain([marks.into_iter().flatten().collect::<Vec<_>>().join(", ")])
            .collect()
    };
    page.grid(
        if capacity.curve.iter().any(|point| point.users.is_some()) {
            &["Users", "A second", "Mean", "p99", ""]
        } else {
            &["Offered", "IOPS", "Mean", "p99", ""]
        },
        &Vec::from_iter(capacity.curve.iter().map(cells)),
        0,
    );
    explain_marks(page);
    page.gap();
}
