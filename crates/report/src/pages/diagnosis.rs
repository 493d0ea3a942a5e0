//! The page of `diagnose`: whether it is the storage, the causes, and the evidence.

use iogauge_core::schema::v1::OpKind;
use iogauge_core::units::{
    grouped, show_bytes, show_ns, show_number, show_seconds, show_throughput,
};
use iogauge_study::diagnose::{
    ApplicationTime, Basis, CauseId, Diagnosis, DiagnosisVerdict, StorageFigures, TraceFigures,
};

use crate::charts;
use crate::formatting::{optional_text, shortened, utc_time};
use crate::names::short_name;
use crate::page::{Answer, DetailLevel, Figure, Page, Tone};

pub fn page(diagnosis: &Diagnosis, detail: DetailLevel) -> Page {
    let origin = [
        diagnosis.hostname.clone(),
        diagnosis.started.as_ref().map(|time| format!("from {}", start_text(time))),
        diagnosis.duration_s.map(|duration_s| format!("for {}", show_seconds(duration_s))),
    ];
    let (tone, cause_label) = match diagnosis.verdict {
        DiagnosisVerdict::Storage => (Tone::Bad, "Cause"),
        DiagnosisVerdict::NotStorage => (Tone::Good, "Seen"),
        DiagnosisVerdict::Unknown => (Tone::Warning, "Suspect"),
    };
    let mut page = Page::new(detail, Answer::from_sentence(tone, &diagnosis.summary));
    if diagnosis.verdict == DiagnosisVerdict::NotStorage && diagnosis.basis == Basis::Log {
        page.answer.add_doubt(Tone::Plain, "a log cannot show a short stall");
    }
    page.set_title("Diagnosis", &origin.into_iter().flatten().collect::<Vec<_>>().join(", "));
    page.add_figures(figures(diagnosis));
    page.set_chart(charts::diagnosis::chart(diagnosis));
    page.next_step(&diagnosis.next_step);
    for cause in &diagnosis.causes {
        match diagnosis.verdict {
            DiagnosisVerdict::NotStorage => page.note(&cause.message),
            _ => page.alert(tone, cause_label, &cause.message),
        }
    }
    page.notes(&diagnosis.notes);

    write_periods(&mut page, diagnosis);
    write_storage(&mut page, diagnosis);
    if let Some(application) = &diagnosis.application {
        write_application(&mut page, application);
    }
    write_processes(&mut page, diagnosis);
    if let Some(trace) = &diagnosis.trace {
        write_trace(&mut page, trace);
    }
    let machine = describe_machine(diagnosis);
    if !machine.is_empty() {
        page.folded("The machine").fact("Machine", &machine);
    }
    page
}

/// The times of a log have no zone.
fn start_text(time: &str) -> String {
    if time.ends_with('Z') { format!("{} UTC", utc_time(time)) } else { time.replace('T', " ") }
}

/// Something that the application's threads can be doing.
#[derive(Debug, Clone, Copy)]
pub struct ThreadState {
    pub name: &'static str,
    /// The mean number of threads that were in this state.
    pub threads: f64,
    pub may_be_storage: bool,
}

/// The last of them is that of the sleeping threads.
pub fn thread_states(application: &ApplicationTime) -> [ThreadState; 6] {
    [
        ("Running", application.running_threads, false),
        ("Waiting for a CPU", application.cpu_waiting_threads, false),
        ("Waiting for a file", application.storage_waiting_threads, true),
        ("Waiting for async I/O", application.async_waiting_threads, true),
        ("Blocked", application.blocked_threads, true),
        ("Asleep", application.sleeping_threads, false),
    ]
    .map(|(name, threads, may_be_storage)| ThreadState { name, threads, may_be_storage })
}

/// The name of an encrypted volume holds a whole UUID, which leaves no room in a label.
pub fn device_label(device: &str) -> String {
    const MAX_CHARS: usize = 20;
    shortened(device, MAX_CHARS)
}

/// Those of the slowest period of a log, or else of the storage that is to blame, or of the busiest.
fn figures(diagnosis: &Diagnosis) -> Vec<Figure> {
    let by = |a: Option<f64>, b: Option<f64>| a.unwrap_or(0.0).total_cmp(&b.unwrap_or(0.0));
    let period = diagnosis.periods.iter().max_by(|a, b| by(a.mean_latency_ns, b.mean_latency_ns));
    let blamed_device = diagnosis.causes.first().and_then(|cause| cause.device.as_ref());
    let blamed = diagnosis.storage.iter().find(|storage| Some(&storage.device) == blamed_device);
    let busiest =
        diagnosis.storage.iter().max_by(|a, b| by(a.depth, b.depth).then(by(a.iops, b.iops)));
    let is_elsewhere = diagnosis.causes.first().is_some_and(|it| it.id == CauseId::OtherStorage);
    let storage = blamed.or(busiest).filter(|_| !is_elsewhere);
    let (place, latency_ns, iops, depth) = match (period, storage) {
        (Some(it), _) => (
            format!("{} at its slowest", device_label(&it.device)),
            it.mean_latency_ns,
            it.iops,
            it.depth,
        ),
        (None, Some(it)) => (device_label(&it.device), it.mean_latency_ns, it.iops, it.depth),
        (None, None) => (String::new(), None, None, None),
    };
    let figure = |label, text: Option<String>| Some(Figure::new(label, &text?).with_remark(&place));
    let waiting = diagnosis.application.as_ref().map(|application| {
        let threads = format!("{:.2}", application.storage_waiting_threads);
        let remark = format!("of {}, on average", short_name(&application.process));
        Figure::new("Threads waiting for a file", &threads).with_remark(&remark)
    });
    let figures = [
        waiting,
        figure("Mean latency", latency_ns.filter(|ns| *ns > 0.0).map(show_ns)),
        figure("IOPS", iops.map(show_number)),
        figure("Requests in flight", depth.map(show_number)),
    ];
    figures.into_iter().flatten().collect()
}

fn write_periods(page: &mut Page, diagnosis: &Diagnosis) {
    let rows = diagnosis.periods.iter().map(|period| {
        vec![
            period.start.replace('T', " "),
            period.end.replace('T', " "),
            period.device.clone(),
            period.cause.to_string(),
            optional_text(period.mean_latency_ns, show_ns),
            optional_text(period.iops, show_number),
            optional_text(period.depth, show_number),
        ]
    });
    let header = ["Slow from", "Until", "Disk", "Cause", "Latency", "IOPS", "In flight"];
    page.evidence("Slow periods").table(&header, &Vec::from_iter(rows), 4);
}

/// The counters count whole milliseconds, so a few fast requests seem to take no time.
fn latency_cell(latency_ns: Option<f64>) -> String {
    optional_text(latency_ns.filter(|ns| *ns > 0.0), show_ns)
}

fn write_storage(page: &mut Page, diagnosis: &Diagnosis) {
    let is_idle = |storage: &&StorageFigures| storage.path.is_none() && storage.iops == Some(0.0);
    let rows = diagnosis.storage.iter().filter(|storage| !is_idle(storage)).map(|storage| {
        let name = match &storage.path {
            Some(path) if *path != storage.device && !path.ends_with(&storage.device) => {
                format!("{path} ({})", storage.device)
            }
            _ => storage.device.clone(),
        };
        vec![
            name,
            optional_text(storage.iops, show_number),
            optional_text(storage.bytes_per_s, show_throughput),
            latency_cell(storage.mean_latency_ns),
            latency_cell(storage.read_latency_ns),
            latency_cell(storage.write_latency_ns),
            latency_cell(storage.flush_latency_ns),
            optional_text(storage.depth, show_number),
        ]
    });
    let header =
        ["Storage", "IOPS", "Throughput", "Latency", "Read", "Write", "Flush", "In flight"];
    page.evidence("The counters").table(&header, &Vec::from_iter(rows), 1);
}

fn write_application(page: &mut Page, application: &ApplicationTime) {
    let mut row = vec![format!("{} (pid {})", application.process, application.pid)];
    row.extend(thread_states(application).map(|state| show_number(state.threads)));
    let header =
        ["Mean threads of", "Running", "CPU wait", "File wait", "Async I/O", "Blocked", "Asleep"];
    page.folded("The application's threads").table(&header, &[row], 1);
}

fn write_processes(page: &mut Page, diagnosis: &Diagnosis) {
    let rows = diagnosis.processes.iter().map(|process| {
        // The application's row is the sum of all its processes.
        let which = if process.is_application {
            "the application".to_owned()
        } else {
            format!("pid {}", process.pid)
        };
        vec![
            format!("{} ({which})", process.process),
            show_throughput(process.read_bytes_per_s),
            show_throughput(process.write_bytes_per_s),
        ]
    });
    page.evidence("Who did the I/O").table(
        &["Program", "Reads", "Writes"],
        &Vec::from_iter(rows),
        1,
    );
}

fn write_trace(page: &mut Page, trace: &TraceFigures) {
    let time = |ns: u64| show_ns(ns as f64);
    let op_name = |op: OpKind| <&str>::from(op).to_owned();

    let rows = trace.latencies.iter().map(|latency| {
        let mut row = vec![latency.layer.to_string(), op_name(latency.op), grouped(latency.count)];
        row.extend([latency.p50_ns, latency.p90_ns, latency.p99_ns, latency.max_ns].map(time));
        row
    });
    let header = ["Seen by", "Operation", "Traced", "p50", "p90", "p99", "Max"];
    page.evidence("Traced latency").table(&header, &Vec::from_iter(rows), 2);

    let rows = trace.files.iter().map(|file| {
        let mut row = vec![file.process.clone(), end_of_path(&file.path)];
        row.extend([file.reads, file.writes, file.flushes].map(grouped));
        row.extend([show_bytes(file.bytes), time(file.wait_ns)]);
        row
    });
    let header = ["Program", "File", "Reads", "Writes", "Flushes", "Data", "Waited"];
    page.folded("The files").table(&header, &Vec::from_iter(rows), 2);

    let rows = trace.slowest.iter().map(|slow| {
        let mut row = vec![op_name(slow.op), slow.process.clone().unwrap_or_default()];
        let parts =
            [slow.latency_ns, slow.throttle_ns, slow.queue_ns, slow.device_ns, slow.other_ns];
        row.extend(parts.map(|ns| if ns == 0 { "0".to_owned() } else { time(ns) }));
        row
    });
    let header = ["Slowest", "Program", "Latency", "Throttle", "Queue", "Device", "Other"];
    page.folded("The slowest operations").table(&header, &Vec::from_iter(rows), 2);
}

/// A long path would make the whole table too wide to read.
fn end_of_path(path: &str) -> String {
    const MAX_CHARS: usize = 48;
    match path.char_indices().nth_back(MAX_CHARS) {
        Some((start, _)) => format!("…{}", &path[start..]),
        None => path.to_owned(),
    }
}

fn describe_machine(diagnosis: &Diagnosis) -> String {
    let phrases = [
        ("cpu_busy_pct", "% CPU busy"),
        ("cpu_pressure_pct", "% CPU pressure"),
        ("io_pressure_pct", "% I/O pressure"),
        ("memory_pressure_pct", "% memory pressure"),
        ("swapped_in_pages_per_s", " pages a second from swap"),
    ];
    let known = phrases.into_iter().filter_map(|(name, words)| {
        Some(format!("{:.0}{words}", diagnosis.machine.get(name)?.as_f64()?))
    });
    known.collect::<Vec<_>>().join(", ")
}
