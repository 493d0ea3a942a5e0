//! Saves the diagnosis of each stall in the results folder, and announces it.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::{fs, io};

use iogauge_core::schema::v1::result::{WatchEvent, WatchEventKind};
use iogauge_study::diagnose::Diagnosis;

use super::state::SharedWatch;
use crate::file_writing::{write_atomically, write_json_line};

/// The files of older diagnoses of a target are removed.
const MAX_FILES: usize = 100;

/// Where the diagnoses of one target are saved.
#[derive(Debug)]
pub struct DiagnosisFiles {
    results_dir: PathBuf,
    folder_name: String,
    target_index: usize,
    /// The oldest comes first.
    written: VecDeque<PathBuf>,
}

impl DiagnosisFiles {
    pub fn new(results_dir: PathBuf, folder_name: String, target_index: usize) -> Self {
        DiagnosisFiles { results_dir, folder_name, target_index, written: VecDeque::new() }
    }

    pub fn save_and_announce(
        &mut self,
        watch: &SharedWatch,
        stall_number: u64,
        diagnosis: Diagnosis,
    ) {
        let file = self.save(stall_number, &diagnosis);
        if let Err(error) = &file {
            watch.add_note(&format!(
                "The diagnosis of a stall could not be saved in full: {}.",
                error.kind()
            ));
        }
        let now = watch.now();
        let mut state = watch.lock();
        let monitor = &state.monitors[self.target_index];
        let event = WatchEvent {
            at: now.utc_text_of(now.ns),
            kind: WatchEventKind::Diagnosis,
            path: monitor.path().to_owned(),
            hostname: monitor.hostname().map(str::to_owned),
            message: diagnosis.summary,
            stall_number: Some(stall_number),
            verdict: Some(diagnosis.verdict.to_string()),
            cause: diagnosis.causes.first().map(|cause| cause.id.to_string()),
            file: file.ok(),
            ..WatchEvent::default()
        };
        state.announce(event);
    }

    /// Returns the file's path relative to the results folder.
    fn save(&mut self, stall_number: u64, diagnosis: &Diagnosis) -> io::Result<String> {
        if self.written.len() >= MAX_FILES
            && let Some(oldest) = self.written.pop_front()
        {
            let _ = fs::remove_file(oldest);
        }
        let folder_name = &self.folder_name;
        let target_number = self.target_index + 1;
        let name = format!("{folder_name}/target-{target_number}-stall-{stall_number}.json");
        fs::create_dir_all(self.results_dir.join(&self.folder_name))?;
        let path = self.results_dir.join(&name);
        write_atomically(&path, |writer| write_json_line(writer, diagnosis))?;
        self.written.push_back(path);
        Ok(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_diagnoses_stay_on_the_disk() {
        let results = tempfile::tempdir().unwrap();
        let mut files = DiagnosisFiles::new(results.path().to_owned(), "id.stalls".to_owned(), 0);
        let mut latest = String::new();
        for number in 1..=MAX_FILES as u64 + 2 {
            latest = files.save(number, &Diagnosis::default()).unwrap();
        }
        assert!(results.path().join(latest).is_file());
        let folder = results.path().join("id.stalls");
        assert_eq!(folder.read_dir().unwrap().count(), MAX_FILES);
        assert!(!folder.join("target-1-stall-2.json").exists());
    }
}
