//! The objectives of a result: the verdict on them all, and each at its worst.

use std::collections::BTreeSet;

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::{Objective, Status};
use iogauge_core::text::listed;
use iogauge_core::workload::{Slo, SloMetric};

use super::run_figures::iops_of;
use crate::formatting::{Estimate, FEW_SAMPLES_MARK, Quantity, optional_text};
use crate::names::{first_names, objective_subject, run_title, short_name};
use crate::page::{Answer, Figure, Page, Tone};

const MAX_NAMES_IN_ANSWER: usize = 1;
/// The large figures keep one place for the rate.
const MAX_OBJECTIVES_IN_FIGURES: usize = 3;

/// One objective of one test, in the run in which it fared worst.
#[derive(Debug)]
pub struct JudgedObjective<'a> {
    pub run: &'a Run,
    pub objective: &'a Objective,
    /// It is `None` for an objective that only a newer build understands.
    pub slo: Option<Slo>,
}

impl<'a> JudgedObjective<'a> {
    pub fn new(run: &'a Run, objective: &'a Objective) -> Self {
        // The test's own copy knows the baseline of a relative limit.
        let of_test = run.test.slo.iter().find(|slo| slo.to_string() == objective.slo);
        let slo = of_test.cloned().or_else(|| Slo::parse(&objective.slo).ok());
        JudgedObjective { run, objective, slo }
    }

    fn limit(&self) -> Option<f64> {
        let slo = self.slo.as_ref().filter(|slo| !slo.needs_baseline());
        self.objective.limit_ns.or(slo.map(Slo::limit))
    }

    /// How many times better than its limit the value is.
    pub fn headroom(&self) -> Option<f64> {
        let ratio = self.objective.value? / self.limit()?;
        Some(if self.slo.as_ref()?.is_upper_limit() { 1.0 / ratio } else { ratio })
    }

    /// The value has enough digits to show on which side of the limit it lies.
    pub fn value_text(&self) -> String {
        let (Some(value), Some(slo)) = (self.objective.value, &self.slo) else {
            return "not measured".to_owned();
        };
        let mark = if self.objective.few_samples { FEW_SAMPLES_MARK } else { "" };
        let limits = Vec::from_iter(self.limit());
        // The table of figures rounds to the same digits.
        let estimate_of_run = match slo.metric() {
            SloMetric::Iops => iops_of(self.run),
            SloMetric::MeanLatency => Estimate::mean_latency_of(self.run),
            _ => None,
        };
        let uncertainty = estimate_of_run.and_then(|estimate| estimate.uncertainty);
        let digits = |quantity| Estimate::new(quantity, value, uncertainty).text_beside(&limits);
        match slo.metric() {
            SloMetric::Iops => format!("{} IOPS", digits(Quantity::Iops)),
            // A throughput is shown in the unit of its limit.
            SloMetric::Throughput => slo.show(value),
            _ => format!("{mark}{}", digits(Quantity::Latency)),
        }
    }

    /// The value, the limit that followed from a baseline, and why it is undecided.
    pub fn evidence_text(&self) -> String {
        let Some(slo) = self.slo.as_ref().filter(|_| self.objective.value.is_some()) else {
            return self.value_text();
        };
        let doubt = if let Some(value) = self.objective.value_after_fall {
            &format!(", but it fell to {} during the run", slo.show(value))
        } else if self.objective.peaks_left_out {
            ", but the run left out peaks of the load"
        } else if self.objective.cpu_throttled {
            ", but a CPU quota throttled iogauge"
        } else if self.objective.undecided && self.run.status == Status::Failed {
            ", but the run failed"
        } else if self.objective.undecided {
            ", but not every operation could be timed in full"
        } else {
            ""
        };
        let limit =
            optional_text(self.objective.limit_ns, |ns| format!(" against {}", slo.show(ns)));
        format!("{}{limit}{doubt}", self.value_text())
    }

    fn verdict(&self) -> (Tone, &'static str) {
        match (self.objective.met, self.objective.undecided) {
            (true, _) => (Tone::Good, "met"),
            (false, true) => (Tone::Warning, "undecided"),
            (false, false) => (Tone::Bad, "MISSED"),
        }
    }

    fn figure(&self, names_run: bool) -> Figure {
        let (tone, verdict) = self.verdict();
        let subject = self.slo.as_ref().map_or("Objective".to_owned(), objective_subject);
        let value = self.value_text();
        let value = if subject == "IOPS" { value.trim_end_matches(" IOPS") } else { &value };
        let label = if names_run {
            format!("{subject} in {}", short_name(&run_title(self.run)))
        } else {
            subject
        };
        // A failed check may have undone what was met, and the answer says so.
        let tone =
            if tone == Tone::Good && self.run.has_failed_check() { Tone::Plain } else { tone };
        let remark = format!("{verdict} {}", short_name(&self.objective.slo));
        Figure::new(&label, value).with_remark(&remark).with_tone(tone)
    }
}

/// Missed objectives come first and undecided ones next. Among equals, the closest comes first.
pub fn worst_objectives<'a>(runs: &[&'a Run]) -> Vec<JudgedObjective<'a>> {
    let mut all = Vec::new();
    for run in runs {
        all.extend(run.objectives.iter().map(|objective| JudgedObjective::new(run, objective)));
    }
    let verdict = |it: &JudgedObjective<'_>| (it.objective.met, it.objective.undecided);
    let headroom = |it: &JudgedObjective<'_>| it.headroom().unwrap_or(0.0);
    all.sort_by(|a, b| verdict(a).cmp(&verdict(b)).then(headroom(a).total_cmp(&headroom(b))));
    let mut seen = BTreeSet::new();
    all.retain(|judged| seen.insert((judged.run.title(), &judged.objective.slo)));
    all
}

pub fn figures(objectives: &[JudgedObjective<'_>]) -> Vec<Figure> {
    let names_runs = objectives.iter().any(|it| it.run.title() != objectives[0].run.title());
    objectives.iter().take(MAX_OBJECTIVES_IN_FIGURES).map(|it| it.figure(names_runs)).collect()
}

/// The list is folded if the large figures have said it all.
pub fn write(page: &mut Page, objectives: &[JudgedObjective<'_>], run_count: usize) {
    for judged in objectives {
        let Some(slip) = judged.slo.as_ref().and_then(Slo::likely_slip) else { continue };
        let doubt = format!("{} means only {}", judged.objective.slo, slip.reading);
        page.answer.add_doubt(Tone::Warning, &doubt);
        page.urgent_step(&format!("{doubt}. If you meant more, write `{}`.", slip.probable_limit));
    }
    let is_told = objectives.len() <= MAX_OBJECTIVES_IN_FIGURES
        && objectives.iter().all(|judged| {
            page.has_figure_with_remark(&judged.figure(false).remark)
                && judged.evidence_text() == judged.value_text()
        });
    let section = if is_told { page.folded("Objectives") } else { page.evidence("Objectives") };
    for judged in objectives {
        let (tone, label) = judged.verdict();
        let mut text = format!("{}: {}", judged.objective.slo, judged.evidence_text());
        if run_count > 1 {
            text += &format!(" in a run of {}", run_title(judged.run));
        }
        section.item(tone, label, &text);
    }
}

/// The verdict on all the objectives of some runs. Each list names an objective once.
#[derive(Debug)]
pub enum ObjectivesVerdict<'a> {
    Missed(Vec<&'a str>),
    /// No operation completed that they apply to.
    Unmeasured(Vec<&'a str>),
    /// The mean rate meets them, and the lower rate at the end of the run does not.
    RateFell(Vec<&'a str>),
    PeaksLeftOut(Vec<&'a str>),
    CpuThrottled(Vec<&'a str>),
    /// It also holds why not every operation was timed.
    Untimed(Vec<&'a str>, &'static str),
    Met(Vec<&'a str>),
}

fn distinct_slos<'a>(runs: &[&'a Run], is_included: fn(&Objective) -> bool) -> Vec<&'a str> {
    let objectives = runs.iter().flat_map(|run| &run.objectives);
    let slos = objectives.filter(|objective| is_included(objective)).map(|it| it.slo.as_str());
    Vec::from_iter(BTreeSet::from_iter(slos))
}

fn cause_of_untimed_operations(runs: &[&Run]) -> &'static str {
    let is_undecided = |run: &&&Run| run.objectives.iter().any(|objective| objective.undecided);
    match runs.iter().find(is_undecided) {
        Some(run) if run.status == Status::Failed => "the run failed",
        Some(run) if run.ops.requests.is_some_and(|requests| requests.missing > 0) => {
            "some did not find their object"
        }
        Some(run) if !run.suspensions.is_empty() => "iogauge was paused during the run",
        Some(run) if run.status == Status::Interrupted => "the run was cut short",
        _ => "some failed, were still waiting at the end, or were left to a long final flush",
    }
}

/// Names the test that missed, if there are several tests and only one of them did.
fn place_of_misses(runs: &[&Run]) -> String {
    let missing = runs.iter().filter(|run| run.has_missed_objective());
    let titles = Vec::from_iter(BTreeSet::from_iter(missing.map(|run| run_title(run))));
    match &titles[..] {
        [title] if runs.iter().any(|run| run_title(run) != *title) => {
            format!(" in {}", short_name(title))
        }
        _ => String::new(),
    }
}

/// `capacity` searches one test, for the highest load within a limit on its latency.
fn suits_capacity_search(runs: &[&Run]) -> bool {
    runs.iter().all(|run| {
        run.name == runs[0].name
            && run.status == Status::Complete
            && run.test.slo.iter().any(Slo::is_upper_limit)
    })
}

/// For example, `the objective p99<5ms`. More than `max_count` are only counted.
fn named(slos: &[&str], max_count: usize) -> String {
    if slos.len() > max_count {
        return format!("{} objectives", slos.len());
    }
    let plural = if slos.len() > 1 { "s" } else { "" };
    format!("the objective{plural} {}", first_names(slos, max_count))
}

fn all_of(slos: &[&str]) -> String {
    match slos.len() {
        1 => named(slos, 1),
        2 => "both objectives".to_owned(),
        count => format!("all {count} objectives"),
    }
}

impl<'a> ObjectivesVerdict<'a> {
    /// Returns `None` if the runs have no objectives.
    pub fn of(runs: &[&'a Run]) -> Option<Self> {
        let missed = distinct_slos(runs, |it| !it.met && !it.undecided && it.value.is_some());
        let unmeasured = distinct_slos(runs, |objective| objective.value.is_none());
        let undecided = distinct_slos(runs, |objective| objective.undecided);
        let fallen = distinct_slos(runs, |objective| objective.value_after_fall.is_some());
        let all = distinct_slos(runs, |_| true);
        Some(if all.is_empty() {
            return None;
        } else if !missed.is_empty() {
            Self::Missed(missed)
        } else if !unmeasured.is_empty() {
            Self::Unmeasured(unmeasured)
        } else if !fallen.is_empty() {
            Self::RateFell(fallen)
        } else if runs.iter().flat_map(|run| &run.objectives).any(|it| it.peaks_left_out) {
            Self::PeaksLeftOut(undecided)
        } else if runs.iter().flat_map(|run| &run.objectives).any(|it| it.cpu_throttled) {
            Self::CpuThrottled(undecided)
        } else if !undecided.is_empty() {
            Self::Untimed(undecided, cause_of_untimed_operations(runs))
        } else {
            Self::Met(all)
        })
    }

    /// The verdict without its reason, with at most `max_names` objectives named.
    fn claim(&self, max_names: usize) -> String {
        match self {
            Self::Missed(slos) => format!("The storage missed {}", named(slos, max_names)),
            Self::Unmeasured(slos) => format!(
                "The run has no completed operation that {} applies to, so it counts as missed",
                first_names(slos, max_names)
            ),
            Self::RateFell(slos)
            | Self::PeaksLeftOut(slos)
            | Self::CpuThrottled(slos)
            | Self::Untimed(slos, _) => {
                format!("Whether the storage meets {} is undecided", first_names(slos, max_names))
            }
            Self::Met(slos) => format!("The storage met {}", all_of(slos)),
        }
    }

    pub fn answer(&self, runs: &[&Run]) -> Answer {
        let claim = self.claim(MAX_NAMES_IN_ANSWER);
        let has_enough_samples = distinct_slos(runs, |objective| objective.few_samples).is_empty();
        match self {
            Self::Missed(_) => Answer::new(Tone::Bad, &(claim + &place_of_misses(runs))),
            Self::Unmeasured(_) => Answer::new(Tone::Bad, &claim),
            Self::RateFell(_) => {
                Answer::new(Tone::Warning, &(claim + ", because the speed fell below it"))
            }
            Self::PeaksLeftOut(_) | Self::CpuThrottled(_) | Self::Untimed(..) => {
                Answer::new(Tone::Warning, &claim)
            }
            // A failed check means that the figures may not be those of the storage.
            Self::Met(slos) if runs.iter().any(|run| run.has_failed_check()) => {
                Answer::new(Tone::Good, &format!("The run met {}", all_of(slos)))
            }
            Self::Met(_) if has_enough_samples => Answer::new(Tone::Good, &claim),
            Self::Met(_) => Answer::new(Tone::Good, &claim)
                .but(Tone::Plain, "too few operations were timed to be sure"),
        }
    }

    /// The verdict with its reason.
    pub fn sentence(&self) -> String {
        let claim = self.claim(usize::MAX);
        match self {
            Self::RateFell(_) => {
                format!(
                    "{claim}, because the mean meets it and the lower rate at the end does not."
                )
            }
            Self::PeaksLeftOut(_) => {
                format!("{claim}, because the run was too short for the peaks of the load.")
            }
            Self::CpuThrottled(_) => format!("{claim}, because a CPU quota throttled iogauge."),
            Self::Untimed(_, cause) => {
                format!("{claim}, because not every operation could be timed in full: {cause}.")
            }
            _ => format!("{claim}."),
        }
    }

    pub fn write_advice(&self, page: &mut Page, runs: &[&Run]) {
        match self {
            Self::Missed(_) if !suits_capacity_search(runs) => {
                page.next_step("Repeat the test. If it misses again, this storage is too slow for that objective.");
            }
            Self::Met(_) if !suits_capacity_search(runs) => page.next_step(
                "Keep this result, so that `iogauge compare` can set a later one against it.",
            ),
            Self::Missed(_) => page.next_step(
                "To find the highest load that does meet the objectives, give the same flags to \
                 `iogauge capacity`.",
            ),
            Self::Unmeasured(slos) => page.next_step(&format!(
                "Make sure that the load has the operations that {} names, or run for longer.",
                listed(slos)
            )),
            Self::PeaksLeftOut(_) | Self::Untimed(..) => {
                page.alert(Tone::Warning, "undecided", &self.sentence());
                page.next_step("To decide it, run the test again with a longer `--duration`.");
            }
            Self::RateFell(_) => {
                page.alert(Tone::Warning, "undecided", &self.sentence());
                page.next_step(
                    "To judge the speed that lasts, run the test again, and let its warm-up outlast \
                     the fall: set a longer `--warmup`, or longer rounds for `--steady-state`.",
                );
            }
            Self::CpuThrottled(_) => {
                page.alert(Tone::Warning, "undecided", &self.sentence());
                page.next_step("To decide it, raise the CPU quota. In pods, `--pod-cpus` sets it.");
            }
            Self::Met(_) => page.next_step(
                "To learn how much more load would meet the objectives too, give the same flags to \
                 `iogauge capacity`.",
            ),
        }
    }
}
