//! The sentences of the checks on a load's profile, and on the capture that it came from.

use super::phrases::show_pct;
use crate::judge::reason::{CaptureReason, ProfileReason};
use crate::units::show_seconds;

pub fn profile(reason: &ProfileReason) -> String {
    match reason {
        ProfileReason::Whole { profile_s } => {
            format!("The run played the whole profile of {}.", show_seconds(*profile_s))
        }
        ProfileReason::WorstStretches { played_s, profile_s } => format!(
            "The run played the busiest {} of a profile of {}. A cache or burst credits that last \
             longer than the run would run out only with a longer `duration`.",
            show_seconds(*played_s),
            show_seconds(*profile_s)
        ),
        ProfileReason::BusierStretchLeftOut { played_s, profile_s, covered_pct } => format!(
            "The run played {} of a profile of {}, which is too little for all of its peaks: one \
             of them was reached only to {}. Use a longer `duration`.",
            show_seconds(*played_s),
            show_seconds(*profile_s),
            show_pct(*covered_pct)
        ),
        ProfileReason::PeakCutShort { played_s, profile_s } => format!(
            "The run played {} of a profile of {}, whose peak lasts much longer. A backlog would \
             have more time to grow. Use a longer `duration`.",
            show_seconds(*played_s),
            show_seconds(*profile_s)
        ),
        ProfileReason::EndedEarly { played_s, planned_s } => format!(
            "The run ended after {} of {}, so it may have missed the worst of the profile. Repeat \
             the run.",
            show_seconds(*played_s),
            show_seconds(*planned_s)
        ),
    }
}

pub fn capture(reason: &CaptureReason) -> String {
    let advice = match reason {
        CaptureReason::Sound => "",
        CaptureReason::Saturated => {
            " The application may need more. Capture it again on faster storage."
        }
        CaptureReason::Partial => {
            " Capture the application with `--pid`. If the volumes will stay apart, give each \
             one's device to `--device`, and test each by itself."
        }
        CaptureReason::TooShort => {
            " Capture again for long enough to hold a few checkpoints, or the busy part of a day."
        }
        CaptureReason::OnlyAverages { .. } => " A trace would show them.",
        CaptureReason::Condensed => " Leave `duration` out to play only those stretches.",
    };
    capture_summary(reason) + advice
}

pub fn capture_summary(reason: &CaptureReason) -> String {
    match reason {
        CaptureReason::Sound => {
            "The load comes from a trace that showed no sign of a saturated disk, or of a cycle \
             that was cut short."
                .to_owned()
        }
        CaptureReason::Saturated => {
            "The load was captured on a disk that looked saturated, so it may show that disk's \
             limit and not the demand."
                .to_owned()
        }
        CaptureReason::Partial => {
            "A part of the captured folder is on another volume, whose I/O is missing from the load."
                .to_owned()
        }
        CaptureReason::TooShort => {
            "The capture was too short to show a whole cycle of the load, so the real peak may be \
             higher."
                .to_owned()
        }
        CaptureReason::OnlyAverages { resolution_s } => format!(
            "The captured load holds averages over {}, so shorter bursts are unknown and could \
             change the answer.",
            show_seconds(*resolution_s)
        ),
        CaptureReason::Condensed => {
            "The capture kept its short bursts only in its busiest stretches, so the rest of this \
             run was smoother than the real load."
                .to_owned()
        }
    }
}
