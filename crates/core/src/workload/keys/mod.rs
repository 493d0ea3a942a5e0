//! The workload keys. Each key is defined once, in the file of its group. That definition serves
//! workload files, flags, `--set`, the help text, the reference, and the files that iogauge writes.

mod applications;
mod data;
mod io_path;
mod key;
mod lifetime;
mod load;
mod objects;
mod offsets;
mod operations;
mod timing;
pub mod toml_value;

use std::sync::LazyLock;

pub use key::{Form, Key, Scope};

use super::experiment::LAYOUT_KEYS;
use crate::Refusal;
use crate::text::nearest;

/// Every workload key, in the order of the help text. A `[[test.stream]]` section that iogauge
/// writes has its keys in this order too.
pub static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
    let groups = [
        ("Operations", operations::keys()),
        ("Offsets", offsets::keys()),
        ("Load", load::keys()),
        ("Start and end of a stream", lifetime::keys()),
        ("Data", data::keys()),
        ("Objects in a bucket", objects::keys()),
        ("I/O path", io_path::keys()),
        ("Applications", applications::keys()),
        ("Timing and objectives", timing::keys()),
    ];
    let mut all_keys = Vec::new();
    for (group, keys) in groups {
        all_keys.extend(keys.into_iter().map(|key| Key { group, ..key }));
    }
    all_keys
});

impl Key {
    /// The key with this name. If there is none, the refusal suggests a similar name.
    pub(super) fn find(name: &str) -> Result<&'static Key, Refusal> {
        /// Words that a workload file can contain, although they are not keys of a test.
        const STRUCTURE_WORDS: [&str; 4] = ["name", "test", "stream", "sweep"];

        if let Some(key) = KEYS.iter().find(|key| key.name == name) {
            return Ok(key);
        }
        let known_names = KEYS.iter().map(|key| key.name).chain(STRUCTURE_WORDS).chain(LAYOUT_KEYS);
        let fix = match Key::name_for_synonym(name).or_else(|| nearest(name, known_names)) {
            Some(suggestion) => format!("did you mean `{suggestion}`?"),
            None => "`iogauge run --help` lists the keys".to_owned(),
        };
        Err(Refusal::new(format!("`{name}` is not a workload key"), fix))
    }

    /// The name of the key that does what another tool calls `synonym`: `depth` for `iodepth`.
    pub fn name_for_synonym(synonym: &str) -> Option<&'static str> {
        KEYS.iter().find(|key| key.synonyms.contains(&synonym)).map(|key| key.name)
    }
}
