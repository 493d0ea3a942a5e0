//! Remarks on what the rows of a table pool, and on the order in which they ran.

use std::collections::BTreeSet;

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::{Judgement, NoSweetSpot, Table};
use iogauge_core::text::{counted, listed};

/// Warns if the runs of a row differ in a label that the table does not show.
pub fn pooling_warning<'a>(rows: impl Iterator<Item = &'a [&'a Run]>) -> Option<String> {
    let mut pooled_labels = BTreeSet::new();
    for runs in rows {
        for name in runs.iter().flat_map(|run| run.labels.keys()) {
            if !pooled_labels.contains(name)
                && runs.windows(2).any(|pair| pair[0].labels.get(name) != pair[1].labels.get(name))
            {
                pooled_labels.insert(name);
            }
        }
    }
    let names = listed(&Vec::from_iter(pooled_labels));
    (!names.is_empty()).then(|| {
        format!(
            "The table pools runs that differ in {names}, which can hide a change in some of them. \
             Add {names} to --by to keep them apart."
        )
    })
}

/// A CPU quota can both make a difference between rows and hide one. `rows` has the runs of each
/// of the table's rows.
pub fn withhold_if_throttled<'a>(table: &mut Table, rows: impl Iterator<Item = &'a [&'a Run]>) {
    let is_throttled = Vec::from_iter(rows.map(|runs| runs.iter().any(|it| it.cpu.is_throttled())));
    let throttled_count = is_throttled.iter().filter(|it| **it).count() as u64;
    if throttled_count == 0 {
        return;
    }
    for (index, row) in table.rows.iter_mut().enumerate() {
        if let Some(change) = &mut row.change
            && (is_throttled[index] || row.baseline.is_some_and(|baseline| is_throttled[baseline]))
        {
            change.verdict = Judgement::Undecided;
        }
    }
    if table.sweet_spot.take().is_some() {
        table.no_sweet_spot = Some(NoSweetSpot::SmallerUndecided);
    }
    table.warnings.push(format!(
        "A CPU quota throttled iogauge in {}, whose figures may not be the storage's. Raise the \
         quota, which for pods is --pod-cpus.",
        counted(throttled_count, "row")
    ));
}

pub const NOT_INTERLEAVED: &str = "Some runs were not interleaved with those of their baseline. \
    The intervals of those changes allow for the drift seen within each set of runs.";
