//! CrystalDiskMark's text. Its MB is a million bytes.

use iogauge_core::Refusal;
use iogauge_core::units::{KIB, MIB, parse_bytes};
use iogauge_core::workload::{Size, Stream, Test};

use super::Found;
use super::figures::{self, Flow};
use crate::line::{Line, decimal};
use crate::pattern;
use crate::workloads::parts;

/// How long it measures, unless it says otherwise.
const MEASURE_S: f64 = 5.0;

pub fn read(name: &str, text: &str) -> Result<Found, Refusal> {
    let first = |pattern: &regex_lite::Regex| Some(pattern.captures(text)?.get(1)?.as_str());
    let version = first(pattern!(r"CrystalDiskMark (\d[\w.]*)"));
    let mut found = Found {
        tool: format!("CrystalDiskMark {}", version.unwrap_or_default()).trim().to_owned(),
        ..Found::default()
    };
    let size = first(pattern!(r"Test ?: *(\d+ ?[KMG]i?B)"))
        .and_then(|size| parse_bytes(size).ok())
        .map(Size::Bytes);
    let duration_s = first(pattern!(r"Measure (\d+) sec"))
        .and_then(decimal)
        .filter(|seconds| *seconds > 0.0)
        .unwrap_or(MEASURE_S);
    let (lines, mut read_pct) = (Line::all(name, text), None);
    for line in &lines {
        if let Some(heading) =
            pattern!(r"^\[(Read|Write|Mix)\](?: *Read (\d+)%)?").captures(&line.text)
        {
            read_pct = heading
                .get(2)
                .and_then(|pct| decimal(pct.as_str()))
                .or(Some(if &heading[1] == "Write" { 0.0 } else { 100.0 }))
                .filter(|pct| *pct <= 100.0);
        }
        let Some((label, figures)) = line
            .text
            .rsplit_once(':')
            .filter(|(label, _)| pattern!(r"^(SEQ|RND|Sequential|Random)\b").is_match(label))
        else {
            continue;
        };
        let unreadable = || {
            line.refuse(
                "this line of CrystalDiskMark's is cut off or damaged",
                "copy the text again, with Copy in its File menu",
            )
        };
        let (stream, flow) = stream(label, read_pct).zip(flow(figures)).ok_or_else(unreadable)?;
        let ops = flow.bytes_per_s * duration_s / stream.largest_block_bytes().max(1) as f64;
        let flow =
            Flow { ops: ops.ceil() as u64, bytes: (flow.bytes_per_s * duration_s) as u64, ..flow };
        let (mut ops, stats) = (figures::breakdown(&Flow::sum([]), &Flow::sum([])), flow.stats());
        match stream.pct_of(iogauge_core::workload::OpKind::Read) {
            100.0 => ops.read = stats.clone(),
            0.0 => ops.write = stats.clone(),
            _ => (ops.read, ops.write) = Default::default(),
        }
        ops.total = stats;
        let mut test = Test { streams: vec![Stream { size, ..stream }], ..Test::default() };
        test.name = match test.streams[0].workers {
            ..=1 => test.default_name(),
            workers => format!("{}-workers{workers}", test.default_name()),
        };
        let reported = figures::reported(&test);
        // A test that was not run shows as 0.
        found.runs.extend(
            (flow.ops > 0)
                .then(|| figures::with_cores(figures::run(test, duration_s, ops), &[], reported)),
        );
    }
    found.note("CrystalDiskMark gives the best of its passes, each of a few seconds. The counts of operations and bytes are worked out from its rates.");
    if let Some(last) = lines.last().filter(|_| size.is_none()) {
        found.note(format!(
            "The text ends at line {} without its settings, so it may be cut off.",
            last.number
        ));
    }
    Ok(found)
}

fn stream(label: &str, read_pct: Option<f64>) -> Option<Stream> {
    let count = |pattern: &regex_lite::Regex| {
        pattern.captures(label).map_or(Some(1), |parts| parts[1].parse::<u32>().ok())
    };
    let depth = count(pattern!(r"QD?= *(\d+)"))?;
    let named = pattern!(r"(\d+) ?([KM])i?B")
        .captures(label)
        .and_then(|parts| parse_bytes(&format!("{}{}", &parts[1], &parts[2])).ok());
    // Before version 7 the sequential tests name no size: it is 128 KiB when they queue.
    let bytes = named.unwrap_or(if label.contains("Q=") { 128 * KIB } else { MIB });
    let read_pct = if label.contains("Read") {
        100.0
    } else if label.contains("Write") {
        0.0
    } else {
        read_pct?
    };
    let mix = parts::mix(parts::both_ways(
        bytes,
        1.0,
        read_pct,
        if label.starts_with('R') { 100.0 } else { 0.0 },
    ));
    Some(Stream { mix, depth, workers: count(pattern!(r"T= *(\d+)"))?, ..Stream::default() })
}

fn flow(figures: &str) -> Option<Flow> {
    let parts =
        pattern!(r"^\s*([\d.,]+) MB/s(?:\s*\[\s*([\d.,]+) IOPS\])?(?:\s*<\s*([\d.,]+) us>)?\s*$")
            .captures(figures)?;
    let number =
        |at: usize| parts.get(at).map_or(Some(None), |part| decimal(part.as_str()).map(Some));
    Some(Flow {
        bytes_per_s: number(1)?? * 1e6,
        iops: number(2)?,
        mean_ns: number(3)?.map(|us| us * 1e3),
        ..Flow::default()
    })
}
