//! The table of figures.

use iogauge_core::result::Verdict;
use iogauge_core::result::{Breakdown, Run, Spread, Stats};
use iogauge_core::units::{show_ns, show_number, show_throughput};

use super::conclusion::{by_test, repeated_iops};
use crate::page::Page;

/// The name, IOPS, its interval and the throughput; then the latency columns.
struct Rows {
    rows: Vec<Vec<String>>,
    /// One run has room for every percentile and every part.
    detailed: bool,
}

pub fn write(page: &mut Page, runs: &[Run]) {
    let mut rows = Rows { rows: Vec::new(), detailed: runs.len() == 1 };
    for group in by_test(runs) {
        for run in &group {
            rows.run(run);
        }
        if let Some((iops, half_pct)) = repeated_iops(&group) {
            rows.rows.push(vec![
                format!("  mean of {} runs", group.len()),
                show_number(iops),
                interval(half_pct),
            ]);
        }
    }
    let latencies: &[&str] =
        if rows.detailed { &["Mean", "p50", "p99", "p99.9", "Max"] } else { &["Mean", "p99"] };
    let header = match runs.iter().filter(|run| run.test.app.is_some()).count() {
        0 => &["", "IOPS", "95%", "Throughput"],
        apps if apps == runs.len() => &["", "A second", "95%", ""],
        _ => &["", "A second", "95%", "Throughput"],
    };
    let header = header.iter().chain(latencies);
    page.grid(&Vec::from_iter(header.map(ToString::to_string)), &rows.rows, 1);
    super::explain_marks(page);
}

pub fn interval(half_pct: f64) -> String {
    if half_pct < 9.95 {
        format!("±{:.1}%", half_pct.max(0.1))
    } else {
        format!("±{half_pct:.0}%")
    }
}

impl Rows {
    fn run(&mut self, run: &Run) {
        let half_pct = run
            .iops_ci95
            .zip(run.ops.total.iops)
            .map(|((_, high), iops)| interval(100.0 * (high / iops - 1.0)));
        let name = if self.detailed { "total" } else { &run.name };
        let felt = run.ops.felt().1;
        self.push(name, Some(&run.ops.total), half_pct, &felt.latency_ns);
        if self.detailed && run.test.streams.iter().any(|stream| stream.is_paced()) {
            self.push("  service time", None, None, &felt.service_ns);
        }
        match &run.streams[..] {
            [_] | [] if self.detailed => self.kinds("  ", &run.ops),
            [_] | [] => {}
            streams => streams.iter().for_each(|stream| self.part(&stream.name, &stream.ops)),
        }
        // Several runs have room only for the hosts that stand out.
        for host in run
            .hosts
            .iter()
            .filter(|host| self.detailed || host.is_straggler || host.error.is_some())
            .collect::<Vec<_>>()
        {
            self.push(
                &format!("  {}", host.name),
                Some(&host.ops.total),
                None,
                &host.ops.felt().1.latency_ns,
            );
            let doubts = host
                .checks
                .iter()
                .filter(|check| check.status >= Verdict::Warn)
                .map(|check| check.id.as_str());
            let marks = Vec::from_iter(
                host.error
                    .as_ref()
                    .map(|_| "FAILED")
                    .into_iter()
                    .chain(host.is_straggler.then_some("straggler"))
                    .chain(doubts),
            );
            self.rows
                .last_mut()
                .into_iter()
                .for_each(|row| row.extend((!marks.is_empty()).then(|| marks.join(", "))));
        }
        if run.targets.len() > 1 {
            run.targets.iter().for_each(|t| {
                self.push(
                    &format!("  {}", t.path),
                    Some(&t.ops.total),
                    None,
                    &t.ops.total.latency_ns,
                )
            });
        }
    }

    fn part(&mut self, name: &str, ops: &Breakdown) {
        self.push(&format!("  {name}"), Some(&ops.total), None, &ops.felt().1.latency_ns);
        if self.detailed {
            self.kinds("    ", ops);
        }
    }

    /// A row for each kind, unless the row above says it all.
    fn kinds(&mut self, indent: &str, ops: &Breakdown) {
        if ops.kinds().count() > 1 || !ops.total.is_used() {
            ops.kinds().for_each(|(name, stats)| {
                self.push(&format!("{indent}{name}"), Some(stats), None, &stats.latency_ns)
            });
        }
    }

    fn push(
        &mut self,
        name: &str,
        stats: Option<&Stats>,
        interval: Option<String>,
        spread: &Spread,
    ) {
        let percentile = |pct: f64, ns: Option<u64>| {
            ns.map(|ns| super::percentile(ns as f64, spread.supports(pct)))
        };
        let (mean, p99) = (spread.mean.map(show_ns), percentile(99.0, spread.p99));
        let latencies = match self.detailed {
            true => vec![
                mean,
                percentile(50.0, spread.p50),
                p99,
                percentile(99.9, spread.p99_9),
                spread.max.map(|ns| show_ns(ns as f64)),
            ],
            false => vec![mean, p99],
        };
        let throughput = stats
            .filter(|stats| stats.bytes > 0)
            .and_then(|stats| stats.bytes_per_s)
            .map(show_throughput);
        let rates = [
            Some(name.to_owned()),
            stats.and_then(|stats| stats.iops).map(show_number),
            interval,
            throughput,
        ];
        self.rows.push(rates.into_iter().chain(latencies).map(Option::unwrap_or_default).collect());
    }
}
