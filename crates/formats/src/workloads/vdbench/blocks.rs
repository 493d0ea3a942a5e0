//! vdbench's block workloads: `sd` and `wd`.

use iogauge_core::Refusal;
use iogauge_core::workload::{Size, Stream};

use super::file::Definition;
use super::{Share, open_flags, sizes, skews};
use crate::workloads::parts::{self, Findings};

pub fn streams(
    run: &Definition,
    all: &[Definition],
    findings: &mut Findings,
) -> Result<Vec<Share>, Refusal> {
    // A run that names storage and no workload has the default one.
    let implied = Definition { parameters: Default::default(), ..run.clone() };
    let mut loads = run.members("wd", all)?;
    loads.extend((loads.is_empty() && run.get("sd").is_some()).then_some(&implied));
    let mut shares: Vec<Share> = Vec::new();
    for (load, share) in loads.iter().zip(skews(&loads)?) {
        let disks = if run.get("sd").is_some() { run } else { load }.members("sd", all)?;
        let Some(first) = disks.first() else {
            return Err(load.line.refuse("this workload names no storage", "add sd=NAME"));
        };
        let own = stream(run, load, first, findings)?;
        for disk in &disks {
            parts::note_target(disk.word("lun").unwrap_or_default(), findings);
            if stream(run, load, disk, findings)? != own {
                findings.unmapped(
                    &disk.line,
                    &format!("sd={}", disk.name),
                    &format!("it differs from {}, whose settings all targets get here", first.name),
                );
            }
        }
        if disks.len() > 1 || first.get("count").is_some() {
            findings.note("A workload loads several disks alike. Name as many targets: each gets the threads, and they share the rate.");
        }
        add(&mut shares, own, share, format!("|{}", first.name));
    }
    // The threads belong to the disk, not to each workload on it.
    let paths = Vec::from_iter(shares.iter().map(|share| (share.2.clone(), share.1)));
    for (stream, share, path) in &mut shares {
        let whole: f64 = paths.iter().filter(|other| other.0 == *path).map(|other| other.1).sum();
        stream.depth = ((f64::from(stream.depth) * *share / whole).round() as u32).max(1);
    }
    Ok(shares)
}

/// Workloads that differ only in their operations become one mix.
fn add(shares: &mut Vec<Share>, own: Stream, share: f64, path: String) {
    let rest = |stream: &Stream| Stream { name: String::new(), mix: Vec::new(), ..stream.clone() };
    let is_alike = |other: &&mut Share| {
        other.2 == path
            && rest(&other.0) == rest(&own)
            && own.rate_iops.is_none()
            && [&own, &other.0].iter().all(|stream| stream.random_pct() > 99.9)
    };
    match shares.iter_mut().find(is_alike) {
        None => shares.push((own, share, path)),
        Some((other, weight, _)) => {
            let weighted = |stream: &Stream, by: f64| {
                Vec::from_iter(stream.mix.iter().map(|entry| iogauge_core::workload::MixEntry {
                    pct: entry.pct * by,
                    ..*entry
                }))
            };
            other.mix = parts::mix([weighted(other, *weight), weighted(&own, share)].concat());
            *weight += share;
        }
    }
}

fn stream(
    run: &Definition,
    load: &Definition,
    disk: &Definition,
    findings: &mut Findings,
) -> Result<Stream, Refusal> {
    let nearest = |key: &str| if run.get(key).is_some() { run } else { load };
    let read_pct = nearest("rdpct").pct("rdpct")?.unwrap_or(100.0);
    let random_pct = match nearest("seekpct").word("seekpct") {
        Some("eof" | "-1") => {
            findings.note("With `seekpct=eof` vdbench stops at the end of the disk. iogauge starts over, until `elapsed` is up.");
            0.0
        }
        Some(word) if word.starts_with("seq") => 0.0,
        Some(word) if word.starts_with("rand") => 100.0,
        _ => nearest("seekpct").pct("seekpct")?.unwrap_or(100.0),
    };
    let sizes = sizes(nearest("xfersize").get("xfersize"))?;
    let mut stream = Stream {
        name: load.name.clone(),
        mix: parts::mix(
            sizes
                .into_iter()
                .flat_map(|(bytes, weight)| parts::both_ways(bytes, weight, read_pct, random_pct)),
        ),
        depth: nearest("threads").number("threads")?.or(disk.number("threads")?).unwrap_or(8.0)
            as u32,
        size: disk.number("size")?.map(|bytes| Size::Bytes(bytes as u64)),
        offset_bytes: disk.number("offset")?.map(|bytes| bytes as u64).filter(|bytes| *bytes > 0),
        rate_iops: load.number("iorate")?,
        // Only a raw device on Windows or Solaris has no cache of itself.
        buffered: !disk
            .word("lun")
            .is_some_and(|lun| lun.starts_with(r"\\.\") || lun.starts_with("/dev/r")),
        ..Stream::default()
    };
    open_flags([run, load, disk], &mut stream, findings);
    parts::align(&mut stream, disk.number("align")?.unwrap_or(0.0) as u64);
    if let Some(range) = load.get("range").or(disk.get("range")) {
        match range.numbers()?[..] {
            [0.0, 100.0] => {}
            [from, to] if from < to && to > 100.0 => {
                (stream.offset_bytes, stream.size) = (
                    Some(from as u64).filter(|bytes| *bytes > 0),
                    Some(Size::Bytes((to - from) as u64)),
                )
            }
            [from, to] if from < to && stream.seeks() => {
                stream.skew = parts::zones(&[(0.0, from), (100.0, to - from)])
            }
            _ => range.unmapped("only seeks can be kept to a share of the target here", findings),
        }
    }
    Ok(stream)
}
