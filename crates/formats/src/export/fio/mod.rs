//! Writes a fio job file. It names no target, so that `--directory` or `--filename` can.

mod data;
mod io_path;
mod lifetime;
mod operations;
mod single_ops;

use std::collections::BTreeSet;

use iogauge_core::workload::{Stream, Test};

use super::translator::{Translator, block_streams, safe_name, size_text};
use lifetime::test_times;

/// These options make fio choose offsets, fill buffers and report as iogauge does.
const GLOBAL_SECTION: &str = "\
# Run with: fio --directory=DIR FILE
[global]
time_based
norandommap
randrepeat=0
refill_buffers
overwrite=1
group_reporting
";

pub fn write(tests: &[&Test], translator: &mut Translator) -> String {
    let mut text = GLOBAL_SECTION.to_owned();
    let checking_streams =
        tests.iter().flat_map(|test| test.streams()).filter(|it| it.verify_existing);
    let checked_names: BTreeSet<&str> = checking_streams.map(Stream::data_name).collect();
    for test in tests {
        translator.leave_out_iogauge_keys(test);
        let times = test_times(test, translator);
        for (index, block_stream) in block_streams(test).enumerate() {
            let stream = block_stream.stream;
            let mut job = JobWriter { stream, translator, text: &mut text };
            job.start_section(test);
            if index == 0 {
                // A test waits for the one before it.
                job.add_switch("stonewall");
            }
            job.add_lifetime(test, times);
            job.add_operations(block_stream);
            job.add_io_path(test);
            job.add_caching();
            job.add_placement();
            job.add_single_ops();
            job.add_depth_search();
            job.add_working_set(block_stream);
            job.add_content(checked_names.contains(stream.data_name()));
        }
    }
    text
}

/// fio reads `KiB` as 1000 bytes, so only a bare letter is safe as a unit.
fn fio_size_text(bytes: u64) -> String {
    size_text(bytes).to_lowercase()
}

/// Appends the job for one stream to the file.
struct JobWriter<'a> {
    stream: &'a Stream,
    translator: &'a mut Translator,
    text: &'a mut String,
}

impl JobWriter<'_> {
    fn start_section(&mut self, test: &Test) {
        let name = match test.streams() {
            [_] => test.name.clone(),
            _ => format!("{}.{}", test.name, self.stream.name),
        };
        *self.text += &format!("\n[{}]\n", safe_name(&name));
    }

    fn add_switch(&mut self, key: &str) {
        *self.text += &format!("{key}\n");
    }

    fn add_option(&mut self, key: &str, value: impl std::fmt::Display) {
        *self.text += &format!("{key}={value}\n");
    }
}
