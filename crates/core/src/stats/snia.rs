//! The steady-state rule of SNIA's performance test specification for solid-state storage.

use super::mean;

/// The fewest rounds, which are also the window that is judged, and the most.
pub const STEADY_ROUNDS: (usize, usize) = (5, 25);

/// Over the last five rounds, as shares of their mean: the range, and how far a fitted line moves.
pub(crate) fn excursions(rounds: &[f64]) -> Option<(f64, f64)> {
    let window = rounds.last_chunk::<5>()?;
    let (low, high) = window
        .iter()
        .fold((f64::MAX, 0.0_f64), |(low, high), &rate| (low.min(rate), high.max(rate)));
    let slope = window.iter().zip(-2..).map(|(rate, x)| rate * f64::from(x)).sum::<f64>() / 10.0;
    Some(mean(window))
        .filter(|mean| *mean > 0.0)
        .map(|mean| ((high - low) / mean, 4.0 * slope.abs() / mean))
}

pub fn is_steady(rounds: &[f64]) -> bool {
    excursions(rounds).is_some_and(|(range, slope)| range <= 0.2 && slope < 0.1)
}

#[test]
fn both_the_range_and_the_slope_must_be_small() {
    assert!(is_steady(&[900.0, 100.0, 109.0, 91.0, 109.0, 100.0]));
    assert!(!is_steady(&[100.0; 4]), "too few rounds");
    assert!(!is_steady(&[100.0, 112.0, 88.0, 112.0, 100.0]), "the range is 23%");
    assert!(!is_steady(&[106.0, 103.0, 100.0, 97.0, 94.0]), "the line moves 12%");
}
