//! A plan as text.

use iogauge_core::environment::{Target, TargetKind};
use iogauge_core::runner::Plan;
use iogauge_core::text::counted;
use iogauge_core::units::{grouped, show_bytes, show_seconds};
use iogauge_core::workload::Test;

use crate::page::{Page, Style, Tone};

pub fn plan_text(plan: &Plan, style: Style) -> String {
    let mut page = Page::new(style);
    let time = match plan.time_s() {
        (least, most) if least == most => show_seconds(least),
        (least, most) => format!("{} to {}", show_seconds(least), show_seconds(most)),
    };
    let runs = counted(plan.tests.iter().map(|test| u64::from(test.repeat)).sum(), "run");
    let preparing = if plan.targets.iter().any(|planned| planned.files > 0) {
        ", after writing the test files"
    } else {
        ""
    };
    page.paragraph(
        Tone::Bold,
        &format!("Dry run: nothing was touched. {runs} would take {time}{preparing}."),
    );
    page.gap();
    for planned in &plan.targets {
        let bytes =
            format!("{} ({} bytes)", show_bytes(planned.file_bytes), grouped(planned.file_bytes));
        let (tone, action) = match planned.target.kind {
            TargetKind::None => continue,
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
    for test in &plan.tests {
        load_lines(&mut page, test, plan.tests.len() > 1);
    }
    page.item(Tone::Dim, "Memory", &format!("{} of I/O buffers", show_bytes(plan.buffer_bytes)));
    plan.notes.iter().for_each(|note| page.item(Tone::Dim, "Note", note));
    page.finish()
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
