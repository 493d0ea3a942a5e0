//! The result of laying a test out.

use iogauge_core::workload::{Stream, Test};

use crate::assignment::Assignment;
use crate::backend::Buffers;

#[derive(Debug)]
pub struct TestLayout {
    /// The test, with the sizes of its working sets filled in.
    pub test: Test,
    /// In the order of the streams, and for each stream in the order of the stores.
    pub assignments: Vec<Assignment>,
    /// Whether different datasets lie on top of each other in a file or device.
    pub has_overlapping_datasets: bool,
    /// What differs from what the test asked for, and why.
    pub notes: Vec<String>,
    /// What was found out just before the run, for its result.
    pub run_notes: Vec<String>,
}

impl TestLayout {
    pub fn stream_of(&self, assignment: &Assignment) -> &Stream {
        &self.test.streams()[assignment.stream_index]
    }

    /// The memory that the I/O buffers of all workers take.
    pub fn buffer_bytes(&self) -> u64 {
        let mut total_bytes: u64 = 0;
        for assignment in &self.assignments {
            let stream = self.stream_of(assignment);
            let worker_bytes = Buffers::memory_bytes(stream.depth, assignment.buffer_bytes(stream));
            total_bytes =
                total_bytes.saturating_add(worker_bytes.saturating_mul(stream.workers.into()));
        }
        total_bytes
    }
}
