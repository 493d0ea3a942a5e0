//! fio's normal output, of 2.x and 3.x.

use std::collections::BTreeMap;

use iogauge_core::Refusal;

use super::Found;
use super::figures::Flow;
use super::fio::{Report, add_runs};
use crate::line::{Line, decimal, grouped_decimal};
use crate::pattern;
use crate::workloads::fio::Job;

/// One run of fio.
#[derive(Debug, Default)]
struct Invocation {
    /// The options in each job's opening line, by its group and name.
    options: BTreeMap<(u64, String), Job>,
    announced: u64,
    /// By name and process, with the number of jobs in each, and whether it has been read to its end.
    reports: Vec<(String, u64, Report, bool)>,
    /// The direction that the present lines are about.
    way: Option<usize>,
    percentile_ns: f64,
    disks: Option<(f64, f64)>,
}

pub fn read(name: &str, text: &str) -> Result<Found, Refusal> {
    let (mut found, mut open, lines) = (
        Found { tool: "fio".to_owned(), ..Found::default() },
        Invocation::default(),
        Line::all(name, text),
    );
    for line in &lines {
        let opening = line
            .text
            .contains(": (g=")
            .then(|| {
                pattern!(
                    r"^(.*): \(g=(\d+)\): rw=(\w+), bs=(.*), ioeng\w*=([\w:./-]+), iodepth=(\d+)"
                )
                .captures(&line.text)
            })
            .flatten();
        if let Some(parts) = opening {
            if !open.reports.is_empty() {
                std::mem::take(&mut open).close(&mut found, line)?;
            }
            open.options.insert(
                (parts[2].parse().unwrap_or(0), parts[1].to_owned()),
                options(&parts, line)?,
            );
        } else if let Some(version) =
            line.text.strip_prefix("fio-").filter(|version| !version.contains([' ', ':']))
        {
            found.tool = format!("fio {version}");
        } else if let Some(count) = line.text.strip_prefix("Starting ") {
            open.announced =
                count.split(' ').filter_map(|word| word.parse::<u32>().ok()).map(u64::from).sum();
        } else if line.text.len() < 2000 {
            open.take(line)?;
        }
    }
    lines.last().map_or(Ok(()), |last| open.close(&mut found, last))?;
    Ok(found)
}

fn options(parts: &regex_lite::Captures<'_>, line: &Line) -> Result<Job, Refusal> {
    let mut job = Job::new(&parts[1], line);
    let ranges = pattern!(r"([\d.]+[A-Za-z]*)-([\d.]+[A-Za-z]*)")
        .captures_iter(&parts[4])
        .filter_map(|ends| {
            Some(format!("{}-{}", amount(&ends[1], true)?.round(), amount(&ends[2], true)?.round()))
        });
    let ranges = Vec::from_iter(ranges).join(",");
    for (key, value) in [
        ("rw", &parts[3]),
        ("bsrange", &ranges),
        ("ioengine", &parts[5]),
        ("iodepth", &parts[6]),
        ("direct", "1"),
    ] {
        job.set(key, Some(value), line)?;
    }
    Ok(job)
}

/// A number with a prefix, which is binary if it says so or if `is_binary`.
fn amount(text: &str, is_binary: bool) -> Option<f64> {
    let (digits, unit) =
        text.trim().split_at(text.trim().find(char::is_alphabetic).unwrap_or(text.trim().len()));
    let power = "kmgtp"
        .find(unit.to_lowercase().chars().next().unwrap_or('b'))
        .map_or(0, |at| at as i32 + 1);
    Some(
        grouped_decimal(digits)?
            * if is_binary || unit.contains('i') { 1024f64 } else { 1000.0 }.powi(power),
    )
}

/// What follows `key=`, up to the next field.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let value = text[text.find(&format!("{key}="))? + key.len() + 1..].trim_start();
    let end = value.find(", ").into_iter().chain(value.find([' ', '%', '/'])).min();
    Some(value[..end.unwrap_or(value.len())].trim_end_matches(','))
}

fn to_ns(unit: &str) -> f64 {
    1e3f64.powi(
        ["nsec", "usec", "msec", "sec"].iter().position(|own| *own == unit).unwrap_or(0) as i32
    )
}

impl Invocation {
    fn take(&mut self, line: &Line) -> Result<(), Refusal> {
        let text = &*line.text;
        if let Some(parts) = text
            .contains("(groupid=")
            .then(|| {
                pattern!(r"^(.*): \(groupid=(\d+), jobs=(\d+)\): err= *(\d+)(?:.*?(pid=\d+))?")
                    .captures(text)
            })
            .flatten()
        {
            let [group, jobs, error] =
                [2, 3, 4].map(|at| parts[at].parse::<u32>().map_or(0, u64::from));
            let mut job = self
                .options
                .get(&(group, parts[1].to_owned()))
                .cloned()
                .unwrap_or_else(|| Job::new(&parts[1], line));
            job.set("numjobs", Some(&parts[3]), line)?;
            // With --status-interval a job reports again and again, and the last report has it all.
            let key =
                format!("{} {group} {}", &parts[1], parts.get(5).map_or("", |pid| pid.as_str()));
            self.reports.retain(|known| known.0 != key);
            self.reports.push((
                key,
                jobs,
                Report {
                    group,
                    error,
                    flows: Default::default(),
                    duration_s: 0.0,
                    cpu_pct: None,
                    job,
                    shows_caching: false,
                },
                false,
            ));
            self.way = None;
        } else if let Some(parts) =
            pattern!(r"^\S+: ios=(\d+)/(\d+),.* merge=(\d+)/(\d+),.*? util=([\d.,]+)%")
                .captures(text)
        {
            let (requests, busy_pct) = self.disks.unwrap_or_default();
            self.disks = Some((
                requests + (1..5).filter_map(|at| decimal(&parts[at])).sum::<f64>(),
                busy_pct.max(decimal(&parts[5]).unwrap_or(0.0)),
            ));
        } else if let Some((_, _, report, is_whole @ false)) = self.reports.last_mut() {
            *is_whole =
                figures(line, report, &mut self.way, &mut self.percentile_ns).ok_or_else(|| {
                    line.refuse(
                        "these figures of fio's cannot be read",
                        "copy the output again, unedited",
                    )
                })?;
        }
        Ok(())
    }

    fn close(self, found: &mut Found, last: &Line) -> Result<(), Refusal> {
        // A job that failed at once has no figures to end with.
        if let Some((_, _, report, _)) =
            self.reports.iter().find(|(.., report, is_whole)| !is_whole && report.error == 0)
        {
            return Err(last.cut_off(&format!("the report of the job {}", report.job.name)));
        }
        let is_total = |report: &Report| report.job.name == "All clients";
        let (jobs, groups) = (
            self.reports.iter().map(|own| own.1).sum::<u64>(),
            self.options.keys().map(|key| key.0).max(),
        );
        if jobs > 0
            && (jobs < self.announced || self.reports.iter().map(|own| own.2.group).max() < groups)
        {
            found.note(format!("fio started more jobs than the file has reports of, up to line {}. It may be cut off, and the figures are only of those that it has.", last.number));
        }
        let mut reports = Vec::from_iter(
            self.reports.into_iter().map(|own| own.2).filter(|report| !is_total(report)),
        );
        for report in &mut reports {
            let (reads, writes) = (report.flows[0].ops as f64, report.flows[1].ops as f64);
            report.job.set(
                "rwmixread",
                Some(&(100.0 * reads / (reads + writes).max(1.0)).round().to_string()),
                last,
            )?;
        }
        add_runs(found, &reports, self.disks);
        found.note("fio's text output is rounded, and does not show the caching, the size or the rate; its JSON does.");
        Ok(())
    }
}

/// Takes one line of a job's report. Returns whether that ends what is needed of it.
fn figures(
    line: &Line,
    report: &mut Report,
    way: &mut Option<usize>,
    percentile_ns: &mut f64,
) -> Option<bool> {
    let text = &*line.text;
    let label = text.split([':', ' ']).next().unwrap_or_default();
    if let Some(at) = ["read", "write", "trim"].iter().position(|name| *name == label) {
        let (iops, bytes, bytes_per_s, milliseconds) =
            match pattern!(r"IOPS=(\S+), BW=(\S+)/s.*\(([^/()]+)/(\d+)msec\)").captures(text) {
                Some(parts) => (
                    amount(&parts[1], false)?,
                    amount(&parts[3], false)?,
                    amount(&parts[2], false)?,
                    decimal(&parts[4])?,
                ),
                None => (
                    amount(field(text, "iops")?, false)?,
                    amount(field(text, "io")?, true)?,
                    amount(field(text, "bw")?, true)?,
                    decimal(field(text, "runt")?.strip_suffix("msec")?)?,
                ),
            };
        report.flows[at] = Flow {
            ops: (iops * milliseconds / 1e3).ceil().max(1.0) as u64,
            bytes: bytes as u64,
            iops: Some(iops),
            bytes_per_s,
            ..Flow::default()
        };
        (report.duration_s, *way) = (report.duration_s.max(milliseconds / 1e3), Some(at));
    } else if label == "cpu" {
        report.cpu_pct = Some(decimal(field(text, "usr")?)? + decimal(field(text, "sys")?)?);
        *way = None;
        return Some(true);
    } else if label.starts_with("fsync") || label == "mixed" {
        *way = None;
        return Some(false).filter(|_| label != "mixed");
    } else if let Some(flow) = way.map(|at| &mut report.flows[at]) {
        if let Some(parts) = pattern!(r"^(s|c|)lat percentiles \((\w+)\)").captures(text) {
            *percentile_ns = if &parts[1] == "s" { 0.0 } else { to_ns(&parts[2]) };
            flow.percentiles_ns.retain(|_| &parts[1] == "s");
        } else if text.starts_with('|') && *percentile_ns > 0.0 {
            let pairs =
                pattern!(r"([\d.,]+)th=\[ *([\d,]+)\]").captures_iter(text).filter_map(|parts| {
                    Some((
                        decimal(parts[1].trim_start_matches(','))?,
                        grouped_decimal(&parts[2])? * *percentile_ns,
                    ))
                });
            flow.percentiles_ns.extend(pairs);
        } else if let Some(parts) = pattern!(r"^c?lat \((\w+)\) *: min=").captures(text) {
            let time =
                |key: &str| amount(field(text, key)?, false).map(|time| time * to_ns(&parts[1]));
            let (least, most, mean) = (time("min")?, time("max")?, time("avg"));
            // Where timing was off, fio prints a mean that lies outside its own range.
            let slack = 1.1;
            if let Some(mean) = mean.filter(|mean| {
                *mean > 0.0 && least <= mean * slack && *mean <= most * slack + to_ns(&parts[1])
            }) {
                (flow.mean_ns, flow.max_ns) = (Some(mean), Some(most));
            }
        }
    }
    Some(false)
}
