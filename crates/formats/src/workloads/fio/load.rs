//! Turns one fio job into a stream, with the settings that belong to its test.

use iogauge_core::Refusal;
use iogauge_core::workload::Stream;

use super::file_names::FileNames;
use super::io_path::Engine;
use super::job::Job;
use super::timing::JobTiming;
use super::values::{JobValues, note_misleading_values};
use super::{
    content, depth_search, distribution, fill, io_path, objectives, offsets, operations, order,
    placement, single_ops, timing, verification, working_set,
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
        let timing = JobTiming::read(values, notes)?;
        // Each of these steps uses what the earlier ones have set.
        let keeps_random_map = operations::apply(values, &mut stream, notes)?;
        verification::apply_verify_only(values, &mut stream, notes)?;
        let region = working_set::apply(values, &names, &mut stream, notes)?;
        distribution::apply(values, &region, &mut stream, notes)?;
        offsets::apply_stride(values, &mut stream, notes)?;
        offsets::apply_random_map(values, keeps_random_map, &mut stream, notes)?;
        if !timing.is_time_based {
            timing::apply_amount(values, &region, &mut stream, notes)?;
        }
        region.apply_overlap(&mut stream, notes);
        let engine = io_path::apply(values, &names, &timing, &mut stream, notes)?;
        content::apply(values, &mut stream, notes)?;
        order::apply(values, &region, &mut stream, notes)?;
        content::apply_backlog(values, &region, &mut stream, notes)?;
        fill::apply(values, &names, &mut stream, notes)?;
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
