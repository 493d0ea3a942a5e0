//! The logs of HammerDB and pgbench. They may hold passwords, so only figures are taken from them.

use iogauge_core::Refusal;
use iogauge_core::result::{Breakdown, Check, Db, Interval, Run, Stats, Verdict};
use iogauge_core::units::show_number;
use iogauge_core::workload::{App, Test};

use super::Found;
use super::figures::{self, Flow};
use crate::line::{Line, decimal};
use crate::pattern;

fn number(pattern: &regex_lite::Regex, text: &str) -> Option<f64> {
    decimal(pattern.captures(text)?.get(1)?.as_str())
}

fn transactions(per_s: f64, duration_s: f64, mean_ms: Option<f64>) -> Breakdown {
    let flow = Flow {
        ops: (per_s * duration_s).round() as u64,
        iops: Some(per_s),
        mean_ns: mean_ms.map(|ms| ms * 1e6),
        ..Flow::default()
    };
    Breakdown { total: Stats { bytes_per_s: None, ..flow.stats() }, ..Breakdown::default() }
}

fn run(name: &str, title: String, users: Option<f64>, duration_s: f64, ops: Breakdown) -> Run {
    let app =
        Some(App { title: Some(title), users: users.map(|users| users as u32), ..App::default() });
    let mut run =
        figures::run(Test { name: name.to_owned(), app, ..Test::default() }, duration_s, ops);
    let message =
        "The log does not show whether the storage, the CPU or locking was the limit.".to_owned();
    run.checks.push(Check { id: "bottleneck".into(), status: Verdict::Unknown, message });
    run
}

pub fn hammerdb(name: &str, text: &str) -> Result<Found, Refusal> {
    let (mut found, mut minutes, mut users) =
        (Found { tool: "HammerDB".into(), ..Found::default() }, [None; 2], None);
    for line in Line::all(name, text) {
        minutes[0] = number(pattern!(r"rampup time of (\d+) min"), &line.text).or(minutes[0]);
        minutes[1] = number(pattern!(r"test period of (\d+) in min"), &line.text).or(minutes[1]);
        users = number(pattern!(r"(\d+) (?:Active Virtual Users|VU \*)"), &line.text).or(users);
        if !line.text.contains("TEST RESULT") {
            continue;
        }
        // The order of the two differs between versions.
        let figures = number(pattern!(r" (\d+) NOPM"), &line.text)
            .zip(number(pattern!(r" (\d+) [A-Za-z][\w ]*? TPM"), &line.text.replace("NOPM", "-")));
        let (nopm, tpm) = figures.ok_or_else(|| line.cut_off("a result"))?;
        let duration_s = 60.0
            * minutes[1].ok_or_else(|| {
                line.refuse(
                    "this result does not say how long it was measured for",
                    "copy the whole log",
                )
            })?;
        let mut run = run(
            "orders",
            "HammerDB's TPROC-C".into(),
            users,
            duration_s,
            transactions(tpm / 60.0, duration_s, None),
        );
        (run.warmup_s, run.db) = (
            60.0 * minutes[0].unwrap_or(0.0),
            Some(Db { tpm: Some(tpm), nopm: Some(nopm), ..Db::default() }),
        );
        run.labels.extend(users.map(|users| ("users".to_owned(), users.to_string())));
        found.runs.push(run);
    }
    if found.runs.iter().any(|run| run.labels != found.runs[0].labels) {
        found.runs.iter_mut().for_each(|run| run.varied = run.labels.keys().cloned().collect());
    }
    found.note(
        "HammerDB's TPM is the server's own counter, so only its NOPM compares with other tools'.",
    );
    Ok(found)
}

pub fn pgbench(name: &str, text: &str) -> Result<Found, Refusal> {
    let (mut found, mut block, mut intervals) = (
        Found { tool: "pgbench".into(), ..Found::default() },
        String::new(),
        Vec::<Interval>::new(),
    );
    for line in Line::all(name, text) {
        if let Some(parts) = pattern!(r"progress:\D([\d.,]+)\Ds,\D([\d.,]+)\Dtps,\Dlat\D([\d.,]+)")
            .captures(&line.text)
        {
            // With --progress-timestamp the times are no offsets, and are left out.
            let start_s = intervals.last().map_or(0.0, |last| last.start_s + last.duration_s);
            let figures = decimal(&parts[1])
                .filter(|end_s| (start_s..1e8).contains(end_s))
                .zip(decimal(&parts[2]));
            intervals.extend(figures.map(|(end_s, tps)| Interval {
                start_s,
                duration_s: end_s - start_s,
                ops: transactions(tps, end_s - start_s, decimal(&parts[3])),
                ..Interval::default()
            }));
        }
        block = if line.text.contains("transaction type:") {
            line.text.to_string()
        } else {
            format!("{block}\n{}", line.text)
        };
        // Old versions first print a rate that includes connecting.
        let Some(tps) = number(
            pattern!(r"tps = ([\d.,]+) \((?:without|excluding|including reconn)"),
            &line.text,
        ) else {
            continue;
        };
        let count = number(pattern!(r"actually processed: (\d+)"), &block).ok_or_else(|| {
            line.refuse(
                "this result lacks its count of transactions",
                "copy all of pgbench's output",
            )
        })?;
        let duration_s =
            number(pattern!(r"duration: (\d+) s"), &block).unwrap_or(count / tps.max(1e-9));
        let mut ops = transactions(
            tps,
            duration_s,
            number(pattern!(r"latency average ?[=:] ([\d.,]+) ms"), &block),
        );
        (ops.total.ops, ops.errors) = (
            count as u64,
            number(pattern!(r"failed transactions: (\d+)"), &block).unwrap_or(0.0) as u64,
        );
        let kind = pattern!(r"transaction type: (?:<builtin: )?([^>\n]+)")
            .captures(&block)
            .map_or(String::new(), |parts| parts[1].to_owned());
        let scale = number(pattern!(r"scaling factor: (\d+)"), &block)
            .map(|scale| format!(" at scale {scale}"))
            .unwrap_or_default();
        let mut run = run(
            "pgbench",
            format!("pgbench's {kind}{scale}"),
            number(pattern!(r"number of clients: (\d+)"), &block),
            duration_s,
            ops,
        );
        (run.db, run.intervals) =
            (Some(Db { tpm: Some(60.0 * tps), ..Db::default() }), std::mem::take(&mut intervals));
        run.checks.extend(steady(&run.intervals));
        found.runs.push(run);
    }
    Ok(found)
}

fn steady(intervals: &[Interval]) -> Option<Check> {
    let third = Some(intervals.len() / 3).filter(|third| *third > 0)?;
    let mean = |part: &[Interval]| {
        part.iter().filter_map(|own| own.ops.total.iops).sum::<f64>() / third as f64
    };
    let (first, last) = (mean(&intervals[..third]), mean(&intervals[intervals.len() - third..]));
    let seen = format!(
        "The first third ran at {} transactions a second and the last at {}",
        show_number(first),
        show_number(last)
    );
    let (status, message) = match (last - first).abs() > 0.3 * first.max(last) {
        true => (
            Verdict::Warn,
            format!(
                "{seen}, so the mean describes neither. A cache or burst credit may have run out."
            ),
        ),
        false => (Verdict::Pass, format!("{seen}.")),
    };
    Some(Check { id: "steady".into(), status, message })
}
