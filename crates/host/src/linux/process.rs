//! This process's own limits and timers, and the commands that it starts.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Raises the limit on open files as far as allowed, and returns it.
pub fn raise_open_file_limit() -> Option<u64> {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current
}

/// `None` is unlimited.
pub fn locked_memory_limit_bytes() -> Option<u64> {
    getrlimit(Resource::Memlock).current
}

/// Stops the kernel from delaying this thread's wake-ups to save power.
pub fn use_precise_timers() {
    let _ = rustix::thread::set_current_timer_slack(std::num::NonZeroU64::new(1));
}

/// Turns a write past `ulimit -f` into an error that can be reported, instead of a sudden death.
pub fn survive_file_size_limit() {
    // SAFETY: ignoring a signal installs no handler, so no code runs in signal context.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// Runs `install`, which sets signal handlers, without undoing what `nohup` asked for.
pub fn sparing_nohup<T>(install: impl FnOnce() -> T) -> T {
    // SAFETY: ignoring a signal installs no handler, so no code runs in signal context.
    let ignore_hangup = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    let was_ignored = ignore_hangup() == libc::SIG_IGN;
    let installed = install();
    if was_ignored {
        ignore_hangup();
    }
    installed
}

/// The system's shell, about to run `script`.
pub fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

/// Runs a command out of the reach of Ctrl-C, which must not leave a disk half set up or half
/// taken down. The error ends with what the command said last.
pub fn run_to_its_end(command: &mut Command) -> Result<(), String> {
    let fail = |error: std::io::Error| format!("could not start: {error}");
    // Not a pipe, which a daemon that the command starts would keep open.
    let log = File::from(
        rustix::fs::memfd_create("iogauge-log", rustix::fs::MemfdFlags::CLOEXEC)
            .map_err(|e| fail(e.into()))?,
    );
    let (out, errors) = (log.try_clone().map_err(fail)?, log.try_clone().map_err(fail)?);
    let status = command
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(out)
        .stderr(errors)
        .status()
        .map_err(fail)?;
    let last = crate::last_words(&log);
    if status.success() {
        Ok(())
    } else {
        Err(format!("failed ({status}) {last}").trim_end().to_owned())
    }
}

pub fn page_bytes() -> u64 {
    rustix::param::page_size() as u64
}
