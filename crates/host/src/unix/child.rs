//! Programs that run beside iogauge: a database server, or the user's command.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::Used;

/// Descriptors that are the same at each start, since a server may keep links through them.
const FIRST_LENT: i32 = 200;

/// A process with all that it starts, out of the reach of Ctrl-C.
#[derive(Debug)]
pub struct Group(Pid);

impl Group {
    pub fn start(command: &mut Command) -> io::Result<Group> {
        command.process_group(0).spawn().map(|child| Group(Pid::from_child(&child)))
    }

    /// If memory runs out, Linux then kills this before iogauge or the machine's own services.
    pub fn make_expendable(&self) {
        let _ = std::fs::write(format!("/proc/{}/oom_score_adj", self.0.as_raw_pid()), "1000");
    }

    pub fn kill(&self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }

    /// Waits for the first process, once. What it used includes the children that it waited for.
    pub fn wait(&self) -> io::Result<(ExitStatus, Used)> {
        let (mut status, mut usage) = (0, std::mem::MaybeUninit::<libc::rusage>::zeroed());
        // SAFETY: both pointers are to whole values that outlive the call.
        while unsafe { libc::wait4(self.0.as_raw_pid(), &mut status, 0, usage.as_mut_ptr()) } < 0 {
            if let error = io::Error::last_os_error()
                && error.kind() != io::ErrorKind::Interrupted
            {
                return Err(error);
            }
        }
        // SAFETY: zeros are a valid `rusage`, and the call has filled it in.
        let usage = unsafe { usage.assume_init() };
        let ns = |time: libc::timeval| time.tv_sec as f64 * 1e9 + time.tv_usec as f64 * 1e3;
        // Only Linux counts blocks of a known size.
        let bytes =
            |blocks: libc::c_long| cfg!(target_os = "linux").then_some(blocks as f64 * 512.0);
        let used = Used {
            cpu_ns: Some(ns(usage.ru_utime) + ns(usage.ru_stime)),
            switches: Some((usage.ru_nvcsw + usage.ru_nivcsw) as f64),
            read_bytes: bytes(usage.ru_inblock),
            write_bytes: bytes(usage.ru_oublock),
            major_faults: Some(usage.ru_majflt as f64),
        };
        Ok((ExitStatus::from_raw(status), used))
    }
}

/// Who a server runs as. PostgreSQL refuses to be root.
#[derive(Debug, Default)]
pub struct Account {
    /// A user and a group, unless they are our own.
    other: Option<(u32, u32)>,
    lent: Vec<File>,
}

impl Account {
    pub fn for_server() -> Account {
        let known = |name: &std::ffi::CStr| {
            // SAFETY: the name is a C string. The record is read at once, and no other thread looks users up.
            unsafe { libc::getpwnam(name.as_ptr()).as_ref() }.map(|user| (user.pw_uid, user.pw_gid))
        };
        let other = || known(c"postgres").or_else(|| known(c"nobody")).unwrap_or((65_534, 65_534));
        Account { other: rustix::process::geteuid().is_root().then(other), lent: Vec::new() }
    }

    pub fn give(&self, path: &Path) -> io::Result<()> {
        self.other.map_or(Ok(()), |(user, group)| {
            std::os::unix::fs::lchown(path, Some(user), Some(group))
        })
    }

    /// Gives it a folder, and returns a path that reaches it although those above it are closed.
    pub fn lend(&mut self, folder: &Path) -> io::Result<PathBuf> {
        self.give(folder)?;
        if self.other.is_none() {
            return Ok(folder.to_owned());
        }
        if !cfg!(target_os = "linux") {
            return Err(io::Error::other("on this system, run it as an ordinary user"));
        }
        self.lent.push(File::open(folder)?);
        Ok(format!("/proc/self/fd/{}", FIRST_LENT + self.lent.len() as i32 - 1).into())
    }

    /// Starts a program as this account. It gets SIGQUIT when iogauge ends, however that happens.
    pub fn start(
        &self,
        program: &Path,
        arguments: &[std::ffi::OsString],
        log: &File,
    ) -> io::Result<Server> {
        // The shell holds a pipe from us, and stops the program when that closes.
        const TETHER: &str = r#"exec 3<&0; { read -r _ <&3; kill -QUIT $$; } >/dev/null 2>&1 & exec "$@" 3<&- </dev/null"#;
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", TETHER, "sh"])
            .arg(program)
            .args(arguments)
            .current_dir("/")
            .process_group(0);
        command
            .stdin(std::process::Stdio::piped())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?);
        std::env::vars_os()
            .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG"))
            .for_each(|(name, _)| _ = command.env_remove(name));
        if let Some((user, group)) = self.other {
            command.uid(user).gid(group);
        }
        let lent = Vec::from_iter(self.lent.iter().map(File::as_raw_fd));
        let pass_on = move || {
            // SAFETY: the descriptors are open until the start has returned, and the call may be made after a fork.
            let failed = lent
                .iter()
                .zip(FIRST_LENT..)
                .any(|(from, to)| unsafe { libc::dup2(*from, to) } < 0);
            if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
        };
        // SAFETY: the closure allocates nothing and takes no lock.
        unsafe { command.pre_exec(pass_on) }.spawn().map(Server)
    }
}

#[derive(Debug)]
pub struct Server(std::process::Child);

impl Server {
    /// How it ended, if it has.
    pub fn end(&mut self) -> Option<ExitStatus> {
        let status = self.0.try_wait().ok().flatten()?;
        // The tether must not signal a number that another process may get.
        if self.0.stdin.is_some() {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
            self.0.stdin = None;
        }
        Some(status)
    }

    /// Asks PostgreSQL to stop: after a checkpoint, or at once.
    pub fn stop(&mut self, is_tidy: bool) {
        if self.end().is_none() {
            let _ = kill_process(
                Pid::from_child(&self.0),
                if is_tidy { Signal::INT } else { Signal::QUIT },
            );
        }
    }
}
