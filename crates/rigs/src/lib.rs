//! Test rigs: storage, hosts and programs whose true behaviour is known. Most of them need root.
//!
//! Each rig removes what it set up when it is dropped, even after a panic. Raw writes can reach
//! only the loop devices that are made here.
//!
//! This crate is an internal part of the iogauge program's tests. It has no stable API.
#![forbid(unsafe_code)]

mod block_trace;
mod browser;
mod cluster;
mod container_image;
mod control_group;
mod device_cap;
#[cfg(target_os = "linux")]
pub mod diagnosis;
mod fio_judge;
mod guest;
mod kubernetes;
mod loop_device;
mod mariadb;
mod mount;
pub mod object_store;
mod postgres;
#[cfg(target_os = "linux")]
mod slow_disk;
mod terminal;
#[cfg(target_os = "linux")]
mod timed_disk;
mod tool;
mod traced_database;

pub use block_trace::{BlockRequest, BlockTrace, QueueHistory};
pub use browser::Browser;
pub use cluster::Cluster;
pub use container_image::ContainerImage;
pub use control_group::{ControlGroup, IoLimit};
pub use device_cap::DeviceCap;
pub use fio_judge::{FioFindings, FioJudge, Score};
pub use guest::{
    Guest, RunningGuest, run_in_guest, run_in_guest_with_two_numa_nodes,
    run_in_guest_with_two_nvme_paths,
};
pub use kubernetes::{Kubernetes, Namespace};
pub use loop_device::{LoopDevice, ReadOnlyGuard, StackedLoopDevice};
pub use mariadb::MariadbServer;
pub use mount::{FreezeGuard, Mount};
pub use postgres::PostgresServer;
#[cfg(target_os = "linux")]
pub use slow_disk::SlowDisk;
pub use terminal::Terminal;
#[cfg(target_os = "linux")]
pub use timed_disk::{ServiceTimes, TimedDisk};
pub use tool::run_tool;
pub use traced_database::{IoRates, QueryAndTrace, TracedDatabase};

/// Starts the name of what a rig creates, so that anything left behind can be recognised.
const NAME_PREFIX: &str = "iogauge-rig-";

/// Makes a temporary file or directory whose name starts with [`NAME_PREFIX`].
fn temporary() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(NAME_PREFIX);
    builder
}
