//! All the sentences of the checks.
//!
//! A message states what was found, with its figures, and then says what to do. A summary is one
//! short sentence for the conclusion of a report.

mod application;
mod bucket;
mod cloud;
mod device;
mod hosts;
mod imported;
mod integrity;
mod load;
mod next_step;
mod phrases;
mod profile;
mod recovery;
mod stack;
mod summary;
mod timeline;
mod windows;

pub use application::{audit_statement, failure_statement};
pub use hosts::on_hosts;
pub use integrity::corruption_error;
pub use next_step::next_step;
pub use recovery::{unchecked_targets, verification_answer, verification_error};
pub use summary::{general_summary, summary, summary_of_unknown_check};

use super::reason::Reason;

/// One or more whole sentences that explain a finding.
pub fn message(reason: &Reason) -> String {
    match reason {
        Reason::NothingMeasured => "The run ended before anything was measured.".to_owned(),
        Reason::Integrity(reason) => integrity::integrity(reason),
        Reason::Record(reason) => recovery::write_record(reason),
        Reason::RecoveryPoint(reason) => recovery::recovery_point(reason),
        Reason::ReachedDevice(reason) => device::reached_device(reason),
        Reason::DataWritten(reason) => device::data_written(reason),
        Reason::Link(reason) => device::link_rate(reason),
        Reason::OtherLoad(reason) => device::other_load(reason),
        Reason::Redundancy(reason) => stack::redundancy(reason),
        Reason::Temperature(reason) => stack::temperature(reason),
        Reason::Media(reason) => stack::media_errors(reason),
        Reason::Ebs(reason) => stack::ebs_limits(reason),
        Reason::Depth(reason) => load::depth_held(reason),
        Reason::Rate(reason) => load::rate_held(reason),
        Reason::Profile(reason) => profile::profile(reason),
        Reason::Capture(reason) => profile::capture(reason),
        Reason::Realistic(reason) => load::realistic(reason),
        Reason::Generator(reason) => load::headroom(reason),
        Reason::Numa(reason) => load::numa(reason),
        Reason::Windows(reason) => windows::windows(reason),
        Reason::Suspended(reason) => timeline::suspended(reason),
        Reason::Steady(reason) => timeline::steady(reason),
        Reason::SteadyState(reason) => timeline::steady_state(reason),
        Reason::Stall(reason) => timeline::stalls(reason),
        Reason::Database(reason) => application::database(reason),
        Reason::Bottleneck(reason) => application::bottleneck(reason),
        Reason::Failure(reason) => format!("{}.", failure_statement(reason)),
        Reason::Audit(reason) => format!("{}.", audit_statement(reason)),
        Reason::Imported(reason) => imported::imported(reason),
        Reason::Hosts(reason) => hosts::hosts(reason),
        Reason::Cloud(reason) => cloud::cloud(reason),
        Reason::Bucket(reason) => bucket::bucket(reason),
    }
}

/// Ends a message that has too many findings to word them all.
pub fn omitted_findings(count: usize) -> String {
    if count == 1 {
        "One more finding like these is not shown.".to_owned()
    } else {
        format!("{count} more findings like these are not shown.")
    }
}
