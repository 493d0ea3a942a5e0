//! Sweep tables, capacity curves and comparisons as text.

use iogauge_core::result::{
    Capacity, Change, Comparison, Comparisons, Judgement, Outcome, Row, Table,
};
use iogauge_core::text::counted;
use iogauge_core::units::{grouped, show_ns, show_number, show_throughput};

use crate::page::{Page, Style, Tone};

fn signed(pct: f64) -> String {
    if pct.abs() < 99.95 {
        format!("{pct:+.1}%")
    } else if pct < 1e6 {
        format!("{pct:+.0}%")
    } else {
        "far more".to_owned()
    }
}

fn change_cells(change: &Change) -> [String; 3] {
    let interval =
        change.interval_pct.map(|(low, high)| format!("{} to {}", signed(low), signed(high)));
    [signed(change.change_pct), interval.unwrap_or_default(), change.verdict.name().to_owned()]
}

fn setting(table: &Table, row: &Row) -> String {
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
            row.iops.map(|iops| format!("{} IOPS", show_number(iops))),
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
            "IOPS",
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
            .map(|((_, high), iops)| crate::table::interval(100.0 * (high / iops - 1.0)));
        let figures = [
            Some(row.runs.to_string()),
            row.iops.map(show_number),
            half,
            row.bytes_per_s.map(show_throughput),
            row.mean_ns.map(show_ns),
            row.p99_ns.map(show_ns),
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
    table.name.iter().for_each(|name| page.line(Tone::Bold, name));
    page.grid(&header, &Vec::from_iter(table.rows.iter().enumerate().map(cells)), table.axes.len());
    page.gap();
    for row in &table.rows {
        row.error.iter().for_each(|error| {
            page.item(Tone::Red, "FAILED", &format!("{}: {error}", setting(table, row)))
        });
    }
    table.warnings.iter().for_each(|warning| page.item(Tone::Yellow, "WARN", warning));
}

pub fn capacity_conclusion(outcome: &Outcome, capacity: &Capacity) -> String {
    let Some(run) = outcome.decisive_runs().next() else {
        return "Nothing was measured.".to_owned();
    };
    let slos = run.test.slo.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ");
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
        "The storage carries {load} within {slos}{}. {proof}; {limit}.",
        latency.unwrap_or_default()
    )
}

pub fn write_curve(page: &mut Page, capacity: &Capacity) {
    let cells = |point: &iogauge_core::result::Point| {
        let marks = [
            Some(point.missed.as_deref().unwrap_or("met")),
            point.confirms.then_some("longer run"),
            (point.iops.is_some() && point.iops == capacity.knee_iops).then_some("knee"),
        ];
        let figures = [
            Some(grouped(point.offered_iops.round() as u64)),
            point.iops.map(show_number),
            point.mean_ns.map(show_ns),
            point.p99_ns.map(show_ns),
        ];
        figures
            .map(Option::unwrap_or_default)
            .into_iter()
            .chain([marks.into_iter().flatten().collect::<Vec<_>>().join(", ")])
            .collect()
    };
    page.grid(
        &["Offered", "IOPS", "Mean", "p99", ""].map(String::from),
        &Vec::from_iter(capacity.curve.iter().map(cells)),
        0,
    );
    page.gap();
}

fn title(pair: &Comparison) -> String {
    pair.labels
        .iter()
        .fold(pair.name.clone(), |title, (axis, value)| format!("{title} {axis}={value}"))
}

fn comparison_conclusion(document: &Comparisons) -> String {
    let (pairs, margin) = (&document.comparisons, document.margin_pct);
    let first = |verdict: Judgement| {
        let (pair, metric) = pairs.iter().find_map(|pair| {
            Some((pair, pair.metrics.iter().find(|metric| metric.change.verdict == verdict)?))
        })?;
        let place = if pairs.len() > 1 { format!(" in {}", title(pair)) } else { String::new() };
        Some(format!("{} changed by {}{place}", metric.name, signed(metric.change.change_pct)))
    };
    if let Some(worse) = first(Judgement::Worse) {
        let hit = match (
            pairs.iter().any(|pair| pair.speed == Judgement::Worse),
            pairs.iter().any(|pair| pair.capacity == Judgement::Worse),
        ) {
            (true, true) => " Both speed (latency) and capacity (CPU per operation) were hit.",
            (true, false) => {
                " Speed (latency) was hit; capacity (CPU per operation) was not shown to be."
            }
            (false, true) => {
                " Capacity (CPU per operation) was hit; speed (latency) was not shown to be."
            }
            (false, false) => "",
        };
        return format!("After is worse: {worse}.{hit}");
    }
    let metrics = || pairs.iter().flat_map(|pair| &pair.metrics);
    let count = |verdict| metrics().filter(|metric| metric.change.verdict == verdict).count();
    match (first(Judgement::Better), count(Judgement::Equivalent), count(Judgement::Undecided)) {
        (Some(better), ..) => format!("After is better: {better}, and nothing was shown to be worse."),
        (None, 1.., 0) => format!("Before and after are equivalent: every figure is within {margin}%."),
        _ if pairs.iter().any(|pair| pair.runs.0.min(pair.runs.1) < 2) => {
            "Undecided: one run cannot tell a change from noise. Repeat each side, for example with --repeat 8.".to_owned()
        }
        (None, same, open) => format!("No change was shown: {same} of {} figures are equivalent within {margin}%, and {open} undecided. More runs would narrow the intervals.", same + open),
    }
}

pub fn comparison_text(document: &Comparisons, style: Style) -> String {
    let mut page = Page::new(style);
    page.paragraph(Tone::Bold, &comparison_conclusion(document));
    for pair in &document.comparisons {
        page.gap();
        page.paragraph(
            Tone::Plain,
            &format!(
                "{}: {}; {} before and {} after",
                title(pair),
                pair.load,
                counted(pair.runs.0 as u64, "run"),
                pair.runs.1
            ),
        );
        let cells = |metric: &iogauge_core::result::MetricChange| {
            let show = match metric.name.as_str() {
                "iops" => show_number,
                "throughput" => show_throughput,
                _ => show_ns,
            };
            [metric.name.clone(), show(metric.before), show(metric.after)]
                .into_iter()
                .chain(change_cells(&metric.change))
                .collect()
        };
        page.grid(
            &["", "Before", "After", "Change", "Interval", ""].map(String::from),
            &Vec::from_iter(pair.metrics.iter().map(cells)),
            1,
        );
        pair.ceiling.iter().for_each(|ceiling| page.item(Tone::Yellow, "WARN", ceiling));
    }
    page.gap();
    document.differences.iter().for_each(|difference| page.item(Tone::Dim, "Differs", difference));
    document.notes.iter().for_each(|note| page.item(Tone::Dim, "Note", note));
    page.finish()
}
