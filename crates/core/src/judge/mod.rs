//! Turns the evidence of a run into figures, checks and objectives, and holds the finished result.
//!
//! Runners supply facts, and every verdict is made here. A check is made in four places:
//!
//! - `definitions` has one entry for each check, from which the manual's page is generated.
//! - `checks` has the rules. A rule gives findings, each with a verdict and a reason.
//! - `reason` has the reasons, which carry their numbers.
//! - `wording` turns a reason into sentences. No other code writes or reads those sentences.

mod application_facts;
mod application_figures;
mod assess;
mod baseline;
mod check_id;
mod checks;
mod conclusion;
mod definitions;
mod empty_run;
mod evidence;
mod finding;
mod fit;
mod group;
mod history;
mod objectives;
mod outcome;
mod rare_sizes;
mod reason;
mod recovery;
mod reference;
mod run;
mod running_times;
mod study;
#[cfg(test)]
mod tests;
mod verification;
mod watch;
mod wording;

pub use application_facts::{Audit, CommandFacts, DatabaseFacts};
pub use baseline::adopt_baselines;
pub use check_id::CheckId;
pub use checks::cloud::{CloudDiskFacts, CloudRate, cloud_disk_checks};
pub use checks::imported::{
    DiskCounts, ImportedIoFacts, imported_database_checks, imported_io_checks,
};
pub use checks::profile::capture_caveats;
pub use empty_run::fail_if_empty;
pub use evidence::{Evidence, Setup};
pub use fit::{FitFinding, judge_fit};
pub use group::{HostFacts, group_ending};
pub use history::history_entry_from_json;
pub use outcome::{Outcome, ReadError};
pub use rare_sizes::missed_rare_size;
pub use reason::{ExecutionEnd, ExecutionFailure, StatisticsErrors};
pub use recovery::{CheckedDataset, RecordedTimes};
pub use reference::checks_reference;
pub use run::{MeasuredLoad, Run};
pub use study::{Study, XrayResult};
pub use verification::{CheckedData, EarlyEnd, record_warnings, verification_run};
pub use watch::{Moment, Observation, TargetMonitor};
pub use wording::corruption_error;
