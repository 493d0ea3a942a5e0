//! Feeds the readers of other tools' files. The files in the corpus decide which reader is reached.

#![no_main]

use iogauge_formats::export::{self, Tool};
use iogauge_formats::{results, workloads};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if results::is_known(&text) {
        drop(results::read("input", &text));
    } else if let Ok(loaded) = workloads::read("input", bytes, &workloads::Nothing) {
        let tests = loaded.workload.tests(&Default::default()).unwrap_or_default();
        for tool in [Tool::Fio, Tool::DiskSpd, Tool::Icf] {
            export::write(tool, &tests[..tests.len().min(3)]);
        }
    }
});
