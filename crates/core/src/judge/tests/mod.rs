//! Tests of the verdicts that need no engine. The engine's simulated runs test the other checks.

mod application_facts;
mod bottleneck;
mod bucket;
mod findings;
mod group;
mod outcome;
mod stack;
mod supplied_facts;
mod windows;

use crate::judge::{CheckId, Evidence, Setup};
use crate::schema::v1::evidence::StreamTarget;
use crate::schema::v1::result::Check;
use crate::workload::{Benchmark, Command, CommandLine, Database, Load, Test};

fn command_test() -> Test {
    let command = Command::new(CommandLine::Shell("true".to_owned()));
    Test { load: Load::Command(command), ..Test::default() }
}

fn orders_test() -> Test {
    let database = Database::new(Benchmark::Orders { warehouses: None, keying: false });
    Test { load: Load::Database(database), ..Test::default() }
}

/// The setup of a run that has one tally.
fn setup_of(test: Test) -> Setup {
    Setup { test, stream_targets: vec![StreamTarget::default()], ..Setup::default() }
}

fn evidence_of(test: Test) -> Evidence {
    Evidence::new(setup_of(test))
}

fn find_check(checks: &[Check], id: CheckId) -> &Check {
    checks.iter().find(|check| check.is(id)).unwrap_or_else(|| panic!("no {id:?} in {checks:?}"))
}
