//! DiskSpd's text output.

use iogauge_core::Refusal;

use super::Found;
use super::figures::{self, Flow};
use crate::line::{Line, decimal};
use crate::pattern;
use crate::workloads::diskspd::{Span, Target};
use crate::workloads::parts::Findings;

/// The results of one time span, as far as they have been read.
#[derive(Debug, Default)]
struct Section {
    span: Option<Span>,
    duration_s: f64,
    cores_pct: Vec<f64>,
    /// Total, reads and writes.
    flows: [Option<Flow>; 3],
    table: Option<usize>,
    columns: Vec<String>,

    has_percentiles: bool,
}

pub fn read(name: &str, text: &str) -> Result<Found, Refusal> {
    let (mut found, lines) =
        (Found { tool: "DiskSpd".to_owned(), ..Found::default() }, Line::all(name, text));
    let (mut spans, mut open, mut is_timed) = (Vec::<Span>::new(), None::<Section>, false);
    for line in &lines {
        let (key, value) =
            line.text.split_once(':').map_or((&*line.text, ""), |(key, value)| (key, value.trim()));
        let number = key
            .strip_prefix("Results for timespan ")
            .and_then(|number| number.parse::<usize>().ok());
        // With several time spans, DiskSpd ends with their sum.
        if number.is_some() || matches!(key, "Input parameters" | "Total Results") {
            open.take().map_or(Ok(()), |section| section.close(&mut found, line, is_timed))?;
            open = number.map(|number| Section {
                span: spans.get(number.wrapping_sub(1)).cloned(),
                ..Section::default()
            });
        }
        match (key, &mut open) {
            ("Input parameters", _) => (spans, is_timed) = (Vec::new(), false),
            (_, Some(section)) => section.take(line, key, value).ok_or_else(|| {
                line.refuse(
                    "these figures of DiskSpd's cannot be read",
                    "copy the output again, unedited",
                )
            })?,
            ("timespan", _) => spans.push(Span::new(line.clone())),
            ("measuring latency", _) => is_timed = true,
            ("computer name", _) => found.hostname = Some(value.to_owned()),
            ("start time", _) => {
                found.started = found.started.or_else(|| super::diskspd_xml::moment(value))
            }
            _ => spans.last_mut().and_then(|span| parameter(span, key, value)).unwrap_or_default(),
        }
    }
    open.zip(lines.last())
        .map_or(Ok(()), |(section, last)| section.close(&mut found, last, is_timed))?;
    Ok(found)
}

/// `4096`, `4KiB` or `1.50MiB`.
fn bytes(text: &str) -> Option<u64> {
    iogauge_core::units::parse_bytes(
        &text.trim_end_matches(')').replace(',', ".").replace("iB", "").replace('B', ""),
    )
    .ok()
}

/// Takes one line of the input parameters.
fn parameter(span: &mut Span, key: &str, value: &str) -> Option<()> {
    let count = |text: &str| decimal(pattern!(r"\d+").find(text)?.as_str());
    match key {
        "duration" => span.duration_s = count(value)?,
        "warm up time" => span.warmup_s = count(value)?,
        "number of outstanding I/O operations per thread"
        | "number of outstanding I/O operations"
            if !span.targets.is_empty() =>
        {
            span.targets.last_mut()?.depth = count(value)? as u32
        }
        "path" => span
            .targets
            .push(Target { path: value.trim_matches('\'').to_owned(), ..Target::default() }),
        _ if key.starts_with("thread pool with") => span.threads = count(key)? as u32,
        _ if key.starts_with("number of outstanding") => span.depth = count(value)? as u32,
        _ => {}
    }
    let target = span.targets.last_mut()?;
    match key {
        "think time" => target.think_ms = count(value)?,
        "burst size" => target.burst = count(value)? as u32,
        "block size" => target.block_bytes = bytes(value)?,
        "threads per file" => target.threads = count(value)? as u32,
        "thread stride size" => target.thread_stride_bytes = bytes(value)?,
        "performing write test" => target.write_pct = 100.0,
        _ if key.starts_with("performing mix test") => {
            target.write_pct = count(value.split('/').nth(1)?)?.min(100.0)
        }
        _ if key.starts_with("using random I/O") => {
            (target.random_pct, target.step_bytes) = (100.0, bytes(value))
        }
        _ if key.starts_with("using mixed") => target.random_pct = count(key)?.min(100.0),
        _ if key.starts_with("using interlocked") => target.is_interlocked = true,
        _ if key.ends_with("IOPS") && key.starts_with("throughput") => {
            target.rate_iops = count(key)?
        }
        _ if key.starts_with("throughput") => target.bytes_per_ms = count(key)?,
        _ => {
            target.buffered &= !(key.contains("software cache disabled")
                || key.starts_with("software and hardware"));
            target.write_through |=
                key.ends_with("writethrough on") || key.starts_with("software and hardware");
        }
    }
    Some(())
}

impl Section {
    /// Fails for a line of figures that cannot be read.
    fn take(&mut self, line: &Line, key: &str, value: &str) -> Option<()> {
        let cells = Vec::from_iter(line.text.split('|').map(str::trim));
        match key {
            "actual test time" => {
                self.duration_s =
                    decimal(value.strip_suffix('s')?).filter(|seconds| *seconds > 0.0)?
            }
            "Total IO" | "Read IO" | "Write IO" => {
                self.table = ["Total IO", "Read IO", "Write IO"].iter().position(|own| *own == key)
            }
            _ if cells[0] == "thread" => {
                self.columns = cells.iter().map(|cell| (*cell).to_owned()).collect()
            }
            "total" if value.contains('|') => {
                let cell = |name: &str| {
                    self.columns.iter().position(|own| own == name).and_then(|at| {
                        decimal(cells.get(at.checked_sub(1)?)?.trim_start_matches("total:"))
                    })
                };
                let flow = Flow::counted(
                    cell("I/Os")?,
                    cell("bytes")?,
                    Some(self.duration_s).filter(|seconds| *seconds > 0.0)?,
                );
                // The printed rate comes from a more exact time than the printed one.
                let iops = cell("I/O per s").filter(|_| cells.len() + 2 >= self.columns.len())?;
                let bytes_per_s = if flow.ops > 0 && iops >= 100.0 {
                    iops * flow.bytes as f64 / flow.ops as f64
                } else {
                    flow.bytes_per_s
                };
                self.flows[self.table.take()?] = Some(Flow {
                    iops: Some(iops),
                    bytes_per_s,
                    mean_ns: cell("AvgLat").filter(|ms| *ms > 0.0).map(|ms| ms * 1e6),
                    ..flow
                });
            }
            // Several targets each get a table of their own first.
            _ if cells[0] == "%-ile" => {
                self.flows.iter_mut().flatten().for_each(|flow| flow.percentiles_ns.clear())
            }
            _ if cells.len() == 4 && self.flows[2].is_some() => self.percentile(&cells),
            _ if cells.len() > 4
                && cells[cells.len() - 1].ends_with('%')
                && !cells[0].starts_with("avg") =>
            {
                self.cores_pct.push(decimal(cells[cells.len() - 4].trim_end_matches('%'))?);
            }
            _ => {}
        }
        Some(())
    }

    fn percentile(&mut self, cells: &[&str]) {
        let nines = cells[0]
            .strip_suffix("-nines")
            .and_then(decimal)
            .map(|nines| 100.0 - 10f64.powf(2.0 - nines));
        let pct = nines.or(cells[0].strip_suffix("th").and_then(decimal));
        for (flow, cell) in self.flows.iter_mut().zip([cells[3], cells[1], cells[2]]) {
            let Some((flow, ms)) = flow.as_mut().zip(decimal(cell)) else { continue };
            flow.percentiles_ns.extend(pct.map(|pct| (pct, ms * 1e6)));
            flow.max_ns = if cells[0] == "max" { Some(ms * 1e6) } else { flow.max_ns };
        }
        self.has_percentiles = cells[0] == "max";
    }

    fn close(self, found: &mut Found, last: &Line, is_timed: bool) -> Result<(), Refusal> {
        let [Some(total), Some(read), Some(write)] = self.flows else {
            return Err(last.cut_off("DiskSpd's tables of I/O"));
        };
        if is_timed && !self.has_percentiles {
            found.note(format!("The table of percentiles is missing or incomplete at line {}; the file may be cut off.", last.number));
        }
        let test =
            self.span.and_then(|span| span.test(&mut Findings::default()).ok()).unwrap_or_default();
        let ops = iogauge_core::result::Breakdown {
            total: total.stats(),
            ..figures::breakdown(&read, &write)
        };
        let reported = figures::reported(&test);
        found.runs.push(figures::with_cores(
            figures::run(test, self.duration_s, ops),
            &self.cores_pct,
            reported,
        ));
        Ok(())
    }
}
