//! Sizes and prices cloud disks, by rules that all come from one data file.

mod catalog;
mod declared;
mod load;
mod quote;
mod volume;

pub use catalog::{BUILT_IN, Catalog};
pub use declared::Declared;
pub use load::{Flow, Load};
pub use quote::{Request, quote};

const HOURS_PER_MONTH: f64 = 730.0;

/// What a VM allows over all its disks.
#[derive(Debug, Clone, Copy, Default)]
pub struct VmLimit {
    pub iops: Option<f64>,
    pub bytes_per_s: Option<f64>,
}

#[cfg(test)]
mod tests;
