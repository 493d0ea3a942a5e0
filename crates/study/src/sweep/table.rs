//! Groups runs by their labels into tables, and compares each row with the baseline and the best.

use std::collections::{BTreeMap, BTreeSet};

use iogauge_core::histogram::Histogram;
use iogauge_core::judge::{Outcome, Run};
use iogauge_core::schema::v1::result::{Judgement, Status, Sweep, Table, TableRow};
use iogauge_core::stats::{mean, mean_interval};
use iogauge_core::workload::{Stream, Test};
use iogauge_core::{Location, Refusal};

use super::remarks::{NOT_INTERLEAVED, pooling_warning, withhold_if_throttled};
use super::scaling::add_scaling;
use super::sweet_spot::{MeasuredRow, add_sweet_spot};
use crate::compare::advantages_in_runs;
use crate::label_order::{ordered_values, sort_by_labels};
use crate::metric::{Metric, MetricSample, VerdictRule};

/// What a row shows for a label that its runs do not have.
const MISSING_VALUE: &str = "-";

/// The value of each axis in one row.
type AxisValues = Vec<String>;

#[derive(Debug, Clone)]
pub struct TableBuilder {
    /// The labels that the runs are grouped by.
    pub axes: Vec<String>,
    pub margin_pct: f64,
    /// What the rows are compared on. `None` chooses the metric that suits the runs.
    pub metric: Option<Metric>,
    /// It is set if the last axis makes the columns of a pivot table.
    pub pivot: Option<Pivot>,
}

#[derive(Debug, Clone, Default)]
pub struct Pivot {
    /// The value of the last axis that the others are compared with. `None` takes the first.
    pub baseline: Option<String>,
}

/// The runs behind one row.
struct RowRuns<'a> {
    values: &'a AxisValues,
    /// There is always at least one.
    all: Vec<&'a Run>,
    complete: Vec<&'a Run>,
}

impl TableBuilder {
    /// Returns one table, or one for each test if the labels alone do not tell the tests apart.
    pub fn tables(&self, outcome: &Outcome) -> Result<Vec<Table>, Refusal> {
        self.check_axes_are_labels(&outcome.runs)?;
        let row_order = self.row_order(outcome);
        let baseline_value = self.pivot_baseline(&row_order)?;
        let mut runs_by_values: BTreeMap<AxisValues, Vec<&Run>> = BTreeMap::new();
        for run in &outcome.runs {
            runs_by_values.entry(self.axis_values(run)).or_default().push(run);
        }

        let some_row_mixes_tests =
            runs_by_values.values().any(|runs| runs.iter().any(|run| run.name != runs[0].name));
        let test_names: BTreeSet<Option<&String>> = if some_row_mixes_tests {
            outcome.runs.iter().map(|run| Some(&run.name)).collect()
        } else {
            BTreeSet::from([None])
        };

        let mut tables = Vec::new();
        for test_name in test_names {
            let rows: Vec<RowRuns<'_>> = row_order
                .iter()
                .filter_map(|values| RowRuns::new(values, runs_by_values.get(values)?, test_name))
                .collect();
            if !rows.is_empty() {
                tables.push(self.table(test_name, &rows, baseline_value));
            }
        }
        Ok(tables)
    }

    fn check_axes_are_labels(&self, runs: &[Run]) -> Result<(), Refusal> {
        if runs.is_empty() {
            return Ok(());
        }
        let labels: BTreeSet<&str> =
            runs.iter().flat_map(|run| run.labels.keys()).map(String::as_str).collect();
        let Some(unknown) = self.axes.iter().find(|axis| !labels.contains(axis.as_str())) else {
            return Ok(());
        };
        let fix = if labels.is_empty() {
            "tag runs when you make them, with --tag KEY=VALUE".to_owned()
        } else {
            format!("use any of: {}", Vec::from_iter(labels).join(", "))
        };
        Err(Refusal::new(format!("no run has the label `{unknown}`"), fix))
    }

    fn axis_values(&self, run: &Run) -> AxisValues {
        self.axes
            .iter()
            .map(|axis| run.labels.get(axis).map_or(MISSING_VALUE, String::as_str).to_owned())
            .collect()
    }

    /// The rows of a sweep keep the order in which they were typed, because they ran in a random
    /// order. Other rows are sorted by their values.
    fn row_order(&self, outcome: &Outcome) -> Vec<AxisValues> {
        let mut order = outcome.study.sweep().map_or(Vec::new(), |sweep| self.typed_rows(sweep));
        let is_typed = !order.is_empty() && self.pivot.is_none();
        order.extend(outcome.runs.iter().map(|run| self.axis_values(run)));
        let mut seen = BTreeSet::new();
        order.retain(|values| seen.insert(values.clone()));
        if !is_typed {
            sort_by_labels(&mut order, self.axes.len(), |values, axis| {
                Some(values[axis].as_str()).filter(|value| *value != MISSING_VALUE)
            });
        }
        order
    }

    /// The value in the column that each row of a pivot table is compared with.
    fn pivot_baseline<'a>(&self, rows: &'a [AxisValues]) -> Result<Option<&'a str>, Refusal> {
        let Some(pivot) = &self.pivot else { return Ok(None) };
        let last_values = rows.iter().filter_map(|values| values.last()).map(String::as_str);
        let columns = ordered_values(last_values.filter(|value| *value != MISSING_VALUE));
        let Some(wanted) = &pivot.baseline else { return Ok(columns.first().copied()) };
        match columns.iter().find(|column| *column == wanted) {
            Some(column) => Ok(Some(column)),
            None => Err(Refusal::new(
                format!("no run has `{wanted}` as its value for --across"),
                format!("use any of: {}", columns.join(", ")),
            )
            .at(Location::Flag(format!("--baseline {wanted}")))),
        }
    }

    /// Empty if the table has an axis that the sweep does not have.
    fn typed_rows(&self, sweep: &Sweep) -> Vec<AxisValues> {
        let value_of = |combination: &[String], axis: &String| {
            let axis_index = sweep.axes.iter().position(|name| name == axis)?;
            combination.get(axis_index).cloned()
        };
        sweep
            .combinations
            .iter()
            .filter_map(|combination| {
                self.axes.iter().map(|axis| value_of(combination, axis)).collect()
            })
            .collect()
    }

    fn table(
        &self,
        test_name: Option<&String>,
        rows: &[RowRuns<'_>],
        baseline_value: Option<&str>,
    ) -> Table {
        let metric = self.metric.unwrap_or_else(|| suitable_metric(rows));
        let mut table = Table {
            name: test_name.cloned(),
            axes: self.axes.clone(),
            across: self.pivot.as_ref().and(self.axes.last().cloned()),
            metric: metric.name().to_owned(),
            of_app: rows.iter().any(|row| row.all[0].test.is_application()),
            margin_pct: self.margin_pct,
            rows: rows.iter().map(|row| row.table_row(metric)).collect(),
            ..Table::default()
        };

        let mut measured_rows = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            if let Some(sample) = MetricSample::new(metric, &row.complete) {
                measured_rows.push(MeasuredRow { index, sample });
            }
        }
        let varies_settings = self.pivot.is_none()
            && self.axes.iter().all(|axis| rows.iter().any(|row| row.all[0].varied.contains(axis)));
        let baselines = if varies_settings {
            vec![measured_rows.first(); measured_rows.len()]
        } else {
            baselines_along_last_axis(&table, &measured_rows, baseline_value)
        };
        add_changes(&mut table, &measured_rows, &baselines);
        if !varies_settings {
            withhold_unearned_approvals(&mut table, rows);
        }
        add_sweet_spot(&mut table, &measured_rows, varies_settings);
        withhold_if_throttled(&mut table, rows.iter().map(|row| row.complete.as_slice()));
        table.warnings.extend(pooling_warning(rows.iter().map(|row| row.complete.as_slice())));

        let row_tests: Vec<Option<&Test>> =
            rows.iter().map(|row| row.complete.first().map(|run| &run.test)).collect();
        add_scaling(&mut table, &row_tests);
        table
    }
}

/// For each row, the row that equals it on all other axes and has `baseline_value` on the last, or
/// else the first such row. Rows of different systems or loads have nothing to say about each other.
fn baselines_along_last_axis<'a>(
    table: &Table,
    rows: &'a [MeasuredRow],
    baseline_value: Option<&str>,
) -> Vec<Option<&'a MeasuredRow>> {
    let split = |row: &MeasuredRow| table.rows[row.index].values.split_last();
    let mut baselines: BTreeMap<&[String], &MeasuredRow> = BTreeMap::new();
    for row in rows {
        if let Some((last_value, other_values)) = split(row)
            && baseline_value.is_none_or(|value| value == last_value)
        {
            baselines.entry(other_values).or_insert(row);
        }
    }
    rows.iter().map(|row| baselines.get(split(row)?.1).copied()).collect()
}

/// `baselines` has one entry for each of `rows`.
fn add_changes(table: &mut Table, rows: &[MeasuredRow], baselines: &[Option<&MeasuredRow>]) {
    let pairs = rows.iter().zip(baselines).filter_map(|(row, baseline)| Some((row, (*baseline)?)));
    let interval_count =
        pairs.clone().filter(|(row, baseline)| row.index != baseline.index).count();
    let rule = VerdictRule { margin_pct: table.margin_pct, interval_count };
    let mut are_all_interleaved = true;
    for (row, baseline) in pairs {
        table.rows[row.index].baseline = Some(baseline.index);
        if row.index != baseline.index {
            let change = baseline.sample.change_to(&row.sample, rule);
            table.rows[row.index].change = Some(change);
            if change.interval_pct.is_some() {
                are_all_interleaved &=
                    baseline.sample.is_interleaved_with(&row.sample) == Some(true);
            }
        }
    }
    if !are_all_interleaved {
        table.notes.push(NOT_INTERLEAVED.to_owned());
    }
}

/// As in `compare`, a row that had an easier test than its baseline is neither equivalent nor better.
fn withhold_unearned_approvals(table: &mut Table, rows: &[RowRuns<'_>]) {
    for (row, runs) in table.rows.iter_mut().zip(rows) {
        let (Some(change), Some(baseline)) = (&mut row.change, row.baseline) else { continue };
        if !matches!(change.verdict, Judgement::Better | Judgement::Equivalent) {
            continue;
        }
        let sides = [rows[baseline].complete.as_slice(), runs.complete.as_slice()];
        for advantage in advantages_in_runs(sides, table.margin_pct) {
            change.verdict = Judgement::Undecided;
            table.warnings.push(format!(
                "The row {} cannot be called equivalent or better. With its baseline as the before \
                 side, {advantage}.",
                row.values.join(", ")
            ));
        }
    }
}

fn suitable_metric(rows: &[RowRuns<'_>]) -> Metric {
    let tests = rows.iter().flat_map(|row| &row.complete).map(|run| &run.test);
    let is_paced =
        |test: &Test| !test.is_application() && test.streams().iter().all(Stream::is_paced);
    let block_sizes = |test: &Test| -> BTreeSet<u64> {
        test.streams().iter().flat_map(Stream::block_sizes).collect()
    };
    if tests.clone().all(is_paced) {
        // The workload fixes the IOPS, so only the latency can differ.
        Metric::Mean
    } else if tests.map(block_sizes).collect::<BTreeSet<_>>().len() > 1 {
        // The IOPS of different block sizes cannot be compared.
        Metric::Throughput
    } else {
        Metric::Iops
    }
}

impl<'a> RowRuns<'a> {
    /// Keeps the runs of one test, if a test is named. Returns `None` if no run is left.
    fn new(
        values: &'a AxisValues,
        runs: &[&'a Run],
        test_name: Option<&String>,
    ) -> Option<RowRuns<'a>> {
        let mut all = runs.to_vec();
        all.retain(|run| test_name.is_none_or(|name| run.name == *name));
        if all.is_empty() {
            return None;
        }
        let complete = all.iter().copied().filter(|run| run.status == Status::Complete).collect();
        Some(RowRuns { values, all, complete })
    }

    fn table_row(&self, compared_metric: Metric) -> TableRow {
        let latency_counts =
            self.complete.iter().map(|run| run.ops.main_stats().latency_ns.samples());
        let objectives = self.complete.iter().flat_map(|run| &run.objectives);
        let missed_objectives: BTreeSet<&String> =
            objectives.filter(|objective| !objective.met).map(|objective| &objective.slo).collect();
        TableRow {
            values: self.values.clone(),
            runs: self.complete.len(),
            error: self.all.iter().find_map(|run| run.error.clone()),
            interrupted: self.all.iter().any(|run| run.status == Status::Interrupted),
            load: self.all[0].test.describe_fully(),
            value: self.mean_of(compared_metric),
            value_ci95: self.confidence_interval(compared_metric),
            samples: latency_counts.fold(0, u64::saturating_add),
            iops: self.mean_of(Metric::Iops),
            iops_ci95: self.confidence_interval(Metric::Iops),
            bytes_per_s: self.mean_of(Metric::Throughput),
            mean_ns: self.mean_of(Metric::Mean),
            p99_ns: self.pooled_p99_ns(),
            missed_objectives: missed_objectives.into_iter().cloned().collect(),
            runs_that_missed: self.complete.iter().filter(|run| run.has_missed_objective()).count(),
            ..TableRow::default()
        }
    }

    fn values_of(&self, metric: Metric) -> Vec<f64> {
        self.complete.iter().filter_map(|run| metric.value_in(run)).collect()
    }

    fn mean_of(&self, metric: Metric) -> Option<f64> {
        let values = self.values_of(metric);
        (!values.is_empty()).then(|| mean(&values))
    }

    /// The low and the high end of the 95% interval of the mean.
    fn confidence_interval(&self, metric: Metric) -> Option<(f64, f64)> {
        let interval = mean_interval(&self.values_of(metric))?;
        Some(((interval.mean - interval.half_width).max(0.0), interval.mean + interval.half_width))
    }

    /// Merges the histograms of the runs, because percentiles cannot be averaged.
    fn pooled_p99_ns(&self) -> Option<f64> {
        let mut pooled = Histogram::default();
        for run in &self.complete {
            for &(latency_ns, count) in &run.ops.main_stats().latency_ns.histogram {
                pooled.record(latency_ns, count);
            }
        }
        pooled.percentile_ns(99.0).map(|ns| ns as f64)
    }
}
