//! DiskSpd's command line.

use iogauge_core::Refusal;
use iogauge_core::workload::Test;

use super::{Span, Target};
use crate::line::{Line, decimal};
use crate::pattern;
use crate::workloads::parts::{Findings, check_count};
use crate::workloads::{Surroundings, command};

pub fn read_commands(
    name: &str,
    text: &str,
    _: &dyn Surroundings,
    findings: &mut Findings,
) -> Result<Vec<Test>, Refusal> {
    let mut tests = Vec::new();
    for (line, words) in command::calls(name, text, "diskspd") {
        check_count(tests.len(), &line)?;
        tests.push(span(line, &words, findings)?.test(findings)?);
    }
    Ok(tests)
}

/// Every unit is a power of 1024, and `b` is blocks.
pub fn bytes(text: &str, block_bytes: u64) -> Option<u64> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let scale = match unit.to_lowercase().as_str() {
        "" => 1,
        "b" => block_bytes,
        unit => 1024u64.pow(1 + ["k", "m", "g", "t"].iter().position(|own| *own == unit)? as u32),
    };
    digits.parse::<u64>().ok()?.checked_mul(scale)
}

fn span(line: Line, words: &[String], findings: &mut Findings) -> Result<Span, Refusal> {
    let is_flag = |word: &&String| {
        word.starts_with('-') || pattern!(r"^/[A-Za-z](\d\w*|[a-z]{0,2})$").is_match(word)
    };
    let (mut flags, paths): (Vec<&String>, Vec<&String>) = words.iter().partition(is_flag);
    // Sizes can be in blocks, and -rs qualifies -r, wherever those stand.
    flags.sort_by_key(|flag| (!flag[1..].starts_with('b'), flag[1..].starts_with("rs")));
    let (mut span, mut target) = (Span::new(line), Target::default());
    for flag in flags {
        let line = span.line.clone();
        if flag[1..].starts_with('X') {
            return Err(
                line.refuse("this command runs an XML profile", "name that file as the workload")
            );
        }
        match apply(&flag[1..], &mut span, &mut target) {
            None => {
                return Err(line.bad_value(
                    "DiskSpd flag",
                    flag,
                    "-b4K, -o32 or -w30, with no space before the value",
                ));
            }
            Some(Some(why)) => findings.unmapped(&line, flag, why),
            Some(None) => {}
        }
    }
    let paths =
        if paths.is_empty() { vec![String::new()] } else { paths.into_iter().cloned().collect() };
    if let Some(stray) = paths.iter().find(|path| bytes(path, 1).is_some()) {
        return Err(span.line.refuse(
            format!("DiskSpd would take `{stray}` for a target"),
            "leave no space between a flag and its value",
        ));
    }
    span.targets = paths.into_iter().map(|path| Target { path, ..target.clone() }).collect();
    Ok(span)
}

/// Returns None for a flag that cannot be read, and else why it cannot be mapped, if so.
fn apply(flag: &str, span: &mut Span, target: &mut Target) -> Option<Option<&'static str>> {
    let (letter, value) = flag.split_at_checked(1)?;
    let block_bytes = target.block_bytes;
    let (size, count) = (|text: &str| bytes(text, block_bytes), || value.parse::<u32>().ok());
    let optional = |text: &str| if text.is_empty() { Some(None) } else { size(text).map(Some) };
    let pct = |text: &str| decimal(text).filter(|pct| *pct <= 100.0);
    match letter {
        "b" => target.block_bytes = bytes(value, 0).filter(|bytes| *bytes > 0)?,
        "B" => {
            let (base, length) = value.split_once(':').unwrap_or((value, ""));
            target.base_bytes = size(base)?;
            target.end_bytes = optional(length)?
                .map_or(target.end_bytes, |bytes| bytes.saturating_add(target.base_bytes));
        }
        "c" => target.file_bytes = size(value)?,
        "d" => span.duration_s = count()?.into(),
        "W" => span.warmup_s = count()?.into(),
        "f" if !value.is_empty() && value.chars().all(|hint| "rst".contains(hint)) => {
            return Some(
                target
                    .buffered
                    .then_some("iogauge gives the cache no hints")
                    .filter(|_| value.contains('t')),
            );
        }
        "f" => target.end_bytes = size(value)?,
        "F" => span.threads = count()?,
        "O" => span.depth = count()?,
        "t" => target.threads = count()?,
        "o" => target.depth = count()?,
        "T" => target.thread_stride_bytes = size(value)?,
        "g" if value.ends_with('i') => target.rate_iops = decimal(value.trim_end_matches('i'))?,
        "g" => target.bytes_per_ms = size(value)? as f64,
        "i" => target.burst = count()?,
        "j" => target.think_ms = count()?.into(),
        "w" => target.write_pct = if value.is_empty() { 0.0 } else { pct(value)? },
        "r" if value.starts_with('d') => {
            target.has_zones_in_bytes = value.starts_with("dabs");
            let zone = |zone: &str| {
                zone.split_once('/').and_then(|(io, space)| Some((pct(io)?, size(space)? as f64)))
            };
            target.zones = value
                .strip_prefix("dabs")
                .or(value.strip_prefix("dpct"))?
                .split(':')
                .map(zone)
                .collect::<Option<_>>()?;
        }
        "r" if value.starts_with('s') => target.random_pct = pct(&value[1..])?,
        "r" => (target.random_pct, target.step_bytes) = (100.0, optional(value)?),
        "s" if target.random_pct == 0.0 => {
            (target.is_interlocked, target.step_bytes) =
                (value.starts_with('i'), optional(value.trim_start_matches('i'))?)
        }
        "h" if value.is_empty() => (target.buffered, target.write_through) = (false, true),
        "S" if value.chars().all(|mode| "bhmruw".contains(mode)) => {
            target.buffered &= !(value.is_empty() || value.contains(['h', 'u', 'r']));
            target.write_through |= value.contains(['h', 'w']);
            return Some(value.contains('m').then_some("iogauge does no memory-mapped I/O"));
        }
        "Z" if value.is_empty() => return Some(Some("iogauge writes random data, not zeros")),
        "Z" => target.has_random_data = true,
        "p" => return Some(Some("here each sequential operation starts where the last ended")),
        "I" => return Some((value != "3").then_some("iogauge sets no I/O priority")),
        "N" => return Some(Some("iogauge does no memory-mapped I/O")),
        // Output, affinity, tracing, events, seeds and the cool-down.
        "a" | "C" | "D" | "e" | "l" | "L" | "n" | "P" | "R" | "s" | "v" | "x" | "y" | "z" | ":" => {
        }
        _ => return None,
    }
    Some(None)
}
