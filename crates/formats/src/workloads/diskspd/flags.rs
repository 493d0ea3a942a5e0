//! Reads DiskSpd's command line.

use iogauge_core::Refusal;
use iogauge_core::units::{GIB, KIB, MIB, TIB};
use iogauge_core::workload::Test;

use super::time_span::{Target, TargetZone, TimeSpan, WrittenData};
use crate::numbers::{if_positive, parse_decimal};
use crate::pattern::{first_group, pattern};
use crate::source_line::SourceLine;
use crate::workloads::assemble::check_test_count;
use crate::workloads::command_line::{self, Call, Program};
use crate::workloads::environment::WorkloadFile;
use crate::workloads::notes::ImportNotes;

pub const PROGRAM: Program = Program {
    name: "DiskSpd",
    is_own_option: |word| pattern!(r"^-([bcdoOtFwW]\d+[KMGkmg]?|S[huw]+)$").is_match(word),
};
/// DiskSpd reads only the digits after these flags, and ignores a unit.
const LETTERS_OF_COUNTS: [char; 8] = ['d', 'W', 'F', 'O', 't', 'o', 'i', 'j'];

pub fn has_calls(text: &str) -> bool {
    command_line::has_calls(text, &PROGRAM)
}

pub fn read_calls(file: WorkloadFile<'_>, notes: &mut ImportNotes) -> Result<Vec<Test>, Refusal> {
    let calls = command_line::read_calls(file, &PROGRAM, notes)?;
    let mut tests = Vec::new();
    // With `-ye`, DiskSpd only signals another DiskSpd.
    let has_load = |call: &&Call| !call.arguments.iter().any(|word| word.starts_with("-ye"));
    for call in calls.iter().filter(has_load) {
        check_test_count(tests.len(), &call.line)?;
        tests.push(read_call(call, notes)?.to_test(notes)?);
    }
    Ok(tests)
}

fn read_call(
    Call { line, arguments, .. }: &Call,
    notes: &mut ImportNotes,
) -> Result<TimeSpan, Refusal> {
    let (mut flags, mut paths): (Vec<&str>, Vec<&str>) =
        arguments.iter().map(String::as_str).partition(|word| is_flag(word, line));
    flags.sort_by_key(|flag| match &flag[1..] {
        // Other sizes can be given in blocks, so the block size is applied first.
        name if name.starts_with('b') => 0,
        // `-rs` changes what `-r` means, so it is applied last.
        name if name.starts_with("rs") => 2,
        _ => 1,
    });

    let mut span = TimeSpan::new(line.clone());
    let mut target = Target::default();
    for flag in &flags {
        if flag[1..].starts_with('X') {
            let fix = "give iogauge that XML file as the workload";
            return Err(line.refusal("this command runs an XML profile", fix));
        }
        if apply_flag(&flag[1..], &mut span, &mut target).is_none() {
            let example = "-b4K, -o32 or -w30, with no space before the value";
            return Err(line.invalid_value("DiskSpd flag", flag, example));
        }
        if flag[1..].starts_with(LETTERS_OF_COUNTS)
            && !flag.ends_with(|last: char| last.is_ascii_digit())
        {
            notes.add_note(format!(
                "DiskSpd reads only the number in `{flag}` and ignores the rest, and so does iogauge."
            ));
        }
    }
    let has_flag = |start: &str| flags.iter().any(|flag| flag[1..].starts_with(start));
    if has_flag("t") && has_flag("F") {
        notes.add_unmapped(
            line,
            "-t",
            "DiskSpd does not accept it with -F, and iogauge uses only -F",
        );
    }
    if has_flag("s") && target.random_pct > 0.0 {
        notes.add_note("With random I/O, DiskSpd ignores or refuses -s, and iogauge ignores it.");
    }

    check_paths(&paths, line)?;
    if paths.is_empty() {
        // Each target becomes a stream, so a command without a target gets one with no name.
        paths.push("");
    }
    span.targets =
        paths.into_iter().map(|path| Target { path: path.to_owned(), ..target.clone() }).collect();
    Ok(span)
}

/// A flag may also start with `/`, but so does a path on Linux.
fn is_flag(word: &str, line: &SourceLine) -> bool {
    match word.strip_prefix('/') {
        Some(rest) if rest.starts_with("rd") || !rest.contains('/') => {
            is_valid_flag(rest, line)
                || pattern!(r"^([A-Za-z][\d$%][^.]*|X.*\.xml)$").is_match(rest)
        }
        _ => word.starts_with('-'),
    }
}

/// `flag` has no leading dash.
fn is_valid_flag(flag: &str, line: &SourceLine) -> bool {
    apply_flag(flag, &mut TimeSpan::new(line.clone()), &mut Target::default()).is_some()
}

/// Each target multiplies the load, so a word that may be something else is not taken for one.
fn check_paths(paths: &[&str], line: &SourceLine) -> Result<(), Refusal> {
    let looks_like_path = |word: &str| {
        let is_numbered_name =
            pattern!(r"^[A-Za-z]\w*\d$").is_match(word) && !is_valid_flag(word, line);
        is_numbered_name || pattern!(r"[.:\\/]\w|^[#*]\d|:\\?$").is_match(word)
    };
    let doubtful_word = paths
        .iter()
        .find(|word| parse_size(word, 1).is_some() || (paths.len() > 1 && !looks_like_path(word)));
    match doubtful_word {
        Some(word) => Err(line.refusal(
            format!("DiskSpd would take `{word}` as the name of a target"),
            "if it is a flag or its value, write it like -b4K, with no space before the value; if \
             it is a target, write its path",
        )),
        None => Ok(()),
    }
}

/// The flags for output, tracing, events, seeds, large pages, the way of waiting and the cool-down.
fn has_no_effect(flag: &str) -> bool {
    pattern!(r"^([lLnx]|vs?|[CDPz:]\d*|R(?i:p|p?text|p?xml)|e[qcsp]?|e[A-Z_]+|y[sfrp].+)$")
        .is_match(flag)
}

/// `flag` has no leading dash. Returns `None` if it cannot be read.
fn apply_flag(flag: &str, span: &mut TimeSpan, target: &mut Target) -> Option<()> {
    let (letter, value) = flag.split_at_checked(1)?;
    let size_bytes = parse_size(value, target.block_bytes);
    let digits = first_group(pattern!(r"^(\d+)[A-Za-z,]*$"), value);
    let count = digits.and_then(|digits| digits.parse::<u32>().ok());
    match letter {
        "b" => target.block_bytes = if_positive(parse_size(value, 0)?)?,
        "B" => apply_offset(value, target)?,
        "c" => target.file_bytes = size_bytes?,
        "d" => span.duration_s = count?.into(),
        "W" => span.warmup_s = count?.into(),
        "f" if is_cache_hint(value) => {
            target.has_access_hint |= value.contains(['r', 's']);
            target.is_temporary |= value.contains('t');
        }
        "f" => target.end_offset_bytes = size_bytes?,
        "F" => span.shared_threads = count?,
        "O" => span.shared_depth = count?,
        "t" => target.threads = count?,
        "o" => target.depth = count?,
        "T" => target.thread_stride_bytes = size_bytes?,
        "g" if value.ends_with('i') => {
            target.rate_iops = parse_decimal(value.trim_end_matches('i'))?;
        }
        "g" => target.rate_bytes_per_ms = size_bytes? as f64,
        "i" => target.burst_ops = count?,
        "j" => target.think_ms = count?.into(),
        "w" if value.is_empty() => target.write_pct = 0.0,
        "w" => target.write_pct = parse_pct(value)?,
        "r" if value.starts_with('d') => apply_zones(value, target)?,
        "r" if value.starts_with('s') => target.random_pct = parse_pct(&value[1..])?,
        "r" => {
            target.random_pct = 100.0;
            apply_step(value, target)?;
        }
        // DiskSpd ignores a stride once the I/O is random.
        "s" if target.random_pct > 0.0 => {
            apply_step(value.trim_start_matches('i'), &mut target.clone())?
        }
        "s" => {
            target.is_interlocked = value.starts_with('i');
            apply_step(value.trim_start_matches('i'), target)?;
        }
        "h" if value.is_empty() => apply_caching("h", target),
        "S" if value.chars().all(|mode| "bhmruw".contains(mode)) => apply_caching(value, target),
        "Z" => target.written_data = parse_written_data(value)?,
        "p" if value.is_empty() => target.is_parallel = true,
        "I" => target.priority = count.filter(|level| (1..=3).contains(level))?,
        "N" if matches!(value, "v" | "n" | "i") => target.flushes_mapped_writes = true,
        "a" => apply_affinity(value, span)?,
        _ if has_no_effect(flag) => {}
        _ => return None,
    }
    Some(())
}

/// Reads nothing, `r`, `SIZE` or `SIZE,FILE`.
fn parse_written_data(value: &str) -> Option<WrittenData> {
    match value.split_once(',') {
        None if value.is_empty() => Some(WrittenData::Zeros),
        None if value == "r" => Some(WrittenData::Random),
        None => parse_size(value, 1).map(|_| WrittenData::Random),
        Some((size, _file)) => parse_size(size, 1).map(|_| WrittenData::FromFile),
    }
}

/// Reads `0,1,2` or `g0,0,1,g1,0`, where `g` starts a processor group. `g` alone is the default.
fn apply_affinity(value: &str, span: &mut TimeSpan) -> Option<()> {
    for item in value.split(',').filter(|item| !matches!(*item, "" | "g")) {
        match item.strip_prefix('g') {
            Some(group) => span.uses_other_cpu_groups |= group.parse::<u32>().ok()? > 0,
            None => span.cpus.push(item.parse().ok()?),
        }
    }
    Some(())
}

/// `-f` takes either a size, or letters for the hints random, sequential and temporary.
fn is_cache_hint(value: &str) -> bool {
    !value.is_empty() && value.chars().all(|hint| "rst".contains(hint))
}

/// Reads `START` or `START:LENGTH`.
fn apply_offset(value: &str, target: &mut Target) -> Option<()> {
    let (start, length) = value.split_once(':').unwrap_or((value, ""));
    target.start_offset_bytes = parse_size(start, target.block_bytes)?;
    if !length.is_empty() {
        let length_bytes = parse_size(length, target.block_bytes)?;
        target.end_offset_bytes = target.start_offset_bytes.saturating_add(length_bytes);
    }
    Some(())
}

fn apply_step(value: &str, target: &mut Target) -> Option<()> {
    target.step_bytes =
        if value.is_empty() { None } else { Some(parse_size(value, target.block_bytes)?) };
    Some(())
}

/// Reads `dpct90/10:5/20` or `dabs90/10G:5/20G`.
fn apply_zones(value: &str, target: &mut Target) -> Option<()> {
    target.has_zones_in_bytes = value.starts_with("dabs");
    target.zones.clear();
    for zone in value.strip_prefix("dabs").or(value.strip_prefix("dpct"))?.split(':') {
        let (io_pct, size) = zone.split_once('/')?;
        let size = parse_size(size, target.block_bytes)? as f64;
        target.zones.push(TargetZone { io_pct: parse_pct(io_pct)?, size });
    }
    Some(())
}

/// `u` and `r` turn the cache off, `w` writes through, `h` does both, and `m` maps the file.
fn apply_caching(modes: &str, target: &mut Target) {
    if modes.is_empty() || modes.contains(['h', 'u', 'r']) {
        target.buffered = false;
    }
    target.is_memory_mapped |= modes.contains('m');
    if modes.contains(['h', 'w']) {
        target.write_through = true;
    }
}

fn parse_pct(text: &str) -> Option<f64> {
    parse_decimal(text).filter(|&pct| pct <= 100.0)
}

/// Every unit is a power of 1024, and `b` means blocks.
fn parse_size(text: &str, block_bytes: u64) -> Option<u64> {
    let unit_start = text.find(|character: char| !character.is_ascii_digit());
    let (digits, unit) = text.split_at(unit_start.unwrap_or(text.len()));
    let unit_bytes = match unit.to_lowercase().as_str() {
        "" => 1,
        "b" => block_bytes,
        "k" => KIB,
        "m" => MIB,
        "g" => GIB,
        "t" => TIB,
        _ => return None,
    };
    digits.parse::<u64>().ok()?.checked_mul(unit_bytes)
}
