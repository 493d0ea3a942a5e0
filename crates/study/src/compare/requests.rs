//! Compares how the requests to a bucket fared. One that is soon sent again hardly shows in the
//! latency, but an application that does not retry sees an error.

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::bucket::RequestCounts;
use iogauge_core::schema::v1::comparison::Side;
use iogauge_core::units::grouped;

/// Two shares of the requests differ if they are this many standard errors apart.
const MIN_STANDARD_ERRORS: f64 = 2.0;

#[derive(Debug)]
pub struct RequestDifference {
    pub worse_side: Side,
    /// A clause that can follow "because".
    pub reason: String,
}

pub fn request_differences(
    before: &[&Run],
    after: &[&Run],
    margin_pct: f64,
) -> Vec<RequestDifference> {
    let [before, after] = [before, after].map(|runs| {
        let mut total = RequestCounts::default();
        for requests in runs.iter().filter_map(|run| run.ops.requests.as_ref()) {
            total.merge(requests);
        }
        total
    });
    // A single object that was not found is no matter of chance.
    let fates = [
        ("were throttled", [before.throttled, after.throttled], MIN_STANDARD_ERRORS),
        ("failed", [before.failed, after.failed], MIN_STANDARD_ERRORS),
        ("did not find a stored object", [before.missing, after.missing], 0.0),
    ];
    let attempts = [before.attempts, after.attempts];
    let differences = fates.into_iter().filter_map(|(fate, counts, min_standard_errors)| {
        let worse_side =
            side_with_greater_share(counts, attempts, margin_pct, min_standard_errors)?;
        let reason = format!(
            "{} of {} requests {fate} after, and {} of {} before",
            grouped(counts[1]),
            grouped(attempts[1]),
            grouped(counts[0]),
            grouped(attempts[0])
        );
        Some(RequestDifference { worse_side, reason })
    });
    differences.collect()
}

/// Each pair is the count before and the count after.
fn side_with_greater_share(
    counts: [u64; 2],
    attempts: [u64; 2],
    margin_pct: f64,
    min_standard_errors: f64,
) -> Option<Side> {
    let [counts, attempts] = [counts, attempts].map(|pair| pair.map(|count| count as f64));
    let [before, after] = [0, 1].map(|side| counts[side] / attempts[side].max(1.0));
    let pooled = ((counts[0] + counts[1]) / (attempts[0] + attempts[1]).max(1.0)).min(1.0);
    let weight: f64 = attempts.iter().map(|count| 1.0 / count.max(1.0)).sum();
    let by_chance = min_standard_errors * (pooled * (1.0 - pooled) * weight).sqrt();
    let by_margin = before.min(after) * margin_pct / 100.0;
    let differs = (after - before).abs() > by_chance.max(by_margin);
    differs.then_some(if after > before { Side::After } else { Side::Before })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_differ_only_beyond_chance_and_the_margin() {
        let side = |counts| side_with_greater_share(counts, [100_000; 2], 5.0, MIN_STANDARD_ERRORS);
        assert_eq!(side([0, 0]), None);
        assert_eq!(side([0, 2]), None);
        assert_eq!(side([30_000, 31_000]), None);
        assert_eq!(side([0, 20]), Some(Side::After));
        assert_eq!(side([30_000, 20_000]), Some(Side::Before));
    }
}
