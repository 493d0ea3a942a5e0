//! A temporary directory to run iogauge in, and assertions on what it did.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

/// Flags for a short run, in tests that do not depend on its figures.
pub const SHORT_RUN: &str = "--size 8MiB --warmup 0 --duration 300ms";

static RESULT_SCHEMA: LazyLock<jsonschema::Validator> = LazyLock::new(|| {
    let text =
        fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/schema/result.json")).unwrap();
    jsonschema::validator_for(&serde_json::from_slice(&text).unwrap()).unwrap()
});

/// A test that measures holds this lock, so that no other such test disturbs its figures.
pub fn wait_until_alone() -> MutexGuard<'static, ()> {
    static MEASURING: Mutex<()> = Mutex::new(());
    MEASURING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A working directory with an empty target `t` in it.
pub struct Sandbox {
    dir: tempfile::TempDir,
    /// Words that go before the binary in each command, such as `taskset 1`.
    pub command_prefix: Vec<String>,
    pub binary: PathBuf,
    /// Variables for each command, in order. `None` removes one.
    pub environment: Vec<(String, Option<String>)>,
}

impl Sandbox {
    pub fn new() -> Self {
        Self::in_directory(env!("CARGO_TARGET_TMPDIR"))
    }

    pub fn in_directory(parent: impl AsRef<Path>) -> Self {
        let dir = tempfile::tempdir_in(parent).unwrap();
        fs::create_dir(dir.path().join("t")).unwrap();
        let binary = env!("CARGO_BIN_EXE_iogauge").into();
        Sandbox { dir, command_prefix: Vec::new(), binary, environment: Vec::new() }
    }

    pub fn with_command_prefix(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Sandbox { command_prefix: words.into_iter().map(Into::into).collect(), ..Sandbox::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// The sorted entries of a folder, without the results folder's index. Empty if it is missing.
    pub fn list(&self, name: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.dir.path().join(name)).into_iter().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| !path.ends_with(".index"));
        paths.sort();
        paths
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.dir.path().join(name)).unwrap()
    }

    /// Writes `stalled.json`: a real result, edited to start at noon on 2026-03-04 and to have a stall.
    pub fn stalled_result(&self) -> Value {
        let mut result = self.run("run t --size 8MiB --read 70 --rate 500 --warmup 1 --duration 2 --slo p99<10s --json").exits(0).result();
        let run = &mut result["runs"][0];
        run["started_at"] = "2026-03-04T12:00:00.000Z".into();
        run["stalls"] = serde_json::json!([{ "started_at": "2026-03-04T12:00:01.500Z", "start_s": 1.5, "duration_s": 0.8, "errors": 2 }]);
        self.write("stalled.json", result.to_string());
        result
    }

    /// The data files in the one work directory of `t`.
    pub fn data_files(&self) -> Vec<PathBuf> {
        self.list(&self.list("t")[0])
            .into_iter()
            .filter(|path| path.extension().is_some_and(|e| e == "bin"))
            .collect()
    }

    /// `line` is split at spaces; `␣` stands for a space within a word.
    pub fn command(&self, line: &str) -> Command {
        let mut words = self.command_prefix.iter().map(PathBuf::from).chain([self.binary.clone()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(line.split(' ').map(|word| word.replace('␣', " ")));
        command.current_dir(self.dir.path()).env("IOGAUGE_RESULTS", self.path("results"));
        // Cargo sets this too, but a test program may be started without Cargo.
        command.env("IOGAUGE_DRIVE_TELEMETRY", "off");
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, line: &str) -> Finished {
        self.command(line).output().unwrap().into()
    }

    /// Runs a command that must succeed, and returns the JSON of its first run.
    #[track_caller]
    pub fn measure(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).exits(0).result()["runs"][0].take()
    }

    pub fn spawn(&self, line: &str) -> Running {
        Running { child: Some(self.command(line).spawn().unwrap()) }
    }

    /// Starts a command, and waits until it has journalled this many intervals.
    pub fn start(&self, line: &str, intervals: usize) -> Running {
        // Besides the intervals, a journal starts with this many lines.
        const JOURNAL_HEADER_LINES: usize = 3;
        let mut running = self.spawn(line);
        wait_until(|| {
            assert!(!running.has_exited(), "{}", running.wait_for_output().stderr);
            let is_journal = |path: &PathBuf| path.extension() == Some("journal".as_ref());
            let Some(journal) = self.list("results").into_iter().rfind(is_journal) else {
                return false;
            };
            self.read(journal).matches('\n').count() >= JOURNAL_HEADER_LINES + intervals
        });
        running
    }
}

pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(90),
            "the condition did not hold within 90 s"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A command that was started. It is killed if it is dropped before it has finished.
pub struct Running {
    child: Option<Child>,
}

impl From<Child> for Running {
    fn from(child: Child) -> Running {
        Running { child: Some(child) }
    }
}

impl Running {
    pub fn id(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    pub fn send_signal(&self, signal: &str) {
        let kill = format!("kill -{signal} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn finish_with_signal(self, signal: &str) -> Finished {
        self.send_signal(signal);
        self.finish()
    }

    pub fn finish(mut self) -> Finished {
        self.wait_for_output()
    }

    fn has_exited(&mut self) -> bool {
        self.child.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    fn wait_for_output(&mut self) -> Finished {
        self.child.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// A command that has ended. Its methods assert something, and return it for the next assertion.
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Finished {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{:.2000}", self.stderr, self.stdout);
        self
    }

    /// Asserts that standard output has each of these phrases. Line breaks count as spaces.
    #[track_caller]
    pub fn prints(self, words: &[&str]) -> Self {
        assert_contains(&self.stdout.split_whitespace().collect::<Vec<_>>().join(" "), words);
        self
    }

    /// Asserts a refusal: exit code 2, nothing on standard output, and these phrases in the message.
    #[track_caller]
    pub fn refuses(self, words: &[&str]) -> Self {
        assert_contains(&self.stderr, words);
        assert_eq!(self.stdout, "");
        self.exits(2)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Standard output as one document that matches the published schema.
    #[track_caller]
    pub fn result(&self) -> Value {
        let document = self.json();
        RESULT_SCHEMA.validate(&document).unwrap();
        document
    }
}

#[track_caller]
pub fn assert_contains(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no `{word}` in:\n{text}");
    }
}

#[track_caller]
pub fn number_at(document: &Value, pointer: &str) -> f64 {
    document.pointer(pointer).unwrap().as_f64().unwrap()
}

#[track_caller]
pub fn find_check<'a>(run: &'a Value, id: &str) -> &'a Value {
    run["checks"].as_array().unwrap().iter().find(|check| check["id"] == id).unwrap()
}

#[track_caller]
pub fn assert_check(run: &Value, id: &str, status: &str, words: &[&str]) {
    let check = find_check(run, id);
    assert_eq!(check["status"], status, "{}", check["message"]);
    assert_contains(check["message"].as_str().unwrap(), words);
}

#[track_caller]
pub fn assert_no_failed_check(run: &Value) {
    assert!(
        run["checks"].as_array().unwrap().iter().all(|check| check["status"] != "fail"),
        "{}",
        run["checks"]
    );
}

/// `tolerance` is a fraction of `truth`.
#[track_caller]
pub fn assert_near(value: &Value, truth: f64, tolerance: f64) {
    assert!(
        (value.as_f64().unwrap() / truth - 1.0).abs() <= tolerance + 1e-9,
        "{value} is not within {tolerance} of {truth}"
    );
}

/// Text that would run as code, if it were not escaped, in a page, a spreadsheet, Markdown or a terminal.
pub const CODE_LIKE_TEXT: &str = "=1+1,\"</script><img/src=x/onerror=alert(1)><a␣href='https://example.org'>x</a>|[a](b)\x1b[2J%{y}";

/// Two nodes' cluster events, as `Get-WinEvent | Export-Csv` saves them in Berlin.
pub const CLUSTER_LOG: &str = r#"#TYPE System.Diagnostics.Eventing.Reader.EventLogRecord
"Message","Id","RecordId","ProviderName","MachineName","TimeCreated"
"The Cluster service successfully brought the clustered role 'Payroll' online.","1201","45005","Microsoft-Windows-FailoverClustering","node-b.example.org","3/4/2026 1:00:02 PM"
"Cluster resource 'Disk 2' of type 'Physical Disk' in clustered role 'Payroll' failed.

Check the resource.","1069","45004","Microsoft-Windows-FailoverClustering","node-a.example.org","3/4/2026 1:00:01 PM"
"Cluster Agent: The cluster resource Disk 2 has become degraded.","1167","45003","Foundation Agents","node-a.example.org","3/4/2026 11:30:00 AM"
"The connection to the Internet has been lost.","1201","45002","Microsoft-Windows-DeviceSetupManager","node-a.example.org","3/2/2026 9:00:00 AM"
"The Cluster service successfully brought the clustered role 'Files' offline.","1204","45001","Microsoft-Windows-FailoverClustering","node-a.example.org","3/1/2026 8:00:00 AM"
"#;
