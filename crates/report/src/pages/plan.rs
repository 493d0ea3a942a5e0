//! The page of a dry run: what a command would do.

use std::collections::HashSet;

use iogauge_core::runner::{Plan, PlannedTarget};
use iogauge_core::schema::v1::bucket::PlannedRequests;
use iogauge_core::schema::v1::environment::TargetKind;
use iogauge_core::text::{counted, listed, printable};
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
        TargetKind::Bucket => write_bucket(page, planned, &target),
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

fn write_bucket(page: &mut Page, planned: &PlannedTarget, target: &str) {
    let objects = counted(planned.files, "object");
    let size = show_bytes(planned.file_bytes);
    page.fact("Target", &format!("{target}; gets a new prefix with up to {objects}, or {size}"));
    let Some(requests) = &planned.requests else { return };
    page.fact("Preparation", &describe_requests(&requests.preparation));
    if requests.load.request_count() > 0 {
        page.fact("Runs", &describe_requests(&requests.load));
    }
    page.fact("Clean-up", &describe_requests(&requests.clean_up));
    let total = describe_requests(&requests.total());
    let unknown = if requests.is_search {
        "the runs of the search, whose rates depend on the speed of the store".to_owned()
    } else if !requests.unknown_streams.is_empty() {
        format!(
            "the load of {}, which depends on the speed of the store; a `rate` or a number of \
             `operations` without a warm-up would fix it",
            listed(&requests.unknown_streams)
        )
    } else {
        page.fact("Requests", &format!("about {total}; retries come on top"));
        return;
    };
    page.fact("Requests", &format!("at least {total}"));
    page.item(Tone::Warning, "Not counted", &unknown);
}

fn describe_requests(requests: &PlannedRequests) -> String {
    let used_kinds = requests.kinds().into_iter().filter(|(_, count)| *count > 0);
    let kinds: Vec<String> =
        used_kinds.map(|(name, count)| format!("{} {name}", grouped(count))).collect();
    let mut text =
        format!("{} ({})", counted(requests.request_count(), "request"), kinds.join(", "));
    for (bytes, verb) in [(requests.upload_bytes, "sent"), (requests.download_bytes, "received")] {
        if bytes > 0 {
            text += &format!(", {} {verb}", show_bytes(bytes));
        }
    }
    text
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
