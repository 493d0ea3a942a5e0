//! fio's JSON: 2.x, 3.x, json+ and client/server, among whatever else was printed.

use iogauge_core::Refusal;
use iogauge_core::histogram::Histogram;
use jiff::Timestamp;
use serde_json::Value;

use super::Found;
use super::figures::Flow;
use super::fio::{Report, add_runs};
use crate::line::{Line, decimal};
use crate::workloads::fio::Job;

/// Each document, with its first line.
fn documents(name: &str, text: &str) -> Result<Vec<(Line, Value)>, Refusal> {
    let line = |number: usize| Line {
        file: name.into(),
        number,
        text: text.lines().nth(number - 1).unwrap_or_default().into(),
    };
    let (mut documents, mut rest, mut number) = (Vec::new(), text, 1);
    while let Some(start) = rest.find("\"fio version\"").and_then(|at| rest[..at].rfind('{')) {
        number += rest[..start].matches('\n').count();
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let document = values.next().transpose().map_err(|error| match error.is_eof() {
            true => line(text.trim_end().lines().count()).cut_off("fio's JSON"),
            false => line(number + error.line().max(1) - 1).refuse(
                "fio's JSON is damaged here",
                "save it again with fio's --output, so that no message gets into it",
            ),
        })?;
        let (own, after) = rest[start..].split_at(values.byte_offset().max(1));
        documents.extend(
            document
                .filter(|document| document.get("fio version").is_some())
                .map(|document| (Line { file: name.into(), number, text: "{".into() }, document)),
        );
        (number, rest) = (number + own.matches('\n').count(), after);
    }
    Ok(documents)
}

fn jobs(document: &Value) -> impl Iterator<Item = &Value> {
    let all = document["jobs"].as_array().or(document["client_stats"].as_array());
    all.into_iter().flatten().filter(|job| job["jobname"] != "All clients")
}

/// With `--status-interval`, fio prints the totals so far again and again.
fn is_earlier_view(earlier: &Value, later: &Value) -> bool {
    let start_s = |document: &Value| {
        Some(
            document["timestamp"].as_f64()?
                - jobs(document).filter_map(|job| job["elapsed"].as_f64()).reduce(f64::max)?,
        )
    };
    let names = |document| jobs(document).map(|job| &job["jobname"]);
    earlier == later
        || (names(earlier).eq(names(later))
            && start_s(earlier).zip(start_s(later)).is_some_and(|(a, b)| (a - b).abs() <= 1.0))
}

pub fn read(name: &str, text: &str) -> Result<Found, Refusal> {
    let (documents, mut found) =
        (documents(name, text)?, Found { tool: "fio".to_owned(), ..Found::default() });
    for (at, (line, document)) in documents.iter().enumerate() {
        if documents.get(at + 1).is_some_and(|(_, later)| is_earlier_view(document, later)) {
            found
                .note("The file reports the same run more than once; only the last report counts.");
            continue;
        }
        found.tool = document["fio version"].as_str().unwrap_or("fio").replacen('-', " ", 1);
        let mut reports =
            jobs(document).map(|job| report(document, job, line)).collect::<Result<Vec<_>, _>>()?;
        let elapsed_s = jobs(document).filter_map(|job| job["elapsed"].as_i64()).max().unwrap_or(0);
        found.started = found.started.or_else(|| {
            Timestamp::from_second(document["timestamp"].as_i64()?.checked_sub(elapsed_s)?).ok()
        });
        let is_remote = document.get("client_stats").is_some();
        if is_remote {
            for (report, job) in reports.iter_mut().zip(jobs(document)) {
                report.job.name = format!(
                    "{} on {}",
                    report.job.name,
                    job["hostname"].as_str().unwrap_or("a client")
                );
            }
        }
        let disks =
            || document["disk_util"].as_array().into_iter().flatten().filter(|_| !is_remote);
        let requests = disks()
            .flat_map(|disk| {
                ["read_ios", "write_ios", "read_merges", "write_merges"]
                    .map(|key| disk[key].as_f64())
            })
            .flatten()
            .sum();
        add_runs(
            &mut found,
            &reports,
            disks()
                .filter_map(|disk| disk["util"].as_f64())
                .reduce(f64::max)
                .map(|busy_pct| (requests, busy_pct)),
        );
        let total = document["client_stats"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|job| job["jobname"] == "All clients");
        if let Some((run, total)) = found
            .runs
            .last_mut()
            .zip(total)
            .filter(|_| reports.iter().all(|own| own.group == reports[0].group))
        {
            adopt_rates(&mut run.ops, total);
        }
    }
    Ok(found)
}

/// fio's own total allows for clients that did not end together.
fn adopt_rates(ops: &mut iogauge_core::result::Breakdown, total: &Value) {
    let Some((read, write)) = flow(&total["read"]).zip(flow(&total["write"])) else { return };
    for (stats, flow) in [
        (&mut ops.total, &Flow::sum([&read, &write])),
        (&mut ops.read, &read),
        (&mut ops.write, &write),
    ] {
        (stats.iops, stats.bytes_per_s) = (flow.iops, Some(flow.bytes_per_s));
    }
}

fn report(document: &Value, own: &Value, line: &Line) -> Result<Report, Refusal> {
    let name = own["jobname"].as_str().unwrap_or("job");
    if own.get("read").is_none() || own.get("write").is_none() {
        return Err(line.refuse(
            format!("the job {name} has no figures for reads and writes apart"),
            "run it again without `unified_rw_reporting`",
        ));
    }
    let mut job = Job::new(name, line);
    for (key, value) in [&document["global options"], &own["job options"]]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten()
    {
        job.set(key, value.as_str().filter(|value| !value.is_empty()), line)?;
    }
    name.clone_into(&mut job.name);
    let flow = |way: &str| {
        flow(&own[way]).ok_or_else(|| {
            line.refuse(
                format!("the {way} figures of the job {name} are incomplete"),
                "save fio's output again, unedited",
            )
        })
    };
    Ok(Report {
        group: own["groupid"].as_u64().unwrap_or(0),
        error: own["error"].as_i64().unwrap_or(0).unsigned_abs(),
        flows: [flow("read")?, flow("write")?, flow("trim").unwrap_or_default()],
        duration_s: ["read", "write", "trim"]
            .iter()
            .filter_map(|way| own[way]["runtime"].as_f64())
            .fold(0.0, f64::max)
            / 1e3,
        cpu_pct: own["usr_cpu"]
            .as_f64()
            .zip(own["sys_cpu"].as_f64())
            .map(|(user, system)| user + system),
        shows_caching: own.get("job options").is_some() || document.get("global options").is_some(),
        job,
    })
}

fn flow(way: &Value) -> Option<Flow> {
    let number = |value: &Value| value.as_f64().filter(|number| (0.0..1e30).contains(number));
    // 2.x has times in microseconds, and sizes in KiB.
    let (latency, completion, to_ns) = if way.get("lat_ns").is_some() {
        (&way["lat_ns"], &way["clat_ns"], 1.0)
    } else {
        (&way["lat"], &way["clat"], 1e3)
    };
    let (iops, duration_s) = (number(&way["iops"])?, number(&way["runtime"])? / 1e3);
    let time = |key: &str| {
        [latency, completion]
            .into_iter()
            .find_map(|times| number(&times[key]).filter(|time| *time > 0.0))
            .map(|time| time * to_ns)
    };
    let pairs = |key: &str| {
        let members = [latency, completion].into_iter().find_map(|times| times[key].as_object());
        Vec::from_iter(
            members
                .into_iter()
                .flatten()
                .filter_map(|(key, value)| decimal(key).zip(number(value)))
                .filter(|pair| pair.1 > 0.0),
        )
    };
    let mut histogram = Histogram::default();
    // Before 3.0 a bin is named by its index, not by its time.
    pairs("bins")
        .into_iter()
        .filter(|_| to_ns == 1.0)
        .for_each(|(ns, count)| histogram.record(ns as u64, count as u64));
    Some(Flow {
        ops: number(&way["total_ios"]).unwrap_or(iops * duration_s) as u64,
        bytes: (number(&way["io_bytes"])?
            * if way.get("io_kbytes").is_some() { 1.0 } else { 1024.0 }) as u64,
        iops: Some(iops),
        bytes_per_s: number(&way["bw_bytes"]).or(number(&way["bw"]).map(|kib| kib * 1024.0))?,
        mean_ns: time("mean"),
        max_ns: time("max"),
        percentiles_ns: pairs("percentile")
            .into_iter()
            .map(|(pct, time)| (pct, time * to_ns))
            .collect(),
        histogram: Some(histogram).filter(|histogram| !histogram.is_empty()),
    })
}
