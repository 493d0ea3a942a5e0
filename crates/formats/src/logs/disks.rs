//! Finds a disk's counters in a log, whatever the tool and the language call them.

use std::collections::BTreeMap;

use iogauge_core::Refusal;
use iogauge_core::observe::{Counter, Log, Rates};
use iogauge_core::text::listed;

use crate::pattern;

const TYPEPERF: &str = r#"typeperf "\PhysicalDisk(*)\*" -si 1 -sc 600 -o disks.csv"#;
const IOSTAT: &str = "iostat -dxty 1 600 > disks.txt";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Figure {
    Ops,
    Bytes,
    Size,
    Latency,
    Queue,
    Flushes,
}

/// Reads, writes, or both.
const BOTH: usize = 2;

/// The figure, its direction, and what turns it into bytes or seconds.
fn meaning(counter: &Counter) -> Option<(Figure, usize, f64)> {
    let (object, name) = (counter.object.to_lowercase(), counter.name.to_lowercase());
    if !object.is_empty() && !pattern!("disk|disco|disque|datenträger|dysk|диск").is_match(&object)
    {
        return None;
    }
    if let Some(parts) =
        pattern!(r"^(?:(r|rd_|w|wr_)(sec|kb|mb)|(blk|kb|mb)_(r|w)(?:ead|rtn))/s$").captures(&name)
    {
        let part = |own: usize, other: usize| {
            parts.get(own).or(parts.get(other)).map_or("", |part| part.as_str())
        };
        let scale = [("kb", 1024.0), ("mb", 1_048_576.0)]
            .into_iter()
            .find(|unit| unit.0 == part(2, 3))
            .map_or(512.0, |unit| unit.1);
        return Some((Figure::Bytes, usize::from(part(1, 4).starts_with('w')), scale));
    }
    match name.as_str() {
        "r/s" | "w/s" => Some((Figure::Ops, usize::from(name == "w/s"), 1.0)),
        "tps" | "iops" => Some((Figure::Ops, BOTH, 1.0)),
        "f/s" => Some((Figure::Flushes, BOTH, 1.0)),
        "rareq-sz" | "wareq-sz" => Some((Figure::Size, usize::from(name.starts_with('w')), 1024.0)),
        "aqu-sz" | "avgqu-sz" => Some((Figure::Queue, BOTH, 1.0)),
        _ if object == "disk" => None,
        _ => translated(&name),
    }
}

/// Perfmon's counters are translated, but are made of the same few words in each language.
fn translated(name: &str) -> Option<(Figure, usize, f64)> {
    let ways = [
        pattern!("read|lect|lese|lettur|leitura|чтени|odczyt"),
        pattern!("writ|escrit|schr[ei]+b|écrit|scritt|grava|запис|zapis"),
        pattern!("transfer|übertrag|trasferim|обращен|обмен|command"),
    ];
    let way = ways.iter().position(|words| words.is_match(name));
    let is_mean = pattern!("^(avg|average)|promedio|mittl|durchschn|moyen|m[eé]dia|средн|średni")
        .is_match(name);
    let has_bytes = pattern!("byte|octet|байт|bajt").is_match(name);
    let is_rate = pattern!(r"(/ ?(s|sec|sek|seg|с|сек)\.?|iops)$").is_match(name);
    match way {
        _ if name.contains('%')
            || pattern!("failed|abort|paec|pae |split|clone|ats|zero|delete").is_match(name) =>
        {
            None
        }
        _ if pattern!("queue|cola|warteschl|file d|coda|fila|очеред|kolej").is_match(name) => {
            Some((Figure::Queue, way.unwrap_or(BOTH), 1.0))
                .filter(|_| is_mean && !name.contains("sec"))
        }
        _ if has_bytes && is_rate && !is_mean => Some((
            Figure::Bytes,
            way.unwrap_or(BOTH),
            if name.contains("mbyte") { 1_048_576.0 } else { 1.0 },
        )),
        Some(way) if has_bytes => Some((Figure::Size, way, 1.0)),
        Some(way) if is_mean => {
            Some((Figure::Latency, way, if name.contains("millisec") { 1e-3 } else { 1.0 }))
                .filter(|_| !pattern!("kernel|driver|device").is_match(name))
        }
        Some(way) if is_rate => Some((Figure::Ops, way, 1.0)),
        _ => None,
    }
}

pub fn is_disk_counter(counter: &Counter) -> bool {
    meaning(counter).is_some()
}

/// One disk of a log.
#[derive(Debug, Default)]
pub struct DiskLog {
    pub name: String,
    pub samples: Vec<Rates>,
    /// From its first sample to its last.
    pub duration_s: Option<f64>,
    pub notes: Vec<String>,
}

type Row = BTreeMap<(Figure, usize), f64>;

fn rates(row: &Row) -> Rates {
    let get = |figure: Figure, way: usize| row.get(&(figure, way)).copied();
    let ops = |way: usize| {
        get(Figure::Ops, way)
            .or_else(|| Some(get(Figure::Bytes, way)? / get(Figure::Size, way)?.max(1.0)))
    };
    let both = |figure: &dyn Fn(usize) -> Option<f64>| {
        figure(BOTH).or_else(|| Some(figure(0)? + figure(1)?))
    };
    // A small rate in MB/s rounds to nothing, and then the mean size is the better guide.
    let by_size = |way: usize| Some(get(Figure::Size, way)? * ops(way)?);
    let bytes = |way: usize| {
        get(Figure::Bytes, way)
            .filter(|bytes| *bytes > 0.0)
            .or(by_size(way))
            .or(get(Figure::Bytes, way))
    };
    let own = |way: usize| ops(way).or_else(|| Some((ops(BOTH)? - ops(1 - way)?).max(0.0)));
    Rates {
        iops: [own(0), own(1)],
        total_iops: both(&ops),
        bytes_per_s: [bytes(0), bytes(1)],
        total_bytes_per_s: both(&bytes),
        flushes_per_s: get(Figure::Flushes, BOTH),
        depth: both(&|way| get(Figure::Queue, way))
            .or(both(&|way| Some(get(Figure::Latency, way)? * ops(way)?))),
    }
}

/// Whole disks come first, since partitions, volumes and totals repeat their I/O.
fn rank(object: &str, instance: &str) -> u8 {
    let is_whole = pattern!(r"^((sd|vd|xvd|hd|dasd)[a-z]+|nvme\d+n\d+|mmcblk\d+|cciss/c\d+d\d+)$")
        .is_match(instance);
    let numbers = instance
        .strip_prefix("dev")
        .and_then(|numbers| numbers.split_once('-'))
        .and_then(|(major, minor)| major.parse::<u32>().ok().zip(minor.parse::<u32>().ok()));
    match object {
        _ if instance.eq_ignore_ascii_case("_total") => 2,
        "disk" => u8::from(
            !(is_whole
                || numbers.is_some_and(|(major, minor)| {
                    major == 259 || (major != 253 && major != 7 && minor % 16 == 0)
                })),
        ),
        _ => u8::from(pattern!("(?i)l[oó]g|лог|virtual").is_match(object)),
    }
}

/// The busiest disk, unless one is named.
pub fn disk_log(file: &str, log: &Log, named: Option<&str>) -> Result<DiskLog, Refusal> {
    let collect = format!(
        "record them with: {}",
        if matches!(log.tool, "iostat" | "sar") { IOSTAT } else { TYPEPERF }
    );
    let mut disks: BTreeMap<(&str, &str), BTreeMap<u32, Row>> = BTreeMap::new();
    for (counter, (figure, way, scale)) in
        log.counters.iter().filter_map(|counter| Some((counter, meaning(counter)?)))
    {
        let rows = disks.entry((&counter.object, &counter.instance)).or_default();
        counter.points.iter().for_each(|&(row, value)| {
            rows.entry(row).or_default().insert((figure, way), value * scale);
        });
    }
    if disks.is_empty() {
        return Err(Refusal::new(format!("{file} has no disk counters"), collect));
    }
    let names = Vec::from_iter(
        std::collections::BTreeSet::from_iter(disks.keys().map(|key| key.1)).into_iter().take(30),
    );
    let is_named = |own: &str| {
        named.is_none_or(|name| {
            std::iter::once(own)
                .chain(own.split(' '))
                .any(|word| word.eq_ignore_ascii_case(name.trim_start_matches("/dev/")))
        })
    };
    let merit = |(key, rows): &(&(&str, &str), &BTreeMap<u32, Row>)| {
        (
            load(rows).map(|ops| ops > 0.0),
            std::cmp::Reverse(rank(key.0, key.1)),
            load(rows).map(f64::to_bits),
        )
    };
    let Some((&(_, name), rows)) =
        disks.iter().filter(|(key, _)| is_named(key.1)).rev().max_by_key(merit)
    else {
        return Err(Refusal::new(
            format!("{file} has no disk called {}", named.unwrap_or_default()),
            format!("name one of {}", names.join(", ")),
        ));
    };
    if load(rows).is_none_or(|ops| ops == 0.0) {
        return Err(no_load(file, named, rows, collect));
    }
    let samples = Vec::from_iter(rows.values().map(rates).filter(|own| own.all_iops().is_some()));
    let time = |row: Option<&u32>| log.times.get(*row? as usize);
    let duration_s = time(rows.keys().next())
        .zip(time(rows.keys().last()))
        .map(|(first, last)| last.duration_since(*first).as_secs_f64())
        .filter(|seconds| *seconds > 0.0);
    let mut notes = Vec::from_iter((named.is_none() && names.len() > 1).then(|| {
        format!("{name} is the busiest disk. --device names another of {}.", names.join(", "))
    }));
    notes.extend(
        lacking(&samples).map(|what| format!("The log lacks counters for {what}; {collect}")),
    );
    Ok(DiskLog { name: name.to_owned(), samples, duration_s, notes })
}

/// The sum of the rates; None without a counter of operations.
fn load(rows: &BTreeMap<u32, Row>) -> Option<f64> {
    rows.values().filter_map(|row| rates(row).all_iops()).reduce(|a, b| a + b)
}

fn no_load(file: &str, named: Option<&str>, rows: &BTreeMap<u32, Row>, collect: String) -> Refusal {
    match load(rows) {
        None if rows.is_empty() => Refusal::new(
            format!("{file} has no samples of its disks in that time"),
            "check --start and --end, or record for longer",
        ),
        None => Refusal::new(
            format!("{file} has disk counters, but none that counts reads, writes or transfers"),
            collect,
        ),
        Some(_) => Refusal::new(
            format!("{} was idle throughout {file}", named.unwrap_or("every disk")),
            "record while the application is busy",
        ),
    }
}

fn lacking(samples: &[Rates]) -> Option<String> {
    let lacks = |has: fn(&Rates) -> bool| !samples.iter().any(has);
    let missing = [
        (lacks(|own| own.iops.iter().all(Option::is_some)), "reads and writes apart"),
        (lacks(|own| own.total_bytes_per_s.is_some()), "bytes"),
        (lacks(|own| own.depth.is_some()), "the queue length"),
    ];
    let missing = Vec::from_iter(missing.iter().filter(|own| own.0).map(|own| own.1));
    (!missing.is_empty()).then(|| listed(&missing))
}
