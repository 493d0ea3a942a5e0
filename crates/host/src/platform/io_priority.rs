//! The contract for the priority of I/O.

use std::io;

use iogauge_core::workload::IoPriority;

pub trait IoPriorityControl {
    /// The number by which a single read or write asks for this priority. It is never zero. `None`
    /// if the system has no priorities for single operations.
    fn operation_priority_code(_priority: IoPriority, _hint: u16) -> Option<u16> {
        None
    }

    /// Gives the calling thread's I/O this priority, or says why it cannot have it. On a system
    /// where open files have priorities and threads have none, [`super::Access`] sets it, and this
    /// only checks that it is possible.
    fn set_thread_io_priority(_priority: IoPriority) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "iogauge cannot set one on this system"))
    }
}
