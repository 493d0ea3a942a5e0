//! The fingerprint of a test: a hash that is equal for tests that apply the same load.
//!
//! People compare fingerprints that different versions of iogauge computed. So the text that is
//! hashed for an existing test must never change by a single byte.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::test::{Stream, Test};
use super::values::{Follow, MixEntry};

impl Test {
    /// Sixteen hexadecimal digits. They do not depend on the seed, the objectives, the engine,
    /// CPU pinning, or the names of tests, streams and targets.
    pub fn fingerprint(&self) -> String {
        let streams: Vec<_> = self
            .streams
            .iter()
            .map(|stream| non_default_fields(&self.normalized(stream)))
            .collect();
        let mut text = json!([self.warmup_s, self.duration_s, streams]).to_string();
        if self.steady_round_s.is_some() || self.precondition > 0 {
            text += &json!([self.steady_round_s, self.precondition]).to_string();
        }
        if let Some(app) = &self.app {
            text += &json!(non_default_fields(app)).to_string();
        }
        if let Some(host_count) = self.host_count {
            text += &format!(" on {host_count}");
        }
        format!("{:016x}", xxh3_64(text.as_bytes()))
    }

    /// The stream without the fields that do not affect the load. Each name is replaced by the
    /// index of the first stream that uses it, which still shows what the streams share.
    fn normalized(&self, stream: &Stream) -> Stream {
        let defaults = Stream::default();
        let follow = stream.follow.as_ref().map(|follow| Follow {
            stream: self.first_index(|other| other.name == follow.stream).unwrap_or_default(),
            ..follow.clone()
        });
        Stream {
            name: defaults.name,
            // The actual size counts. The requested size counts only until that is known.
            size: if stream.size_bytes.is_some() { None } else { stream.size },
            data: self.first_index(|other| data_name(other) == data_name(stream)),
            target: self.first_index(|other| other.target == stream.target),
            follow,
            // The rate already includes the number of users.
            users: defaults.users,
            cpus: defaults.cpus,
            numa_node: defaults.numa_node,
            latency_today: defaults.latency_today,
            mix: sorted_mix(&stream.mix),
            // The depth that a search has found is a result, and not part of the load.
            depth: stream.max_depth.unwrap_or(stream.depth),
            max_depth: defaults.max_depth,
            ..stream.clone()
        }
    }

    /// The index of the first stream that matches, as text.
    fn first_index(&self, matches: impl Fn(&Stream) -> bool) -> Option<String> {
        self.streams.iter().position(matches).map(|index| index.to_string())
    }
}

fn data_name(stream: &Stream) -> &str {
    stream.data.as_deref().unwrap_or(&stream.name)
}

fn sorted_mix(mix: &[MixEntry]) -> Vec<MixEntry> {
    let mut sorted = mix.to_vec();
    sorted.sort_by(|left, right| {
        (left.op.index().cmp(&right.op.index()))
            .then(left.bytes.cmp(&right.bytes))
            .then(left.random_pct.total_cmp(&right.random_pct))
    });
    sorted
}

/// Fields that have their default value are left out, so that adding a field to the JSON does not
/// change existing fingerprints.
fn non_default_fields<T: Serialize + Default>(object: &T) -> BTreeMap<String, Value> {
    let defaults = json!(T::default());
    let Value::Object(fields) = json!(object) else { return BTreeMap::new() };
    fields.into_iter().filter(|(name, value)| defaults.get(name) != Some(value)).collect()
}
