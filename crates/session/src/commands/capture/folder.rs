//! What the folder given to `--device` adds to a capture: the space that its files need, and
//! whether some of its I/O went to a volume that was not watched.

use std::time::Instant;

use iogauge_core::Refusal;
use iogauge_core::units::{MIB, show_bytes, show_number};
use iogauge_host::DeviceTotals;
use iogauge_host::prelude::*;
use iogauge_study::capture::FittedWorkload;

use super::request::LiveSubject;
use super::watcher::device_below;
use crate::folder_survey::{FolderSurvey, OtherVolume, SurveyGoal};

#[derive(Debug)]
pub struct CapturedFolder {
    survey: FolderSurvey,
    started: Instant,
    /// One for each of the survey's other volumes.
    totals_at_start: Vec<Option<DeviceTotals>>,
}

impl CapturedFolder {
    /// It comes before the watching, so that its own reads are not captured.
    pub fn before_watching(subject: &LiveSubject) -> Result<Option<CapturedFolder>, Refusal> {
        let LiveSubject::Device { path, .. } = subject else { return Ok(None) };
        let target = System::live().inspect(path)?.description;
        let survey = FolderSurvey::of(&target, SurveyGoal::OtherVolumesAndSize);
        let totals_at_start = survey.other_volumes.iter().map(totals_of).collect();
        Ok(Some(CapturedFolder { survey, started: Instant::now(), totals_at_start }))
    }

    pub fn add_findings_to(&self, fitted: &mut FittedWorkload) {
        let elapsed_s = self.started.elapsed().as_secs_f64();
        for (volume, before) in self.survey.other_volumes.iter().zip(&self.totals_at_start) {
            let iops = totals_of(volume)
                .zip(before.as_ref())
                .and_then(|(now, before)| now.rates_since(before, elapsed_s).combined_iops());
            if iops != Some(0.0) {
                fitted.mark_as_partial();
            }
            let its_load = match iops {
                Some(0.0) => "That was idle".to_owned(),
                Some(iops) => {
                    format!("That did {} IOPS, which were not captured", show_number(iops))
                }
                None => "Its I/O was not captured".to_owned(),
            };
            fitted.notes.push(format!("{}. {its_load}.", volume.describe()));
        }
        fitted.set_data_bytes(self.survey.file_bytes);
        if self.survey.file_bytes >= MIB {
            fitted.notes.push(format!(
                "The folder's files on this volume take {}. `iogauge capacity` checks that a \
                 candidate has that much free space.",
                show_bytes(self.survey.file_bytes)
            ));
        }
        fitted.notes.extend(self.survey.note_if_unfinished());
    }
}

fn totals_of(volume: &OtherVolume) -> Option<DeviceTotals> {
    let device = device_below(&volume.target).ok()?;
    DeviceTotals::read(&System::live(), &device)
}
