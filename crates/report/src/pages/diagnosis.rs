//! The page of `diagnose`: whether it is the storage, the causes, and the evidence.

use iogauge_core::schema::v1::OpKind;
use iogauge_core::units::{
    grouped, show_bytes, show_ns, show_number, show_seconds, show_throughput,
};
use iogauge_study::diagnose::{
    ApplicationTime, Basis, Diagnosis, DiagnosisVerdict, SlowPeriod, TraceFigures,
};

use crate::charts;
use crate::formatting::optional_text;
use crate::names::short_name;
use crate::page::{Answer, DetailLevel, Figure, Page, Section, Tone};

pub fn page(diagnosis: &Diagnosis, detail: DetailLevel) -> Page {
    let origin = [
        diagnosis.hostname.clone(),
        diagnosis.started.as_ref().map(|time| format!("from {}", time.replace('T', " "))),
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

/// What the application's threads can be doing, with the mean number of threads that were.
pub fn thread_states(application: &ApplicationTime) -> [(&'static str, f64); 6] {
    [
        ("Running", application.running_threads),
        ("Waiting for a CPU", application.cpu_waiting_threads),
        ("Waiting for a file", application.storage_waiting_threads),
        ("Waiting for async I/O", application.async_waiting_threads),
        ("Blocked", application.blocked_threads),
        ("Asleep", application.sleeping_threads),
    ]
}

/// For example, `2026-03-04 02:20:00 to 02:40:00`.
pub fn period_text(period: &SlowPeriod) -> String {
    let day = period.start.split_inclusive('T').next().unwrap_or_default();
    let end = period.end.strip_prefix(day).unwrap_or(&period.end);
    format!("{} to {end}", period.start).replace('T', " ")
}

/// Those of the slowest period of a log, or else of the storage that had the most in flight.
fn figures(diagnosis: &Diagnosis) -> Vec<Figure> {
    let by = |a: Option<f64>, b: Option<f64>| a.unwrap_or(0.0).total_cmp(&b.unwrap_or(0.0));
    let period = diagnosis.periods.iter().max_by(|a, b| by(a.mean_latency_ns, b.mean_latency_ns));
    let storage =
        diagnosis.storage.iter().max_by(|a, b| by(a.depth, b.depth).then(by(a.iops, b.iops)));
    let (place, latency_ns, iops, depth) = match (period, storage) {
        (Some(it), _) => {
            (format!("{} at its slowest", it.device), it.mean_latency_ns, it.iops, it.depth)
        }
        (None, Some(it)) => (it.device.clone(), it.mean_latency_ns, it.iops, it.depth),
        (None, None) => (String::new(), None, None, None),
    };
    let place = short_name(&place);
    let figure = |label, text: Option<String>| Some(Figure::new(label, &text?).with_remark(&place));
    let waiting = diagnosis.application.as_ref().map(|application| {
        let threads = format!("{:.2}", application.storage_waiting_threads);
        let remark = format!("of {}, on average", short_name(&application.process));
        Figure::new("Threads waiting for a file", &threads).with_remark(&remark)
    });
    let figures = [
        waiting,
        figure("Mean latency", latency_ns.map(show_ns)),
        figure("IOPS", iops.map(show_number)),
        figure("Requests in flight", depth.map(show_number)),
    ];
    figures.into_iter().flatten().collect()
}

/// Without rows there is no table, and the page leaves the empty section out.
fn write_table(
    section: &mut Section,
    header: &[&str],
    text_column_count: usize,
    rows: impl Iterator<Item = Vec<String>>,
) {
    let rows: Vec<Vec<String>> = rows.collect();
    if !rows.is_empty() {
        section.table(header, &rows, text_column_count);
    }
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
    write_table(page.evidence("Slow periods"), &header, 4, rows);
}

fn write_storage(page: &mut Page, diagnosis: &Diagnosis) {
    let rows = diagnosis.storage.iter().map(|storage| {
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
            optional_text(storage.mean_latency_ns, show_ns),
            optional_text(storage.read_latency_ns, show_ns),
            optional_text(storage.write_latency_ns, show_ns),
            optional_text(storage.flush_latency_ns, show_ns),
            optional_text(storage.depth, show_number),
        ]
    });
    let header =
        ["Storage", "IOPS", "Throughput", "Latency", "Read", "Write", "Flush", "In flight"];
    write_table(page.evidence("The counters"), &header, 1, rows);
}

fn write_application(page: &mut Page, application: &ApplicationTime) {
    let mut row = vec![format!("{} (pid {})", application.process, application.pid)];
    row.extend(thread_states(application).map(|(_, threads)| show_number(threads)));
    let header =
        ["Mean threads of", "Running", "CPU wait", "File wait", "Async I/O", "Blocked", "Asleep"];
    write_table(page.folded("The application's threads"), &header, 1, [row].into_iter());
}

fn write_processes(page: &mut Page, diagnosis: &Diagnosis) {
    let rows = diagnosis.processes.iter().map(|process| {
        let role = if process.is_application { ", the application" } else { "" };
        vec![
            format!("{} (pid {}){role}", process.process, process.pid),
            show_throughput(process.read_bytes_per_s),
            show_throughput(process.write_bytes_per_s),
        ]
    });
    write_table(page.evidence("Who did the I/O"), &["Program", "Reads", "Writes"], 1, rows);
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
    write_table(page.evidence("Traced latency"), &header, 2, rows);

    let rows = trace.files.iter().map(|file| {
        let mut row = vec![file.process.clone(), end_of_path(&file.path)];
        row.extend([file.reads, file.writes, file.flushes].map(grouped));
        row.extend([show_bytes(file.bytes), time(file.wait_ns)]);
        row
    });
    let header = ["Program", "File", "Reads", "Writes", "Flushes", "Data", "Waited"];
    write_table(page.folded("The files"), &header, 2, rows);

    let rows = trace.slowest.iter().map(|slow| {
        let mut row = vec![op_name(slow.op), slow.process.clone().unwrap_or_default()];
        let parts =
            [slow.latency_ns, slow.throttle_ns, slow.queue_ns, slow.device_ns, slow.other_ns];
        row.extend(parts.map(|ns| if ns == 0 { "0".to_owned() } else { time(ns) }));
        row
    });
    let header = ["Slowest", "Program", "Latency", "Throttle", "Queue", "Device", "Other"];
    write_table(page.folded("The slowest operations"), &header, 2, rows);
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
