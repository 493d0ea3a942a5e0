//! `watch` on an ordinary directory.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

use serde_json::Value;

use crate::support::*;

/// A watch whose lines go to the file `lines`, and whose messages go to `messages`.
pub struct Watch<'a> {
    sandbox: &'a Sandbox,
    child: Child,
}

impl<'a> Watch<'a> {
    /// Returns when the metrics show that the first operations have been measured.
    pub fn start(sandbox: &'a Sandbox, arguments: &str) -> Watch<'a> {
        let file = |name| std::fs::File::create(sandbox.path(name)).unwrap();
        let mut command = sandbox.command(&format!("watch {arguments} --metrics 0"));
        let child = command.stdout(file("lines")).stderr(file("messages")).spawn().unwrap();
        let mut watch = Watch { sandbox, child };
        wait_until(|| {
            assert_eq!(watch.child.try_wait().unwrap(), None, "{}", sandbox.read("messages"));
            sandbox.read("messages").contains("/metrics\n") && watch.metrics().contains("op=")
        });
        watch
    }

    pub fn address(&self) -> String {
        let messages = self.sandbox.read("messages");
        messages.split("http://").nth(1).unwrap().split('/').next().unwrap().to_owned()
    }

    pub fn metrics(&self) -> String {
        http_get(&self.address(), "/metrics").unwrap()
    }

    /// The value of the first metric of this name.
    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        metric_in(&self.metrics(), name)
    }

    /// The lines of one kind of event.
    pub fn lines(&self, kind: &str) -> Vec<String> {
        let text = self.sandbox.read("lines");
        text.lines().filter(|line| line.split(' ').nth(1) == Some(kind)).map(Into::into).collect()
    }

    /// Stops it as a service manager would, and returns its saved result.
    pub fn stop(mut self) -> Value {
        assert!(Command::new("kill").arg(self.child.id().to_string()).status().unwrap().success());
        assert_eq!(self.child.wait().unwrap().code(), Some(130));
        self.sandbox.run("report latest --json").exits(0).result()
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The body of the answer, if its status is 200.
pub fn http_get(address: &str, path: &str) -> Option<String> {
    let mut stream = TcpStream::connect(address).ok()?;
    write!(stream, "GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").ok()?;
    let mut response = String::new();
    stream.read_to_string(&mut response).ok()?;
    let (head, body) = response.split_once("\r\n\r\n")?;
    (head.split(' ').nth(1) == Some("200")).then(|| body.to_owned())
}

#[track_caller]
pub fn metric_in(text: &str, name: &str) -> f64 {
    let line = text.lines().find(|line| line.split(['{', ' ']).next() == Some(name));
    line.unwrap_or_else(|| panic!("no {name} in:\n{text}"))
        .rsplit(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn a_missed_objective_is_a_line_an_alert_a_metric_and_an_exit_code() {
    let sandbox = Sandbox::new();
    let target = "$(touch␣run)\"x";
    std::fs::create_dir(sandbox.path(&target.replace('␣', " "))).unwrap();
    let finished = sandbox.run(&format!(
        "watch {target} --size 1MiB --duration 1 --slo max<1ns --slo mean<1h --metrics-file m.prom \
         --on-alert env␣>facts;exit␣7"
    ));
    let finished = finished.exits(3).prints(&["Z objective-missed /", "missed max<1ns"]);
    assert_contains(&finished.stderr, &["the --on-alert command failed", "7"]);
    let facts = ["IOGAUGE_EVENT=objective-missed", "IOGAUGE_OBJECTIVE=max<1ns", "/$(touch run)\"x"];
    assert_contains(&sandbox.read("facts"), &facts);
    assert!(!sandbox.path("run").exists());
    assert_contains(
        &sandbox.read("m.prom"),
        &[
            "iogauge_watch_running 0",
            "iogauge_alerts_total{outcome=\"failed\"} 1",
            "run)\\\"x\",objective=\"max<1ns\"} 1",
        ],
    );
    assert!(!sandbox.read("m.prom").lines().any(|it| it.contains("_met{") && it.ends_with('1')));
    assert_eq!(sandbox.list(target.replace('␣', " ")), [] as [std::path::PathBuf; 0]);
    assert_eq!(sandbox.list("results").len(), 1);
}

#[test]
fn a_running_watch_is_scraped_and_reported_and_replaces_the_files_of_a_killed_one() {
    let sandbox = Sandbox::new();
    drop(Watch::start(&sandbox, "t --size 1MiB --slo mean<1h"));
    let killed = sandbox.run("report latest --json").exits(0).result();
    assert_eq!(killed["journal_state"], "killed");
    assert_eq!(killed["runs"][0]["objectives"][0]["met"], false);

    let watch = Watch::start(&sandbox, "t --size 1MiB --slo mean<1h --label probe");
    assert_eq!(sandbox.list("t").len(), 1);
    let _silent_client = TcpStream::connect(watch.address()).unwrap();
    wait_until(|| watch.metric("iogauge_objective_met") == 1.0);
    assert_eq!(http_get(&watch.address(), "/other"), None);
    sandbox.run("report probe --out w.html --out w.xlsx").exits(0).prints(&["still running"]);
    sandbox.run("history").exits(0).prints(&["running"]);

    let result = watch.stop();
    assert_eq!((&result["kind"], &result["label"]), (&"watch".into(), &"probe".into()));
    assert!(number_at(&result, "/runs/0/write/ops") > 0.0);
    assert!(sandbox.list("t").is_empty());
}

#[test]
fn an_existing_file_is_only_read_and_a_slow_alert_command_delays_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("payroll", vec![7; 1 << 20]);
    let line = "watch payroll --duration 1 --slo max<1ns --slo mean<1ns --json --redact \
        --on-alert echo␣>>started;exec␣sleep␣600";
    let finished = sandbox.run(line).exits(3);
    assert_eq!(sandbox.read("started"), "\n\n");
    assert_eq!(finished.result()["runs"][0]["write"]["ops"], 0);
    assert_contains(&finished.stderr, &["objective-missed path-"]);
    assert!(!finished.stdout.contains("payroll"));
    assert_eq!(std::fs::read(sandbox.path("payroll")).unwrap(), vec![7; 1 << 20]);
}

#[test]
fn what_could_never_be_judged_is_refused_before_anything_is_written() {
    let sandbox = Sandbox::new();
    sandbox.write("file", vec![0; 1 << 20]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken_port = format!("t --metrics {}", taken.local_addr().unwrap().port());
    for (arguments, words) in [
        ("missing", "does not exist"),
        ("t ./t", "named twice"),
        ("t --window 10ms", "too short"),
        ("t --rate none", "needs a rate"),
        ("t --slo trim.p99<1s", "no trim is measured"),
        ("t --slo p99<2xbaseline", "no baseline"),
        ("file --slo write.p99<1s", "no write is measured"),
        ("file --read 50", "never writes"),
        ("file --metrics-file file", "would replace a target"),
        ("t --metrics-file no/m.prom", "does not exist"),
        (&taken_port, "cannot listen"),
    ] {
        sandbox.run(&format!("watch {arguments} --duration 1")).refuses(&[words]);
    }
    assert!(sandbox.list("t").is_empty() && sandbox.list("results").is_empty());
}
