//! The table with the rates and the latencies of a result's runs.

use std::borrow::Cow;

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::{
    Breakdown, Distribution, HostResult, Stats, Status, Verdict,
};
use iogauge_core::stats::{MeanInterval, mean_interval};
use iogauge_core::units::{show_ns, show_seconds};
use iogauge_core::workload::{Slo, Stream};

use super::few_samples::FewSamplesFootnote;
use super::run_figures::iops_of;
use crate::formatting::{Estimate, Quantity, optional_text, plus_minus_pct, rate_interval_text};
use crate::names::{operation_name, run_title};
use crate::page::Section;

/// The runs of each test, in the order in which the tests first ran. No group is empty.
pub fn group_by_test<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<Vec<&'a Run>> {
    let mut groups: Vec<Vec<&Run>> = Vec::new();
    for run in runs {
        let is_same_test = |other: &Run| other.name == run.name && other.labels == run.labels;
        match groups.iter_mut().find(|group| is_same_test(group[0])) {
            Some(group) => group.push(run),
            None => groups.push(vec![run]),
        }
    }
    groups
}

/// The mean of a figure with its 95% interval. Returns `None` unless at least two runs are complete.
pub fn interval_over_runs(
    runs: &[&Run],
    figure_of: impl Fn(&Run) -> Option<f64>,
) -> Option<MeanInterval> {
    let complete_runs = runs.iter().filter(|run| run.status == Status::Complete);
    let values: Vec<f64> = complete_runs.filter_map(|run| figure_of(run)).collect();
    mean_interval(&values).filter(|interval| interval.mean > 0.0)
}

/// The IOPS over the repeated runs of one test.
#[derive(Debug, Clone, Copy)]
pub struct RepeatedIops {
    pub mean_iops: f64,
    /// The half-width of the 95% confidence interval.
    pub half_width_pct: f64,
}

impl RepeatedIops {
    /// Returns `None` unless at least two runs are complete.
    pub fn of(runs: &[&Run]) -> Option<RepeatedIops> {
        let interval = interval_over_runs(runs, |run| run.ops.whole_load().iops)?;
        let half_width_pct = 100.0 * interval.half_width / interval.mean;
        Some(RepeatedIops { mean_iops: interval.mean, half_width_pct })
    }
}

pub fn write(section: &mut Section, runs: &[Run]) {
    let mut table = FiguresTable { is_detailed: runs.len() == 1, ..FiguresTable::default() };
    for test_runs in group_by_test(runs) {
        for run in &test_runs {
            table.add_run(run);
        }
        if let Some(repeated) = RepeatedIops::of(&test_runs) {
            table.rows.push(vec![
                format!("  Mean of {} runs", test_runs.len()),
                Estimate::new(
                    Quantity::Iops,
                    repeated.mean_iops,
                    Some(repeated.half_width_pct / 100.0),
                )
                .text(),
                plus_minus_pct(repeated.half_width_pct),
            ]);
        }
    }
    section.table(&table.header(runs), &table.rows, 1);
    table.footnote.write(section);
    section.blank_line();
}

/// The histograms of hosts and targets are too coarse to give percentiles of several kinds together.
fn exact_latency(stats: Cow<'_, Stats>) -> Distribution {
    match stats {
        Cow::Borrowed(stats) => stats.latency_ns.clone(),
        Cow::Owned(Stats { latency_ns, .. }) => {
            Distribution { mean: latency_ns.mean, max: latency_ns.max, ..Distribution::default() }
        }
    }
}

#[derive(Debug, Default)]
struct FiguresTable {
    /// A table of one run has room for more percentiles, and for every kind of operation.
    is_detailed: bool,
    rows: Vec<Vec<String>>,
    footnote: FewSamplesFootnote,
    /// How uncertain the figures of the run that is being added are. Its parts get no more digits.
    rate_uncertainty: Option<f64>,
    mean_uncertainty: Option<f64>,
    /// The limits of that run's objectives, across which no figure may be rounded.
    limits: Vec<f64>,
}

impl FiguresTable {
    fn header(&self, runs: &[Run]) -> Vec<&'static str> {
        let application_count = runs.iter().filter(|run| run.test.is_application()).count();
        let rate = if application_count == 0 { "IOPS" } else { "Per second" };
        let throughput = if application_count == runs.len() { "" } else { "Throughput" };
        let mut header = vec!["", rate, "95%", throughput];
        if self.is_detailed {
            header.extend(["Mean", "p50", "p99", "p99.9", "Max"]);
        } else {
            header.extend(["Mean", "p99"]);
        }
        header
    }

    fn add_run(&mut self, run: &Run) {
        let name = match Vec::from_iter(run.ops.kinds())[..] {
            _ if !self.is_detailed => run_title(run),
            [(only_kind, _)] if run.ops.whole_load().is_used() => operation_name(only_kind),
            _ => "Total".to_owned(),
        };
        self.rate_uncertainty = iops_of(run).and_then(|rate| rate.uncertainty);
        self.mean_uncertainty = Estimate::mean_latency_of(run).and_then(|mean| mean.uncertainty);
        self.limits = run.test.slo.iter().map(Slo::limit).collect();
        let main_stats = run.ops.main_stats_of_whole_load();
        let interval = rate_interval_text(run.ops.total.iops, run.iops_ci95);
        let total_row = self.row(&name, &run.ops.whole_load(), interval, &main_stats.latency_ns);
        self.rows.push(total_row);
        // A paced operation's latency includes its wait to be started, and its service time does not.
        if self.is_detailed && run.test.streams().iter().any(Stream::is_paced) {
            self.add_row("  Service time", &Stats::default(), &main_stats.service_ns);
        }

        if run.streams.len() > 1 {
            for stream in &run.streams {
                let main_stats = stream.ops.main_stats_of_whole_load();
                // The rates of streams that ran at different times do not add up to the total.
                let name = match stream.running_s {
                    Some(time_s) => format!("  {} (for {})", stream.name, show_seconds(time_s)),
                    None => format!("  {}", stream.name),
                };
                self.add_row(&name, &stream.ops.whole_load(), &main_stats.latency_ns);
                self.add_operation_kinds("    ", &stream.ops);
            }
        } else {
            self.add_operation_kinds("  ", &run.ops);
        }
        for host in &run.hosts {
            if self.is_detailed || host.is_straggler || host.error.is_some() {
                self.add_host(host);
            }
        }
        if run.targets.len() > 1 {
            for target in &run.targets {
                let stats = target.ops.whole_load();
                self.add_row(&format!("  {}", target.path), &stats, &exact_latency(stats.clone()));
            }
        }
    }

    /// Adds a row for each kind of operation, unless it would only repeat the total.
    fn add_operation_kinds(&mut self, indent: &str, ops: &Breakdown) {
        let repeats_total = ops.kinds().count() <= 1 && ops.whole_load().is_used();
        if !self.is_detailed || repeats_total {
            return;
        }
        for (kind_name, stats) in ops.kinds() {
            self.add_row(
                &format!("{indent}{}", operation_name(kind_name)),
                stats,
                &stats.latency_ns,
            );
        }
    }

    fn add_host(&mut self, host: &HostResult) {
        let mut problems = Vec::new();
        if host.error.is_some() {
            problems.push("FAILED");
        }
        if host.is_straggler {
            problems.push("straggler");
        }
        let bad_checks = host.checks.iter().filter(|check| check.status >= Verdict::Warn);
        problems.extend(bad_checks.map(|check| check.id.as_str()));

        let latency = &exact_latency(host.ops.main_stats_of_whole_load());
        let mut row =
            self.row(&format!("  {}", host.name), &host.ops.whole_load(), String::new(), latency);
        if !problems.is_empty() {
            row.push(problems.join(", "));
        }
        self.rows.push(row);
    }

    fn add_row(&mut self, name: &str, rates: &Stats, latency: &Distribution) {
        let row = self.row(name, rates, String::new(), latency);
        self.rows.push(row);
    }

    fn row(
        &mut self,
        name: &str,
        rates: &Stats,
        iops_interval: String,
        latency: &Distribution,
    ) -> Vec<String> {
        let bytes_per_s = if rates.bytes > 0 { rates.bytes_per_s } else { None };
        let cell = |quantity, value: Option<f64>, uncertainty| {
            let estimate = value.map(|value| Estimate::new(quantity, value, uncertainty));
            optional_text(estimate, |estimate| estimate.text_beside(&self.limits))
        };
        let mut row = vec![
            name.to_owned(),
            cell(Quantity::Iops, rates.iops, self.rate_uncertainty),
            iops_interval,
            cell(Quantity::Throughput, bytes_per_s, self.rate_uncertainty),
            cell(Quantity::Latency, latency.mean, self.mean_uncertainty),
        ];
        let mut percentile_cell = |pct: f64, latency_ns: Option<u64>| {
            self.footnote.percentile_cell(latency_ns.map(|ns| ns as f64), latency.supports(pct))
        };
        if self.is_detailed {
            row.push(percentile_cell(50.0, latency.p50));
            row.push(percentile_cell(99.0, latency.p99));
            row.push(percentile_cell(99.9, latency.p99_9));
            row.push(optional_text(latency.max, |ns| show_ns(ns as f64)));
        } else {
            row.push(percentile_cell(99.0, latency.p99));
        }
        row
    }
}
