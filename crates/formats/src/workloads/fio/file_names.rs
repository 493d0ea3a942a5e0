//! Reads which files a fio job names, and how it creates, opens and picks them.

use iogauge_core::Refusal;
use iogauge_core::workload::{OpKind, Stream};

use super::job::Job;
use super::values::JobValues;
use crate::pattern::{pattern, starts_with_any};
use crate::workloads::assemble::{MAX_STREAMS, disk_of_path, too_many_streams};
use crate::workloads::environment::ReaderEnvironment;
use crate::workloads::notes::ImportNotes;

const DEFAULT_FILENAME_FORMAT: &str = "$jobname.$jobnum";

#[derive(Debug)]
pub struct FileNames {
    /// The files that all of the `numjobs` share. Empty if fio makes up the names.
    listed: Vec<String>,
    directory: Option<String>,
    /// Without the folders that a `..` leaves again.
    filename_format: String,
    /// Whether each of the `numjobs` spells the names differently, even those of the same files.
    has_job_number: bool,
    pub count_per_worker: u64,
}

impl FileNames {
    pub fn read(values: JobValues<'_>) -> Result<FileNames, Refusal> {
        let requested_count = values.read_large_count("nrfiles")?;
        let mut listed = split_paths(&values.read_path("filename").unwrap_or_default());
        let section_name = &values.job.section_name;
        if listed.is_empty() && requested_count.unwrap_or(1) == 1 && is_device(section_name) {
            listed.push(section_name.clone());
        }
        // A list sets `nrfiles`, which a later `nrfiles` can only lower.
        if let Some(count) = requested_count
            && values.job.overrides("nrfiles", "filename")
        {
            listed.truncate(usize::try_from(count).unwrap_or(usize::MAX));
        }
        let filename_format = values.read_path("filename_format");
        let filename_format = filename_format.as_deref().unwrap_or(DEFAULT_FILENAME_FORMAT);
        Ok(FileNames {
            count_per_worker: match listed.len() {
                0 => requested_count.unwrap_or(1),
                count => count as u64,
            },
            listed,
            directory: values.read_path("directory").map(|path| path.replace(r"\:", ":")),
            filename_format: pattern!(r"[^/]*[^/.]/\.\./").replace_all(filename_format, "").into(),
            has_job_number: filename_format.contains("$jobnum"),
        })
    }

    /// It is equal for jobs on the same files.
    pub fn path(&self, job: &Job) -> String {
        let name = if self.listed.is_empty() {
            // The line number keeps two jobs of the same name apart.
            let unique_job_name = format!("{}@{}", job.name.replace('/', " "), job.line.number);
            self.filename_format.replace("$jobname", &unique_job_name)
        } else {
            self.listed.join(":")
        };
        match &self.directory {
            Some(directory) if !name.starts_with('/') => format!("{directory}/{name}"),
            _ => name,
        }
    }

    pub fn gives_each_worker_separate_files(&self) -> bool {
        self.listed.is_empty() && self.filename_format.contains("$jobnum")
    }

    pub fn is_device(&self) -> bool {
        self.listed.first().is_some_and(|path| is_device(path))
    }

    pub fn are_on_windows(&self) -> bool {
        let mut paths = self.listed.iter().chain(&self.directory);
        paths.any(|path| pattern!(r"^([A-Za-z]:|\\\\)").is_match(path))
    }

    /// Says where iogauge treats the files differently.
    pub fn report(
        &self,
        values: JobValues<'_>,
        stream: &Stream,
        notes: &mut ImportNotes,
    ) -> Result<(), Refusal> {
        let job = values.job;
        if self.listed.is_empty() {
            notes.add_ignored_target(self.directory.as_deref().unwrap_or_default());
        } else {
            notes.add_ignored_target(&self.path(job));
        }
        if self.listed.windows(2).any(|pair| disk_of_path(&pair[0]) != disk_of_path(&pair[1])) {
            let reason = "fio spreads one queue over these disks, and iogauge would put as many \
                          files on one target; name one disk here, and give iogauge several targets";
            job.report_unmapped("filename", reason, notes);
        }
        if self.listed.is_empty() && !self.has_job_number && stream.workers > 1 {
            notes.add_note(
                "With a `filename_format` that has no `$jobnum`, fio runs only the first of the \
                 `numjobs`. iogauge runs them all.",
            );
        }
        let only_writes = stream.pct_of(OpKind::Write) > 0.0 && stream.pct_of(OpKind::Read) == 0.0;
        if only_writes
            && !stream.appends()
            && !self.is_device()
            && !values.is_switched_on("overwrite")?
        {
            notes.add_note(
                "If its files did not exist yet, fio would write to blocks that were never used, \
                 which can be slower. iogauge writes every block once before it measures.",
            );
        }
        if self.count_per_worker > 1 && stream.replay().is_none() {
            self.report_use_of_several_files(values, stream, notes)?;
        }
        Ok(())
    }

    fn report_use_of_several_files(
        &self,
        values: JobValues<'_>,
        stream: &Stream,
        notes: &mut ImportNotes,
    ) -> Result<(), Refusal> {
        const USE_A_TREE: &str =
            "iogauge opens all files before it measures; a `tree` creates, opens and closes files";
        let job = values.job;
        if values.read_large_count("openfiles")?.is_some_and(|count| count < self.count_per_worker)
        {
            job.report_unmapped("openfiles", USE_A_TREE, notes);
        }
        if values.is_switched_on("create_on_open")? {
            job.report_unmapped("create_on_open", USE_A_TREE, notes);
        }
        let service = job.raw_value("file_service_type").unwrap_or("roundrobin");
        match (service.split(':').next().unwrap_or_default(), stream.seeks()) {
            ("roundrobin" | "random", true) | ("sequential", false) => {}
            ("roundrobin" | "random", false) => notes.add_note(
                "fio's sequential I/O goes back and forth between a job's files. iogauge finishes \
                 one file before the next, as with `file_service_type=sequential`.",
            ),
            _ => {
                let reason = "iogauge treats all files as one range of blocks";
                job.report_unmapped("file_service_type", reason, notes);
            }
        }
        Ok(())
    }
}

/// fio deals the `numjobs` out over a list of directories. Each share becomes a job.
pub fn one_job_for_each_directory(
    job: &Job,
    environment: &dyn ReaderEnvironment,
) -> Result<Vec<Job>, Refusal> {
    let values = JobValues::new(job, environment)?;
    let directories = split_paths(&values.read_path("directory").unwrap_or_default());
    if directories.len() <= 1 {
        return Ok(vec![job.clone()]);
    }
    if directories.len() > MAX_STREAMS {
        return Err(too_many_streams(&job.line));
    }
    let worker_count = values.read_count("numjobs")?.unwrap_or(1) as usize;
    let mut parts = Vec::new();
    for (index, directory) in directories.iter().enumerate().take(worker_count) {
        let share = (worker_count - index).div_ceil(directories.len());
        let mut part = job.clone();
        part.set("directory", Some(directory), &job.line)?;
        part.set("numjobs", Some(&share.to_string()), &job.line)?;
        if index > 0 {
            part.set("stonewall", Some("0"), &job.line)?;
        }
        parts.push(part);
    }
    Ok(parts)
}

/// A colon stands between two paths, unless it is escaped or follows a drive letter.
fn split_paths(list: &str) -> Vec<String> {
    let paths = pattern!(r"(?:[A-Za-z]:[\\/])?(?:\\:|[^:])*").find_iter(list);
    paths.filter(|path| !path.is_empty()).map(|path| path.as_str().replace(r"\:", ":")).collect()
}

fn is_device(path: &str) -> bool {
    starts_with_any(path, &["/dev/", r"\\.\"]) && !path.starts_with("/dev/shm/")
}
