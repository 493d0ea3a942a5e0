//! The top of the page of a sweep, or of runs that `report` has grouped into tables.

use iogauge_core::judge::Outcome;
use iogauge_core::schema::v1::result::{Judgement, NoSweetSpot, Table, TableRow};
use iogauge_core::units::show_ns;
use iogauge_study::has_only_named_settings;

use super::comparison::remark_tone;
use super::pivot;
use super::sweep::{compared_metric, is_grouped_by_tags, setting};
use crate::charts::sweep::answer_chart;
use crate::formatting::{Estimate, Quantity, change_interval_text, optional_text, signed_pct};
use crate::names::{metric_label, short_name, spoken_name};
use crate::page::{Answer, DetailLevel, Figure, Page, Tone};
use crate::verdict_grid::size_of_change;

/// Of several tables, the one with the worst news gives the answer.
pub fn page(outcome: &Outcome, detail: DetailLevel) -> Page {
    let tables = &outcome.tables;
    let Some(table) = tables.iter().min_by_key(|table| urgency(table)) else {
        return Page::new(detail, Answer::new(Tone::Warning, "Nothing was measured"));
    };
    let mut page = Page::new(detail, answer(table));
    let rows = || tables.iter().flat_map(|table| &table.rows);
    let missed_count = rows().filter(|row| !row.missed_objectives.is_empty()).count();
    if missed_count > 0 && table.no_sweet_spot != Some(NoSweetSpot::NoneAcceptable) {
        let noun = if is_grouped_by_tags(table) { "rows" } else { "settings" };
        let problem = format!("{missed_count} of {} {noun} missed an objective", rows().count());
        let tone = if is_grouped_by_tags(table) { Tone::Bad } else { Tone::Warning };
        page.answer.add_problem(tone, &problem);
    }
    let failed_count = rows().filter(|row| row.error.is_some()).count();
    if failed_count > 0
        && !is_grouped_by_tags(table)
        && table.no_sweet_spot != Some(NoSweetSpot::NoneAcceptable)
    {
        let problem = format!("{failed_count} of {} settings had a failed run", rows().count());
        page.answer.add_problem(Tone::Bad, &problem);
    }
    if is_grouped_by_tags(table) {
        page.add_figures(change_figures(table));
    } else {
        page.add_figures(setting_figures(table));
    }
    let mut slos = outcome.runs.first().map(|run| run.test.slo.clone()).unwrap_or_default();
    slos.retain(|slo| outcome.runs.iter().all(|run| run.test.slo.contains(slo)));
    page.set_chart(answer_chart(table, &slos));
    match row_at(table, table.sweet_spot) {
        Some(row) => page.next_step(&step_to_sweet_spot(table, row)),
        None => page.next_step(next_step(table)),
    }
    page
}

/// The lowest value is the worst news.
fn urgency(table: &Table) -> usize {
    if is_grouped_by_tags(table) {
        // Something undecided keeps the whole from being cleared, so it goes before a gain.
        let order =
            [Judgement::Worse, Judgement::Undecided, Judgement::Better, Judgement::Equivalent];
        let has = |verdict: &Judgement| pivot::rows_with(table, *verdict).next().is_some();
        order.iter().position(has).unwrap_or(order.len())
    } else {
        usize::from(table.no_sweet_spot != Some(NoSweetSpot::NoneAcceptable))
    }
}

fn row_at(table: &Table, index: Option<usize>) -> Option<&TableRow> {
    table.rows.get(index?)
}

fn answer(table: &Table) -> Answer {
    let Some(best) = row_at(table, table.best) else {
        return Answer::new(Tone::Warning, "No combination was measured");
    };
    if is_grouped_by_tags(table) {
        return pivot::answer(table);
    }
    let name_of = |row| short_name(&setting(table, row));
    let test =
        optional_text(table.name.as_deref(), |it| format!(" for {}", short_name(&spoken_name(it))));
    if let Some(sweet_spot) = row_at(table, table.sweet_spot) {
        let claim = if has_only_named_settings(table) && table.sweet_spot == table.best {
            format!("{} has the best {}{test}", name_of(sweet_spot), compared_metric(table))
        } else {
            format!("The sweet spot{test} is {}", name_of(sweet_spot))
        };
        return Answer::new(Tone::Good, &claim);
    }
    let metric = compared_metric(table);
    let best_is = format!("The best {metric}{test} was at {}", name_of(best));
    match table.no_sweet_spot {
        Some(NoSweetSpot::NoneAcceptable) => Answer::new(
            Tone::Bad,
            &format!("Every setting{test} missed an objective or had a failed run"),
        ),
        Some(NoSweetSpot::NoDifference) => Answer::new(
            Tone::Plain,
            &format!("There is no sweet spot{test}: no setting was shown to differ in {metric}"),
        ),
        Some(NoSweetSpot::BestRowFailed) => {
            Answer::new(Tone::Plain, &best_is).but(Tone::Bad, "a run failed there")
        }
        Some(NoSweetSpot::SmallerUndecided) => {
            let other = if has_only_named_settings(table) { "another" } else { "a smaller" };
            Answer::new(Tone::Plain, &best_is)
                .but(Tone::Warning, &format!("{other} setting may be as good"))
        }
        _ => Answer::new(Tone::Plain, &best_is)
            .but(Tone::Warning, "a single run cannot tell a difference from noise"),
    }
}

fn estimate_of(table: &Table, row: &TableRow) -> Option<Estimate> {
    Some(Estimate::within(Quantity::of_metric(&table.metric), row.value?, row.value_ci95))
}

fn setting_figures(table: &Table) -> Vec<Figure> {
    let Some(row) = row_at(table, table.sweet_spot.or(table.best)) else { return Vec::new() };
    let is_sweet_spot = table.sweet_spot.is_some() && !has_only_named_settings(table);
    let label = if is_sweet_spot { "Sweet spot" } else { "Best setting" };
    let remark = match table.no_sweet_spot {
        Some(NoSweetSpot::NoneAcceptable) => "it is not acceptable either",
        Some(NoSweetSpot::NoDifference | NoSweetSpot::SingleRun) => "perhaps only by chance",
        _ => "",
    };
    let mut figures =
        vec![Figure::new(label, &short_name(&setting(table, row))).with_remark(remark)];
    let metric = metric_label(compared_metric(table));
    if let Some(estimate) = estimate_of(table, row) {
        let figure = Figure::new(&format!("{metric} there"), &estimate.text());
        figures.push(figure.with_remark(&estimate.interval_text()));
    }
    if let Some(mean_ns) = row.mean_ns.filter(|mean_ns| row.value != Some(*mean_ns)) {
        figures.push(Figure::new("Mean latency there", &show_ns(mean_ns)));
    }
    let baseline = row_at(table, row.baseline).or(table.rows.first());
    if let Some((change, baseline)) = row.change.zip(baseline) {
        let label = format!("Against {}", short_name(&setting(table, baseline)));
        let figure = Figure::new(&label, &signed_pct(change.change_pct));
        figures.push(figure.with_remark(change.verdict.name()));
    }
    figures
}

/// The losses come first, and the largest changes before the others.
fn change_figures(table: &Table) -> Vec<Figure> {
    let mut changes = Vec::from_iter(table.rows.iter().filter_map(|row| Some((row, row.change?))));
    let weight = |verdict| Judgement::BY_WEIGHT.iter().position(|listed| *listed == verdict);
    changes.sort_by(|(_, a), (_, b)| {
        let by_size = size_of_change(b.change_pct).total_cmp(&size_of_change(a.change_pct));
        weight(a.verdict).cmp(&weight(b.verdict)).then(by_size)
    });
    let value_text = |row: Option<&TableRow>| {
        let value = row.and_then(|row| row.value);
        optional_text(value, |value| Quantity::of_metric(&table.metric).show(value))
    };
    let figures = changes.into_iter().map(|(row, change)| {
        // The change is a mean of ratios. In noisy runs it is far from the ratio of the two means.
        let detail = if change.verdict == Judgement::Undecided && change.interval_pct.is_some() {
            format!("its interval is {}", change_interval_text(&change))
        } else {
            format!("{} to {}", value_text(row_at(table, row.baseline)), value_text(Some(row)))
        };
        let remark = format!("{}: {detail}", change.verdict.name());
        Figure::new(&short_name(&setting(table, row)), &signed_pct(change.change_pct))
            .with_remark(&remark)
            .with_tone(remark_tone(change.verdict))
    });
    figures.collect()
}

fn step_to_sweet_spot(table: &Table, row: &TableRow) -> String {
    let reason = if table.sweet_spot == table.best {
        String::new()
    } else {
        let first = if has_only_named_settings(table) { "first" } else { "smallest" };
        format!(" It is the {first} setting that was shown to be about as good as the best.")
    };
    format!("Use {}.{reason}", short_name(&setting(table, row)))
}

fn next_step(table: &Table) -> &'static str {
    match table.no_sweet_spot {
        Some(NoSweetSpot::GroupedByTags) => {
            "This table judges one figure. To judge them all, use `iogauge compare`."
        }
        Some(NoSweetSpot::NoneAcceptable) => "Try other settings, or relax the objectives.",
        Some(NoSweetSpot::NoDifference) => {
            "To tell the settings apart, sweep again with a higher `--repeat`, or over a wider range."
        }
        Some(NoSweetSpot::BestRowFailed) => "Find out why the run failed, and sweep again.",
        _ => "To find the sweet spot, sweep again with a higher `--repeat`.",
    }
}
