//! The names that people say for tests, operations, metrics and objectives. The JSON and the sheets
//! keep the names that scripts use.

use std::collections::BTreeMap;

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::title_with_labels;
use iogauge_core::text::listed;
use iogauge_core::units::{grouped, show_number};
use iogauge_core::workload::{OpKind, Slo, SloMetric};

use crate::formatting::{metric_in_words, shortened};

/// A name from a user is cut off after this many characters in an answer or a title.
const MAX_NAME_CHARS: usize = 60;

pub fn capitalised(words: &str) -> String {
    let mut characters = words.chars();
    let first = characters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(characters).collect()
}

pub fn short_name(name: &str) -> String {
    shortened(name, MAX_NAME_CHARS)
}

/// Lists the first names, and counts the others.
pub fn first_names(names: &[impl AsRef<str>], max_count: usize) -> String {
    let mut shown = Vec::from_iter(names.iter().take(max_count).map(|it| short_name(it.as_ref())));
    if names.len() > max_count {
        shown.push(format!("{} more", names.len() - max_count));
    }
    listed(&shown)
}

fn plural_of_kind(kind_name: &str) -> Option<String> {
    let kind = OpKind::ALL.into_iter().find(|kind| kind.name() == kind_name)?;
    Some(if kind == OpKind::Flush { "flushes".to_owned() } else { format!("{kind_name}s") })
}

/// Such as `Reads`. The name of a transaction or of a script's step stays as it is.
pub fn operation_name(kind_name: &str) -> String {
    plural_of_kind(kind_name).map_or_else(|| kind_name.to_owned(), |plural| capitalised(&plural))
}

/// What a name such as `random-read-4KiB-depth32` says.
struct GeneratedName {
    /// Such as `Random reads, 4 KiB`.
    operations: String,
    depth: u64,
}

impl GeneratedName {
    /// Returns `None` for a name of any other form, which is then the user's own.
    fn parse(name: &str, stored_item: &str) -> Option<GeneratedName> {
        let (name, depth) = name.rsplit_once("-depth")?;
        let depth = depth.parse().ok()?;
        let mut words = name.split('-').peekable();
        let access = words.next_if(|word| ["random", "sequential"].contains(word));
        let kind = match words.next()? {
            "mixed" => "mixed I/O".to_owned(),
            "append" => "flushed appends".to_owned(),
            "tree" => format!("{stored_item} operations"),
            kind_name => plural_of_kind(kind_name)?,
        };
        let mut operations = access.map_or(kind.clone(), |access| format!("{access} {kind}"));
        if let Some(size) = words.next() {
            let (number, unit) = size.split_at(size.find(char::is_alphabetic)?);
            if number.is_empty() || !unit.ends_with('B') {
                return None;
            }
            operations += &format!(", {number} {unit}");
        }
        let is_whole_name = words.next().is_none();
        is_whole_name.then(|| GeneratedName { operations: capitalised(&operations), depth })
    }

    fn with_queue_depth(&self) -> String {
        format!("{}, queue depth {}", self.operations, self.depth)
    }
}

/// For a test of which only the name is known. The name does not say how many workers have that
/// queue depth, so it does not say how many operations there are at once.
pub fn spoken_name(test_name: &str) -> String {
    GeneratedName::parse(test_name, "file")
        .map_or(test_name.to_owned(), |name| name.with_queue_depth())
}

pub fn spoken_title(test_name: &str, labels: &BTreeMap<String, String>) -> String {
    title_with_labels(&spoken_name(test_name), labels)
}

/// What a tree consists of: `file`, or in a bucket `object`.
pub fn stored_item(run: &Run) -> &'static str {
    if run.ops.requests.is_some() { "object" } else { "file" }
}

/// Such as `Random reads, 4 KiB, 32 at once`. A name that the user chose stays as it is.
pub fn test_name(run: &Run) -> String {
    let Some(name) = GeneratedName::parse(&run.name, stored_item(run)) else {
        return run.name.clone();
    };
    let has_one_place = run.hosts.len() <= 1 && run.targets.len() <= 1;
    let pace = match run.test.streams() {
        [stream] if has_one_place => match stream.rate_iops() {
            Some(iops) => format!("{} a second", show_number(iops)),
            None => match u64::from(stream.depth) * u64::from(stream.workers) {
                1 => "one at a time".to_owned(),
                count => format!("{} at once", grouped(count)),
            },
        },
        _ => return name.with_queue_depth(),
    };
    format!("{}, {pace}", name.operations)
}

/// The name of the test, followed by the values that were varied.
pub fn run_title(run: &Run) -> String {
    title_with_labels(&test_name(run), &run.varied_labels())
}

/// Such as `mean latency`, or `mean latency of stats` for `stat.mean`.
pub fn metric_phrase(metric_name: &str) -> String {
    let of_one_kind = metric_name.split_once('.').and_then(|(kind_name, metric_name)| {
        Some(format!("{} of {}", metric_in_words(metric_name), plural_of_kind(kind_name)?))
    });
    of_one_kind.unwrap_or_else(|| metric_in_words(metric_name).to_owned())
}

/// A metric's name at the start of a row or a label. A percentile keeps its small `p`.
pub fn metric_label(metric_name: &str) -> String {
    let words = &metric_phrase(metric_name);
    if words == metric_name && metric_name.contains(['.', '_']) || words.starts_with("p9") {
        words.to_owned()
    } else {
        capitalised(words)
    }
}

/// What an objective limits, such as `Mean latency` or `p99 latency of log writes`.
pub fn objective_subject(slo: &Slo) -> String {
    let metric = match slo.metric() {
        SloMetric::Iops => "IOPS".to_owned(),
        SloMetric::Throughput => "Throughput".to_owned(),
        SloMetric::MeanLatency => "Mean latency".to_owned(),
        SloMetric::Percentile(100.0..) => "Longest latency".to_owned(),
        SloMetric::Percentile(pct) => format!("p{pct} latency"),
    };
    let kind_name = slo.op_key().map(|key| key.name());
    let operations = kind_name.map(|name| plural_of_kind(name).unwrap_or(name.to_owned()));
    match (slo.stream_name(), operations) {
        (Some(stream), Some(operations)) => format!("{metric} of {stream} {operations}"),
        (Some(stream), None) => format!("{metric} of {stream}"),
        (None, Some(operations)) => format!("{metric} of {operations}"),
        (None, None) => metric,
    }
}

#[cfg(test)]
mod tests {
    use iogauge_core::workload::{Overrides, Workload};

    use super::*;

    fn name_of(keys: &str) -> String {
        let workload = Workload::parse("w", keys.replace(';', "\n").as_bytes()).unwrap();
        let test = workload.tests(&Overrides::default()).unwrap().remove(0);
        test_name(&Run { name: test.default_name(), test, ..Run::default() })
    }

    #[test]
    fn a_generated_name_is_spoken_and_counts_all_workers() {
        assert_eq!(name_of("depth = 32"), "Random reads, 4 KiB, 32 at once");
        assert_eq!(
            name_of("depth = 8; workers = 3; read = 70"),
            "Random mixed I/O, 4 KiB, 24 at once"
        );
        assert_eq!(
            name_of("depth = 1; read = 0; random = 0; block-size = '1MiB'"),
            "Sequential writes, 1 MiB, one at a time"
        );
        assert_eq!(name_of("rate = 1500"), "Random reads, 4 KiB, 1,500 a second");
        assert_eq!(spoken_name("commit-4KiB-depth1"), "Commits, 4 KiB, queue depth 1");
    }

    #[test]
    fn a_name_that_the_user_chose_is_kept() {
        for name in ["oltp", "random-read", "read-fast-depth4", "read-4KiB-old-depth4", "-depth1"] {
            assert_eq!(spoken_name(name), name);
        }
    }
}
