//! Lets `reqsign` read this machine's variables and files, run a command, and ask a metadata service.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use bytes::Bytes;
use hyper::header::{HOST, HeaderValue};
use hyper::{Request, Response, Uri};
use iogauge_core::text::decode;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, StaticEnv};

use crate::event_loop::Runtime;
use crate::http::{Connection, RequestBody};
use crate::location::Endpoint;

/// A metadata service is on the same machine, so one that is slower than this is not there.
const METADATA_TIMEOUT_S: u32 = 2;

/// The part of a process's environment that says how to reach a bucket.
#[derive(Default)]
pub struct Variables {
    pub values: Vec<(String, String)>,
    pub home_directory: Option<PathBuf>,
}

impl Variables {
    pub fn of_this_process() -> Variables {
        let values = std::env::vars_os().filter_map(|(name, value)| {
            let mut name = name.into_string().ok()?;
            if cfg!(windows) {
                name.make_ascii_uppercase();
            }
            name.starts_with("AWS_").then(|| (name, value.to_string_lossy().into_owned()))
        });
        Variables { values: values.collect(), home_directory: std::env::home_dir() }
    }
}

/// An empty variable counts as unset. Spaces and line ends around a value are dropped, since `set`
/// on Windows and files of secrets often add them.
pub fn system_context(variables: Variables) -> Context {
    let trimmed = variables.values.into_iter().map(|(name, value)| (name, value.trim().to_owned()));
    let envs = trimmed.filter(|(_, value)| !value.is_empty()).collect();
    Context::new()
        .with_env(StaticEnv { home_dir: variables.home_directory, envs })
        .with_file_read(ThisMachine)
        .with_command_execute(ThisMachine)
        .with_http_send(ThisMachine)
}

#[derive(Debug)]
struct ThisMachine;

impl FileRead for ThisMachine {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        let bytes = std::fs::read(path).map_err(|error| Error::unexpected(error.to_string()))?;
        Ok(normalize_keys(&decode(&bytes)).into_bytes())
    }
}

/// The AWS CLI takes a line for a part of the value above it only if it is indented further than
/// that value's key, and it ignores the case of keys. `reqsign` does neither.
fn normalize_keys(text: &str) -> String {
    let mut normalized = String::new();
    let mut key_indent = usize::MAX;
    for line in text.lines() {
        let content = line.trim();
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        let indent = line.len() - line.trim_start().len();
        if content.starts_with('[') {
            key_indent = usize::MAX;
        } else if indent > key_indent {
            normalized += "  ";
        } else {
            key_indent = indent;
        }
        match content.split_once('=').filter(|_| !content.starts_with('[')) {
            Some((key, value)) => normalized += &format!("{}={value}", key.to_lowercase()),
            None => normalized += content,
        }
        normalized.push('\n');
    }
    normalized
}

impl CommandExecute for ThisMachine {
    /// The command's messages go to the terminal, and so never into a result.
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        arguments: &'a [&'a str],
    ) -> reqsign_core::Result<CommandOutput> {
        let output = Command::new(program)
            .args(arguments)
            .stdin(Stdio::null())
            .stderr(Stdio::inherit())
            .output()
            .map_err(|error| Error::config_invalid(format!("cannot run {program}: {error}")))?;
        if !output.status.success() {
            return Err(Error::config_invalid(format!("{program} ended with {}", output.status)));
        }
        let stdout = decode(&output.stdout).into_bytes();
        Ok(CommandOutput { status: 0, stdout, stderr: Vec::new() })
    }
}

impl HttpSend for ThisMachine {
    /// `reqsign` needs a future that can move between threads, which a connection cannot.
    async fn http_send(&self, request: Request<Bytes>) -> reqsign_core::Result<Response<Bytes>> {
        let reply = std::thread::spawn(move || {
            let runtime = Runtime::new().map_err(|error| error.to_string())?;
            runtime.block_on(send_without_tls(request))
        });
        reply.join().unwrap_or(Err("the request failed".to_owned())).map_err(Error::unexpected)
    }
}

async fn send_without_tls(request: Request<Bytes>) -> Result<Response<Bytes>, String> {
    let (mut head, body) = request.into_parts();
    let endpoint = Endpoint::parse(&head.uri.to_string()).map_err(|refusal| refusal.cause)?;
    let host = HeaderValue::try_from(endpoint.authority()).map_err(|error| error.to_string())?;
    head.headers.insert(HOST, host);
    let path = format!("/{}", head.uri.path().trim_start_matches('/'));
    head.uri = Uri::try_from(path).map_err(|error| error.to_string())?;
    let exchange = async {
        let mut connection = Connection::open(&endpoint, None, METADATA_TIMEOUT_S).await?;
        let request = Request::from_parts(head, RequestBody::Small(body));
        let (head, mut body) = connection.send(request).await?.into_parts();
        Ok(Response::from_parts(head, connection.read_whole_body(&mut body).await?.into()))
    };
    exchange.await.map_err(|error: crate::Error| error.to_string())
}
