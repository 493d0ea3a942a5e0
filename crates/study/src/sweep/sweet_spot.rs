//! Finds the best row of a table, and the smallest setting that is as good.

use std::cmp::Ordering;

use iogauge_core::schema::v1::result::{Judgement, NoSweetSpot, Table};

use super::row_size::RowSize;
use crate::metric::{MetricSample, VerdictRule};

/// A row in which every complete run has a value for the table's metric.
#[derive(Debug, Clone)]
pub struct MeasuredRow {
    pub index: usize,
    pub sample: MetricSample,
}

/// Sets the table's `best`, and either its `sweet_spot` or the reason why it has none. Only the
/// settings of a sweep are something to choose from, so a table of tags has none.
pub fn add_sweet_spot(table: &mut Table, rows: &[MeasuredRow], varies_settings: bool) {
    let is_acceptable = |row: &&MeasuredRow| {
        let row = &table.rows[row.index];
        row.error.is_none() && row.missed_objectives.is_empty()
    };
    let acceptable_rows: Vec<&MeasuredRow> = rows.iter().filter(is_acceptable).collect();
    let by_score =
        |a: &&MeasuredRow, b: &&MeasuredRow| a.sample.score().total_cmp(&b.sample.score());
    let best_acceptable = acceptable_rows.iter().copied().max_by(by_score);
    let Some(best) = best_acceptable.or_else(|| rows.iter().max_by(by_score)) else { return };
    // A run can fail for a reason that is not the setting's, such as a lost host. That must not
    // make a worse setting the choice.
    let has_only_failed = |row: &&MeasuredRow| {
        let row = &table.rows[row.index];
        row.error.is_some() && row.missed_objectives.is_empty()
    };
    let better_failed_row = rows.iter().filter(has_only_failed).max_by(by_score).filter(|row| {
        varies_settings
            && by_score(row, &best).is_gt()
            && !best.sample.is_within_margin_of(&row.sample, table.margin_pct)
    });
    table.best = Some(better_failed_row.unwrap_or(best).index);

    let sweet_spot = if !varies_settings {
        Err(NoSweetSpot::GroupedByTags)
    } else if best_acceptable.is_none() {
        Err(NoSweetSpot::NoneAcceptable)
    } else if better_failed_row.is_some() {
        Err(NoSweetSpot::BestRowFailed)
    } else {
        find_sweet_spot(table, rows, &acceptable_rows, best)
    };
    table.sweet_spot = sweet_spot.ok();
    table.no_sweet_spot = sweet_spot.err();
}

/// The index of the smallest acceptable row that is shown to be within the margin of the best.
fn find_sweet_spot(
    table: &Table,
    rows: &[MeasuredRow],
    acceptable_rows: &[&MeasuredRow],
    best: &MeasuredRow,
) -> Result<usize, NoSweetSpot> {
    if table.rows[best.index].runs < 2 {
        return Err(NoSweetSpot::SingleRun);
    }
    let rule = VerdictRule { margin_pct: table.margin_pct, interval_count: rows.len() - 1 };
    let differs_from_best = |row: &MeasuredRow| {
        let verdict = best.sample.change_to(&row.sample, rule).verdict;
        matches!(verdict, Judgement::Worse | Judgement::Better)
    };
    let always_missed = |row: &MeasuredRow| {
        let row = &table.rows[row.index];
        row.runs > 1 && row.runs_that_missed == row.runs
    };
    if !rows.iter().any(|row| always_missed(row) || differs_from_best(row)) {
        return Err(NoSweetSpot::NoDifference);
    }

    let size = |row: &MeasuredRow| RowSize::of(table, &table.rows[row.index]);
    let smallest = acceptable_rows
        .iter()
        .filter(|row| row.sample.is_within_margin_of(&best.sample, table.margin_pct))
        .chain([&best])
        .min_by(|a, b| size(a).partial_cmp(&size(b)).unwrap_or(Ordering::Equal))
        .unwrap_or(&best);
    // The best row has shown nothing but the highest mean, which may be luck.
    let best_size = size(best);
    let may_be_luck = smallest.index == best.index
        && acceptable_rows.iter().any(|row| size(row) < best_size && !differs_from_best(row));
    if may_be_luck { Err(NoSweetSpot::SmallerUndecided) } else { Ok(smallest.index) }
}
