//! Runs any list of tests within one time, which they share by how noisy they are.

use std::time::Instant;

use iogauge_core::Error;
use iogauge_core::runner::Runner;
use iogauge_core::schema::v1::result::Status;
use iogauge_core::units::TimeRange;
use iogauge_core::workload::Test;
use iogauge_study::quick::TimeSharing;

use crate::commands::run::in_rounds;
use crate::measurement::Measurement;
use crate::request::Labels;

#[derive(Debug, Clone, Copy)]
pub struct SharedTime {
    /// The time of all runs, with their warm-ups.
    pub testing_s: f64,
    /// The runs also get as much of this time as preparing the test files leaves.
    pub preparation_s: f64,
    pub can_end_early: bool,
}

impl SharedTime {
    /// How long the runs take, not counting preparation.
    pub fn time_range(self, tests: &[Test]) -> TimeRange {
        let min_s = self.sharing(tests).min_time_s();
        TimeRange { min_s, max_s: (self.testing_s + self.preparation_s).max(min_s) }
    }

    /// The first run that is not complete ends the command.
    pub fn run(
        self,
        measurement: &mut Measurement<'_>,
        runner: &mut dyn Runner,
    ) -> Result<(), Error> {
        let preparation_start = Instant::now();
        let tests = measurement.prepare(runner)?.tests;
        let unused_s = (self.preparation_s - preparation_start.elapsed().as_secs_f64()).max(0.0);

        let testing_start = Instant::now();
        let mut sharing = self.sharing(&tests);
        for (round, _) in in_rounds(&tests) {
            let time_left_s = self.testing_s + unused_s - testing_start.elapsed().as_secs_f64();
            let Some(test) = sharing.next_test(time_left_s) else { break };
            let run = measurement.run(runner, &test, round, Labels::new())?;
            if run.status != Status::Complete {
                break;
            }
            sharing.record(run);
        }
        Ok(())
    }

    fn sharing(self, tests: &[Test]) -> TimeSharing {
        let runs = in_rounds(tests).map(|(_, test)| test.clone());
        TimeSharing::new(runs.collect(), self.can_end_early)
    }
}
