//! Programs that run beside iogauge: a database server, or the user's command. Each has a job object.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::ptr::{null, null_mut};
use std::sync::{Mutex, PoisonError};

use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::GetProcessTimes;

use super::{checked, machine, process};
use crate::Used;

/// A process with all that it starts. They end when this is dropped, or when iogauge does.
#[derive(Debug)]
pub struct Group {
    job: OwnedHandle,
    first: Mutex<Child>,
}

impl Group {
    pub fn start(command: &mut Command) -> io::Result<Group> {
        // SAFETY: the call takes no name or attributes, and a handle that it returns is ours alone.
        let job = unsafe {
            Some(CreateJobObjectW(null(), null()))
                .filter(|job| !job.is_null())
                .map(|job| OwnedHandle::from_raw_handle(job))
        };
        let (job, mut limits) = (
            job.ok_or_else(io::Error::last_os_error)?,
            JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default(),
        );
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        // SAFETY: `limits` has the size given.
        checked(unsafe {
            SetInformationJobObject(
                job.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        })?;
        let first = process::shield(command).spawn()?;
        // SAFETY: both handles are open. It fails only for a process that has already ended.
        unsafe { AssignProcessToJobObject(job.as_raw_handle(), first.as_raw_handle()) };
        Ok(Group { job, first: first.into() })
    }

    /// Windows kills nothing when memory runs out: an allocation fails instead.
    pub fn make_expendable(&self) {}

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) };
    }

    fn account(&self) -> Option<JOBOBJECT_BASIC_AND_IO_ACCOUNTING_INFORMATION> {
        let mut account = JOBOBJECT_BASIC_AND_IO_ACCOUNTING_INFORMATION::default();
        // SAFETY: `account` has the size given.
        let status = unsafe {
            QueryInformationJobObject(
                self.job.as_raw_handle(),
                JobObjectBasicAndIoAccountingInformation,
                (&raw mut account).cast(),
                size_of_val(&account) as u32,
                null_mut(),
            )
        };
        checked(status).ok().map(|()| account)
    }

    /// Waits for the first process. The bytes are those asked for, also where a cache had them.
    pub fn wait(&self) -> io::Result<(ExitStatus, Used)> {
        let mut first = self.first.lock().unwrap_or_else(PoisonError::into_inner);
        let (status, account) = (first.wait()?, self.account());
        let all_ns = account
            .map(|own| (own.BasicInfo.TotalUserTime + own.BasicInfo.TotalKernelTime) as u64 * 100);
        let used = Used {
            cpu_ns: all_ns
                .max(machine::cpu_ns(GetProcessTimes, first.as_raw_handle()))
                .map(|ns| ns as f64),
            read_bytes: account.map(|own| own.IoInfo.ReadTransferCount as f64),
            write_bytes: account.map(|own| own.IoInfo.WriteTransferCount as f64),
            ..Used::default()
        };
        Ok((status, used))
    }
}

/// A server runs as ourselves. PostgreSQL's own tools shed an administrator's rights.
#[derive(Debug, Default)]
pub struct Account;

impl Account {
    pub fn for_server() -> Account {
        Account
    }

    pub fn give(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    pub fn lend(&mut self, folder: &Path) -> io::Result<PathBuf> {
        Ok(folder.to_owned())
    }

    /// The server itself refuses an administrator, so pg_ctl starts it.
    pub fn start(&self, program: &Path, arguments: &[OsString], log: &File) -> io::Result<Server> {
        let control = |verb: &str, data: &OsString| {
            let mut command = Command::new(program.with_file_name("pg_ctl"));
            command.args([verb, "--no-wait", "--silent", "-D"]).arg(data);
            command
        };
        let (mut command, stop) = match arguments {
            [_, data, settings @ ..] if program.ends_with("postgres") => {
                let mut command = control("start", data);
                command.arg("-o").arg(settings.join(" ".as_ref()));
                (command, Some(control("stop", data)))
            }
            _ => {
                let mut command = Command::new(program);
                command.args(arguments);
                (command, None)
            }
        };
        Ok(Server {
            group: Group::start(
                command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?),
            )?,
            stop,
        })
    }
}

#[derive(Debug)]
pub struct Server {
    group: Group,
    stop: Option<Command>,
}

impl Server {
    /// How its first process ended, once all have.
    pub fn end(&mut self) -> Option<ExitStatus> {
        let status = self.group.first.get_mut().ok()?.try_wait().ok()??;
        self.group.account().is_none_or(|own| own.BasicInfo.ActiveProcesses == 0).then_some(status)
    }

    /// Asks PostgreSQL to stop: after a checkpoint, or at once.
    pub fn stop(&mut self, is_tidy: bool) {
        if self
            .stop
            .as_mut()
            .filter(|_| is_tidy)
            .is_none_or(|stop| process::run_to_its_end(stop).is_err())
        {
            self.group.kill();
        }
    }
}
