//! Compares the saved results from before a change with those from after it.

use std::collections::BTreeSet;

use iogauge_core::Refusal;
use iogauge_core::judge::Outcome;
use iogauge_core::schema::v1::comparison::{Comparison, Comparisons, Side};
use iogauge_core::schema::v1::result::{Judgement, Status, Verdict};
use iogauge_core::text::{counted, listed};

use super::advantages::advantages_of_after_side;
use super::capacities::compare_capacities;
use super::differences::{environment_differences, run_differences, search_differences};
use super::document::{conclude, empty_document, listed_briefly, withhold, withhold_approval};
use super::earlier::EarlierResults;
use super::failures::{find_failures, new_execution_failure};
use super::kinds::kinds_missing_from;
use super::old_release::has_understated_run;
use super::requests::{RequestDifference, request_differences};
use super::run_groups::{
    Measurement, RunGroup, TestPair, complete_measurements, find_group, group_by_test, pair_by_load,
};
use super::run_pair::{self, compare_runs};
use super::steps::steps_missing_from;
use super::tags::{check_keys, dividing_tags, tag_groups, tag_notes};
use crate::label_order::sort_by_labels;
use crate::metric::VerdictRule;

const MAX_TESTS_IN_REFUSAL: usize = 6;

#[derive(Debug, Clone, Copy, Default)]
pub struct ComparisonOptions<'a> {
    pub margin_pct: f64,
    /// The tags within whose values the sides are paired. If there are none, the runs are divided
    /// by the tags that vary within a side.
    pub by: &'a [String],
    /// Other results. Those that repeat a test of the before side show how much it drifts.
    pub earlier: &'a [Outcome],
}

/// The results on one side of the comparison.
struct SideResults<'a> {
    side: Side,
    outcomes: &'a [Outcome],
    groups: Vec<RunGroup<'a>>,
}

pub fn compare(
    before: &[Outcome],
    after: &[Outcome],
    options: ComparisonOptions<'_>,
) -> Result<Comparisons, Refusal> {
    let mut document = empty_document(options.margin_pct);
    let (before, after) = divide_sides(before, after, options.by, &mut document)?;
    let mut failures = find_failures(before.outcomes, after.outcomes, &document.by);
    let pairs = test_pairs(&before, &after, &document.by);
    failures.extend(pairs.iter().copied().filter_map(new_execution_failure));
    if pairs.is_empty() && failures.is_empty() {
        return Err(no_shared_test(&before, &after, &document.by));
    }

    let interval_counts = pairs
        .iter()
        .map(|&pair| if pair.before.key.is_search { 1 } else { run_pair::interval_count(pair) });
    let rule =
        VerdictRule { margin_pct: options.margin_pct, interval_count: interval_counts.sum() };
    document.differences = environment_differences(before.outcomes, after.outcomes);
    for &pair in &pairs {
        add_comparison(&mut document, pair, rule, options.earlier);
    }
    document.differences.extend(load_differences(&pairs));
    document.notes.extend(drift_notes(&document));
    document.notes.extend(shared_results_note(before.outcomes, after.outcomes));
    before.add_remarks(&after, &mut document);
    after.add_remarks(&before, &mut document);

    let failed_tests: Vec<_> =
        failures.iter().map(|failure| (failure.run.side, failure.key.clone())).collect();
    document.groups = tag_groups(&document, &before.groups, &after.groups, &failed_tests);
    document.failures = failures.into_iter().map(|failure| failure.run).collect();
    conclude(&mut document);
    if document.verdicts.verdict != Judgement::Undecided {
        document.remedy = None;
    }
    Ok(document)
}

/// Groups each side's runs, and records in the document which tags divide them.
fn divide_sides<'a>(
    before: &'a [Outcome],
    after: &'a [Outcome],
    requested_tags: &[String],
    document: &mut Comparisons,
) -> Result<(SideResults<'a>, SideResults<'a>), Refusal> {
    let before_measurements = complete_measurements(before);
    let after_measurements = complete_measurements(after);
    if requested_tags.is_empty() {
        document.by = dividing_tags(&before_measurements, &after_measurements);
        if !document.by.is_empty() {
            document.notes.push(format!(
                "The runs differ in {}, so they are compared in groups, as with --by {}.",
                listed(&document.by),
                document.by.join(",")
            ));
        }
    } else {
        // Failed runs count here, so that their failure is reported and not a missing tag.
        let [all_before, all_after] =
            [before, after].map(|side| Vec::from_iter(side.iter().flat_map(Measurement::all_in)));
        check_keys(requested_tags, &all_before, &all_after)?;
        for tag in requested_tags {
            if !document.by.contains(tag) {
                document.by.push(tag.clone());
            }
        }
    }

    let before_groups = group_by_test(&before_measurements, &document.by);
    let mut after_groups = group_by_test(&after_measurements, &document.by);
    if before.iter().chain(after).any(|outcome| outcome.study.imported_from().is_some()) {
        pair_by_load(&before_groups, &mut after_groups, &document.by);
    }
    Ok((
        SideResults { side: Side::Before, outcomes: before, groups: before_groups },
        SideResults { side: Side::After, outcomes: after, groups: after_groups },
    ))
}

fn test_pairs<'a>(
    before: &'a SideResults<'a>,
    after: &'a SideResults<'a>,
    by: &[String],
) -> Vec<TestPair<'a>> {
    let mut pairs = Vec::new();
    for before_group in &before.groups {
        if let Some(after_group) = find_group(&after.groups, &before_group.key) {
            pairs.push(TestPair { before: before_group, after: after_group });
        }
    }
    sort_by_labels(&mut pairs, by.len(), |pair, index| {
        pair.before.key.labels.get(&by[index]).map(String::as_str)
    });
    pairs
}

fn add_comparison<'a>(
    document: &mut Comparisons,
    pair: TestPair<'a>,
    rule: VerdictRule,
    other_results: &'a [Outcome],
) {
    let title = pair.before.key.title();
    let earlier = EarlierResults::find(other_results, pair);
    let mut comparison = if pair.before.key.is_search {
        compare_capacities(pair, rule, &earlier, document)
    } else {
        compare_runs(pair, rule, &earlier)
    };

    let was_throttled = pair.measurements().any(|Measurement { outcome, run }| {
        run.cpu.is_throttled() || outcome.study.capacity().is_some_and(|it| it.cpu_throttled)
    });
    if was_throttled {
        withhold_all_verdicts(&mut comparison);
        document.remedy = Some("Raise iogauge's CPU quota, and measure both sides again.".into());
        document.notes.push(format!(
            "{title}: a CPU quota throttled iogauge, which can both make a difference and hide one, \
             so no verdict is given. Raise the quota, and measure again."
        ));
    }
    if let Some(side) = only_understated_side(pair) {
        withhold_all_verdicts(&mut comparison);
        document.remedy = Some(format!("Measure the {side} side again, with this version."));
        document.notes.push(format!(
            "{title}: the {side} side was measured by iogauge 0.1.0. For commits, buffered I/O and \
             file trees, that version reported rates that were too low and latencies that were too \
             high. The difference may come from the tool and not from the storage, so no verdict \
             is given. Measure that side again."
        ));
    }
    for advantage in advantages_of_after_side(pair, rule.margin_pct) {
        withhold_approval(&mut comparison);
        document.remedy =
            Some(format!("Measure again under the conditions of the before side: {advantage}."));
        document.notes.push(format!(
            "No figure of {title} can be called equivalent or better, because {advantage}."
        ));
    }
    if has_result_on_both_sides(pair) {
        withhold_approval(&mut comparison);
        if pair.counts() != (1, 1) {
            document.remedy = Some("Give each side results of its own: one is on both.".into());
        }
    }
    // One run on a side decides nothing in any case, and the runs of a search overload on purpose.
    let (before_count, after_count) = pair.counts();
    if document.remedy.is_none() && before_count.min(after_count) > 1 && !pair.before.key.is_search
    {
        document.remedy = run_pair::cpu_remedy(pair).map(str::to_owned);
    }
    for RequestDifference { worse_side, reason } in
        request_differences(&pair.before.runs(), &pair.after.runs(), rule.margin_pct)
    {
        let withheld = if worse_side == Side::After {
            withhold_approval(&mut comparison);
            "equivalent or better"
        } else {
            withhold(&mut comparison, &[Judgement::Equivalent]);
            "equivalent"
        };
        document
            .notes
            .push(format!("No figure of {title} can be called {withheld}, because {reason}."));
    }
    if !pair.before.key.is_search {
        for kind in kinds_missing_from(&pair.before.runs(), &pair.after.runs()) {
            document.notes.push(format!("Only the after side has {}s in {title}.", kind.name()));
            document.left_out.push(format!("the {}s in {title}", kind.name()));
        }
        for step in steps_missing_from(&pair.before.runs(), &pair.after.runs()) {
            document.notes.push(format!("Only the after side has {step} in {title}."));
            document.left_out.push(format!("{step} in {title}"));
        }
    }
    if comparison.metrics.is_empty() {
        document.notes.push(format!("{title} has no figure that every run measured."));
        document.left_out.push(title.clone());
    }
    let checks = pair.measurements().flat_map(|measurement| &measurement.run.checks);
    for check in checks.filter(|check| check.status == Verdict::Fail) {
        if !document.failed_checks.contains(&check.id) {
            document.failed_checks.push(check.id.clone());
        }
    }
    document.comparisons.push(comparison);
}

/// A result is always equivalent to itself, which says nothing about a change.
fn has_result_on_both_sides(pair: TestPair<'_>) -> bool {
    let is_on_after_side = |outcome: &Outcome| {
        let mut after = pair.after.measurements.iter();
        after.any(|other| other.outcome.id == outcome.id && other.outcome == outcome)
    };
    let mut before = pair.before.measurements.iter().map(|measurement| measurement.outcome);
    before.any(|outcome| !outcome.id.is_empty() && is_on_after_side(outcome))
}

fn withhold_all_verdicts(comparison: &mut Comparison) {
    for metric in &mut comparison.metrics {
        metric.change.verdict = Judgement::Undecided;
    }
    comparison.latency_verdict = Judgement::Undecided;
    comparison.cpu_verdict = Judgement::Undecided;
}

/// What differed in the load and the labels. What is true of several tests alike is said once.
fn load_differences(pairs: &[TestPair<'_>]) -> Vec<String> {
    let differences_by_pair = Vec::from_iter(pairs.iter().map(|pair| {
        let list = if pair.before.key.is_search { search_differences } else { run_differences };
        list(pair.before.first_run(), pair.after.first_run())
    }));
    let is_shared = |difference: &String| {
        pairs.len() > 1 && differences_by_pair.iter().all(|others| others.contains(difference))
    };
    let of_first_pair = differences_by_pair.first().into_iter().flatten();
    let mut lines: Vec<String> = of_first_pair.filter(|it| is_shared(it)).cloned().collect();
    for (pair, differences) in pairs.iter().zip(&differences_by_pair) {
        for difference in differences.iter().filter(|it| !is_shared(it)) {
            lines.push(format!("{}: {difference}", pair.before.key.title()));
        }
    }
    lines
}

/// The side whose figures are too low, if that is true of exactly one side.
fn only_understated_side(pair: TestPair<'_>) -> Option<Side> {
    match [pair.before, pair.after].map(|group| has_understated_run(&group.measurements)) {
        [true, false] => Some(Side::Before),
        [false, true] => Some(Side::After),
        _ => None,
    }
}

fn drift_notes(document: &Comparisons) -> Vec<String> {
    let comparisons = &document.comparisons;
    let has_interval = |comparison: &&Comparison| {
        comparison.metrics.iter().any(|metric| metric.change.interval_pct.is_some())
    };
    let sequential: Vec<&Comparison> = comparisons
        .iter()
        .filter(has_interval)
        .filter(|comparison| comparison.interleaved != Some(true))
        .collect();
    let Some(earlier_count) = sequential.iter().map(|test| test.earlier_results).max() else {
        return Vec::new();
    };
    let order = if sequential.iter().all(|test| test.interleaved.is_none()) {
        "The results do not say when their runs were made, so the sides count as not interleaved"
    } else {
        "The sides were not interleaved: one was measured after the other"
    };
    let allowance = match earlier_count {
        0 => "within each side".to_owned(),
        _ => format!(
            "within each side and in {earlier_count} earlier results of the same test, which \
             --ignore-earlier leaves out"
        ),
    };
    let scope = if sequential.len() < comparisons.iter().filter(has_interval).count() {
        format!(" in {} of the comparisons", sequential.len())
    } else {
        String::new()
    };
    let advice = match document.remedy {
        Some(_) => "",
        None => " If you can switch the change on and off, measure the sides in turns.",
    };
    vec![format!(
        "{order}{scope}. The intervals allow for the drift seen {allowance}. Anything else that \
         changed between the sides still looks like an effect of the change.{advice}"
    )]
}

fn shared_results_note(before: &[Outcome], after: &[Outcome]) -> Option<String> {
    let shared_ids: Vec<&str> = before
        .iter()
        .filter(|outcome| after.iter().any(|other| other.id == outcome.id && other == *outcome))
        .map(|outcome| outcome.id.as_str())
        .collect();
    (!shared_ids.is_empty()).then(|| {
        format!("Both sides hold {}, which is compared with itself.", listed_briefly(&shared_ids))
    })
}

impl SideResults<'_> {
    /// Names the runs of this side that were left out, or that cannot be trusted.
    fn add_remarks(&self, other_side: &SideResults<'_>, document: &mut Comparisons) {
        let side = self.side;
        let notes = &mut document.notes;
        for group in &self.groups {
            let title = group.key.title();
            let first_fingerprint = &group.first_run().fingerprint;
            if find_group(&other_side.groups, &group.key).is_none() {
                notes.push(format!("Only the {side} side has {title}, so it is left out."));
                document.left_out.push(title);
            } else if !group.key.is_search
                && group.runs().iter().any(|run| run.fingerprint != *first_fingerprint)
            {
                notes.push(format!(
                    "The runs of {title} on the {side} side do not all have the same load."
                ));
            }
        }
        notes.extend(tag_notes(side, &self.groups, &other_side.groups));

        let measurements: Vec<Measurement<'_>> =
            self.outcomes.iter().flat_map(Measurement::all_in).collect();
        let incomplete = measurements.iter().filter(|run| run.status() != Status::Complete);
        let incomplete_count = incomplete.clone().count() as u64;
        if incomplete_count > 0 {
            notes.push(format!(
                "The comparison leaves out {} on the {side} side that did not complete.",
                counted(incomplete_count, "run")
            ));
        }
        for key in incomplete.map(|measurement| measurement.key(&document.by)) {
            let was_compared = find_group(&self.groups, &key).is_some();
            if !was_compared && !document.left_out.contains(&key.title()) {
                document.left_out.push(key.title());
            }
        }
        for outcome in self.outcomes.iter().filter(|outcome| outcome.runs.is_empty()) {
            notes.push(format!("The result {} on the {side} side has no runs.", outcome.id));
        }

        let first_failed_check = measurements.iter().find_map(|measurement| {
            let check = measurement.run.checks.iter().find(|it| it.status == Verdict::Fail)?;
            Some((check, measurement.key(&document.by).title()))
        });
        if let Some((failed_check, title)) = first_failed_check {
            notes.push(format!(
                "The check {} failed on the {side} side, in {title}, so those figures may not \
                 describe the storage.",
                failed_check.id
            ));
        }
        let missed_objectives: BTreeSet<&str> = measurements
            .iter()
            .filter(|measurement| measurement.capacity().is_none())
            .flat_map(|measurement| &measurement.run.objectives)
            .filter(|objective| !objective.met)
            .map(|objective| objective.slo.as_str())
            .collect();
        if !missed_objectives.is_empty() {
            let names = listed_briefly(&Vec::from_iter(missed_objectives));
            notes.push(format!("Runs on the {side} side did not meet {names}."));
        }
    }

    fn describe_tests(&self) -> String {
        if self.groups.is_empty() {
            return "no complete run".to_owned();
        }
        let titles: Vec<String> =
            self.groups.iter().take(MAX_TESTS_IN_REFUSAL).map(|group| group.key.title()).collect();
        titles.join(", ")
    }
}

fn no_shared_test(before: &SideResults<'_>, after: &SideResults<'_>, by: &[String]) -> Refusal {
    let mut explanation = String::new();
    let mut fix = "run the same workload on both sides; to compare different loads, give them the \
                   same `name`, or use `report --by`";
    if let (Some(before), Some(after)) = (before.groups.first(), after.groups.first()) {
        let differences = run_differences(before.first_run(), after.first_run());
        if before.key.is_search != after.key.is_search {
            fix = "compare a capacity search with another search, and runs with runs";
        } else if !by.is_empty() && before.key.name == after.key.name {
            fix = "give --by only the tags that have the same values on both sides";
        } else if !differences.is_empty() {
            explanation = format!(". They differ in {}", differences.join("; "));
        }
    }
    let cause = format!(
        "the results share no test: the before side has {}, and the after side has {}{explanation}",
        before.describe_tests(),
        after.describe_tests()
    );
    Refusal::new(cause, fix)
}
