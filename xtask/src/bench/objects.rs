//! Reads and writes of objects on a real MinIO, beside warp or else beside a parallel curl.
//!
//! No client is asked for its own figures. The server counts the requests and the kernel counts the
//! CPU time, in a window after the client has settled, so every client is measured in the same way.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use iogauge_core::units::{GIB, KIB, MIB, show_bytes, show_ns, show_number};
use iogauge_rigs::object_store::{
    ACCESS_KEY, ObjectServer, ObjectStore, REGION, SECRET_KEY, ServerOptions, ServerProduct, TARGET,
};
use iogauge_rigs::run_tool;

use super::Tools;
use super::memory::{peak_memory_bytes, run_for_peak_memory};
use super::ratio::{Ratio, median};

const DEFAULT_PAIRS: usize = 5;
const CONCURRENT_REQUESTS: u32 = 16;
const OBJECT_COUNT: u32 = 32;
const SETTLING_TIME: Duration = Duration::from_millis(700);
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// warp empties its bucket, so the other client has one of its own.
const BASELINE_BUCKET: &str = "baseline";
const UPLOAD_FILE: &str = "upload.bin";

#[derive(Debug, Clone, Copy)]
struct Case {
    writes: bool,
    object_bytes: u64,
}

const SMALL_READS: Case = Case { writes: false, object_bytes: 4 * KIB };
const SMALL_WRITES: Case = Case { writes: true, object_bytes: 4 * KIB };
const LARGE_READS: Case = Case { writes: false, object_bytes: 10 * MIB };
const LARGE_WRITES: Case = Case { writes: true, object_bytes: 10 * MIB };

impl Case {
    fn kind(self) -> &'static str {
        if self.writes { "write" } else { "read" }
    }

    /// The requests of which each object needs exactly one.
    fn counted_requests(self) -> &'static [&'static str] {
        if self.writes { &["PutObject", "CompleteMultipartUpload"] } else { &["GetObject"] }
    }
}

#[derive(Debug, Clone, Copy)]
struct Measurement {
    objects_per_s: f64,
    cpu_ns_per_object: f64,
    peak_memory_bytes: f64,
}

pub(super) fn report(tools: &Tools<'_>) -> Result<()> {
    let baseline = if tools.options.warp.is_some() { "warp" } else { "curl" };
    println!(
        "\n| {CONCURRENT_REQUESTS} requests at once | Objects a second, iogauge | {baseline} | Ratio \
         | CPU per object, iogauge | {baseline} | Ratio | Peak memory, iogauge | {baseline} |\n\
         |---|---|---|---|---|---|---|---|---|"
    );
    for case in [SMALL_READS, SMALL_WRITES, LARGE_READS, LARGE_WRITES] {
        print_row(tools, case, false)?;
    }
    for case in [SMALL_READS, LARGE_READS] {
        print_row(tools, case, true)?;
    }
    print_memory_table(tools)
}

fn start_server(has_tls: bool) -> Result<ObjectServer> {
    let options = ServerOptions { has_tls, ..ServerOptions::default() };
    let server = ObjectServer::start(ServerProduct::Minio, options)?;
    server.create_bucket(BASELINE_BUCKET)?;
    Ok(server)
}

fn print_row(tools: &Tools<'_>, case: Case, has_tls: bool) -> Result<()> {
    let measure_iogauge = |server: &ObjectServer| {
        let flags = format!(
            "--tree {}:100 --file-size {} --files {OBJECT_COUNT} --depth {CONCURRENT_REQUESTS} \
             --duration 1m",
            case.kind(),
            case.object_bytes
        );
        measure(tools, server, case, iogauge_command(tools, server, &flags))
    };
    let measure_baseline = |server: &ObjectServer| {
        let command = match &tools.options.warp {
            Some(program) => warp_command(&program.canonicalize()?, server, case),
            None => curl_command(server, case, u32::MAX),
        };
        measure(tools, server, case, command)
    };
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for pair in 0..tools.options.pairs.unwrap_or(DEFAULT_PAIRS).max(2) {
        // MinIO keeps replaced objects for minutes, so one server for all pairs would fill the memory.
        let server = &start_server(has_tls)?;
        if tools.options.warp.is_none() {
            upload_objects_for_curl(tools, server, case)?;
        }
        if pair % 2 == 0 {
            ours.push(measure_iogauge(server)?);
            theirs.push(measure_baseline(server)?);
        } else {
            theirs.push(measure_baseline(server)?);
            ours.push(measure_iogauge(server)?);
        }
    }

    let both = |figure: fn(&Measurement) -> f64| {
        [&ours, &theirs].map(|runs| Vec::from_iter(runs.iter().map(figure)))
    };
    let compared = |figure: fn(&Measurement) -> f64, show: fn(f64) -> String| -> Result<String> {
        let [ours, theirs] = both(figure);
        let ratio = Ratio::of_pairs(&ours, &theirs)?;
        Ok(format!("{} | {} | {ratio}", show(median(&ours)), show(median(&theirs))))
    };
    let memory = both(|run| run.peak_memory_bytes).map(|bytes| show_bytes(median(&bytes) as u64));
    let remark = if has_tls { ", TLS" } else { "" };
    println!(
        "| {} {}s{remark} | {} | {} | {} |",
        show_bytes(case.object_bytes),
        case.kind(),
        compared(|run| run.objects_per_s, show_number)?,
        compared(|run| run.cpu_ns_per_object, show_ns)?,
        memory.join(" | ")
    );
    Ok(())
}

fn print_memory_table(tools: &Tools<'_>) -> Result<()> {
    println!("\n| Reads and writes, 2 at once | Peak resident memory |\n|---|---|");
    for object_bytes in [4 * KIB, 10 * MIB, 100 * MIB, GIB] {
        let flags = format!(
            "--tree read:50,write:50 --file-size {object_bytes} --files 4 --depth 2 --duration {}",
            if object_bytes == GIB { 12 } else { 2 }
        );
        let server = start_server(false)?;
        let mut command = iogauge_command(tools, &server, &flags);
        let peak_bytes = run_for_peak_memory(command.stdout(Stdio::null()).stderr(Stdio::null()))?;
        println!("| Objects of {} | {} |", show_bytes(object_bytes), show_bytes(peak_bytes));
    }
    Ok(())
}

fn iogauge_command(tools: &Tools<'_>, server: &ObjectServer, flags: &str) -> Command {
    let mut command = server.command(&tools.iogauge);
    command.args(["run", TARGET, "--json", "--results", "results", "--warmup", "0"]);
    command.args(flags.split_whitespace()).current_dir(tools.dir.path());
    if server.ca_file().exists() {
        command.env("AWS_CA_BUNDLE", server.ca_file());
    }
    command
}

/// Like iogauge, warp is told not to hash what it uploads.
fn warp_command(program: &Path, server: &ObjectServer, case: Case) -> Command {
    let endpoint = server.endpoint();
    let (scheme, host) = endpoint.split_once("://").unwrap_or_default();
    let mut command = server.command(program);
    if case.writes {
        command.arg("put");
    } else {
        command.args(["get", "--objects", &OBJECT_COUNT.to_string()]);
    }
    command.args(["--host", host, "--region", REGION, "--bucket", BASELINE_BUCKET]);
    command.args(["--obj.size", &case.object_bytes.to_string(), "--duration", "1m"]);
    command.args(["--concurrent", &CONCURRENT_REQUESTS.to_string()]);
    command.args(["--disable-sha256-payload", "--quiet"]);
    command.env("WARP_ACCESS_KEY", ACCESS_KEY).env("WARP_SECRET_KEY", SECRET_KEY);
    if scheme == "https" {
        command.arg("--tls").env("SSL_CERT_FILE", server.ca_file());
    }
    command
}

/// Goes through all objects `round_count` times. curl removes `N/..` from a path, so that range
/// only repeats the objects.
fn curl_command(server: &ObjectServer, case: Case, round_count: u32) -> Command {
    let mut command = server.curl();
    command.args(["--parallel", "--parallel-immediate", "--http1.1", "--fail", "--fail-early"]);
    command.args(["--parallel-max", &CONCURRENT_REQUESTS.to_string(), "--no-progress-meter"]);
    if case.writes {
        // With `--upload-file`, even a small object would first wait for a reply of 100 Continue.
        command.args(["--request", "PUT", "--data-binary", &format!("@{UPLOAD_FILE}")]);
        command.args(["--header", "content-type: application/octet-stream"]);
    }
    let objects = format!("{BASELINE_BUCKET}/[1-{round_count}]/../object-[1-{OBJECT_COUNT}]");
    command.arg(format!("{}/{objects}", server.endpoint()));
    command
}

fn upload_objects_for_curl(tools: &Tools<'_>, server: &ObjectServer, case: Case) -> Result<()> {
    tools.write_random_file(UPLOAD_FILE, case.object_bytes)?;
    let mut upload = curl_command(server, Case { writes: true, ..case }, 1);
    ensure!(upload.current_dir(tools.dir.path()).status()?.success(), "curl cannot upload");
    Ok(())
}

fn measure(
    tools: &Tools<'_>,
    server: &ObjectServer,
    case: Case,
    mut command: Command,
) -> Result<Measurement> {
    let log_path = tools.dir.path().join("client.log");
    command
        .current_dir(tools.dir.path())
        .stdout(Stdio::null())
        .stderr(fs::File::create(&log_path)?);
    let count_before = server.minio_request_count(case.counted_requests())?;
    let mut client = command.spawn()?;
    let window = Duration::from_secs(tools.options.seconds.into());
    let measurement = measure_window(server, case, &mut client, count_before, window);
    if client.try_wait()?.is_none() {
        // This signal lets iogauge delete its objects.
        run_tool("kill", ["-TERM", &client.id().to_string()])?;
    }
    client.wait()?;
    measurement.with_context(|| fs::read_to_string(log_path).unwrap_or_default())
}

fn measure_window(
    server: &ObjectServer,
    case: Case,
    client: &mut Child,
    count_before: u64,
    window: Duration,
) -> Result<Measurement> {
    let count_objects = || server.minio_request_count(case.counted_requests());
    // The first writes may only be those that prepare the objects.
    let first_measured_count = count_before + u64::from(OBJECT_COUNT) + 8;
    let launched_at = Instant::now();
    while count_objects()? < first_measured_count {
        ensure!(client.try_wait()?.is_none(), "the client ended before its load began");
        ensure!(launched_at.elapsed() < START_TIMEOUT, "the client's load did not begin");
        sleep(Duration::from_millis(100));
    }
    sleep(SETTLING_TIME);

    let start_count = count_objects()?;
    let start_cpu_ns = cpu_time_ns(client.id())?;
    let start = Instant::now();
    sleep(window);
    let objects = (count_objects()? - start_count) as f64;
    let cpu_ns = cpu_time_ns(client.id())?.saturating_sub(start_cpu_ns) as f64;
    let elapsed_s = start.elapsed().as_secs_f64();
    ensure!(client.try_wait()?.is_none(), "the client ended while it was measured");
    Ok(Measurement {
        objects_per_s: objects / elapsed_s,
        cpu_ns_per_object: cpu_ns / objects,
        peak_memory_bytes: peak_memory_bytes(client.id()).context("cannot read /proc")? as f64,
    })
}

/// The CPU time of all threads that the process has now, in the kernel and outside it.
fn cpu_time_ns(process_id: u32) -> Result<u64> {
    let mut total_ns = 0;
    for thread in fs::read_dir(format!("/proc/{process_id}/task"))? {
        let Ok(times) = fs::read_to_string(thread?.path().join("schedstat")) else { continue };
        total_ns += times.split(' ').next().unwrap_or_default().parse::<u64>()?;
    }
    Ok(total_ns)
}
