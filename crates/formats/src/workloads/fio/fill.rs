//! Reads `fill_device`, with which a fio job writes until its file system is full.

use iogauge_core::Refusal;
use iogauge_core::workload::{Offsets, OpKind, Size, Stream};

use super::file_names::FileNames;
use super::values::JobValues;
use crate::workloads::notes::ImportNotes;

const KEY: &str = "fill_device";

pub fn apply(
    values: JobValues<'_>,
    names: &FileNames,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    // A device has its size already, and the job ends there in any case.
    if !values.is_switched_on(KEY)? || names.is_device() {
        return Ok(());
    }
    if stream.working_set.size.is_none() {
        stream.working_set.size = Some(Size::FreeSpace);
        let reason = "iogauge never fills a file system completely. It takes all the free space \
                      but a reserve of 10%, from 8 MiB to 4 GiB";
        values.job.report_unmapped(KEY, reason, notes);
    } else {
        notes.add_note(
            "With `fill_device`, fio stops early if its `size` does not fit in the file system. \
             iogauge then refuses to start.",
        );
    }
    // fio reserves no space for such a job, so its files grow as they are written.
    let grows_its_files = only_extends_files(stream);
    if let Some(blocks) = stream.blocks_mut() {
        blocks.append = grows_its_files;
    }
    Ok(())
}

/// Whether `append` can express the stream.
fn only_extends_files(stream: &Stream) -> bool {
    let has_own_files = stream.working_set.files.unwrap_or(1).is_multiple_of(stream.workers);
    stream.mix.iter().all(|entry| entry.op == OpKind::Write)
        && !stream.seeks()
        && stream.lifetime.passes == Some(1)
        && stream.offsets == Offsets::default()
        && stream.working_set.offset_bytes.is_none()
        && has_own_files
        && stream.blocks().is_some_and(|blocks| !blocks.overlap)
        && !stream.content.verify
        && !stream.io.memory_map
}
