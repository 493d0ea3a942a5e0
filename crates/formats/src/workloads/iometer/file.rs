//! The contents of an ICF file: lines that start with `'` name the values below them.

use iogauge_core::Refusal;
use iogauge_core::workload::{MixEntry, Stream};

use crate::line::{Line, decimal, is_placeholder};
use crate::workloads::parts::{self, Findings};

/// An access specification.
#[derive(Debug, Clone)]
pub struct Spec {
    pub name: String,
    /// Size, share, reads, random, delay, burst, alignment and reply.
    pub rows: Vec<(Line, [f64; 8])>,
}

#[derive(Debug, Clone, Default)]
pub struct Worker {
    pub manager: usize,
    pub is_network: bool,
    pub depth: u32,
    pub sectors: u64,
    pub first_sector: u64,
    pub has_random_data: bool,
    pub specs: Vec<Line>,
    pub targets: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct Cycle {
    start: u32,
    pub end: u32,
    step: u32,
    is_exponential: bool,
}

impl Default for Cycle {
    fn default() -> Self {
        Cycle { start: 1, end: 32, step: 1, is_exponential: false }
    }
}

impl Cycle {
    pub fn counts(self) -> impl Iterator<Item = u32> {
        let next = move |count: &u32| {
            if self.is_exponential && self.step > 1 {
                count.checked_mul(self.step)
            } else {
                count.checked_add(self.step.max(1))
            }
        };
        std::iter::successors(Some(self.start.max(1)), next)
    }
}

#[derive(Debug, Default)]
pub struct Setup {
    pub run_s: f64,
    pub ramp_s: f64,
    pub kind: Option<Line>,
    pub worker_cycle: Cycle,
    pub target_cycle: Cycle,
    pub depth_cycle: Cycle,
    pub specs: Vec<Spec>,
    pub workers: Vec<Worker>,
    pub managers: usize,
}

fn fields(line: &Line) -> impl Iterator<Item = &str> {
    line.text
        .split([',', ';', ' ', '\t'])
        .map(|field| field.trim_matches('"'))
        .filter(|field| !field.is_empty())
}

/// The first `least` of the numbers must be there.
fn numbers<const N: usize>(
    line: &Line,
    least: usize,
    what: &str,
    example: &str,
) -> Result<[f64; N], Refusal> {
    let (mut numbers, mut fields) = ([0.0; N], fields(line));
    for (at, number) in numbers.iter_mut().enumerate() {
        *number = match fields.next() {
            None if at >= least => 0.0,
            field => field
                .and_then(decimal)
                .ok_or_else(|| line.bad_value(what, field.unwrap_or(&line.text), example))?,
        };
    }
    Ok(numbers)
}

impl Spec {
    /// From the line with its name and default assignment.
    pub fn named(line: &Line) -> Spec {
        let text = line.text.trim_end_matches([',', ';']);
        Spec {
            name: text
                .rsplit_once([',', ';'])
                .map_or(text, |(name, _)| name)
                .trim()
                .trim_matches('"')
                .to_owned(),
            rows: Vec::new(),
        }
    }

    pub fn add_row(&mut self, line: &Line) -> Result<(), Refusal> {
        const EXAMPLE: &str = "4096,100,67,100,0,1,4096,0";
        let row = numbers(line, 6, "access specification", EXAMPLE)?;
        if row[1..4].iter().any(|pct| *pct > 100.0) || self.rows.len() >= 100 {
            return Err(line.bad_value("access specification", &line.text, EXAMPLE));
        }
        self.rows.push((line.clone(), row));
        Ok(())
    }

    /// Its operations; none for the specification `Idle`.
    pub fn stream(&self, findings: &mut Findings) -> Option<Stream> {
        // A draw picks a whole burst, so a long burst weighs more.
        let entries =
            |(_, [bytes, pct, reads, random, _, burst, ..]): &(Line, [f64; 8])| -> [MixEntry; 2] {
                parts::both_ways(*bytes as u64, pct * burst.max(1.0), *reads, *random)
            };
        let mut stream = Stream {
            mix: parts::mix(self.rows.iter().filter(|row| row.1[0] > 0.0).flat_map(entries)),
            ..Stream::default()
        };
        let (line, [.., delay_ms, burst, align_bytes, _]) =
            self.rows.first().filter(|_| !stream.mix.is_empty())?;
        if self.rows.iter().any(|(_, row)| {
            (row[4], row[7]) != (*delay_ms, 0.0) || (*delay_ms > 0.0 && row[5] != *burst)
        }) {
            findings.unmapped(
                line,
                &self.name,
                "it has replies, or delays that differ from line to line",
            );
        }
        if *delay_ms > 0.0 {
            (stream.think_s, stream.burst) = (Some(delay_ms / 1e3), Some((*burst as u32).max(1)));
        }
        let aligns =
            self.rows.iter().map(|(_, row)| if row[6] == 0.0 { 512 } else { row[6] as u64 });
        parts::align(&mut stream, aligns.fold(0, iogauge_core::workload::gcd));
        if stream.align_bytes.is_some() && *align_bytes == 0.0 {
            findings.note("An alignment of 0 makes Iometer seek to any sector, and so does this. Most such I/O straddles 4 KiB blocks; --align 4KiB avoids that.");
        }
        if self.rows.iter().any(|(_, row)| row[3] < 100.0 && row[6] > 0.0 && row[0] % row[6] != 0.0)
        {
            findings.unmapped(
                line,
                &self.name,
                "its alignment leaves gaps between sequential operations; here there are none",
            );
        }
        Some(stream)
    }
}

impl Setup {
    pub fn read(lines: &[Line], findings: &mut Findings) -> Result<Setup, Refusal> {
        let (mut setup, mut key, mut open) = (Setup::default(), String::new(), None);
        for line in lines {
            let Some(name) = line.text.trim_start_matches('"').strip_prefix('\'') else {
                // The version stands between the sections, and so may anything else.
                open.iter().try_for_each(|_| setup.take(&key, line, findings))?;
                continue;
            };
            let lower = name.to_lowercase().replace(';', ",");
            match ["test setup", "results display", "access specifications", "manager list"]
                .into_iter()
                .find(|section| lower.trim_start_matches("end ").starts_with(section))
            {
                Some(section) => open = Some(section).filter(|_| !lower.starts_with("end")),
                None if lower.starts_with("manager id") => setup.managers += 1,
                None if lower.trim_end_matches(',') == "worker" => setup.workers.push(Worker {
                    manager: setup.managers,
                    depth: 1,
                    ..Worker::default()
                }),
                None => {}
            }
            // The names of columns belong to the key above them.
            if !name.starts_with([' ', '\t']) {
                key = lower.trim_end_matches(',').to_owned();
            }
        }
        match open.zip(lines.last()) {
            Some((section, last)) => Err(last.cut_off(&format!("the {section}"))),
            None => Ok(setup),
        }
    }

    fn take(&mut self, key: &str, line: &Line, findings: &mut Findings) -> Result<(), Refusal> {
        let cycle = |[start, end, step]: [f64; 3]| Cycle {
            start: start as u32,
            end: end as u32,
            step: step as u32,
            is_exponential: line.text.to_uppercase().contains("EXP"),
        };
        let open_cycle = || {
            numbers(line, 2, "cycle", "1 1 LINEAR").map(|[start, step]| cycle([start, 0.0, step]))
        };
        match key {
            "run time" => {
                self.run_s = numbers::<3>(line, 3, "run time", "0 5 0")?
                    .iter()
                    .fold(0.0, |sum, part| sum * 60.0 + part)
            }
            "ramp up time (s)" => [self.ramp_s] = numbers(line, 1, "ramp-up time", "30")?,
            "worker cycling" => self.worker_cycle = open_cycle()?,
            "disk cycling" => self.target_cycle = open_cycle()?,
            "queue depth cycling" => {
                self.depth_cycle = cycle(numbers(line, 3, "cycle", "1 32 2 EXPONENTIAL")?)
            }
            "test type" => self.kind = Some(line.clone()),
            _ if key.starts_with("access specification name") => self.specs.push(Spec::named(line)),
            _ if key.starts_with("size,%") => {
                self.specs.last_mut().map_or(Ok(()), |spec| spec.add_row(line))?
            }
            _ => {
                self.workers.last_mut().map_or(Ok(()), |worker| worker.take(key, line, findings))?
            }
        }
        Ok(())
    }
}

impl Worker {
    fn take(&mut self, key: &str, line: &Line, findings: &mut Findings) -> Result<(), Refusal> {
        match key {
            "worker type" => self.is_network = !line.text.to_uppercase().starts_with("DISK"),
            "assigned access specs" if is_placeholder(&line.text) => {
                return Err(line.bad_value("access specification", &line.text, "Default"));
            }
            "assigned access specs" => self.specs.push(line.clone()),
            "target" => self.targets.push(line.text.to_string()),
            _ if key.starts_with("number of outstanding") => {
                self.depth =
                    numbers::<1>(line, 1, "number of outstanding I/Os", "16,DISABLED,1")?[0] as u32;
                if fields(line).nth(1) == Some("ENABLED") {
                    findings.unmapped(
                        line,
                        "test connection rate",
                        "iogauge does not close and reopen its target",
                    );
                }
            }
            _ if key.starts_with("disk maximum size") => {
                let [sectors, first, pattern] = numbers(line, 2, "size in sectors", "15000000,0")?;
                (self.sectors, self.first_sector, self.has_random_data) =
                    (sectors as u64, first as u64, pattern > 0.0);
            }
            _ => {}
        }
        Ok(())
    }
}
