//! Pairs up the hosts' samples. Each host's time counts from the start of its own phase, so one
//! that left the warm-up late stays in step.

use std::collections::{BTreeMap, VecDeque};

use iogauge_core::evidence::Sample;

/// Samples of two hosts that end within this time are the same.
const SLACK_NS: u64 = 400_000_000;

#[derive(Debug, Default)]
struct Feed {
    waiting: VecDeque<Sample>,
    /// What it brings to the next stretch.
    pending: Option<Sample>,
    /// Where that ends, within the phase.
    end_ns: u64,
    /// Once nothing more comes: whether the host's run was complete.
    ended_well: Option<bool>,
}

impl Feed {
    fn has_left(&self, warmup: bool) -> bool {
        self.waiting.front().map_or(self.ended_well.is_some(), |next| next.warmup != warmup)
    }
}

/// A time that all hosts have delivered.
#[derive(Debug)]
pub struct Stretch {
    pub start_ns: u64,
    pub duration_ns: u64,
    pub warmup: bool,
    pub samples: Vec<(usize, Sample)>,
}

#[derive(Debug)]
pub struct Aligner {
    feeds: BTreeMap<usize, Feed>,
    /// Of the measured time and of the warm-up.
    lengths_ns: [u64; 2],
    warmup: bool,
    phase_start_ns: u64,
    summed_ns: u64,
}

impl Aligner {
    pub fn new(hosts: &[usize], warmup_ns: u64, duration_ns: u64) -> Aligner {
        Aligner {
            feeds: hosts.iter().map(|&at| (at, Feed::default())).collect(),
            lengths_ns: [duration_ns, warmup_ns],
            warmup: true,
            phase_start_ns: 0,
            summed_ns: 0,
        }
    }

    pub fn add(&mut self, host: usize, sample: Sample) {
        self.feeds.entry(host).or_default().waiting.push_back(sample);
    }

    pub fn end(&mut self, host: usize, is_complete: bool) {
        self.feeds.entry(host).or_default().ended_well = Some(is_complete);
    }

    /// Once a host has dropped out there is none, so totals cover only the time in which all ran.
    pub fn take(&mut self) -> Option<Stretch> {
        loop {
            let is_gone = |feed: &Feed| {
                feed.ended_well == Some(false) && feed.waiting.is_empty() && feed.pending.is_none()
            };
            if self.feeds.values().any(is_gone) {
                self.feeds.values_mut().for_each(|feed| feed.waiting.clear());
                return None;
            }
            let (warmup, end_ns) = (self.warmup, self.end_ns());
            // A phase's last stretch takes all that is left of it, so that no host has a tail.
            let is_last = end_ns > 0 && end_ns + SLACK_NS >= self.lengths_ns[usize::from(warmup)];
            let is_behind = |feed: &&mut Feed| {
                !feed.has_left(warmup)
                    && (is_last || feed.pending.is_none() || feed.end_ns + SLACK_NS < end_ns)
            };
            let (mut behind, mut moved) = (0, 0);
            for feed in self.feeds.values_mut().filter(is_behind) {
                behind += 1;
                if let Some(next) = feed.waiting.pop_front() {
                    feed.end_ns += next.duration_ns;
                    feed.pending.get_or_insert_default().merge(&next);
                    moved += 1;
                }
            }
            match (behind, moved) {
                (_, 1..) => {}
                (1.., 0) => return None,
                _ if self.feeds.values().any(|feed| feed.pending.is_some()) => {
                    return Some(self.cut());
                }
                _ if warmup => {
                    (self.warmup, self.phase_start_ns) = (false, self.summed_ns);
                    self.feeds.values_mut().for_each(|feed| feed.end_ns = 0);
                }
                _ => return None,
            }
        }
    }

    fn end_ns(&self) -> u64 {
        self.feeds.values().map(|feed| feed.end_ns).max().unwrap_or(0)
    }

    fn cut(&mut self) -> Stretch {
        let pending = |(at, feed): (&usize, &mut Feed)| Some((*at, feed.pending.take()?));
        let samples = Vec::from_iter(self.feeds.iter_mut().filter_map(pending));
        let shortest_ns = samples.iter().map(|own| own.1.duration_ns).min().unwrap_or(0);
        let start_ns = self.summed_ns;
        let duration_ns =
            (self.phase_start_ns + self.end_ns()).saturating_sub(start_ns).max(shortest_ns).max(1);
        self.summed_ns += duration_ns;
        Stretch { start_ns, duration_ns, warmup: self.warmup, samples }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// Each host's samples are in milliseconds, and negative in the warm-up. They arrive in turns.
    fn stretches(hosts: [(&[i64], bool); 2]) -> Vec<(i64, usize)> {
        let (mut aligner, mut found) = (Aligner::new(&[0, 1], 2000 * MS, 4000 * MS), Vec::new());
        for (turn, host) in (0..10).flat_map(|turn| [(turn, 0), (turn, 1)]) {
            match hosts[host].0.get(turn) {
                Some(ms) => aligner.add(
                    host,
                    Sample {
                        duration_ns: ms.unsigned_abs() * MS,
                        warmup: *ms < 0,
                        ..Sample::default()
                    },
                ),
                None => aligner.end(host, hosts[host].1),
            }
            found.extend(std::iter::from_fn(|| aligner.take()).map(|own| {
                ((own.duration_ns / MS) as i64 * if own.warmup { -1 } else { 1 }, own.samples.len())
            }));
        }
        found
    }

    const EVEN: &[i64] = &[-1000, -1000, 1000, 1000, 1000, 1000];

    #[test]
    fn a_host_that_leaves_the_warm_up_late_stays_in_step() {
        let found = stretches([(EVEN, true), (&[-1000, -1500, 1000, 1000, 1000, 1000], true)]);
        assert_eq!(found, [-1000, -1500, 1000, 1000, 1000, 1000].map(|ms| (ms, 2)));
    }

    #[test]
    fn a_late_sample_leaves_no_tail() {
        let found = stretches([(EVEN, true), (&[-1000, -1000, 1000, 1000, 1700, 300], true)]);
        assert_eq!(found, [-1000, -1000, 1000, 1000, 2000].map(|ms| (ms, 2)));
    }

    #[test]
    fn the_totals_end_where_a_host_drops_out() {
        let found = stretches([(EVEN, true), (&[-1000, -1000, 1000], false)]);
        assert_eq!(found, [-1000, -1000, 1000].map(|ms| (ms, 2)));
    }
}
