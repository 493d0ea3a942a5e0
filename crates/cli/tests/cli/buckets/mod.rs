//! `s3://` as a target. Every store here holds foreign data under the tested prefix, and fails its
//! test if that data is harmed.

mod bad_input;
mod commands;
mod faults;
mod figures;
mod real_servers;
mod safety;

use std::ops::Deref;
use std::time::Duration;

use iogauge_rigs::object_store::{Leftover, MockS3, MockSettings, ObjectStore, SECRET_KEY, TARGET};
use serde_json::Value;

use crate::support::*;

/// A few small objects, and no warm-up, so that the result covers every request of the load.
const FEW_OBJECTS: &str = "--file-size 4KiB --files 16 --depth 4 --warmup 0";

/// A store, and a sandbox whose commands can reach nothing but that store.
struct Lab<S> {
    sandbox: Sandbox,
    store: S,
}

impl<S> Deref for Lab<S> {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl<S: ObjectStore> Lab<S> {
    fn new(store: S) -> Lab<S> {
        let mut sandbox = Sandbox::with_command_prefix(store.command_prefix());
        sandbox.environment = store.client_environment();
        Lab { sandbox, store }
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        self.sandbox.environment.push((name.to_owned(), Some(value.to_owned())));
    }

    fn unset_variables(&mut self, names: &[&str]) {
        self.sandbox.environment.extend(names.iter().map(|name| (name.to_string(), None)));
    }

    /// Runs a load on the bucket, which must be left as it was, and returns the JSON of its run.
    #[track_caller]
    fn run_load(&self, flags: &str, exit_code: i32) -> Value {
        let finished = self.run(&format!("run {TARGET} {flags} --json")).exits(exit_code);
        self.assert_nothing_is_left();
        finished.result()["runs"][0].take()
    }

    fn leftovers(&self) -> Vec<Leftover> {
        self.store.leftovers().unwrap()
    }

    #[track_caller]
    fn assert_nothing_is_left(&self) {
        assert_eq!(self.leftovers(), []);
    }

    /// Looks in all that was printed, and in every file of the results folder.
    #[track_caller]
    fn assert_secret_is_nowhere(&self, finished: &Finished) {
        let files = self.list("results").into_iter().filter(|path| path.is_file());
        let saved: Vec<String> = files.map(|path| self.read(path)).collect();
        for text in saved.iter().chain([&finished.stdout, &finished.stderr]) {
            assert!(!text.contains(SECRET_KEY) && !text.contains(SESSION_TOKEN), "{text}");
        }
    }
}

const SESSION_TOKEN: &str = "token-of-a-session";

fn mock_with(settings: MockSettings) -> Lab<MockS3> {
    Lab::new(MockS3::start(settings).unwrap())
}

fn mock_with_latency(latency_ms: u64) -> Lab<MockS3> {
    mock_with(MockSettings { latency: Duration::from_millis(latency_ms), ..Default::default() })
}

fn mock() -> Lab<MockS3> {
    mock_with(MockSettings::default())
}

#[track_caller]
fn count_at(document: &Value, pointer: &str) -> u64 {
    document.pointer(pointer).and_then(Value::as_u64).unwrap_or_else(|| panic!("no {pointer}"))
}

/// The checks that depend on the store alone. Others may warn because this machine is busy.
#[track_caller]
fn assert_store_did_well(run: &Value) {
    for id in ["throttling", "request-errors", "read-after-write"] {
        assert_check(run, id, "pass", &[]);
    }
}
