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
use crate::names::{first_names, spoken_name};
use crate::page::{Answer, DetailLevel, FIGURES_TITLE, Figure, Page, Section, Tone};

const MAX_SHOWN_LOADS: usize = 20;

pub fn page(document: &PlanDocument, detail: DetailLevel) -> Page {
    let plan = &document.plan;
    let mut page = Page::new(detail, answer(document));
    page.set_title("Plan of a storage test", "");
    let (min_s, max_s) = document.time_s;
    let time = Figure::new("Time", &show_time_range(TimeRange { min_s, max_s }));
    page.add_figure(time.with_remark(&preparation_text(plan)));
    let file_bytes: u64 = plan.targets.iter().map(|planned| planned.file_bytes).sum();
    if file_bytes > 0 {
        page.add_figure(Figure::new("Space for test files", &show_bytes(file_bytes)));
    }
    page.add_figures(requests_figure(plan));
    if plan.buffer_bytes > 0 {
        page.add_figure(Figure::new("Memory for I/O buffers", &show_bytes(plan.buffer_bytes)));
    }

    let section = page.evidence(FIGURES_TITLE);
    for planned in &plan.targets {
        write_target(section, planned);
    }
    write_loads(section, plan);
    if !plan.commands.is_empty() {
        let commands = plan.commands.iter().map(|command| format!("$ {}", printable(command)));
        section.listing("", &Vec::from_iter(commands).join("\n"));
    }
    if let Some(cost) = &document.cost {
        write_test_cost(&mut page, cost);
    }
    page.next_step("Nothing was touched. To run the test, leave out `--dry-run`.");
    page.notes(&plan.notes);
    super::pods::write_manifests(&mut page, &plan.manifests);
    page
}

fn answer(document: &PlanDocument) -> Answer {
    let plan = &document.plan;
    let runs = document.runs.map_or("the search".to_owned(), |count| counted(count, "run"));
    let (min_s, max_s) = document.time_s;
    let time = show_time_range(TimeRange { min_s, max_s });
    let claim = format!("Dry run: {runs} would take {time}");
    let overwritten = plan.targets.iter().filter(|planned| {
        planned.overwrites && matches!(planned.target.kind, TargetKind::File | TargetKind::Device)
    });
    let overwritten: Vec<&String> = overwritten.map(|planned| &planned.target.path).collect();
    let answer = if overwritten.is_empty() {
        Answer::new(Tone::Plain, &claim)
    } else {
        Answer::new(Tone::Bad, &format!("{claim} and overwrite {}", first_names(&overwritten, 2)))
    };
    if plan.tests.iter().any(Test::has_unknown_duration) {
        return answer.but(
            Tone::Plain,
            "that time is only an estimate, because a test ends after an amount of I/O",
        );
    }
    answer
}

fn preparation_text(plan: &Plan) -> String {
    let passes = plan.tests.iter().map(|test| test.precondition).max().unwrap_or(0);
    if passes > 0 {
        format!("after overwriting the working set {}", counted(passes.into(), "time"))
    } else if plan.targets.iter().any(|planned| planned.files > 0) {
        "after writing the test files".to_owned()
    } else {
        String::new()
    }
}

fn write_target(section: &mut Section, planned: &PlannedTarget) {
    let target = describe_target(&planned.target);
    match planned.target.kind {
        TargetKind::None => {}
        TargetKind::Bucket => write_bucket(section, planned, &target),
        TargetKind::Directory => {
            section.fact("Target", &format!("{target}; {}", describe_new_files(planned)));
        }
        TargetKind::File | TargetKind::Device if planned.overwrites => {
            section.item(Tone::Bad, "Target", &format!("{target}; WILL BE OVERWRITTEN"));
        }
        TargetKind::File | TargetKind::Device => {
            section.fact("Target", &format!("{target}; is only read"));
        }
    }
}

/// A provider bills by the request.
fn requests_figure(plan: &Plan) -> Option<Figure> {
    let buckets = Vec::from_iter(plan.targets.iter().filter_map(|it| it.requests.as_ref()));
    buckets.first()?;
    let count: u64 = buckets.iter().map(|requests| requests.total().request_count()).sum();
    let is_whole = buckets.iter().all(|it| !it.is_search && it.unknown_streams.is_empty());
    let figure = Figure::new("Requests", &grouped(count));
    Some(if is_whole {
        figure.with_remark("without retries")
    } else {
        figure.with_remark("plus a load that cannot be counted").with_tone(Tone::Warning)
    })
}

fn write_bucket(section: &mut Section, planned: &PlannedTarget, target: &str) {
    let objects = counted(planned.files, "object");
    let size = show_bytes(planned.file_bytes);
    section.fact("Target", &format!("{target}; gets a new prefix with up to {objects}, or {size}"));
    let Some(requests) = &planned.requests else { return };
    section.fact("Preparation", &describe_requests(&requests.preparation));
    if requests.load.request_count() > 0 {
        section.fact("Runs", &describe_requests(&requests.load));
    }
    section.fact("Clean-up", &describe_requests(&requests.clean_up));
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
        section.fact("Requests", &format!("about {total}; retries come on top"));
        return;
    };
    section.fact("Requests", &format!("at least {total}"));
    section.item(Tone::Warning, "Not counted", &unknown);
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

fn write_loads(section: &mut Section, plan: &Plan) {
    let mut seen = HashSet::new();
    let mut distinct_tests: Vec<&Test> = Vec::new();
    for test in &plan.tests {
        if seen.insert((&test.name, test.fingerprint())) {
            distinct_tests.push(test);
        }
    }
    for test in distinct_tests.iter().take(MAX_SHOWN_LOADS) {
        write_load(section, test, &test_prefix(&spoken_name(&test.name), distinct_tests.len()));
    }
    if distinct_tests.len() > MAX_SHOWN_LOADS {
        section.fact("Load", &format!("and {} more", distinct_tests.len() - MAX_SHOWN_LOADS));
    }
}
