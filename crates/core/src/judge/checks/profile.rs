//! Checks that a run met the worst of its profile, and that a captured load shows the real demand.

use crate::judge::check_id::CheckId;
use crate::judge::evidence::Evidence;
use crate::judge::finding::Finding;
use crate::judge::reason::{CaptureReason, ProfileReason};
use crate::judge::wording;
use crate::schema::v1::result::Verdict::{Pass, Unknown, Warn};
use crate::units::seconds;
use crate::workload::{MAX_AUTO_PROFILE_S, Test};

/// `profile` warns if some window of the run is less busy than this, compared with the profile.
const MIN_COVERED_PCT: f64 = 90.0;
/// A run that is shorter than planned by no more than this share still counts as whole.
const TIMING_TOLERANCE_SHARE: f64 = 0.02;

pub fn profile(evidence: &Evidence) -> Vec<Finding> {
    let Some(playback) = evidence.setup.playback() else { return Vec::new() };
    let profile_s = playback.profile_s;
    let played_s = seconds(evidence.loaded_ns());
    let planned_s = playback.duration_s.min(profile_s);
    let covered_pct = playback.covered_pct(&evidence.setup.test);
    let (verdict, reason) = if played_s < planned_s * (1.0 - TIMING_TOLERANCE_SHARE) {
        (Warn, ProfileReason::EndedEarly { played_s, planned_s })
    } else if playback.stretches_ns.is_empty() {
        (Pass, ProfileReason::Whole { profile_s })
    } else if covered_pct < MIN_COVERED_PCT {
        (Warn, ProfileReason::BusierStretchLeftOut { played_s, profile_s, covered_pct })
    } else if playback.cuts_peak_short(&evidence.setup.test) {
        (Warn, ProfileReason::PeakCutShort { played_s, profile_s })
    } else {
        (Pass, ProfileReason::WorstStretches { played_s, profile_s })
    };
    vec![Finding::new(CheckId::Profile, verdict, reason)]
}

pub fn has_left_out_peaks(evidence: &Evidence) -> bool {
    profile(evidence).iter().any(|finding| finding.verdict != Pass)
}

pub fn capture(evidence: &Evidence) -> Vec<Finding> {
    capture_findings(&evidence.setup.test)
}

fn capture_findings(test: &Test) -> Vec<Finding> {
    let Some(captured) = test.captured else { return Vec::new() };
    let finding = |verdict, reason| Finding::new(CheckId::Capture, verdict, reason);
    let mut findings = Vec::new();
    if captured.is_saturated {
        findings.push(finding(Warn, CaptureReason::Saturated));
    }
    if captured.is_partial {
        findings.push(finding(Warn, CaptureReason::Partial));
    }
    if captured.is_too_short {
        findings.push(finding(Warn, CaptureReason::TooShort));
    }
    if let Some(resolution_s) = captured.resolution_s {
        findings.push(finding(Unknown, CaptureReason::OnlyAverages { resolution_s }));
    }
    if captured.is_condensed && test.duration_range().min_s > MAX_AUTO_PROFILE_S {
        findings.push(finding(Unknown, CaptureReason::Condensed));
    }
    if findings.is_empty() {
        findings.push(finding(Pass, CaptureReason::Sound));
    }
    findings
}

/// What must be said beside any verdict on a captured load, in whole sentences.
pub fn capture_caveats(test: &Test) -> Vec<String> {
    let findings = capture_findings(test);
    let concerns = findings.iter().filter(|finding| finding.verdict != Pass);
    concerns.map(|finding| wording::message(&finding.reason)).collect()
}
