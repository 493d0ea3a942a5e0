//! Other tools' files. The fixtures are made up, each to show a trap that real files have.

mod diskspd;
mod fio;
mod iometer;
mod results;
mod round_trips;
mod vdbench;

use iogauge_core::workload::Test;
use iogauge_formats::workloads::{self, Loaded, Surroundings};

struct Made;

impl Surroundings for Made {
    fn variable(&self, name: &str) -> Option<String> {
        (name == "DEPTH").then(|| "12".into())
    }

    fn machine(&self, name: &str) -> Option<u64> {
        (name == "ncpus").then_some(3)
    }

    fn include(&self, _: &str, name: &str) -> Result<(String, Vec<u8>), String> {
        let text = match name {
            "times.fio" => "runtime=2m\ntime_based\n",
            "unfilled.fio" => "\nruntime=<TBD>\n",
            "self.fio" => "include self.fio\n",
            _ => return Err("no such file".into()),
        };
        Ok((name.into(), text.into()))
    }
}

/// Also checks that the file reads the same as Windows saves it.
#[cfg(test)]
#[track_caller]
fn load(text: &str) -> (Vec<Test>, Loaded) {
    let tests = |loaded: &Loaded| loaded.workload.tests(&Default::default()).unwrap();
    let loaded = workloads::read("job", text.as_bytes(), &Made)
        .unwrap_or_else(|refusal| panic!("{refusal}"));
    let wide = Vec::from_iter(
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes),
    );
    assert_eq!(tests(&workloads::read("job", &wide, &Made).unwrap()), tests(&loaded));
    (tests(&loaded), loaded)
}

/// Each test's load in words.
fn loads(text: &str) -> Vec<String> {
    load(text).0.iter().map(Test::describe_fully).collect()
}

#[cfg(test)]
#[track_caller]
fn assert_refused(text: &str, words: &[&str]) {
    assert_has(&workloads::read("job", text.as_bytes(), &Made).unwrap_err().to_string(), words);
}

#[track_caller]
fn assert_has(text: &str, words: &[&str]) {
    words.iter().for_each(|word| assert!(text.contains(word), "no `{word}` in:\n{text}"));
}
