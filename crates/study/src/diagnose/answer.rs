//! A verdict with its reasons, and how it becomes the head of a document.

use super::document::{Diagnosis, DiagnosisVerdict, FORMAT};
use super::reason::Reason;
use super::wording;

/// Why the evidence supports neither verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// The storage has no counters of latency.
    NoCounters,
    LogHasNoLatency,
    TooShort,
    /// This user may not see what threads wait for.
    WaitsHidden,
    /// Threads wait for something that could not be tied to the storage.
    WaitsUnexplained,
    /// The application waits for storage, but not for most of its time.
    PartlyWaiting,
    /// The means are good, but one wait was as long as a stall.
    LongWait,
    /// The application sleeps and does not use the storage, which is slow for others.
    MayBeAClient,
    /// The process sleeps, and may be waiting for another worker of the same server.
    OneWorker {
        server_process_id: u32,
    },
    /// The storage is neither clearly fast nor clearly slow, and no application was named.
    NoApplication,
    /// The same in a log.
    LogIsBorderline,
    LogCannotShowThrottle,
    StallUnexplained,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    Storage,
    NotStorage,
    Unknown(Doubt),
}

#[derive(Debug, Clone)]
pub struct Answer {
    pub finding: Finding,
    /// The likeliest first. Only an unknown answer may have none.
    pub reasons: Vec<Reason>,
}

impl Answer {
    pub fn storage(reasons: Vec<Reason>) -> Answer {
        Answer { finding: Finding::Storage, reasons }
    }

    pub fn not_storage(reasons: Vec<Reason>) -> Answer {
        Answer { finding: Finding::NotStorage, reasons }
    }

    pub fn unknown(doubt: Doubt, suspects: Vec<Reason>) -> Answer {
        Answer { finding: Finding::Unknown(doubt), reasons: suspects }
    }

    /// A document that has the answer and no evidence yet. `when` ends the summary's sentence.
    pub fn into_diagnosis(self, when: &str) -> Diagnosis {
        let verdict = match self.finding {
            Finding::Storage => DiagnosisVerdict::Storage,
            Finding::NotStorage => DiagnosisVerdict::NotStorage,
            Finding::Unknown(_) => DiagnosisVerdict::Unknown,
        };
        Diagnosis {
            format: FORMAT.to_owned(),
            version: 1,
            verdict,
            summary: wording::summary(self.finding, self.reasons.first(), when),
            next_step: wording::next_step(self.finding, self.reasons.first()),
            causes: self.reasons.iter().map(Reason::to_cause).collect(),
            ..Diagnosis::default()
        }
    }
}
