//! A plan as text.

use std::collections::HashSet;

use iogauge_core::environment::{Target, TargetKind};
use iogauge_core::runner::PlanDocument;
use iogauge_core::text::{counted, printable};
use iogauge_core::units::{grouped, show_bytes, show_time_range};
use iogauge_core::workload::Test;

use crate::page::{Page, Tone};

pub fn write(page: &mut Page, document: &PlanDocument) {
    const LOADS_SHOWN: usize = 20;
    let plan = &document.plan;
    page.name("Plan of a storage test", "");
    let (time, runs) = (
        show_time_range(document.time_s),
        document.runs.map_or("The search".to_owned(), |runs| counted(runs, "run")),
    );
    let preparing = match plan.tests.iter().map(|test| test.precondition).max() {
        Some(passes @ 1..) => {
            format!(", after writing the working set over {}", counted(passes.into(), "time"))
        }
        _ if plan.targets.iter().any(|planned| planned.files > 0) => {
            ", after writing the test files".to_owned()
        }
        _ => String::new(),
    };
    page.conclusion(
        Tone::Plain,
        &format!("Dry run: nothing was touched. {runs} would take {time}{preparing}."),
    );

    for planned in &plan.targets {
        let bytes =
            format!("{} ({} bytes)", show_bytes(planned.file_bytes), grouped(planned.file_bytes));
        let (tone, action) = match planned.target.kind {
            TargetKind::None => continue,
            TargetKind::Directory if planned.file_bytes + planned.files == 0 => {
                (Tone::Dim, "gets no new files".to_owned())
            }
            TargetKind::Directory if planned.files == 0 => (
                Tone::Dim,
                format!("gets a subdirectory of about {}", show_bytes(planned.file_bytes)),
            ),
            TargetKind::Directory => (
                Tone::Dim,
                format!(
                    "gets a subdirectory with {} of {bytes} in all",
                    counted(planned.files, "file")
                ),
            ),
            _ if planned.overwrites => (Tone::Red, "WILL BE OVERWRITTEN".to_owned()),
            _ => (Tone::Dim, "is only read".to_owned()),
        };
        page.item(tone, "Target", &format!("{}; {action}", target_line(&planned.target)));
    }
    let mut seen = HashSet::new();
    let tests = Vec::from_iter(
        plan.tests.iter().filter(|test| seen.insert((&test.name, test.fingerprint()))),
    );
    tests.iter().take(LOADS_SHOWN).for_each(|test| load_lines(page, test, tests.len() > 1));
    if tests.len() > LOADS_SHOWN {
        page.item(Tone::Dim, "Load", &format!("and {} more", tests.len() - LOADS_SHOWN));
    }
    if plan.buffer_bytes > 0 {
        page.item(
            Tone::Dim,
            "Memory",
            &format!("{} of I/O buffers", show_bytes(plan.buffer_bytes)),
        );
    }
    page.listing(
        "",
        &String::from_iter(
            plan.commands.iter().map(|command| format!("$ {}\n", printable(command))),
        ),
    );
    document.cost.iter().for_each(|cost| super::cost::of_test(page, cost));
    plan.notes.iter().for_each(|note| page.item(Tone::Dim, "Note", note));
}

pub fn target_line(target: &Target) -> String {
    let size = show_bytes(target.size_bytes);
    let what = match target.kind {
        TargetKind::None => return "none".to_owned(),
        TargetKind::Directory => format!("directory, {}, {size} free", target.storage()),
        TargetKind::File => format!("file of {size}, {}", target.storage()),
        TargetKind::Device => format!("{}, {size}", target.storage()),
    };
    let roles = if target.roles.is_empty() {
        String::new()
    } else {
        format!(", as {}", target.roles.join(" and "))
    };
    format!("{} ({what}){roles}", target.path)
}

pub fn load_lines(page: &mut Page, test: &Test, with_name: bool) {
    if let Some(app) = &test.app {
        page.item(
            Tone::Dim,
            "Load",
            &if with_name { format!("{}: {}", test.name, app.describe()) } else { app.describe() },
        );
    }
    for stream in &test.streams {
        let names =
            [with_name.then_some(&test.name), (test.streams.len() > 1).then_some(&stream.name)];
        let names: String = names.into_iter().flatten().map(|name| format!("{name}: ")).collect();
        let size = stream.size_bytes.map(|bytes| format!(", over {}", show_bytes(bytes)));
        page.item(
            Tone::Dim,
            "Load",
            &format!("{names}{}{}", stream.describe(), size.unwrap_or_default()),
        );
    }
}
