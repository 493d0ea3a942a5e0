//! DiskSpd's XML results, which give each thread's figures and leave the sum to the reader.

use iogauge_core::Refusal;
use iogauge_core::result::{Breakdown, Interval};
use jiff::Timestamp;
use roxmltree::Node;

use super::Found;
use super::figures::{self, Flow};
use crate::line::decimal;
use crate::workloads::diskspd::spans;
use crate::workloads::parts::Findings;
use crate::xml::{Xml, child, children, text};

/// `2021/04/14 23:25:42 UTC`.
pub fn moment(text: &str) -> Option<Timestamp> {
    jiff::civil::DateTime::strptime("%Y/%m/%d %H:%M:%S UTC", text)
        .ok()?
        .in_tz("UTC")
        .ok()
        .map(|at| at.timestamp())
}

pub fn read(name: &str, contents: &str) -> Result<Found, Refusal> {
    let mut found = Found { tool: "DiskSpd".to_owned(), ..Found::default() };
    for xml in Xml::all(name, contents, "Results")? {
        if let Some(system) = child(xml.root(), "System") {
            found.hostname = text(system, "ComputerName").map(Into::into);
            found.started = found.started.or(text(system, "RunTime").and_then(moment));
            found.tool = child(system, "Tool")
                .and_then(|tool| text(tool, "Version"))
                .map_or(found.tool, |version| format!("DiskSpd {version}"));
        }
        let findings = &mut Findings::default();
        let asked = child(xml.root(), "Profile")
            .map_or(Ok(Vec::new()), |profile| spans(&xml, profile, findings))?;
        for (at, node) in children(xml.root(), "TimeSpan").enumerate() {
            let duration_s = xml.number(node, "TestTimeSeconds")?.filter(|seconds| *seconds > 0.0);
            let duration_s = duration_s.ok_or_else(|| {
                xml.line(node).refuse(
                    "this time span was stopped before it measured anything",
                    "run it again",
                )
            })?;
            let (read, write) =
                (flow(&xml, node, "Read", duration_s)?, flow(&xml, node, "Write", duration_s)?);
            let mut total = Flow::sum([&read, &write]);
            add_latency(&xml, node, "Total", &mut total)?;
            let test = asked.get(at).and_then(|span| span.test(findings).ok()).unwrap_or_default();
            let reported = figures::reported(&test);
            let mut run = figures::run(
                test,
                duration_s,
                Breakdown { total: total.stats(), ..figures::breakdown(&read, &write) },
            );
            run.intervals = intervals(node, [&read, &write], run.warmup_s);
            let cores = children(node, "CpuUtilization")
                .flat_map(|all| children(all, "CPU"))
                .filter_map(|core| text(core, "UsagePercent").and_then(decimal));
            found.runs.push(figures::with_cores(run, &Vec::from_iter(cores), reported));
        }
    }
    Ok(found)
}

fn flow(xml: &Xml<'_>, span: Node<'_, '_>, way: &str, duration_s: f64) -> Result<Flow, Refusal> {
    let mut parts = Vec::new();
    for target in children(span, "Thread").flat_map(|thread| children(thread, "Target")) {
        let needed = |name: String| {
            xml.number(target, &name)?.ok_or_else(|| {
                xml.line(target).refuse(
                    format!("this target has no <{name}>"),
                    "save DiskSpd's output again, unedited",
                )
            })
        };
        let mean_ms = xml.number(target, &format!("Average{way}LatencyMilliseconds"))?;
        parts.push(Flow {
            mean_ns: mean_ms.map(|ms| ms * 1e6),
            ..Flow::counted(
                needed(format!("{way}Count"))?,
                needed(format!("{way}Bytes"))?,
                duration_s,
            )
        });
    }
    if parts.is_empty() {
        return Err(xml.line(span).refuse(
            "this time span has no thread's figures",
            "save DiskSpd's output again, unedited",
        ));
    }
    let mut flow = Flow::sum(&parts);
    add_latency(xml, span, way, &mut flow).map(|()| flow)
}

fn add_latency(
    xml: &Xml<'_>,
    span: Node<'_, '_>,
    way: &str,
    flow: &mut Flow,
) -> Result<(), Refusal> {
    let Some(latency) = child(span, "Latency") else { return Ok(()) };
    flow.mean_ns = xml
        .number(latency, &format!("Average{way}Milliseconds"))?
        .map(|ms| ms * 1e6)
        .or(flow.mean_ns);
    for bucket in children(latency, "Bucket") {
        match xml
            .number(bucket, "Percentile")?
            .zip(xml.number(bucket, &format!("{way}Milliseconds"))?)
        {
            Some((100.0, ms)) => flow.max_ns = Some(ms * 1e6),
            Some((pct, ms)) => flow.percentiles_ns.push((pct, ms * 1e6)),
            None => {}
        }
    }
    Ok(())
}

/// From `-D`. Bytes are taken to go with the operations.
fn intervals(span: Node<'_, '_>, wholes: [&Flow; 2], warmup_s: f64) -> Vec<Interval> {
    let mut start_s = 0.0;
    let interval = |bucket: Node<'_, '_>| {
        let number = |name: String| bucket.attribute(&*name).and_then(decimal);
        let end_s = number("SampleMillisecond".into())? / 1e3;
        let duration_s = Some(end_s - std::mem::replace(&mut start_s, end_s))
            .filter(|seconds| *seconds > 0.0)?;
        let flow = |way: &str, whole: &Flow| {
            let (ops, time) = (number(way.into())? * duration_s, |what: &str| {
                number(format!("{way}{what}LatencyMilliseconds")).map(|ms| ms * 1e6)
            });
            Some(Flow {
                mean_ns: time("Avg"),
                max_ns: time("Max"),
                ..Flow::counted(ops, ops * whole.bytes as f64 / whole.ops.max(1) as f64, duration_s)
            })
        };
        let ops = figures::breakdown(&flow("Read", wholes[0])?, &flow("Write", wholes[1])?);
        Some(Interval {
            start_s: warmup_s + end_s - duration_s,
            duration_s,
            ops,
            ..Interval::default()
        })
    };
    children(span, "Iops").flat_map(|all| children(all, "Bucket")).filter_map(interval).collect()
}
