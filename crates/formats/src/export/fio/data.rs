//! Writes a fio job's files, their size and their content.

use iogauge_core::workload::Size;

use super::{JobWriter, fio_size_text};
use crate::export::translator::{BlockStream, part_bytes, safe_name};

/// A longer pattern would not fit on a line of a job file.
const MAX_PATTERN_BYTES: usize = 2000;

impl JobWriter<'_> {
    /// fio's `size` and `nrfiles` are for each of the `numjobs`, not for all of them together.
    pub(super) fn add_working_set(&mut self, block_stream: BlockStream<'_>) {
        let stream = self.stream;
        let working_set = &stream.working_set;
        if working_set.size == Some(Size::FreeSpace) && working_set.size_bytes.is_none() {
            self.add_option("fill_device", 1);
            self.add_option("overwrite", u8::from(!stream.appends()));
            let has_parts = working_set.files.is_some_and(|files| files != stream.workers)
                || working_set.offset_bytes.is_some()
                || stream.offsets.has_worker_offset();
            self.translator.leave_out_if(has_parts, "`files` or offsets in the free space");
            self.translator.add_note(
                "With `fill_device`, fio leaves no reserve: it writes until the file system is full.",
            );
            return;
        }
        let mut size_bytes = self.translator.fixed_size_bytes(stream);
        let mut file_count = stream.working_set.files.unwrap_or(1);
        // With `passes`, random workers too share one working set's worth of I/O.
        let shares_passes = stream.workers > 1
            && stream.lifetime.passes.is_some()
            && !block_stream.blocks.overlap
            && !stream.offsets.has_worker_offset();
        let has_parts = block_stream.has_part_per_worker() || shares_passes;
        let splits_by_file = has_parts && file_count.is_multiple_of(stream.workers);
        let splits_by_offset = has_parts && file_count == 1;
        if splits_by_file || splits_by_offset {
            size_bytes = part_bytes(size_bytes, stream.workers, stream.largest_block_bytes());
        } else {
            let feature = "workers that each have a part of several files";
            self.translator.leave_out_if(has_parts, feature);
        }

        let mut file_name = format!("iogauge.{}", safe_name(stream.data_name()));
        if splits_by_file {
            file_name += ".$jobnum";
            file_count /= stream.workers;
        } else if stream.workers > 1 {
            // fio runs only the first of the `numjobs` that spell a file's name alike. `filename`
            // has no such fault, but would override a `--filename` on the command line.
            file_name = format!("iogauge.$jobnum/../{file_name}");
        }
        self.add_option("filename_format", format!("{file_name}.$filenum"));
        if let Some(increment_bytes) = stream.offsets.worker_offset_bytes {
            // All parts must end within the working set, and in fio they all have one size.
            let last_start = increment_bytes.saturating_mul(u64::from(stream.workers) - 1);
            let last_part_bytes = size_bytes.saturating_sub(last_start);
            let part_bytes = stream.offsets.worker_size_bytes.unwrap_or(size_bytes);
            if part_bytes > last_part_bytes {
                self.translator
                    .add_note("Each worker's part is cut to the length of the last worker's part.");
            }
            size_bytes = part_bytes.min(last_part_bytes).max(stream.largest_block_bytes());
            self.add_option("offset_increment", fio_size_text(increment_bytes));
        }
        self.add_option("size", fio_size_text(size_bytes));
        self.add_amount_of_pass(size_bytes);
        if file_count > 1 {
            self.add_option("nrfiles", file_count);
            if !stream.seeks() {
                self.add_option("file_service_type", "sequential");
            }
        }
        if splits_by_offset {
            self.add_option("offset_increment", fio_size_text(size_bytes));
        }
        if let Some(offset_bytes) = stream.working_set.offset_bytes {
            self.add_option("offset", fio_size_text(offset_bytes));
        }
    }

    /// With a stride, a pass is one trip. fio would go round until it has transferred `size`.
    fn add_amount_of_pass(&mut self, size_bytes: u64) {
        let stream = self.stream;
        if stream.lifetime.passes.is_some()
            && stream.lifetime.amount_bytes.is_none()
            && !stream.seeks()
            && let Some(stride_bytes) = stream.offsets.stride_bytes.map(i64::unsigned_abs)
            && let Some(run_bytes) = stream.offsets.stride_after_bytes.or(stream.only_block_bytes())
            && stride_bytes > run_bytes
        {
            let block_bytes = stream.largest_block_bytes();
            let last_run_bytes = (size_bytes % stride_bytes).min(run_bytes);
            let trip_bytes =
                size_bytes / stride_bytes * run_bytes + last_run_bytes / block_bytes * block_bytes;
            self.add_option("io_size", fio_size_text(trip_bytes));
        }
    }

    /// `is_checked` says whether a stream with `verify-existing` reads the data.
    pub(super) fn add_content(&mut self, is_checked: bool) {
        let content = &self.stream.content;
        let verifies = self.add_verification(is_checked);
        match &content.pattern {
            Some(pattern) if pattern.bytes().len() > MAX_PATTERN_BYTES => self
                .translator
                .leave_out_if(true, "a `data-pattern` of over 2,000 bytes in a job file"),
            Some(pattern) if verifies => self.add_option("verify_pattern", pattern),
            Some(pattern) => self.add_option("buffer_pattern", pattern),
            None => {}
        }
        if content.compress > 1.0 {
            self.add_saved_pct("buffer_compress_percentage", content.compress);
            self.add_option("buffer_compress_chunk", "4k");
        }
        if content.dedupe > 1.0 {
            self.add_saved_pct("dedupe_percentage", content.dedupe);
        }
        if content.dedupe > 1.0 && content.dedupe_across_streams {
            self.add_option("dedupe_mode", "working_set");
            // Once fio has laid a file out, the blocks of this set come on top of the unique ones.
            self.add_option("dedupe_working_set_percentage", 1);
            self.add_option("dedupe_global", 1);
            self.translator.add_note(
                "To keep the ratio of `dedupe`, fio draws the duplicates from 1% of the data. So its \
                 jobs have fewer distinct blocks in common than iogauge's streams.",
            );
        }
    }

    /// fio verifies during a run only by a backlog, and fails if another job writes the same block.
    /// Returns whether the job has `verify`.
    fn add_verification(&mut self, is_checked: bool) -> bool {
        let stream = self.stream;
        let content = &stream.content;
        let has_pattern =
            content.pattern.as_ref().is_some_and(|it| it.bytes().len() <= MAX_PATTERN_BYTES);
        let kind = if content.verify_pattern_only && has_pattern { "pattern" } else { "crc32c" };
        let has_own_blocks = stream.workers == 1
            || stream
                .offsets
                .worker_size_bytes
                .is_some_and(|bytes| Some(bytes) <= stream.offsets.worker_offset_bytes);
        match stream.verify_every.filter(|_| stream.reads_writes_back()) {
            Some(write_count) if has_own_blocks => {
                self.add_option("verify", kind);
                self.add_option("verify_backlog", write_count);
                self.add_option("verify_state_save", 0);
                if !stream.is_flat_out() {
                    self.translator.add_note(
                        "iogauge paces the reads of `verify-every` together with the writes, but \
                         fio does not, so it runs a different load.",
                    );
                }
                if stream.lifetime.ops.is_some() || stream.lifetime.amount_bytes.is_some() {
                    self.translator.add_note(
                        "fio counts the reads of `verify_backlog` in `number_ios`, and in an \
                         `io_size` beyond the `size`, and then ends sooner.",
                    );
                }
            }
            Some(_) => {
                self.translator
                    .leave_out_if(true, "`verify` and `verify-every` with several workers");
                return false;
            }
            None if content.verify && (is_checked || kind == "pattern") => {
                self.add_option("verify", kind);
                self.add_option("verify_state_save", 0);
                self.translator.add_note(
                    "fio can check only the blocks that fio has written with the same `verify`, and \
                     reads no writes back in a job that is `time_based`.",
);
            }
            None => {
                self.translator.leave_out_if(content.verify, "`verify` during a timed run");
                return false;
            }
        }
        true
    }

    /// Writes a ratio as the percentage that it saves, so that 4 becomes 75.
    fn add_saved_pct(&mut self, key: &str, ratio: f64) {
        let pct = self.translator.round("A percentage of data reduction", 100.0 - 100.0 / ratio);
        self.add_option(key, pct);
    }
}
