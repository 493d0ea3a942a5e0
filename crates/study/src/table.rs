//! Pivots runs by their labels: each row against the baseline, the scaling, and the sweet spot.

use std::collections::{BTreeMap, BTreeSet};

use iogauge_core::Refusal;
use iogauge_core::result::{Outcome, Row, Run, Status, Table};
use iogauge_core::stats::mean_interval;
use iogauge_core::units::{parse_bytes, parse_number, parse_seconds, show_number};
use iogauge_core::workload::Test;

use crate::metric::{Metric, Sample};

/// With fewer operations in flight than this for each disk, some disks are often idle.
const DEPTH_PER_DISK: u64 = 8;

#[derive(Debug, Clone)]
pub struct Pivot {
    pub axes: Vec<String>,
    pub margin_pct: f64,
    /// `None` picks the one that suits the runs.
    pub metric: Option<Metric>,
}

fn depth(test: &Test) -> u64 {
    test.streams.iter().map(|stream| u64::from(stream.depth) * u64::from(stream.workers)).sum()
}

/// A warning, if a test that runs flat out has too little depth to load `disks` disks.
pub fn thin_depth(test: &Test, disks: u64) -> Option<String> {
    let is_thin = disks > 1
        && depth(test) < DEPTH_PER_DISK * disks
        && test.streams.iter().any(|stream| !stream.is_paced());
    is_thin.then(|| {
        format!(
            "depth {} is too low to load {disks} disks; use a depth of {} or more",
            depth(test),
            2 * DEPTH_PER_DISK * disks
        )
    })
}

impl Pivot {
    pub fn tables(&self, outcome: &Outcome) -> Result<Vec<Table>, Refusal> {
        let known: BTreeSet<&str> =
            outcome.runs.iter().flat_map(|run| run.labels.keys()).map(String::as_str).collect();
        if let Some(axis) =
            self.axes.iter().find(|axis| !known.contains(axis.as_str()) && !outcome.runs.is_empty())
        {
            let fix = match known.is_empty() {
                true => "tag runs when you make them, with --tag KEY=VALUE".to_owned(),
                false => format!("use any of: {}", Vec::from_iter(known).join(", ")),
            };
            return Err(Refusal::new(format!("no run has the label `{axis}`"), fix));
        }
        let values = |run: &Run| {
            Vec::from_iter(
                self.axes
                    .iter()
                    .map(|axis| run.labels.get(axis).map_or("-", String::as_str).to_owned()),
            )
        };
        // A sweep's rows keep the order in which they were typed, not that in which they ran.
        let typed = outcome.sweep.iter().flat_map(|sweep| {
            let value = move |row: &[String], axis: &String| {
                row.get(sweep.axes.iter().position(|name| name == axis)?).cloned()
            };
            sweep.combinations.iter().filter_map(move |row| {
                self.axes.iter().map(|axis| value(row, axis)).collect::<Option<Vec<_>>>()
            })
        });
        let mut seen = BTreeSet::new();
        let order: Vec<Vec<String>> = typed
            .chain(outcome.runs.iter().map(values))
            .filter(|row| seen.insert(row.clone()))
            .collect();
        let mut cells: BTreeMap<Vec<String>, Vec<&Run>> = BTreeMap::new();
        outcome.runs.iter().for_each(|run| cells.entry(values(run)).or_default().push(run));

        // Tests get a table each, unless the labels already tell them apart.
        let mut names: Vec<Option<&String>> = vec![None];
        if cells.values().any(|runs| runs.iter().any(|run| run.name != runs[0].name)) {
            names = outcome
                .runs
                .iter()
                .map(|run| Some(&run.name))
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect();
        }
        let table = |name: Option<&String>| {
            let runs = |row: &Vec<String>| {
                Vec::from_iter(
                    cells
                        .get(row)?
                        .iter()
                        .copied()
                        .filter(|run| name.is_none_or(|name| run.name == *name)),
                )
                .into()
            };
            let rows = order.iter().filter_map(|row| {
                Some((row.clone(), Option::filter(runs(row), |runs: &Vec<&Run>| !runs.is_empty())?))
            });
            self.table(name.cloned(), rows.collect())
        };
        Ok(names.into_iter().map(table).filter(|table| !table.rows.is_empty()).collect())
    }

    fn table(&self, name: Option<String>, cells: Vec<(Vec<String>, Vec<&Run>)>) -> Table {
        let complete: Vec<Vec<&Run>> = cells
            .iter()
            .map(|(_, runs)| {
                runs.iter().copied().filter(|run| run.status == Status::Complete).collect()
            })
            .collect();
        let metric = self.metric.unwrap_or_else(|| suitable_metric(&complete.concat()));
        let samples: Vec<Option<Sample>> =
            complete.iter().map(|runs| metric.sample(runs)).collect();
        let measured =
            || samples.iter().enumerate().filter_map(|(at, sample)| Some((at, (*sample)?)));
        let mut rows: Vec<Row> = cells
            .iter()
            .zip(&complete)
            .map(|((values, all), complete)| row(values, all, complete, metric))
            .collect();
        if let Some((_, baseline)) = measured().next() {
            let questions = measured().count() - 1;
            measured().skip(1).for_each(|(at, sample)| {
                rows[at].change = Some(baseline.change_to(&sample, self.margin_pct, questions))
            });
        }
        let best = measured().max_by(|a, b| a.1.merit().total_cmp(&b.1.merit()));
        let sweet_spot = best.filter(|(at, _)| rows[*at].runs >= 2).and_then(|(best_at, best)| {
            let near = measured()
                .filter(|(at, sample)| *at == best_at || sample.is_near(&best, self.margin_pct));
            near.map(|(at, _)| at).min_by(|&a, &b| {
                self.size(&rows, a)
                    .partial_cmp(&self.size(&rows, b))
                    .unwrap_or(std::cmp::Ordering::Equal)
            })
        });
        let warnings = self.scaling(&mut rows, &complete);
        let (axes, margin_pct) = (self.axes.clone(), self.margin_pct);
        Table {
            name,
            axes,
            metric: metric.name().into(),
            of_app: cells.iter().any(|(_, runs)| runs[0].test.app.is_some()),
            margin_pct,
            rows,
            best: best.map(|best| best.0),
            sweet_spot,
            warnings,
        }
    }

    /// Orders rows from small to large: disks first, since they cost money, then axis by axis.
    /// A value that is no amount counts by where it first appears.
    fn size(&self, rows: &[Row], at: usize) -> Vec<f64> {
        let amount = |axis: usize| {
            let value = &rows[at].values[axis];
            let number = parse_number(value)
                .or_else(|_| parse_bytes(value).map(|bytes| bytes as f64))
                .or_else(|_| parse_seconds(value));
            number.unwrap_or_else(|_| {
                rows.iter().position(|row| row.values[axis] == *value).unwrap_or(0) as f64
            })
        };
        self.axes
            .iter()
            .position(|axis| axis == "disks")
            .into_iter()
            .chain(0..self.axes.len())
            .map(amount)
            .collect()
    }

    /// Fills in the efficiency along an axis of disks or hosts, and says why it is poor where it is.
    fn scaling(&self, rows: &mut [Row], runs: &[Vec<&Run>]) -> Vec<String> {
        let Some(axis) = self
            .axes
            .iter()
            .position(|axis| ["disks", "hosts", "host-count"].contains(&axis.as_str()))
        else {
            return Vec::new();
        };
        let per_disk = |row: &Row| {
            row.values[axis]
                .parse::<u64>()
                .ok()
                .filter(|disks| *disks > 0)
                .and_then(|disks| Some((disks, row.iops? / disks as f64)))
        };
        let mut poor: Vec<(f64, u64, &Test)> = Vec::new();
        for at in 0..rows.len() {
            let is_alike = |other: &&Row| {
                (0..self.axes.len())
                    .all(|column| column == axis || other.values[column] == rows[at].values[column])
            };
            let fewest =
                rows.iter().filter(is_alike).filter_map(per_disk).min_by_key(|(disks, _)| *disks);
            let Some(((disks, own), (_, base))) =
                per_disk(&rows[at]).zip(fewest.filter(|fewest| fewest.1 > 0.0))
            else {
                continue;
            };
            rows[at].efficiency_pct = Some(100.0 * own / base);
            let test = &runs[at][0].test;
            poor.extend(
                (own < 0.85 * base && test.streams.iter().any(|s| !s.is_paced())).then_some((
                    100.0 * own / base,
                    disks,
                    test,
                )),
            );
        }
        let Some((pct, disks, test)) = poor.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return Vec::new();
        };
        let noun = if self.axes[axis] == "disks" { "disks" } else { "hosts" };
        let seen =
            format!("{disks} {noun} reach only {}% of perfect scaling", show_number(pct.round()));
        vec![match thin_depth(test, disks).filter(|_| noun == "disks") {
            Some(thin) => format!("{seen}. The depth is the likely limit: {thin}."),
            None => format!(
                "{seen}. Look for a limit that they share, such as a controller or a virtual machine's cap, and vary the depth to rule that out."
            ),
        }]
    }
}

/// A paced load's IOPS is given, and IOPS of different sizes do not compare.
fn suitable_metric(runs: &[&Run]) -> Metric {
    let sizes = |run: &&Run| {
        run.test.streams.iter().flat_map(|stream| stream.block_sizes()).collect::<BTreeSet<_>>()
    };
    if runs.iter().all(|run| {
        run.test.app.is_none() && run.test.streams.iter().all(|stream| stream.is_paced())
    }) {
        Metric::Mean
    } else if runs.iter().map(sizes).collect::<BTreeSet<_>>().len() > 1 {
        Metric::Throughput
    } else {
        Metric::Iops
    }
}

fn row(values: &[String], all: &[&Run], complete: &[&Run], compared: Metric) -> Row {
    let each = |metric: Metric| Vec::from_iter(complete.iter().filter_map(|run| metric.of(run)));
    let mean = |metric| {
        Some(each(metric))
            .filter(|each| !each.is_empty())
            .map(|each| each.iter().sum::<f64>() / each.len() as f64)
    };
    let interval = |metric| {
        mean_interval(&each(metric)).map(|(mean, half)| ((mean - half).max(0.0), mean + half))
    };
    Row {
        values: values.to_vec(),
        runs: complete.len(),
        error: all.iter().find_map(|run| run.error.clone()),
        iops: mean(Metric::Iops),
        iops_ci95: interval(Metric::Iops),
        load: all[0].test.describe_fully(),
        value: mean(compared),
        value_ci95: interval(compared),
        samples: complete
            .iter()
            .fold(0, |sum, run| sum.saturating_add(run.ops.felt().1.latency_ns.samples())),
        bytes_per_s: mean(Metric::Throughput),
        mean_ns: mean(Metric::Mean),
        p99_ns: pooled_p99_ns(complete),
        ..Row::default()
    }
}

/// From all the runs' samples together, since percentiles cannot be averaged.
fn pooled_p99_ns(runs: &[&Run]) -> Option<f64> {
    let mut pooled = iogauge_core::histogram::Histogram::default();
    runs.iter()
        .flat_map(|run| &run.ops.felt().1.latency_ns.histogram)
        .for_each(|&(ns, count)| pooled.record(ns, count));
    pooled.percentile_ns(99.0).map(|ns| ns as f64)
}
