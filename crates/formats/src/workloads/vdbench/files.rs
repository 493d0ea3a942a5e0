//! vdbench's file workloads: `fsd` and `fwd`.

use iogauge_core::Refusal;
use iogauge_core::workload::{FileSize, MixEntry, OpKind, Size, Stream};

use super::file::Definition;
use super::{Share, open_flags, sizes, skews};
use crate::workloads::parts::{self, Findings};

/// A block stream keeps all its files open.
const MOST_OPEN_FILES: f64 = 1000.0;

pub fn streams(
    run: &Definition,
    all: &[Definition],
    findings: &mut Findings,
) -> Result<Vec<Share>, Refusal> {
    let implied = Definition { parameters: Default::default(), ..run.clone() };
    let mut loads = run.members("fwd", all)?;
    loads.extend(loads.is_empty().then_some(&implied));
    let mut shares: Vec<Share> = Vec::new();
    for (load, share) in loads.iter().zip(skews(&loads)?) {
        let trees = if run.get("fsd").is_some() { run } else { load }.members("fsd", all)?;
        for tree in &trees {
            parts::note_target(tree.word("anchor").unwrap_or_default(), findings);
            let (mut own, share) = (stream(run, load, tree, findings)?, share / trees.len() as f64);
            own.depth = own.depth.div_ceil(trees.len() as u32);
            // Only one stream can own a tree, so its workloads become one mix.
            let path = format!("{} {}", tree.name.replace(['/', '\\', '|'], " "), own.is_tree());
            own.mix.iter_mut().for_each(|entry| entry.pct *= share);
            match shares.iter_mut().find(|other| own.is_tree() && other.2 == path) {
                Some((other, weight, _)) => {
                    (*weight, other.depth, other.mix) = (
                        *weight + share,
                        other.depth.saturating_add(own.depth),
                        [&other.mix[..], &own.mix].concat(),
                    )
                }
                None => shares.push((own, share, path)),
            }
        }
    }
    for (stream, ..) in &mut shares {
        let (made, removed) = (stream.pct_of(OpKind::Create), stream.pct_of(OpKind::Delete));
        if made != removed {
            findings.unmapped(
                &run.line,
                "operation=create or delete",
                "a tree here keeps its size, so each create comes with a delete",
            );
            stream.mix.retain(|entry| !matches!(entry.op, OpKind::Create | OpKind::Delete));
            stream.mix.extend([OpKind::Create, OpKind::Delete].map(|op| MixEntry {
                op,
                bytes: 0,
                pct: (made + removed) / 2.0,
                random_pct: 100.0,
            }));
        }
        stream.mix = parts::mix(std::mem::take(&mut stream.mix));
    }
    Ok(shares)
}

/// Each operation with its weight.
fn operations(
    run: &Definition,
    load: &Definition,
    findings: &mut Findings,
) -> Result<Vec<(OpKind, f64)>, Refusal> {
    let named = run.get("operations").or(load.get("operation"));
    if let Some(read_pct) = run.pct("rdpct")?.or(load.pct("rdpct")?) {
        if let Some(other) =
            named.filter(|own| own.items.iter().any(|name| name != "read" && name != "write"))
        {
            findings.note(format!("With `rdpct` vdbench reads and writes whatever `operation` says, so `{}` does not happen there or here.", other.items.join(",")));
        }
        return Ok(vec![(OpKind::Read, read_pct), (OpKind::Write, 100.0 - read_pct)]);
    }
    let Some(named) = named else { return Ok(vec![(OpKind::Read, 100.0)]) };
    let operation = |name: &String| {
        let kind = match name.as_str() {
            "read" => OpKind::Read,
            "write" => OpKind::Write,
            "create" => OpKind::Create,
            "delete" => OpKind::Delete,
            "move" => OpKind::Rename,
            "getattr" | "access" => OpKind::Stat,
            "open" | "close" | "setattr" | "mkdir" | "rmdir" | "copy" => {
                named.unmapped(
                    &format!("iogauge has no `{name}`, and does a stat in its place"),
                    findings,
                );
                OpKind::Stat
            }
            _ => return Err(named.bad("read, write, create, delete or getattr")),
        };
        Ok((kind, 100.0 / named.items.len() as f64))
    };
    named.items.iter().map(operation).collect()
}

fn stream(
    run: &Definition,
    load: &Definition,
    tree: &Definition,
    findings: &mut Findings,
) -> Result<Stream, Refusal> {
    let (width, levels) = (
        tree.number("width")?.unwrap_or(1.0),
        tree.number("depth")?.unwrap_or(1.0).min(64.0) as i32,
    );
    let lowest = if tree.word("distribution") == Some("all") { 1 } else { levels };
    let files = (lowest..=levels).map(|level| width.powi(level)).sum::<f64>()
        * tree.number("files")?.unwrap_or(10.0);
    let file_sizes = match tree.get("sizes") {
        Some(list) if list.items.len() == 2 && list.items[1] == "0" => {
            list.unmapped("here all files have the mean size", findings);
            vec![(list.numbers()?[0] as u64, 1.0)]
        }
        list => sizes(list)?,
    };
    let (blocks, operations) =
        (sizes(run.get("xfersize").or(load.get("xfersizes")))?, operations(run, load, findings)?);
    let is_random = load.word("fileio").is_some_and(|how| how.starts_with('r'));
    let is_whole = !is_random
        && blocks.iter().map(|size| size.0).min() >= file_sizes.iter().map(|size| size.0).max();
    let depth = run.number("threads")?.or(load.number("threads")?).unwrap_or(1.0) as u32;
    let mut stream = Stream { name: load.name.clone(), depth, buffered: true, ..Stream::default() };
    open_flags([run, load, tree], &mut stream, findings);
    if is_whole || operations.iter().any(|(kind, _)| !kind.moves_data()) {
        stream.mix = operations
            .into_iter()
            .map(|(op, pct)| MixEntry { op, bytes: 0, pct, random_pct: 100.0 })
            .collect();
        stream.file_sizes = file_sizes
            .into_iter()
            .map(|(bytes, weight)| FileSize { bytes, pct: parts::tidy(100.0 * weight) })
            .collect();
        stream.files = Some(files as u32);
        return Ok(stream);
    }
    let random_pct = if is_random { 100.0 } else { 0.0 };
    let entries = operations.iter().flat_map(|&(op, pct)| {
        blocks.iter().map(move |&(bytes, weight)| MixEntry {
            op,
            bytes,
            pct: pct * weight,
            random_pct,
        })
    });
    stream.mix = parts::mix(entries);
    stream.size = Some(Size::Bytes(
        (files * file_sizes.iter().map(|(bytes, weight)| *bytes as f64 * weight).sum::<f64>())
            as u64,
    ));
    stream.files = Some(files.min(MOST_OPEN_FILES) as u32).filter(|files| *files > 1);
    // Each of vdbench's threads goes through a file of its own.
    (stream.workers, stream.depth) = if is_random { (1, depth) } else { (depth, 1) };
    match files > MOST_OPEN_FILES {
        true => findings.unmapped(&tree.line, &format!("fsd={}", tree.name), &format!("I/O on parts of {files} files: here the same data lies in 1,000 files that stay open")),
        false => findings.note("The files stay open here; vdbench opens and closes each as it goes."),
    }
    Ok(stream)
}
