//! Watches other programs' I/O through the kernel's tracepoints.
//!
//! They are opened as perf events, which end with this process however it ends, so no tracing state
//! is ever left behind. Their layout is read from the running kernel.

mod calls;
mod files;
mod perf;
mod points;

use iogauge_core::Refusal;
use iogauge_core::environment::Device;
use iogauge_core::observe::{Io, Names, Rates};
use iogauge_core::workload::OpKind;

use super::System;
use super::devices::block_dir;
use calls::Calls;
use perf::Events;
use points::Point;

/// A stream of operations from the kernel.
#[derive(Debug)]
pub struct Tracer {
    events: Events,
    /// None for a device.
    calls: Option<Calls>,
}

fn refusal(error: &std::io::Error) -> Refusal {
    match error.kind() {
        std::io::ErrorKind::PermissionDenied => Refusal::new(
            "tracing needs privileges that this user lacks",
            "run it with sudo. Without, `capture --device` reads the disk's counters, and `--from` reads the output of strace -f -ttt -T -y",
        ),
        _ => Refusal::new(
            format!("the kernel's tracepoints cannot be used: {error}"),
            "use `capture --from` with an iostat log or strace output",
        ),
    }
}

impl Tracer {
    /// Requests as they enter the block layer, before any are merged.
    pub fn of_device(system: &System, device: &Device) -> Result<Tracer, Refusal> {
        let disk = system.disk_of(&device.name);
        let number = |name: &str, file: &str| system.read(block_dir(name).join(file));
        let filter = || {
            let own = number(disk.as_ref().unwrap_or(&device.name), "dev")?;
            let (major, minor) = own.split_once(':')?;
            let whole =
                format!("dev == {}", major.parse::<u64>().ok()? << 20 | minor.parse::<u64>().ok()?);
            let Some(start) =
                number(&device.name, "start").and_then(|sector| sector.parse::<u64>().ok())
            else {
                return Some(whole);
            };
            // A partition's requests show on its disk.
            Some(format!(
                "{whole} && sector >= {start} && sector < {}",
                start + device.size_bytes? / 512
            ))
        };
        let filter = filter()
            .ok_or_else(|| refusal(&std::io::Error::other("sysfs does not list the device")))?;
        let point = Point {
            name: "block/block_bio_queue",
            fields: &["sector", "nr_sector", "rwbs"],
            filter,
            is_needed: true,
        };
        Ok(Tracer {
            events: Events::open(&[point], false).map_err(|error| refusal(&error))?,
            calls: None,
        })
    }

    /// The file I/O of a process and of all that descend from it. With `spares_root`, only of those.
    /// The calling thread itself is never traced.
    pub fn of_process(pid: u32, spares_root: bool) -> Result<Tracer, Refusal> {
        if !std::path::Path::new(&format!("/proc/{pid}")).exists() {
            return Err(Refusal::new(
                format!("there is no process {pid}"),
                "look its number up with ps or pgrep",
            ));
        }
        // The kernel reports the numbers of the outermost namespace.
        const OUTERMOST: &str = "pid:[4026531836]";
        let events = Events::open(
            &calls::points(
                std::fs::read_link("/proc/self/ns/pid")
                    .is_ok_and(|own| own.as_os_str() == OUTERMOST),
            ),
            true,
        );
        Ok(Tracer {
            events: events.map_err(|error| refusal(&error))?,
            calls: Some(Calls::new(pid, spares_root)),
        })
    }

    /// Hands over what has happened since the last call, in order of time.
    pub fn drain(&mut self, take: &mut dyn FnMut(Io)) {
        for record in self.events.drain() {
            if let Some(calls) = &mut self.calls {
                calls.take(record, take);
                continue;
            }
            let [sector, sectors, flags, ..] = record.values;
            let (io, flushes_first) = Io::of_request(
                &flags.to_ne_bytes(),
                record.at_ns,
                sector.saturating_mul(512),
                sectors * 512,
            );
            flushes_first
                .then(|| Io::new(OpKind::Flush, Some(record.at_ns), None, 0))
                .into_iter()
                .chain(io)
                .for_each(&mut *take);
        }
    }

    /// Whether the process and its descendants have all ended.
    pub fn is_over(&self) -> bool {
        self.calls.as_ref().is_some_and(Calls::is_over)
    }

    /// The events that were lost, the files' names, and what could not be seen.
    pub fn finish(self) -> (u64, Names, Vec<String>) {
        let (names, notes) = self.calls.map(Calls::finish).unwrap_or_default();
        (self.events.lost, names, notes)
    }
}

/// A device's running totals.
#[derive(Debug, Clone)]
pub struct Totals(Vec<f64>);

impl Totals {
    pub fn read(system: &System, device: &Device) -> Option<Totals> {
        let fields = Vec::from_iter(
            system
                .read(block_dir(&device.name).join("stat"))?
                .split_whitespace()
                .map_while(|field| field.parse().ok()),
        );
        (fields.len() >= 11).then_some(Totals(fields))
    }

    pub fn rates_since(&self, earlier: &Totals, duration_s: f64) -> Rates {
        let per_s = |at: usize| Some((self.0.get(at)? - earlier.0.get(at)?).max(0.0) / duration_s);
        let (flushes, bytes) = (per_s(15), |at: usize| per_s(at).map(|sectors| sectors * 512.0));
        // An empty request to flush counts as a write too.
        let writes =
            per_s(4).map(|writes| (writes - flushes.unwrap_or(0.0).min(writes / 2.0)).max(0.0));
        Rates {
            iops: [per_s(0), writes],
            bytes_per_s: [bytes(2), bytes(6)],
            flushes_per_s: flushes,
            depth: per_s(10).map(|ms| ms / 1e3),
            ..Rates::default()
        }
    }
}
