//! Iometer's CSV results. The ALL row of a test is its result; the other rows repeat the same I/O.

use iogauge_core::Refusal;
use iogauge_core::result::{Breakdown, Reported, Run};
use iogauge_core::workload::{Size, Stream, Test};

use super::Found;
use super::figures::{self, Flow};
use crate::line::{Line, decimal};
use crate::workloads::iometer::Spec;
use crate::workloads::parts::Findings;

/// One test, as far as it has been read.
#[derive(Debug, Default)]
struct Section {
    description: String,
    specs: Vec<Spec>,
    columns: Vec<String>,
    /// With the depth over all workers.
    run: Option<(Run, Option<f64>)>,
    cores_pct: Vec<f64>,
    is_open: bool,
}

/// Iometer quotes nothing, but a spreadsheet that has saved the file again does.
fn cells(line: &Line, delimiter: u8) -> Vec<String> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .delimiter(delimiter)
        .buffer_capacity(512)
        .from_reader(line.text.as_bytes());
    reader.records().flatten().next().iter().flatten().map(|cell| cell.trim().to_owned()).collect()
}

pub fn read(name: &str, text: &str) -> Result<Found, Refusal> {
    let delimiter = [b';', b'\t']
        .into_iter()
        .find(|mark| {
            ["Type{}T", "Type\"{}\"T"]
                .iter()
                .any(|form| text.contains(&form.replace("{}", &char::from(*mark).to_string())))
        })
        .unwrap_or(b',');
    let (mut found, mut section, mut key) = (
        Found { tool: "Iometer".to_owned(), ..Found::default() },
        Section::default(),
        String::new(),
    );
    let lines = Line::all(name, text);
    for line in &lines {
        let cells = cells(line, delimiter);
        let (first, second) =
            (cells.first().map_or("", String::as_str), cells.get(1).map_or("", String::as_str));
        if cells.iter().take(2).any(|cell| cell == "'Target Type") {
            section.finish(&mut found);
            (section.columns, section.is_open, key) = (cells, true, "rows".to_owned());
            continue;
        }
        match (first.strip_prefix('\''), key.as_str()) {
            (Some(name), _) => {
                key = name.to_lowercase();
                section.is_open &= key != "end test";
                section.specs.retain(|_| key != "access specifications");
            }
            (_, "test type") => section.description = second.to_owned(),
            (_, "version") => found.tool = format!("Iometer {first}"),
            (_, "access specification name") => section.specs.push(Spec::named(line)),
            (_, "size") => section.specs.last_mut().map_or(Ok(()), |spec| spec.add_row(line))?,
            (_, "rows") => section.take(line, cells, &mut found)?,
            _ => {}
        }
    }
    section.finish(&mut found);
    if let Some(last) = lines.last().filter(|_| section.is_open && !found.runs.is_empty()) {
        found.note(format!("The file ends at line {} without 'End Test, so it is cut off or still being written. The tests that it has are whole.", last.number));
    }
    Ok(found)
}

impl Section {
    fn take(
        &mut self,
        line: &Line,
        mut cells: Vec<String>,
        found: &mut Found,
    ) -> Result<(), Refusal> {
        let column = |name: &str| self.columns.iter().position(|own| own == name);
        let named = |columns: &[String]| {
            columns.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
        };
        match column("'Target Type").and_then(|at| cells.get(at)).map(String::as_str) {
            Some("PROCESSOR") => self
                .cores_pct
                .extend(column("% CPU Utilization").and_then(|at| decimal(cells.get(at)?))),
            Some("MANAGER") => {
                found.hostname = column("Target Name").and_then(|at| cells.get(at).cloned())
            }
            Some("ALL")
                if cells.len() < named(&self.columns)
                    && !cells.last().is_some_and(String::is_empty) =>
            {
                return Err(line.cut_off("a test's ALL row"));
            }
            Some("ALL") => {
                // A comma in the specification's name is not quoted, and moves the cells after it.
                let (at, extra) = (
                    column("Access Specification Name").unwrap_or(0),
                    named(&cells).saturating_sub(named(&self.columns)),
                );
                if extra > 0 && cells.get(at + 1).is_some_and(|cell| decimal(cell).is_none()) {
                    let whole = Vec::from_iter(cells.drain(at..=at + extra)).join(", ");
                    cells.insert(at, whole);
                }
                let run = self.run(line, &cells)?;
                self.finish(found);
                self.run = Some(run);
            }
            _ => {}
        }
        Ok(())
    }

    fn run(&self, line: &Line, cells: &[String]) -> Result<(Run, Option<f64>), Refusal> {
        let cell = |name: &str| {
            cells.get(self.columns.iter().position(|own| own == name)?).map(String::as_str)
        };
        let number = |name: &str| cell(name).and_then(decimal);
        let needed = |name: &str| {
            number(name).ok_or_else(|| {
                line.bad_value(&format!("`{name}`"), cell(name).unwrap_or_default(), "1234.5")
            })
        };
        let flow = |way: &str, bytes: &str| {
            let (ops, iops, bytes) =
                (needed(&format!("{way} I/Os"))?, needed(&format!("{way} IOps"))?, needed(bytes)?);
            let time = |what: &str| {
                number(&format!("{what} {way} Response Time"))
                    .filter(|ms| *ms > 0.0)
                    .map(|ms| ms * 1e6)
            };
            // The rates in MBps are binary or decimal by version, so they are worked out instead.
            Ok::<_, Refusal>(Flow {
                ops: ops as u64,
                bytes: bytes as u64,
                iops: Some(iops),
                bytes_per_s: iops * bytes / ops.max(1.0),
                mean_ns: time("Average"),
                max_ns: time("Maximum"),
                ..Flow::default()
            })
        };
        let (read, write) = (flow("Read", "Bytes Read")?, flow("Write", "Bytes Written")?);
        let ops = Breakdown {
            errors: number("Errors").unwrap_or(0.0) as u64,
            ..figures::breakdown(&read, &write)
        };
        let (iops, spec_name) =
            (needed("IOps")?, cell("Access Specification Name").unwrap_or_default());
        if (iops - ops.total.iops.unwrap_or(0.0)).abs() > 0.01 * iops + 1.0 {
            return Err(line.refuse("the reads and writes in this row do not add up to its IOps, so its columns are out of place", "use the file as Iometer wrote it"));
        }
        let (depth, disks) = (number("Queue Depth"), number("# Disks"));
        let stream = |spec: &Spec| {
            let size = number("Maximum Size")
                .filter(|sectors| *sectors > 0.0)
                .map(|sectors| Size::Bytes((sectors * 512.0) as u64));
            Some(Stream {
                depth: depth? as u32,
                workers: disks? as u32,
                size,
                ..spec.stream(&mut Findings::default())?
            })
        };
        let streams =
            if let [only] = &self.specs[..] { Vec::from_iter(stream(only)) } else { Vec::new() };
        let is_flat_out =
            self.specs.iter().flat_map(|spec| &spec.rows).all(|(_, row)| row[4] == 0.0);
        let name = Vec::from_iter(
            [self.description.as_str(), spec_name].into_iter().filter(|part| !part.is_empty()),
        )
        .join(": ");
        let duration_s = if iops > 0.0 { ops.total.ops as f64 / iops } else { 0.0 };
        Ok((
            figures::run(Test { name, streams, ..Test::default() }, duration_s, ops),
            depth.zip(disks).filter(|_| is_flat_out).map(|(depth, disks)| depth * disks),
        ))
    }

    fn finish(&mut self, found: &mut Found) {
        let (Some((mut run, depth)), cores_pct) =
            (self.run.take(), std::mem::take(&mut self.cores_pct))
        else {
            return;
        };
        if run.ops.errors > 0 {
            run.notes.push(format!("Iometer counted {} errors in {}.", run.ops.errors, run.name));
        }
        // The steps of a cycling test have one name, and are not repeats of each other.
        if let [stream] = &run.test.streams[..]
            && found
                .runs
                .iter()
                .any(|other| other.name == run.name && other.fingerprint != run.fingerprint)
        {
            run.name = format!("{}, {} x depth {}", run.name, stream.workers, stream.depth);
        }
        found.runs.push(figures::with_cores(
            run,
            &cores_pct,
            Reported { buffered: Some(false), depth, ..Reported::default() },
        ));
    }
}
