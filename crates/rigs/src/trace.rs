//! The requests that reach one loop device, from a tracing instance of its own.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::{Loop, Mount};

#[derive(Debug, Clone, Copy)]
pub struct Request {
    pub at_s: f64,
    /// `R`, `W`, or `D` for a discard.
    pub kind: char,
    pub offset: u64,
    pub bytes: u64,
}

#[derive(Debug)]
pub struct Trace {
    instance: PathBuf,
    _tracefs: Mount,
}

impl Trace {
    pub fn start(device: &Loop) -> Result<Trace> {
        let tracefs = Mount::new(&["-t", "tracefs", "tracefs"])?;
        let instance = tempfile::Builder::new()
            .prefix("iogauge-rig-")
            .tempdir_in(format!("{}/instances", tracefs.path))?
            .keep();
        let (trace, number) = (Trace { instance, _tracefs: tracefs }, device.number()?);
        let (major, minor) = number.split_once(':').context("no device number")?;
        // Before the block layer merges anything.
        let event = trace.instance.join("events/block/block_bio_queue");
        fs::write(trace.instance.join("buffer_size_kb"), "8192")?;
        fs::write(trace.instance.join("trace_clock"), "mono")?;
        fs::write(
            event.join("filter"),
            format!("dev == {}", major.parse::<u32>()? << 20 | minor.parse::<u32>()?),
        )?;
        fs::write(event.join("enable"), "1")?;
        Ok(trace)
    }

    /// In order of time, for the threads whose name starts with `thread`.
    pub fn requests_of(&self, thread: &str) -> Result<Vec<Request>> {
        let request = |line: &str| {
            let (head, event) = line.split_once(": block_bio_queue: ")?;
            let [_, kind, sector, _, sectors, name] = event.split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            name.strip_prefix('[')?.strip_prefix(thread)?;
            let (at_s, kind) = (head.rsplit(' ').next()?.parse().ok()?, kind.chars().next()?);
            Some(Request {
                at_s,
                kind,
                offset: sector.parse::<u64>().ok()? * 512,
                bytes: sectors.parse::<u64>().ok()? * 512,
            })
        };
        Ok(fs::read_to_string(self.instance.join("trace"))?.lines().filter_map(request).collect())
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.instance);
    }
}
