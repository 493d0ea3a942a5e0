//! Turns one fio job into a stream, with the settings that belong to its test.

use iogauge_core::Refusal;
use iogauge_core::workload::{DataContent, DropCache, Stream};

use super::file_names::FileNames;
use super::io_path::Engine;
use super::job::Job;
use super::timing::JobTiming;
use super::values::{JobValues, note_misleading_values};
use super::{
    content, depth_search, distribution, fill, io_path, objectives, offsets, operations, order,
    placement, replay, single_ops, timing, verification, working_set,
};
use crate::workloads::environment::ReaderEnvironment;
use crate::workloads::notes::ImportNotes;

#[derive(Debug)]
pub struct JobLoad {
    pub stream: Stream,
    /// Jobs on the same files have the same path.
    pub path: String,
    pub timing: JobTiming,
    pub engine: Engine,
    /// They do not name their stream yet.
    pub objectives: Vec<String>,
    pub job: Job,
}

impl JobLoad {
    pub fn from_job(
        job: &Job,
        environment: &dyn ReaderEnvironment,
        notes: &mut ImportNotes,
    ) -> Result<JobLoad, Refusal> {
        let values = JobValues::new(job, environment)?;
        let mut stream = Stream {
            name: job.name.clone(),
            workers: values.read_count("numjobs")?.unwrap_or(1),
            ..Stream::default()
        };
        let names = FileNames::read(values)?;
        let mut timing = JobTiming::read(values, notes)?;
        let engine = if replay::apply(values, &mut stream, notes)? {
            timing.flow = None;
            apply_beside_log(values, &names, &timing, &mut stream, notes)?
        } else {
            apply_own_operations(values, &names, &timing, &mut stream, notes)?
        };
        single_ops::apply(values, &mut stream, notes)?;
        placement::apply(values, &mut stream, notes)?;
        let objectives = objectives::read(values, &stream, notes)?;
        depth_search::apply(values, &mut stream, notes)?;

        names.report(values, &stream, notes)?;
        if stream.writes() {
            let reason = "it forbids the writes of this job, so fio would not run the job";
            job.report_unmapped("readonly", reason, notes);
        }
        job.report_unread_options(notes);
        note_misleading_values(job, notes);
        for key in ["exec_prerun", "exec_postrun"] {
            if let Some(command) = job.raw_value(key) {
                notes.add_note(format!("The command in `{key}` is not run: {command}"));
            }
        }
        Ok(JobLoad { stream, path: names.path(job), timing, engine, objectives, job: job.clone() })
    }
}

/// For a job whose options describe its operations.
fn apply_own_operations(
    values: JobValues<'_>,
    names: &FileNames,
    timing: &JobTiming,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<Engine, Refusal> {
    // Each of these steps uses what the earlier ones have set.
    let keeps_random_map = operations::apply(values, stream, notes)?;
    verification::apply_verify_only(values, stream, notes)?;
    let region = working_set::apply(values, names, stream, notes)?;
    distribution::apply(values, &region, stream, notes)?;
    offsets::apply_stride(values, stream, notes)?;
    offsets::apply_random_map(values, keeps_random_map, stream, notes)?;
    if !timing.is_time_based {
        timing::apply_amount(values, &region, stream, notes)?;
    }
    region.apply_overlap(stream, notes);
    let engine = io_path::apply(values, names, timing, stream, notes)?;
    content::apply(values, stream, notes)?;
    order::apply(values, &region, stream, notes)?;
    content::apply_backlog(values, &region, stream, notes)?;
    fill::apply(values, names, stream, notes)?;
    Ok(engine)
}

/// For a job that has its operations from a log.
fn apply_beside_log(
    values: JobValues<'_>,
    names: &FileNames,
    timing: &JobTiming,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<Engine, Refusal> {
    let engine = io_path::apply(values, names, timing, stream, notes)?;
    stream.io.flush_every = None;
    if stream.io.drop_cache == DropCache::EachPass {
        stream.io.drop_cache = DropCache::First;
    }
    content::apply(values, stream, notes)?;
    let DataContent { compress, pattern, .. } = std::mem::take(&mut stream.content);
    stream.content = DataContent { compress, pattern, ..DataContent::default() };
    stream.verify_existing = false;
    Ok(engine)
}
