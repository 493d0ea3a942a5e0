//! Orders the rows of a table from the smallest setting to the largest.

use iogauge_core::schema::v1::result::{Table, TableRow};

use crate::label_order::numeric_value;
use crate::metric::Metric;

/// The size of a row's setting. The number of disks is compared first, because disks cost money.
/// The axes then follow in their order.
#[derive(Debug, PartialEq, PartialOrd)]
pub struct RowSize(Vec<f64>);

impl RowSize {
    pub fn of(table: &Table, row: &TableRow) -> RowSize {
        let disks_axis = table.axes.iter().position(|axis| axis == "disks");
        let axis_order = disks_axis.into_iter().chain(0..table.axes.len());
        RowSize(axis_order.map(|axis_index| amount(table, row, axis_index)).collect())
    }
}

/// Whether the settings are only names, such as storage classes, so that none is smaller than another.
pub fn has_only_named_settings(table: &Table) -> bool {
    table.rows.iter().flat_map(|row| &row.values).all(|value| numeric_value(value).is_none())
}

/// A number, a size or a time counts as its value. Any other text counts as the index of the first
/// row that has it.
fn amount(table: &Table, row: &TableRow, axis_index: usize) -> f64 {
    let Some(value) = row.values.get(axis_index) else { return 0.0 };
    numeric_value(value).unwrap_or_else(|| {
        let has_same_value = |other: &TableRow| other.values.get(axis_index) == Some(value);
        table.rows.iter().position(has_same_value).unwrap_or(0) as f64
    })
}

/// What the runs show about the settings that are smaller than the best one, when none of them is
/// the sweet spot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SmallerRows {
    /// The best setting is also the smallest.
    None,
    /// Every smaller setting is shown to be worse by more than the margin.
    AllWorse,
    /// Every smaller setting missed an objective, or is shown to be worse by more than the margin.
    WorseOrMissed,
    /// Some smaller setting may be within the margin. Its runs failed, or varied too much to tell.
    Undecided,
}

impl SmallerRows {
    pub fn of(table: &Table, best: &TableRow) -> SmallerRows {
        let best_size = RowSize::of(table, best);
        let smaller_rows: Vec<&TableRow> =
            table.rows.iter().filter(|row| RowSize::of(table, row) < best_size).collect();
        if smaller_rows.is_empty() {
            SmallerRows::None
        } else if smaller_rows.iter().all(|row| is_shown_to_be_worse(table, row, best)) {
            SmallerRows::AllWorse
        } else if smaller_rows
            .iter()
            .all(|row| !row.missed_objectives.is_empty() || is_shown_to_be_worse(table, row, best))
        {
            SmallerRows::WorseOrMissed
        } else {
            SmallerRows::Undecided
        }
    }
}

/// Whether even the nearest ends of the two confidence intervals are more than the margin apart.
fn is_shown_to_be_worse(table: &Table, row: &TableRow, best: &TableRow) -> bool {
    let Ok(metric) = table.metric.parse::<Metric>() else { return false };
    let Some((row_low, row_high)) = row.value_ci95 else { return false };
    let Some((best_low, best_high)) = best.value_ci95 else { return false };
    let margin = table.margin_pct / 100.0;
    if metric.is_higher_better() {
        row_high < best_low * (1.0 - margin)
    } else {
        row_low > best_high * (1.0 + margin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(disks: &str, value_ci95: Option<(f64, f64)>) -> TableRow {
        TableRow { values: vec![disks.to_owned()], value_ci95, ..TableRow::default() }
    }

    /// Judges a table whose best row has four disks and a value of 990 to 1,010.
    fn smaller_rows(metric: Metric, other_row: TableRow) -> SmallerRows {
        let table = Table {
            axes: vec!["disks".to_owned()],
            metric: metric.name().to_owned(),
            margin_pct: 5.0,
            rows: vec![other_row, row("4", Some((990.0, 1010.0)))],
            ..Table::default()
        };
        SmallerRows::of(&table, &table.rows[1])
    }

    #[test]
    fn a_smaller_row_is_called_worse_only_if_its_whole_interval_is_beyond_the_margin() {
        for (metric, interval, expected) in [
            (Metric::Iops, Some((490.0, 510.0)), SmallerRows::AllWorse),
            (Metric::Iops, Some((700.0, 960.0)), SmallerRows::Undecided),
            (Metric::Iops, None, SmallerRows::Undecided),
            (Metric::Mean, Some((1900.0, 2100.0)), SmallerRows::AllWorse),
            (Metric::Mean, Some((1040.0, 2100.0)), SmallerRows::Undecided),
        ] {
            assert_eq!(smaller_rows(metric, row("2", interval)), expected, "{metric} {interval:?}");
        }
    }

    #[test]
    fn a_larger_row_does_not_count() {
        assert_eq!(smaller_rows(Metric::Iops, row("16", None)), SmallerRows::None);
    }
}
