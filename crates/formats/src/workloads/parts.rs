//! What the readers of all tools build their tests with.

use std::collections::{BTreeMap, BTreeSet};

use iogauge_core::Refusal;
use iogauge_core::text::listed;
use iogauge_core::workload::{MixEntry, OpKind, Skew, Stream, Test, Zone};

use crate::line::Line;
use crate::pattern;

pub const MAX_TESTS: usize = 10_000;
const MAX_STREAMS: usize = 256;
const MAX_FINDINGS: usize = 500;

#[derive(Debug, Default)]
pub struct Findings {
    pub notes: Vec<String>,
    pub unmapped: Vec<String>,
    pub is_menu: bool,
}

fn add(list: &mut Vec<String>, text: String) {
    if list.len() < MAX_FINDINGS && !list.contains(&text) {
        list.push(text);
    }
}

impl Findings {
    pub fn note(&mut self, text: impl Into<String>) {
        add(&mut self.notes, text.into());
    }

    /// `what` is the option as it was written.
    pub fn unmapped(&mut self, line: &Line, what: &str, why: &str) {
        let what = String::from_iter(what.chars().take(120));
        add(&mut self.unmapped, format!("`{what}` (line {}): {why}", line.number));
    }
}

/// Stops a small file from expanding into more tests than a workload may have.
pub fn check_count(tests: usize, line: &Line) -> Result<(), Refusal> {
    match tests > MAX_TESTS {
        true => {
            Err(line
                .refuse("this makes more than the limit of 10,000 tests or jobs", "split the file"))
        }
        false => Ok(()),
    }
}

pub fn tidy(pct: f64) -> f64 {
    (pct * 1e6).round() / 1e6
}

/// Joins equal operations, and scales their weights to add up to 100.
pub fn mix(entries: impl IntoIterator<Item = MixEntry>) -> Vec<MixEntry> {
    let mut weights: BTreeMap<(OpKind, u64, u64), f64> = BTreeMap::new();
    for entry in entries.into_iter().filter(|entry| entry.pct > 0.0) {
        *weights.entry((entry.op, entry.bytes, tidy(entry.random_pct).to_bits())).or_default() +=
            entry.pct;
    }
    let whole: f64 = weights.values().sum();
    let entry = |((op, bytes, random), weight): ((OpKind, u64, u64), f64)| MixEntry {
        op,
        bytes,
        pct: tidy(100.0 * weight / whole),
        random_pct: f64::from_bits(random),
    };
    weights.into_iter().map(entry).collect()
}

/// Reads and writes of one size, with a weight to share.
pub fn both_ways(bytes: u64, weight: f64, read_pct: f64, random_pct: f64) -> [MixEntry; 2] {
    [(OpKind::Read, read_pct), (OpKind::Write, 100.0 - read_pct)].map(|(op, pct)| MixEntry {
        op,
        bytes,
        pct: weight * pct,
        random_pct,
    })
}

/// Every multiple of `step` in a range, with equal weights. A long range is thinned evenly.
pub fn size_range(least: u64, most: u64, step: u64) -> Vec<(u64, f64)> {
    let steps = most.saturating_sub(least) / step.max(1);
    let kept = steps.min(63);
    (0..=kept)
        .map(|at| {
            (least + (steps as f64 * at as f64 / kept.max(1) as f64).round() as u64 * step, 1.0)
        })
        .collect()
}

/// From shares of the I/O and of the space. What they leave over is one more zone.
pub fn zones(shares: &[(f64, f64)]) -> Option<Skew> {
    let mut zones = Vec::from_iter(
        shares.iter().map(|&(io, space)| Zone { io_pct: tidy(io), space_pct: tidy(space) }),
    );
    let left = |share: fn(&Zone) -> f64| tidy(100.0 - zones.iter().map(share).sum::<f64>());
    let rest = Zone { io_pct: left(|zone| zone.io_pct), space_pct: left(|zone| zone.space_pct) };
    zones.push(rest);
    zones.retain(|zone| zone.io_pct != 0.0 || zone.space_pct != 0.0);
    (zones.len() < 64 && zones.iter().all(|zone| zone.io_pct >= 0.0 && zone.space_pct > 0.0))
        .then_some(Skew::Zones(zones))
}

/// Sets the alignment of seeks, unless it is the one that they have anyway.
pub fn align(stream: &mut Stream, bytes: u64) {
    stream.align_bytes =
        Some(bytes).filter(|bytes| *bytes > 0 && stream.seeks() && *bytes != stream.step_bytes());
}

/// The disk that a path is on, as far as its name tells.
fn volume(path: &str) -> String {
    let drive = pattern!(r"^(?:[^|]*\|)?[A-Za-z]:(?:[\\/ ]|$)")
        .find(path)
        .map(|drive| drive.as_str().trim_end_matches(['\\', '/', ' ']));
    let is_device =
        ["/dev/", "#", r"\\.\"].iter().any(|start| path.starts_with(start)) || path.contains('|');
    let folder = path.rfind(['/', '\\']).map_or("", |end| &path[..end]);
    drive.unwrap_or(if is_device { path } else { folder }).to_lowercase()
}

/// Puts streams in a test. Those with the same path share their data, and paths on different
/// disks become roles. The paths themselves go no further than the notes.
pub fn gather(
    mut test: Test,
    streams: Vec<(Stream, String)>,
    line: &Line,
    findings: &mut Findings,
) -> Result<Test, Refusal> {
    if streams.len() > MAX_STREAMS {
        return Err(line.refuse(
            "more loads run together than the limit of 256 streams",
            "join those that are alike",
        ));
    }
    fn number<T: PartialEq>(known: &mut Vec<T>, own: T) -> usize {
        1 + known.iter().position(|other| *other == own).unwrap_or_else(|| {
            known.push(own);
            known.len() - 1
        })
    }
    let (mut volumes, mut data, mut names) = (Vec::new(), Vec::new(), BTreeSet::new());
    let has_roles = BTreeSet::from_iter(streams.iter().map(|(_, path)| volume(path))).len() > 1;
    let is_alone = streams.len() == 1;
    for (mut stream, path) in streams {
        let s = &stream;
        let file = number(
            &mut data,
            (path.clone(), s.size, s.files, s.offset_bytes, s.compress, s.dedupe, s.verify),
        );
        stream.data = Some(format!("file{file}")).filter(|_| !is_alone || stream.name != "main");
        stream.target = has_roles.then(|| format!("disk{}", number(&mut volumes, volume(&path))));
        stream.name = apart(&stream.name, &mut names);
        test.streams.push(stream);
    }
    if has_roles {
        let roles = Vec::from_iter(
            (1..)
                .zip(&volumes)
                .take(8)
                .map(|(at, volume)| format!("disk{at} for {}", volume.replace('|', " "))),
        );
        findings.note(format!("The load is spread over {} disks, which became roles: {}. Give each a target with --bind.", volumes.len(), listed(&roles)));
    }
    Ok(test)
}

pub fn note_target(path: &str, findings: &mut Findings) {
    if !path.is_empty()
        && findings.notes.iter().filter(|note| note.starts_with("The file names")).count() < 3
    {
        findings.note(format!("The file names the target {path}, which is not used: targets come from the command line."));
    }
}

fn apart(name: &str, taken: &mut BTreeSet<String>) -> String {
    let name = String::from_iter(name.trim().chars().take(150));
    let name = if name.is_empty() { "unnamed" } else { name.trim() };
    let numbered = (2..20).chain(taken.len().max(20)..).map(|number| format!("{name}-{number}"));
    let free = std::iter::once(name.to_owned())
        .chain(numbered)
        .find(|name| !taken.contains(name))
        .unwrap_or_default();
    taken.insert(free.clone());
    free
}

pub fn name_apart(tests: &mut [Test]) {
    let mut taken = BTreeSet::new();
    for test in tests.iter_mut().filter(|test| !test.name.is_empty()) {
        test.name = apart(&test.name, &mut taken);
    }
}
