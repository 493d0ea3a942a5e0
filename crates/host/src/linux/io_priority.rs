//! The I/O priority of a thread. io_uring and AIO give it to each operation that the thread submits.

use std::io;

use iogauge_core::workload::IoPriority;

use super::system::System;
use crate::platform::IoPriorityControl;

// These are from `linux/ioprio.h`.
const IOPRIO_WHO_PROCESS: libc::c_int = 1;
const IOPRIO_CLASS_SHIFT: u32 = 13;
const IOPRIO_HINT_SHIFT: u32 = 3;
const IOPRIO_CLASS_RT: u16 = 1;
const IOPRIO_CLASS_BE: u16 = 2;
const IOPRIO_CLASS_IDLE: u16 = 3;

fn priority_code(priority: IoPriority, hint: u16) -> u16 {
    let (class, level) = match priority {
        IoPriority::Realtime(level) => (IOPRIO_CLASS_RT, level),
        IoPriority::BestEffort(level) => (IOPRIO_CLASS_BE, level),
        IoPriority::Idle => (IOPRIO_CLASS_IDLE, 0),
    };
    (class << IOPRIO_CLASS_SHIFT) | (hint << IOPRIO_HINT_SHIFT) | u16::from(level)
}

impl IoPriorityControl for System {
    fn operation_priority_code(priority: IoPriority, hint: u16) -> Option<u16> {
        Some(priority_code(priority, hint))
    }

    fn set_thread_io_priority(priority: IoPriority) -> io::Result<()> {
        const THIS_THREAD: libc::c_int = 0;
        let value = libc::c_int::from(priority_code(priority, 0));
        // SAFETY: the call takes only numbers.
        match unsafe { libc::syscall(libc::SYS_ioprio_set, IOPRIO_WHO_PROCESS, THIS_THREAD, value) }
        {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
