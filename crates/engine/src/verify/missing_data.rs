//! Notices that a directory lacks the data of the last run that wrote to it.
//!
//! A directory's own manifest leads to the states of its data. Storage that loses a whole run loses
//! that entry too, and what earlier runs left there would then pass in its place.

use iogauge_core::Refusal;
use jiff::Timestamp;

use super::history::{RecordedRun, last_recorded_run};
use super::state_file::StateFolder;

/// `held_salts` are those of the datasets in the directory at `path`, and `all_found_salts` those
/// of the datasets in any target of the command.
pub fn refuse_if_last_run_is_missing(
    folder: &StateFolder,
    path: &str,
    held_salts: &[u64],
    all_found_salts: &[u64],
) -> Result<(), Refusal> {
    let runs_of_missing_data = folder.headers().into_iter().filter_map(|header| {
        let salt = header.parameters.salt;
        let is_missing = header.target_path.is_none()
            && header.host_name == folder.host_name
            && !all_found_salts.contains(&salt);
        let run = is_missing.then(|| last_recorded_run(folder, salt))??;
        run.datasets.contains(&(salt, path.to_owned())).then_some(run)
    });
    let Some(missing) = runs_of_missing_data.max_by_key(|run| run.started_us) else {
        return Ok(());
    };
    if may_have_been_replaced(folder, &missing, held_salts) {
        return Ok(());
    }

    let started_at = i64::try_from(missing.started_us / 1_000_000)
        .ok()
        .and_then(|seconds| Timestamp::from_second(seconds).ok())
        .map_or("an unknown time".to_owned(), |time| time.to_string());
    let holdings = if held_salts.is_empty() { "no test data" } else { "only other test data" };
    Err(Refusal::new(
        format!(
            "the data of the last run is missing: {} has a record of writes to {path} from \
             {started_at}, but {path} holds {holdings}",
            folder.store.describe()
        ),
        "mount the volume that this run wrote to; if it is mounted and nobody removed the files, \
         the storage has lost them; to check another volume, mount it at another path",
    ))
}

/// Whether the directory may hold the data of a later run, as after it was formatted between two
/// tests. Data that no run has written since it was made has no record to tell its age.
fn may_have_been_replaced(folder: &StateFolder, missing: &RecordedRun, held_salts: &[u64]) -> bool {
    let known_salts = || held_salts.iter().filter(|salt| folder.header(**salt).is_ok());
    let runs = known_salts().filter_map(|salt| last_recorded_run(folder, *salt));
    match runs.map(|run| run.started_us).max() {
        Some(started_us) => started_us > missing.started_us,
        None => known_salts().next().is_some(),
    }
}
