//! The page of a dry run: what a command would do.

use std::collections::HashSet;

use iogauge_core::runner::{Plan, PlannedTarget};
use iogauge_core::schema::v1::environment::TargetKind;
use iogauge_core::text::{counted, printable};
use iogauge_core::units::{TimeRange, grouped, show_bytes, show_time_range};
use iogauge_core::workload::Test;
use iogauge_study::PlanDocument;

use super::cost::write_test_cost;
use super::load::{test_prefix, write_load};
use super::machine::describe_target;
use crate::page::{Page, Tone};

const MAX_SHOWN_LOADS: usize = 20;

pub fn write(page: &mut Page, document: &PlanDocument) {
    let plan = &document.plan;
    page.set_title("Plan of a storage test", "");
    page.conclusion(Tone::Plain, &conclusion(document));
    for planned in &plan.targets {
        write_target(page, planned);
    }
    write_loads(page, plan);
    if plan.buffer_bytes > 0 {
        page.fact("Memory", &format!("{} of I/O buffers", show_bytes(plan.buffer_bytes)));
    }
    let commands: Vec<String> =
        plan.commands.iter().map(|command| format!("$ {}", printable(command))).collect();
    page.listing("", &commands.join("\n"));
    if let Some(cost) = &document.cost {
        write_test_cost(page, cost);
    }
    page.notes(&plan.notes);
    super::pods::write_manifests(page, &plan.manifests);
}

fn conclusion(document: &PlanDocument) -> String {
    let plan = &document.plan;
    let runs = match document.runs {
        Some(run_count) => counted(run_count, "run"),
        None => "The search".to_owned(),
    };
    let (min_s, max_s) = document.time_s;
    let time = show_time_range(TimeRange { min_s, max_s });
    let precondition_passes = plan.tests.iter().map(|test| test.precondition).max().unwrap_or(0);
    let preparation = if precondition_passes > 0 {
        format!(
            ", after overwriting the working set {}",
            counted(precondition_passes.into(), "time")
        )
    } else if plan.targets.iter().any(|planned| planned.files > 0) {
        ", after writing the test files".to_owned()
    } else {
        String::new()
    };
    let mut text = format!("Dry run: nothing was touched. {runs} would take {time}{preparation}.");
    if plan.tests.iter().any(Test::has_unknown_duration) {
        text += " That time is only an estimate, because a test ends after an amount of I/O.";
    }
    text
}

fn write_target(page: &mut Page, planned: &PlannedTarget) {
    let target = describe_target(&planned.target);
    match planned.target.kind {
        TargetKind::None => {}
        TargetKind::Directory => {
            page.fact("Target", &format!("{target}; {}", describe_new_files(planned)));
        }
        TargetKind::File | TargetKind::Device if planned.overwrites => {
            page.item(Tone::Bad, "Target", &format!("{target}; WILL BE OVERWRITTEN"));
        }
        TargetKind::File | TargetKind::Device => {
            page.fact("Target", &format!("{target}; is only read"));
        }
    }
}

fn describe_new_files(planned: &PlannedTarget) -> String {
    let size = show_bytes(planned.file_bytes);
    if planned.files > 0 {
        format!(
            "gets a subdirectory with {}, with a total size of {size} ({} bytes)",
            counted(planned.files, "file"),
            grouped(planned.file_bytes)
        )
    } else if planned.file_bytes > 0 {
        format!("gets a subdirectory of about {size}")
    } else {
        "gets no new files".to_owned()
    }
}

fn write_loads(page: &mut Page, plan: &Plan) {
    let mut seen = HashSet::new();
    let mut distinct_tests: Vec<&Test> = Vec::new();
    for test in &plan.tests {
        if seen.insert((&test.name, test.fingerprint())) {
            distinct_tests.push(test);
        }
    }
    for test in distinct_tests.iter().take(MAX_SHOWN_LOADS) {
        write_load(page, test, &test_prefix(&test.name, distinct_tests.len()));
    }
    if distinct_tests.len() > MAX_SHOWN_LOADS {
        page.fact("Load", &format!("and {} more", distinct_tests.len() - MAX_SHOWN_LOADS));
    }
}
