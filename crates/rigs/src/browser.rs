//! Headless Chromium, driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --remote-debugging-pipe --no-proxy-server";

#[derive(Debug)]
pub struct Browser {
    child: Child,
    commands: ChildStdin,
    replies: BufReader<ChildStdout>,
    session: Option<String>,
    calls: u64,
    /// Console errors and warnings, uncaught exceptions, and requests for anything but the page.
    pub complaints: Vec<String>,
    page: String,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn start() -> Result<Browser> {
        let profile = tempfile::tempdir()?;
        let mut child = Command::new("sh")
            .args([
                "-c",
                r#"exec chromium "$@" 3<&0 4>&1 >/dev/null"#,
                "sh",
                "--host-resolver-rules=MAP * ~NOTFOUND",
            ])
            .args(FLAGS.split_whitespace())
            // It will not start as root otherwise.
            .args((crate::tool("id", ["-u"])? == "0").then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (commands, replies) =
            child.stdin.take().zip(child.stdout.take().map(BufReader::new)).context("no pipes")?;
        let mut browser = Browser {
            child,
            commands,
            replies,
            session: None,
            calls: 0,
            complaints: Vec::new(),
            page: String::new(),
            _profile: profile,
        };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))?;
        let attached = browser.call(
            "Target.attachToTarget",
            json!({ "targetId": target["targetId"], "flatten": true }),
        )?;
        browser.session = attached["sessionId"].as_str().map(Into::into);
        for domain in ["Runtime", "Log", "Network", "Page"] {
            browser.call(&format!("{domain}.enable"), json!({}))?;
        }
        Ok(browser)
    }

    pub fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.calls += 1;
        let mut command = json!({ "id": self.calls, "method": method, "params": params });
        self.session.iter().for_each(|session| command["sessionId"] = json!(session));
        self.commands.write_all(format!("{command}\0").as_bytes())?;
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes)?;
            let mut message: Value =
                serde_json::from_slice(bytes.strip_suffix(b"\0").context("Chromium has ended")?)?;
            if message["id"] == self.calls {
                ensure!(message["error"].is_null(), "{method}: {}", message["error"]);
                return Ok(message["result"].take());
            }
            let url = message["params"]["request"]["url"].as_str().unwrap_or_default();
            let complains = match message["method"].as_str().unwrap_or_default() {
                "Network.requestWillBeSent" => {
                    url != self.page && !url.starts_with("data:") && !url.starts_with("blob:")
                }
                "Log.entryAdded" => message["params"]["entry"]["level"] == "error",
                "Runtime.consoleAPICalled"
                | "Runtime.exceptionThrown"
                | "Page.javascriptDialogOpening" => true,
                _ => false,
            };
            self.complaints.extend(complains.then(|| message["params"].to_string()));
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Result<Value> {
        let mut reply = self.call(
            "Runtime.evaluate",
            json!({ "expression": script, "returnByValue": true, "awaitPromise": true }),
        )?;
        ensure!(reply["exceptionDetails"].is_null(), "{script}: {}", reply["exceptionDetails"]);
        Ok(reply["result"]["value"].take())
    }

    /// Opens a file in a window this wide, and waits until the script `ready` gives true.
    pub fn open(&mut self, path: &Path, width: u32, ready: &str) -> Result<()> {
        self.call(
            "Emulation.setDeviceMetricsOverride",
            json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false }),
        )?;
        self.page = format!("file://{}", path.canonicalize()?.display());
        self.call("Page.navigate", json!({ "url": self.page }))?;
        let start = Instant::now();
        while self.evaluate(ready)? != true {
            ensure!(start.elapsed() < Duration::from_secs(90), "not ready: {:?}", self.complaints);
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.session = None;
        if self.call("Browser.close", json!({})).is_err() {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}
