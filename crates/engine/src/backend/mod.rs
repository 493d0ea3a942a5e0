//! Backends carry operations to the storage, each through one interface of the operating system.

#[cfg(target_os = "linux")]
pub mod aio;
pub mod blocking;
mod buffers;
mod interface;
#[cfg(windows)]
pub mod iocp;
mod local_file;
mod mapped_file;
#[cfg(target_os = "linux")]
pub mod uring;

#[cfg(test)]
mod tests;

pub use buffers::{Buffers, Slot};
pub use interface::{Backend, BackendSpec, Completion, RequestReport, Wait};
pub use local_file::LocalFile;
pub use mapped_file::MappedFile;
