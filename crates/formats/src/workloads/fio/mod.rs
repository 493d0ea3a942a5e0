//! Reads fio's job files and command lines.

mod call;
mod content;
mod data_pattern;
mod depth_search;
mod distribution;
mod expression;
mod file_names;
mod fill;
mod group;
mod io_path;
mod job;
mod job_file;
mod load;
mod objectives;
mod offsets;
mod operations;
mod options;
mod order;
mod placement;
mod replay;
mod single_ops;
mod timing;
mod values;
mod verification;
mod working_set;

use iogauge_core::Refusal;
use iogauge_core::workload::Test;

use super::assemble::check_test_count;
use super::command_line;
use super::environment::{ReaderEnvironment, WorkloadFile};
use super::notes::ImportNotes;
pub use call::PROGRAM;
pub use job::Job;
pub use job_file::is_job_file;
pub use load::JobLoad;

pub fn has_calls(text: &str) -> bool {
    command_line::has_calls(text, &PROGRAM)
}

pub fn read_job_file(
    file: WorkloadFile<'_>,
    notes: &mut ImportNotes,
) -> Result<Vec<Test>, Refusal> {
    let jobs = job_file::read_jobs(file, notes)?;
    jobs_to_tests(&jobs, file.environment, notes)
}

pub fn read_calls(file: WorkloadFile<'_>, notes: &mut ImportNotes) -> Result<Vec<Test>, Refusal> {
    let mut tests = Vec::new();
    for call in &command_line::read_calls(file, &PROGRAM, notes)? {
        let jobs = call::read_jobs(call, notes)?;
        tests.extend(jobs_to_tests(&jobs, file.environment, notes)?);
        check_test_count(tests.len(), &call.line)?;
    }
    Ok(tests)
}

fn jobs_to_tests(
    jobs: &[Job],
    environment: &dyn ReaderEnvironment,
    notes: &mut ImportNotes,
) -> Result<Vec<Test>, Refusal> {
    let mut loads = Vec::new();
    for job in jobs {
        for part in file_names::one_job_for_each_directory(job, environment)? {
            loads.push(JobLoad::from_job(&part, environment, notes)?);
        }
        check_test_count(loads.len(), &job.line)?;
    }
    group::to_tests(loads, notes)
}
