//! What a monitor recorded.

use jiff::civil::DateTime;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Counter {
    /// Such as `PhysicalDisk`; empty in a plain table.
    pub object: String,
    pub instance: String,
    pub name: String,
    /// Rows and values, in order.
    pub points: Vec<(u32, f64)>,
}

impl Counter {
    pub fn title(&self) -> String {
        match (self.object.as_str(), self.instance.as_str()) {
            ("", _) => self.name.clone(),
            (object, "") => format!("{object}\\{}", self.name),
            (object, instance) => format!("{object}({instance})\\{}", self.name),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Log {
    pub tool: &'static str,
    /// The wall-clock time of each row, as it was written. Empty if the log has none.
    pub times: Vec<DateTime>,
    pub counters: Vec<Counter>,
    /// The values are how long single operations took, in nanoseconds.
    pub is_of_operations: bool,
    pub notes: Vec<String>,
}

impl Log {
    /// Keeps the rows whose time is wanted.
    pub fn keep(&mut self, is_wanted: impl Fn(DateTime) -> bool) {
        let wanted = Vec::from_iter(self.times.iter().map(|at| is_wanted(*at)));
        self.counters.iter_mut().for_each(|counter| {
            counter.points.retain(|point| wanted.get(point.0 as usize) == Some(&true))
        });
    }
}

/// What a disk did in one interval. Pairs are reads and writes.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Rates {
    pub iops: [Option<f64>; 2],
    pub total_iops: Option<f64>,
    pub bytes_per_s: [Option<f64>; 2],
    pub total_bytes_per_s: Option<f64>,
    pub flushes_per_s: Option<f64>,
    /// Operations in flight, on average.
    pub depth: Option<f64>,
}

impl Rates {
    pub fn all_iops(&self) -> Option<f64> {
        self.iops[0]
            .zip(self.iops[1])
            .map(|(reads, writes)| reads + writes)
            .or(self.total_iops)
            .or(self.iops[0])
            .or(self.iops[1])
    }
}
