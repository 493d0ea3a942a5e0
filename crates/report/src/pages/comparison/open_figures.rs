//! What a reader can do when noise leaves some figures of a comparison undecided.

use iogauge_core::schema::v1::comparison::{Comparisons, MetricChange};
use iogauge_core::schema::v1::result::Judgement;
use iogauge_core::text::listed;
use iogauge_core::units::grouped;
use iogauge_study::Metric;

use super::value_text;
use crate::formatting::signed_pct;
use crate::names::metric_phrase;

const MAX_FIGURES_IN_WORST_CASE: usize = 3;

fn undecided(document: &Comparisons) -> impl Iterator<Item = &MetricChange> {
    document.metrics().filter(|metric| metric.change.verdict == Judgement::Undecided)
}

/// The most that the undecided figures may have risen, if the main figures are equivalent and
/// nothing but noise is in doubt. A rise of 20% may be a few microseconds, which only the reader
/// can weigh.
pub fn worst_case_step(document: &Comparisons) -> Option<String> {
    let [comparison] = &document.comparisons[..] else { return None };
    let is_equivalent = |main: Metric| {
        let mut metrics = comparison.metrics.iter();
        metrics.any(|it| it.name == main.name() && it.change.verdict == Judgement::Equivalent)
    };
    let has_other_doubt = document.of_logs
        || document.remedy.is_some()
        || comparison.ceiling.is_some()
        || !document.left_out.is_empty()
        || !document.failed_checks.is_empty();
    if has_other_doubt || !is_equivalent(Metric::Iops) || !is_equivalent(Metric::Mean) {
        return None;
    }
    let rises: Vec<String> = undecided(document).map(worst_rise).collect::<Option<_>>()?;
    (1..=MAX_FIGURES_IN_WORST_CASE).contains(&rises.len()).then(|| {
        format!(
            "IOPS and mean latency are within {}%. Sign only if you can accept the worst case of \
             the undecided figures: {}.",
            document.margin_pct,
            listed(&rises)
        )
    })
}

/// `None` if the upper end of the interval is not the figure's worst case, or cannot be trusted.
fn worst_rise(metric: &MetricChange) -> Option<String> {
    let (_, high_pct) = metric.change.interval_pct?;
    let is_higher_better = metric.name.parse().is_ok_and(Metric::is_higher_better);
    (!is_higher_better && !metric.few_samples).then(|| {
        format!(
            "{} up from {} to {} ({})",
            metric_phrase(&metric.name),
            value_text(metric, metric.before),
            value_text(metric, metric.before * (1.0 + high_pct / 100.0)),
            signed_pct(high_pct)
        )
    })
}

/// Roughly how many runs on each side would make the widest undecided interval fit in the margin.
/// Only with interleaved sides does an interval shrink with the square root of the runs.
pub fn runs_needed_sentence(document: &Comparisons) -> Option<String> {
    const MIN_FACTOR: f64 = 2.0;
    const MAX_RUNS: f64 = 1000.0;
    let [comparison] = &document.comparisons[..] else { return None };
    if comparison.interleaved != Some(true) || document.margin_pct <= 0.0 {
        return None;
    }
    let log_ratio = |pct: f64| (pct / 100.0).ln_1p();
    let half_width = undecided(document)
        .filter_map(|metric| metric.change.interval_pct)
        .map(|(low_pct, high_pct)| (log_ratio(high_pct) - log_ratio(low_pct)) / 2.0)
        .max_by(f64::total_cmp)?;
    let factor = (half_width / log_ratio(document.margin_pct)).powi(2).max(MIN_FACTOR);
    let run_count = comparison.runs.0.min(comparison.runs.1) as f64 * factor;
    let amount = if run_count > MAX_RUNS {
        format!("over {}", grouped(MAX_RUNS as u64))
    } else {
        format!("roughly {}", grouped((run_count / 10.0).ceil() as u64 * 10))
    };
    Some(format!("At this noise, deciding every figure would take {amount} runs on each side."))
}

#[cfg(test)]
mod tests {
    use iogauge_core::schema::v1::comparison::Comparison;
    use iogauge_core::schema::v1::result::Change;

    use super::*;

    fn noisy_median() -> Comparisons {
        let metric = |name: &str, interval_pct, verdict| MetricChange {
            name: name.to_owned(),
            before: 200_000.0,
            after: 200_000.0,
            change: Change { change_pct: 0.0, interval_pct: Some(interval_pct), verdict },
            ..MetricChange::default()
        };
        let metrics = vec![
            metric("iops", (-1.0, 1.0), Judgement::Equivalent),
            metric("mean", (-1.0, 1.0), Judgement::Equivalent),
            metric("p50", (-20.0, 25.0), Judgement::Undecided),
        ];
        let comparison =
            Comparison { metrics, runs: (8, 8), interleaved: Some(true), ..Comparison::default() };
        Comparisons { margin_pct: 5.0, comparisons: vec![comparison], ..Comparisons::default() }
    }

    #[test]
    fn the_worst_case_is_offered_only_if_noise_in_lesser_figures_is_the_only_doubt() {
        let step = worst_case_step(&noisy_median()).unwrap();
        assert!(step.ends_with("median latency up from 200 µs to 250 µs (+25.0%)."), "{step}");

        let doubts: [fn(&mut Comparisons); 7] = [
            |it| it.comparisons[0].metrics[0].change.verdict = Judgement::Undecided,
            |it| it.comparisons[0].metrics[1].change.verdict = Judgement::Undecided,
            |it| it.comparisons[0].metrics[2].few_samples = true,
            |it| it.comparisons[0].ceiling = Some("Both sides were limited by the CPU.".into()),
            |it| it.remedy = Some("Measure again.".into()),
            |it| it.left_out.push("another test".into()),
            |it| it.failed_checks.push("reached-device".into()),
        ];
        for add_doubt in doubts {
            let mut document = noisy_median();
            add_doubt(&mut document);
            assert_eq!(worst_case_step(&document), None);
        }
    }

    #[test]
    fn the_runs_needed_are_estimated_only_for_interleaved_sides() {
        let mut document = noisy_median();
        // 8 × (ln 1.25 ÷ ln 1.05)² is 167.
        assert!(runs_needed_sentence(&document).unwrap().contains("roughly 170 runs"));
        document.comparisons[0].metrics[2].change.interval_pct = Some((-100.0, 9000.0));
        assert!(runs_needed_sentence(&document).unwrap().contains("over 1,000 runs"));
        document.comparisons[0].interleaved = Some(false);
        assert_eq!(runs_needed_sentence(&document), None);
    }
}
