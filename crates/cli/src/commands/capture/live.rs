//! Watches a device or a process while it works.

use std::process::Command;
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use iogauge_core::environment::{Device, Target};
use iogauge_core::observe::{Names, Rates};
use iogauge_core::runner::Cancel;
use iogauge_core::text::counted;
use iogauge_core::units::{parse_seconds, show_seconds};
use iogauge_core::{Error, Place, Refusal};
use iogauge_host::System;
use iogauge_host::trace::{Totals, Tracer};
use iogauge_study::fit::{Profile, from_counters};

use super::{FILES_KEPT, Level, Seen};
use crate::args::Capture;
use crate::console;

/// Often enough to name a file before it is closed.
const POLL: Duration = Duration::from_millis(10);

#[derive(Debug, Clone)]
pub enum Watch {
    Device { device: Box<Device>, is_traced: bool },
    Process { pid: u32, spares_root: bool },
}

#[derive(Debug)]
pub struct Watched {
    watch: Watch,
    /// None if only counters were read.
    profile: Option<Profile>,
    samples: Vec<Rates>,
    duration_s: f64,
    lost: u64,
    names: Names,
    notes: Vec<String>,
}

#[derive(Debug)]
pub struct Watcher {
    stop: Cancel,
    thread: JoinHandle<Option<Watched>>,
}

pub fn device_of(target: &Target) -> Result<Box<Device>, Refusal> {
    match &Vec::from_iter(target.top_devices())[..] {
        [device] => Ok(Box::new((*device).clone())),
        [] => Err(Refusal::new(
            format!("{} lies on no block device ({})", target.path, target.storage()),
            "watch the process instead, with --pid",
        )),
        several => Err(Refusal::new(
            format!("{} lies on several devices", target.path),
            format!("name one, such as /dev/{}; or use --pid", several[0].name),
        )),
    }
}

impl Watcher {
    /// Returns once the watching has begun.
    pub fn start(watch: Watch, follows_reuse: bool) -> Result<Watcher, Error> {
        let (stop, (report, started)) = (Cancel::default(), mpsc::channel());
        let stopped = stop.clone();
        let work = move || {
            let mut notes = Vec::new();
            let tracer = match &watch {
                Watch::Process { pid, spares_root } => Tracer::of_process(*pid, *spares_root).map(Some),
                Watch::Device { device, is_traced: true } => Tracer::of_device(&System::live(), device).map(Some).or_else(|refusal| {
                    notes.push(format!("Only the device's counters were read, because {}. As root on Linux, capture also measures randomness, the sizes and the working set.", refusal.cause));
                    Ok(None)
                }),
                Watch::Device { .. } => Ok(None),
            };
            report.send(tracer.as_ref().map(drop).map_err(Clone::clone)).ok()?;
            let tracer = tracer.ok()?;
            let profile = tracer.as_ref().map(|_| Profile::following_reuse(follows_reuse));
            Some(
                Watched {
                    watch,
                    profile,
                    samples: Vec::new(),
                    duration_s: 0.0,
                    lost: 0,
                    names: Names::default(),
                    notes,
                }
                .follow(tracer, &stopped),
            )
        };
        let thread = std::thread::Builder::new()
            .name("iogauge-watch".into())
            .spawn(work)
            .map_err(|error| Error::Failed(error.to_string()))?;
        started.recv().map_err(|error| Error::Failed(error.to_string()))??;
        Ok(Watcher { stop, thread })
    }

    pub fn stop(self) -> Result<Watched, Error> {
        self.stop.request();
        self.thread.join().ok().flatten().ok_or_else(|| Error::Failed("the watching failed".into()))
    }
}

impl Watched {
    fn follow(mut self, mut tracer: Option<Tracer>, stop: &Cancel) -> Watched {
        let device = if let Watch::Device { device, .. } = &self.watch {
            Some(device.clone())
        } else {
            None
        };
        let read = || {
            (
                Instant::now(),
                device.as_ref().and_then(|device| Totals::read(&System::live(), device)),
            )
        };
        let (start, mut last, mut is_over) = (Instant::now(), read(), false);
        while !is_over {
            is_over = stop.is_requested() || tracer.as_ref().is_some_and(Tracer::is_over);
            std::thread::sleep(POLL);
            if let Some((tracer, profile)) = tracer.as_mut().zip(self.profile.as_mut()) {
                tracer.drain(&mut |io| profile.take(&io));
            }
            // Samples weigh alike, so a short last one counts only if it is the only one.
            let since_s = last.0.elapsed().as_secs_f64();
            if since_s >= 1.0 || (is_over && (since_s > 0.7 || self.samples.is_empty())) {
                let earlier = std::mem::replace(&mut last, read());
                self.samples.extend(
                    last.1
                        .as_ref()
                        .zip(earlier.1)
                        .map(|(now, then)| now.rates_since(&then, since_s)),
                );
            }
        }
        self.duration_s = start.elapsed().as_secs_f64();
        let (lost, names, notes) = tracer.map(Tracer::finish).unwrap_or_default();
        self.notes.extend(notes);
        Watched { lost, names, ..self }
    }

    /// None if there was no I/O.
    pub fn seen(self, at_peak: bool) -> Option<Seen> {
        let counted_fit = from_counters(&self.samples, Some(self.duration_s), at_peak);
        let depth = counted_fit.as_ref().and_then(|fit| fit.observed.depth);
        let mut fit = match &self.profile {
            Some(profile) => profile.fit(
                iogauge_core::observe::Observed {
                    lost_events: Some(self.lost),
                    ..profile.observed(Some(self.duration_s), depth)
                },
                at_peak,
            ),
            None => counted_fit,
        }?;
        fit.notes.extend(self.notes);
        fit.notes.extend((self.lost > 0).then(|| {
            format!(
                "The kernel dropped {}, so the true rate is higher.",
                counted(self.lost, "event")
            )
        }));
        let (level, source) = match (&self.watch, &self.profile) {
            (Watch::Process { .. }, _) => {
                (Level::Files, "system calls of the process and its descendants".to_owned())
            }
            (Watch::Device { device, .. }, Some(_)) => {
                (Level::Blocks, format!("requests to {}, traced before merging", device.name))
            }
            (Watch::Device { device, .. }, None) => {
                (Level::Counters, format!("the counters of {}", device.name))
            }
        };
        let files =
            self.profile.map(|profile| profile.files(&self.names, FILES_KEPT)).unwrap_or_default();
        Some(Seen { fit, level, source, files, command: None })
    }
}

pub fn observe(args: &Capture, cancel: &Cancel) -> Result<Seen, Error> {
    let duration = args.duration.as_deref().unwrap_or("60s");
    let duration_s = parse_seconds(duration)
        .map_err(|refusal| refusal.at(Place::Flag(format!("--duration {duration}"))))?;
    let watch = match &args.device {
        Some(path) => Watch::Device {
            device: device_of(&System::live().inspect(path)?.target)?,
            is_traced: !args.counters,
        },
        None => Watch::Process {
            pid: args.pid.unwrap_or_else(std::process::id),
            spares_root: args.pid.is_none(),
        },
    };
    let idle = match &watch {
        Watch::Device { device, .. } => format!("{} was idle the whole time", device.name),
        Watch::Process { .. } => "no read or write of a file was seen".to_owned(),
    };
    let (watcher, start) = (Watcher::start(watch, args.fidelity.is_some())?, Instant::now());
    let command = match args.command.split_first() {
        // Standard output is for the workload.
        Some((program, words)) => Command::new(program)
            .args(words)
            .stdout(std::io::stderr())
            .status()
            .map(|status| Some((start.elapsed().as_secs_f64(), status.code()))),
        None => {
            console::say(&format!(
                "Watching for {}; Ctrl-C ends it sooner.",
                show_seconds(duration_s)
            ));
            while start.elapsed().as_secs_f64() < duration_s
                && !cancel.is_requested()
                && !watcher.thread.is_finished()
            {
                std::thread::sleep(POLL);
            }
            Ok(None)
        }
    };
    let watched = watcher.stop()?;
    let command = command.map_err(|error| {
        Refusal::new(
            format!("cannot start {}: {error}", args.command[0].display()),
            "check its name and its permissions",
        )
    })?;
    match watched.seen(args.peak) {
        Some(seen) => Ok(Seen { command, ..seen }),
        None if cancel.is_requested() => Err(Error::Interrupted),
        None => {
            Err(Refusal::new(idle, "capture while the application is busy, or for longer").into())
        }
    }
}
