//! Calls the user's `kubectl`. No call goes through a shell, and each has a time limit.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use iogauge_core::Refusal;
use iogauge_core::runner::Cancel;
use iogauge_core::units::show_seconds;
use serde_json::{Value, json};

use super::manifests::CONTAINER_NAME;
use super::object::Object;
use super::options::PodOptions;
use crate::transport::user_command::parse_command;

/// A login may open a browser, so this is generous.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// kubectl sends as few as five requests a second, and may need two for each object.
const TIME_PER_OBJECT: Duration = Duration::from_millis(400);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_QUOTED_CHARS: usize = 500;

pub const ROLE_FIX: &str = "ask for the role in examples/kubernetes-role.yaml, or name a \
     --namespace in which you have it";
pub const QUOTA_FIX: &str = "use fewer --pods, a smaller --volume-size or another --namespace; if \
     the quota counts CPU or memory, give --pod-cpus and --pod-memory";

#[derive(Debug, Clone, PartialEq)]
pub enum KubectlError {
    CannotStart(String),
    TimedOut(Duration),
    Interrupted,
    /// `message` is what kubectl, the cluster or a command in a pod printed.
    Failed {
        exit_code: Option<i32>,
        message: String,
    },
}

impl KubectlError {
    /// kubectl has one exit code for all errors, so only the server's words tell them apart.
    pub fn is_forbidden(&self) -> bool {
        matches!(self, KubectlError::Failed { message, .. } if message.contains("forbidden"))
    }

    /// `action` completes "cannot ...".
    pub fn refusal(&self, action: &str) -> Refusal {
        const CONNECTION_FIX: &str =
            "check that `kubectl get pods` works with the same --context and --namespace";
        let (reason, fix) = match self {
            KubectlError::CannotStart(reason) => {
                (reason.clone(), "install kubectl, or name your command with --kubectl")
            }
            KubectlError::TimedOut(limit) => {
                let limit = show_seconds(limit.as_secs_f64());
                (format!("kubectl did not finish within {limit}"), CONNECTION_FIX)
            }
            KubectlError::Interrupted => {
                let cause = format!("interrupted before iogauge could {action}");
                return Refusal::new(cause, "start the command again");
            }
            KubectlError::Failed { message, .. } => {
                let fix = if message.contains(" quota: ") {
                    QUOTA_FIX
                } else if self.is_forbidden() && message.contains(" cannot ") {
                    ROLE_FIX
                } else if self.is_forbidden() || message.contains(" is invalid") {
                    "change the flag that the cluster objects to; --dry-run shows the manifests"
                } else {
                    CONNECTION_FIX
                };
                (message.clone(), fix)
            }
        };
        Refusal::new(format!("cannot {action}: {reason}"), fix)
    }
}

#[derive(Debug, Clone)]
pub struct Kubectl {
    command: String,
    pub context: Option<String>,
    pub namespace: Option<String>,
    timeout: Duration,
    cancel: Cancel,
}

impl Kubectl {
    /// The context is looked up once. Otherwise a user who switches to another cluster during a
    /// run would have its clean-up sent there.
    pub fn new(options: &PodOptions, cancel: &Cancel) -> Result<Kubectl, Refusal> {
        let mut kubectl = Kubectl {
            command: options.kubectl_command.clone().unwrap_or_else(|| "kubectl".to_owned()),
            context: options.context.clone(),
            namespace: options.namespace.clone(),
            timeout: CALL_TIMEOUT,
            cancel: cancel.clone(),
        };
        parse_command("--kubectl", &kubectl.command)?;
        // Inside a pod, kubectl has no configuration and no context.
        if kubectl.context.is_none()
            && let Ok(config) = kubectl.objects(&["config", "view", "--minify"], None)
        {
            kubectl.context = config.first().and_then(|it| it.optional_text("/current-context"));
        }
        Ok(kubectl)
    }

    /// For calls that make or remove objects, which Ctrl-C must not leave half done.
    pub fn uninterrupted(&self, object_count: usize) -> Kubectl {
        let timeout = CALL_TIMEOUT + TIME_PER_OBJECT * object_count as u32;
        Kubectl { cancel: Cancel::default(), timeout, ..self.clone() }
    }

    pub fn with_timeout(&self, timeout: Duration) -> Kubectl {
        Kubectl { timeout, ..self.clone() }
    }

    pub fn get(&self, arguments: &[&str]) -> Result<Vec<Object>, KubectlError> {
        self.objects(&[&["get"], arguments].concat(), None)
    }

    pub fn create(&self, manifests: &[Value]) -> Result<Vec<Object>, KubectlError> {
        let write_list = || -> io::Result<File> {
            let mut file = tempfile::tempfile()?;
            let list = json!({ "apiVersion": "v1", "kind": "List", "items": manifests });
            file.write_all(list.to_string().as_bytes())?;
            file.rewind()?;
            Ok(file)
        };
        let list = write_list().map_err(|error| self.cannot_start(&error))?;
        self.objects(&["create", "--validate=false", "--filename=-"], Some(list))
    }

    pub fn patch(&self, kind: &str, names: &[&str], patch: &Value) -> Result<(), KubectlError> {
        let patch = format!("--patch={patch}");
        self.run(&[&["patch", "--type=merge", &patch, kind], names].concat(), None)?;
        Ok(())
    }

    /// Asks for the deletion, and does not wait for it.
    pub fn delete(&self, arguments: &[&str]) -> Result<(), KubectlError> {
        self.run(&[&["delete", "--wait=false", "--ignore-not-found"], arguments].concat(), None)?;
        Ok(())
    }

    /// Runs a command in a pod, and returns its output.
    pub fn exec(
        &self,
        pod_name: &str,
        words: &[&str],
        input: Option<File>,
    ) -> Result<String, KubectlError> {
        self.run(&exec_arguments(pod_name, words, input.is_some()), input)
    }

    /// The command whose standard streams are those of a program in a pod.
    pub fn link_command(&self, pod_name: &str, words: &[&str]) -> Result<Command, Refusal> {
        self.command(&exec_arguments(pod_name, words, true))
    }

    fn objects(
        &self,
        arguments: &[&str],
        input: Option<File>,
    ) -> Result<Vec<Object>, KubectlError> {
        let output = self.run(&[arguments, &["--output=json"]].concat(), input)?;
        Object::parse_all(&output).map_err(|error| KubectlError::Failed {
            exit_code: None,
            message: format!("the output of kubectl is not JSON: {error}"),
        })
    }

    fn command(&self, arguments: &[&str]) -> Result<Command, Refusal> {
        let mut command = parse_command("--kubectl", &self.command)?;
        command.args(self.context.iter().map(|context| format!("--context={context}")));
        command.args(self.namespace.iter().map(|namespace| format!("--namespace={namespace}")));
        command.args(arguments);
        Ok(command)
    }

    fn cannot_start(&self, error: &dyn std::fmt::Display) -> KubectlError {
        KubectlError::CannotStart(format!("`{}` does not start: {error}", self.command))
    }

    /// The time limit is kept here, because `--request-timeout` makes many versions of kubectl
    /// ignore the credentials of the pod that they run in.
    fn run(&self, arguments: &[&str], input: Option<File>) -> Result<String, KubectlError> {
        tracing::debug!(?arguments, "calling kubectl");
        let io_error = |error: io::Error| self.cannot_start(&error);
        let mut command = self.command(arguments).map_err(|it| self.cannot_start(&it.cause))?;
        // Files never fill up as pipes do, and a login helper that stays behind cannot block them.
        let output = tempfile::tempfile().map_err(io_error)?;
        let errors = tempfile::tempfile().map_err(io_error)?;
        command.stdin(input.map_or_else(Stdio::null, Stdio::from));
        command.stdout(output.try_clone().map_err(io_error)?);
        command.stderr(errors.try_clone().map_err(io_error)?);
        let mut child = command.spawn().map_err(io_error)?;

        let started = Instant::now();
        let status = loop {
            if let Some(status) = child.try_wait().map_err(io_error)? {
                break status;
            }
            let is_cancelled = self.cancel.is_requested();
            if is_cancelled || started.elapsed() > self.timeout {
                let _ = child.kill().and_then(|()| child.wait());
                let timed_out = KubectlError::TimedOut(self.timeout);
                return Err(if is_cancelled { KubectlError::Interrupted } else { timed_out });
            }
            std::thread::sleep(POLL_INTERVAL);
        };
        if status.success() {
            return read_text(output).map_err(io_error);
        }
        let message = first_error(&read_text(errors).map_err(io_error)?);
        Err(KubectlError::Failed { exit_code: status.code(), message })
    }
}

fn exec_arguments<'a>(pod_name: &'a str, words: &[&'a str], has_input: bool) -> Vec<&'a str> {
    let input = if has_input { "--stdin=true" } else { "--stdin=false" };
    [&["exec", input, "--container", CONTAINER_NAME, pod_name, "--"], words].concat()
}

fn read_text(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// kubectl repeats an error for each object, between its warnings and the lines of its own log.
pub fn first_error(error_output: &str) -> String {
    let is_log_line = |line: &str| {
        let date = line.strip_prefix(['E', 'W', 'I']).and_then(|rest| rest.get(..4));
        date.is_some_and(|date| date.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let mut lines = error_output
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with("Warning:") && !is_log_line(line));
    let mut message = lines.next().unwrap_or("kubectl failed, and printed nothing").to_owned();
    // The fields of an invalid object are listed on lines of their own.
    for detail in lines.take_while(|line| line.starts_with('*')) {
        message = format!("{message} {detail}");
    }
    message.replace("error when creating \"STDIN\": ", "").chars().take(MAX_QUOTED_CHARS).collect()
}
