//! The lines that describe the load of a test, and what an application used.

use iogauge_core::judge::{MeasuredLoad, Run};
use iogauge_core::schema::v1::result::{CommandFigures, DatabaseFigures};
use iogauge_core::text::{counted, listed};
use iogauge_core::units::{show_bytes, show_ns, show_number};
use iogauge_core::workload::{Load, Test};

use crate::formatting::optional_text;
use crate::page::Section;

/// What goes before each line about a test. The test is named only if the page has several.
pub fn test_prefix(test_name: &str, test_count: usize) -> String {
    if test_count > 1 { format!("{test_name}: ") } else { String::new() }
}

/// One line for an application, or one for each stream.
pub fn write_load(section: &mut Section, test: &Test, prefix: &str) {
    let Load::Streams(streams) = &test.load else {
        section.fact("Load", &format!("{prefix}{}", test.load.describe()));
        return;
    };
    for stream in streams {
        let stream_prefix =
            if streams.len() > 1 { format!("{}: ", stream.name) } else { String::new() };
        let size = optional_text(stream.working_set.size_bytes, |bytes| {
            format!(", over {}", show_bytes(bytes))
        });
        section.fact("Load", &format!("{prefix}{stream_prefix}{}{size}", stream.describe()));
    }
}

/// What the database server did, or what one execution of the command used.
pub fn write_application_figures(section: &mut Section, run: &Run, prefix: &str) {
    match run.measured_load() {
        MeasuredLoad::Database { figures: Some(figures), .. } => {
            let facts = server_facts(figures);
            if !facts.is_empty() {
                section.fact("Server", &format!("{prefix}{}", listed(&facts)));
            }
        }
        MeasuredLoad::Command { figures: Some(figures), .. } => {
            let facts = execution_facts(figures);
            if !facts.is_empty() {
                section.fact("Usage", &format!("{prefix}{} for each execution", listed(&facts)));
            }
        }
        _ => {}
    }
}

fn server_facts(figures: &DatabaseFigures) -> Vec<String> {
    let facts = [
        figures
            .transactional_iops
            .map(|iops| format!("{} pages read and written a second", show_number(iops))),
        figures.read_mean_ns.map(|ns| format!("{} for a read", show_ns(ns))),
        figures.log_write_mean_ns.map(|ns| format!("{} for a log write", show_ns(ns))),
        figures.cache_hit_pct.map(|pct| format!("{pct:.1}% cache hits")),
        figures.checkpoints.map(|count| counted(count as u64, "checkpoint")),
    ];
    facts.into_iter().flatten().collect()
}

fn execution_facts(figures: &CommandFigures) -> Vec<String> {
    let facts = [
        figures.cpu_ns.map(|ns| format!("{} of CPU time", show_ns(ns))),
        figures.context_switches.map(|count| format!("{} context switches", show_number(count))),
        figures.read_bytes.map(|bytes| format!("{} read", show_bytes(bytes as u64))),
        figures.write_bytes.map(|bytes| format!("{} written", show_bytes(bytes as u64))),
    ];
    facts.into_iter().flatten().collect()
}
