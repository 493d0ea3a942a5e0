//! Chooses the backend, and says why when it is not the first choice.

use std::io;

use iogauge_core::units::show_bytes;
use iogauge_core::workload::{EngineKind, Poll, Test};
use iogauge_core::{Error, Refusal};
use iogauge_host::process;

use super::crew::Crew;
use crate::backend::{Spec, null::Null, threads::Threads};

const PREFERRED: &[EngineKind] = &[
    #[cfg(target_os = "linux")]
    EngineKind::IoUring,
    #[cfg(target_os = "linux")]
    EngineKind::Aio,
    #[cfg(windows)]
    EngineKind::Iocp,
    EngineKind::Threads,
];

/// What rules out some engines.
#[derive(Debug, Clone, Copy)]
pub struct Needs {
    pub queues_buffered: bool,
    pub blocking_calls: bool,
}

fn gather_on(engine: EngineKind, specs: &[Spec]) -> Result<Crew, String> {
    let crew = match engine {
        #[cfg(target_os = "linux")]
        EngineKind::IoUring => Crew::gather(engine, specs, crate::backend::uring::Uring::new),
        #[cfg(target_os = "linux")]
        EngineKind::Aio => Crew::gather(engine, specs, crate::backend::aio::Aio::new),
        #[cfg(windows)]
        EngineKind::Iocp => Crew::gather(engine, specs, crate::backend::iocp::Iocp::new),
        EngineKind::Threads => Crew::gather(engine, specs, Threads::new),
        EngineKind::Null => Crew::gather(engine, specs, Null::new),
        _ => Err(io::Error::other("this system does not have it")),
    };
    crew.map_err(|error| {
        let likely = match (engine, error.kind(), process::locked_memory_limit_bytes()) {
            (
                EngineKind::IoUring,
                io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported,
                _,
            ) if error.raw_os_error().is_some() => {
                "; a container's seccomp profile or kernel.io_uring_disabled blocks it".to_owned()
            }
            (EngineKind::IoUring, io::ErrorKind::OutOfMemory, Some(limit)) => {
                // A submission takes 64 bytes, a completion 16, and each ring two pages more.
                let needed: u64 = specs.iter().map(|spec| u64::from(spec.depth) * 80 + 8192).sum();
                format!(
                    "; its rings need about {} of locked memory, and the limit (ulimit -l) is {}",
                    show_bytes(needed),
                    show_bytes(limit)
                )
            }
            _ => String::new(),
        };
        format!("{} cannot start: {error}{likely}", engine.name())
    })
}

/// Sets up a worker thread and a backend for each spec, on the first engine that can have them all.
pub fn gather(asked: EngineKind, specs: &[Spec], needs: Needs) -> Result<Crew, Error> {
    let choices = match asked {
        EngineKind::Auto if specs.iter().any(|spec| spec.poll != Poll::Off) => {
            &[EngineKind::IoUring]
        }
        EngineKind::Auto if needs.blocking_calls => &[EngineKind::Threads],
        EngineKind::Auto => PREFERRED,
        _ => std::slice::from_ref(&asked),
    };
    let blocking = "trims and operations on whole files are blocking calls";
    let mut reasons = Vec::from_iter(
        (asked == EngineKind::Auto && needs.blocking_calls).then(|| blocking.to_owned()),
    );
    for &engine in choices {
        let crew = match engine {
            EngineKind::Aio if needs.queues_buffered => {
                Err("aio would do buffered operations one at a time".to_owned())
            }
            _ => gather_on(engine, specs),
        };
        match crew {
            Ok(mut crew) if !reasons.is_empty() => {
                crew.notes.insert(
                    0,
                    format!(
                        "Ran on {} at the same depth, because {}.",
                        engine.name(),
                        reasons.join(", and ")
                    ),
                );
                return Ok(crew);
            }
            Ok(crew) => return Ok(crew),
            Err(reason) => reasons.push(reason),
        }
    }
    Err(Error::Failed(reasons.join(", and ")))
}

/// Refuses an engine that was asked for by name and cannot start, before any file is written.
pub fn probe(test: &Test) -> Result<(), Refusal> {
    let (engine, key) = match (test.engine, test.poll) {
        (EngineKind::Auto, Poll::Off) | (EngineKind::Threads | EngineKind::Null, _) => {
            return Ok(());
        }
        (EngineKind::Auto, _) => (EngineKind::IoUring, "poll"),
        (engine, _) => (engine, "engine"),
    };
    let depth = test.streams.iter().map(|stream| stream.depth).max().unwrap_or(1);
    let spec = Spec {
        depth,
        block_bytes: 1,
        files: Vec::new(),
        access: Default::default(),
        tree: None,
        is_watchful: false,
        poll: test.poll,
    };
    let fix =
        format!("leave `{key}` out, and iogauge picks an engine that works and keeps the depth");
    gather_on(engine, &[spec])
        .map(drop)
        .map_err(|cause| Refusal::new(cause, fix).at(test.origins.of(key)))
}
