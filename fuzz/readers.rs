//! Feeds the readers of other tools' files. The files in the corpus decide which reader is reached.

#![no_main]

use iogauge_formats::export::{self, Tool};
use iogauge_formats::{Input, logs, results, traces, workloads};
use iogauge_study::fit::{Fit, Profile, from_counters};

fn assert_valid(fit: Option<Fit>) {
    let Some(text) = fit.map(|fit| fit.to_toml()) else { return };
    let loaded = workloads::read("fit", text.as_bytes(), &workloads::Nothing).unwrap();
    loaded.workload.tests(&Default::default()).unwrap();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let input = Input::new("input", bytes).unwrap();
    if let Some(kind) = traces::Kind::of(input.head()) {
        let mut profile = Profile::default();
        let read = traces::read(kind, input, &mut |_, io| {
            profile.take(&io);
            true
        });
        read.iter().for_each(|_| assert_valid(profile.fit(profile.observed(None, None), false)));
    } else if !results::is_known(&text) && logs::is_known(input.head()) {
        let wishes = logs::Wishes { wanted: &|_| true, order: None, needs_dates: false };
        let disk = logs::read(input, wishes).and_then(|log| logs::disk_log("input", &log, None));
        disk.iter().for_each(|disk| assert_valid(from_counters(&disk.samples, None, false)));
    } else if results::is_known(&text) {
        drop(results::read("input", &text));
    } else if let Ok(loaded) = workloads::read("input", bytes, &workloads::Nothing) {
        let tests = loaded.workload.tests(&Default::default()).unwrap_or_default();
        for tool in [Tool::Fio, Tool::DiskSpd, Tool::Icf] {
            export::write(tool, &tests[..tests.len().min(3)]);
        }
    }
});
