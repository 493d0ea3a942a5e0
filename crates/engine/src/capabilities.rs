//! What a store can and cannot do.

use iogauge_core::schema::v1::environment::{Target, WindowsTarget};
use iogauge_core::workload::EngineKind;

/// The facts by which the rest of the engine adapts to a store. No code outside a store's own
/// module asks which kind of store it has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Capabilities {
    /// Whether what is written can be read again. If not, nothing is preconditioned, flushed after
    /// the run or verified.
    pub stores_data: bool,
    /// Whether the store is one fixed range of bytes, as a file or a device is. Working sets then
    /// lie side by side in that range, and writing to them destroys what was there.
    pub is_one_byte_range: bool,
    /// Whether the store holds only whole objects, as a bucket does. Its backend then makes and
    /// checks their data itself, there is nothing to flush, and its free space is unknown.
    pub holds_objects: bool,
    /// Whether trims are carried out one at a time, whatever the queue depth.
    pub serializes_trims: bool,
    pub io_method: IoMethod,
    /// If this is set, the store takes the place of all targets in the tests that name this engine.
    pub replaces_targets_for: Option<EngineKind>,
}

/// How operations reach a store.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum IoMethod {
    /// By any of the operating system's I/O paths, such as io_uring or blocking calls.
    #[default]
    SystemCalls,
    /// The same, but the system finishes each operation within the call that starts it. Only
    /// threads can then keep a queue full.
    SynchronousSystemCalls,
    /// By a backend that the store brings. Results show this name as the engine.
    OwnBackend { name: &'static str },
}

impl IoMethod {
    /// How operations reach a directory, file or device of this machine.
    pub fn of_local_target(target: &Target) -> IoMethod {
        if target.windows.as_ref().is_some_and(WindowsTarget::has_only_synchronous_io) {
            IoMethod::SynchronousSystemCalls
        } else {
            IoMethod::SystemCalls
        }
    }
}
