//! Replaces the host names, paths, volume names and serial numbers in a document with placeholders.
//!
//! The document is processed as JSON, in two passes. The first collects the private values from
//! the fields that are known to hold them. The second replaces those values wherever they occur,
//! also inside messages, and then replaces any other word that looks like a path or an address.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// These fields hold keywords of iogauge. They are never changed, even if a host has the same name
/// as a keyword, because the document could not be read back otherwise.
const KEYWORD_FIELDS: &[&str] = &[
    "unit",
    "x_unit",
    "y_unit",
    "format",
    "status",
    "kind",
    "op",
    "engine",
    "flush_kind",
    "behaves_like",
    "memory_sign",
    "check",
    "citation",
    "numa_node",
    "poll",
    "on_error",
    "backing",
    "power_plan",
    "layer",
    "mode",
    "sync",
    "read_from",
    "faults",
    "state",
    "journal_state",
    "verdict",
    "id",
    "cause",
    "basis",
    "no_sweet_spot",
    "worst_check",
    "slo",
    "metric",
    "fingerprint",
    "addressing",
    "checksum",
];

/// The kind of a private value. Its name is the first part of the placeholder, as in `host-1`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum PrivateKind {
    Host,
    Path,
    Serial,
    Volume,
}

impl PrivateKind {
    fn of_field(field_name: &str) -> Option<PrivateKind> {
        match field_name {
            "hostname" | "node" | "cluster" | "server" | "endpoints" => Some(PrivateKind::Host),
            "path" | "targets" | "mount_point" | "source" => Some(PrivateKind::Path),
            "serial" => Some(PrivateKind::Serial),
            "volume_name" | "claim" => Some(PrivateKind::Volume),
            _ => None,
        }
    }
}

/// Gives a private value the same placeholder in every document that it redacts.
#[derive(Debug, Default)]
pub struct Redactor {
    /// The keys are the private values in lower case.
    placeholders: BTreeMap<String, String>,
    placeholder_counts: BTreeMap<PrivateKind, usize>,
}

impl Redactor {
    pub fn redact<T: Serialize + DeserializeOwned>(
        &mut self,
        document: &T,
    ) -> serde_json::Result<T> {
        let mut json = serde_json::to_value(document)?;
        self.collect_private_values("", &json);
        self.redact_value("", &mut json);
        serde_json::from_value(json)
    }

    fn placeholder_for(&mut self, kind: PrivateKind, private_value: &str) -> String {
        let key = private_value.to_ascii_lowercase();
        if let Some(placeholder) = self.placeholders.get(&key) {
            return placeholder.clone();
        }
        let count = self.placeholder_counts.entry(kind).or_default();
        *count += 1;
        let placeholder = format!("{kind}-{count}");
        self.placeholders.insert(key, placeholder.clone());
        placeholder
    }

    fn collect_private_values(&mut self, field_name: &str, value: &Value) {
        match value {
            Value::Object(fields) => {
                for (name, child) in fields {
                    self.collect_private_values(name, child);
                }
                if field_name == "hosts"
                    && let Some(host_name) = fields.get("name")
                {
                    self.collect_private_values("hostname", host_name);
                }
                // A sweep over targets also saves each path as a label, in the form that was typed.
                if let Some(path) = fields.get("labels").and_then(|labels| labels.get("target")) {
                    self.collect_private_values("path", path);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.collect_private_values(field_name, item);
                }
            }
            Value::String(text) if text.contains(char::is_alphanumeric) => {
                if let Some(kind) = PrivateKind::of_field(field_name) {
                    self.add_private_value(kind, text);
                }
            }
            _ => {}
        }
    }

    fn add_private_value(&mut self, kind: PrivateKind, private_value: &str) {
        // A volume may be called `data`, and that word must stay in the messages. They name a volume
        // by its path in `/dev/mapper`, or by a name with a hyphen.
        let is_plain_word = private_value.chars().all(char::is_alphabetic);
        if kind == PrivateKind::Volume && is_plain_word {
            return;
        }
        let placeholder = self.placeholder_for(kind, private_value);
        // On Windows, a volume's device has the name of its mount point without the last backslash.
        if let Some(device_name) = private_value.strip_suffix('\\') {
            self.placeholders
                .entry(device_name.to_ascii_lowercase())
                .or_insert(placeholder.clone());
        }
        if let Some(host_name) = host_name_within(kind, private_value)
            && host_name.len() > 1
        {
            self.placeholders.entry(host_name.to_ascii_lowercase()).or_insert(placeholder);
        }
    }

    fn redact_value(&mut self, field_name: &str, value: &mut Value) {
        match value {
            // Any word of a command may be a relative path, which cannot be recognised.
            Value::Array(words) if field_name == "command" => words.clear(),
            // Names in a cluster are often ordinary words, which cannot be replaced in messages.
            Value::String(text) if matches!(field_name, "namespace" | "context" | "image") => {
                text.clear();
            }
            Value::String(text) if field_name == "claim" => {
                *text = self.placeholder_for(PrivateKind::Volume, &format!("claim {text}"));
            }
            // A pattern may have the contents of a file. Its length and its zeros tell nothing private.
            Value::String(hex) if field_name == "data_pattern" && hex.trim_matches('0') != "x" => {
                *hex = format!("0x{}", "f".repeat(hex.len().saturating_sub(2)));
            }
            Value::Object(_) if field_name == "parameters" => *value = Value::Null,
            Value::Array(manifests) if field_name == "manifests" => manifests.clear(),
            // A mount option with a value may name a user or a server.
            Value::Array(options) if field_name == "mount_options" => {
                options.retain(|option| option.as_str().is_some_and(|text| !text.contains('=')));
            }
            // A sweep lists the identities of its devices as strings.
            Value::Array(identities)
                if field_name == "devices" && identities.iter().all(Value::is_string) =>
            {
                identities.clear();
            }
            Value::Array(items) => {
                for item in items {
                    self.redact_value(field_name, item);
                }
            }
            Value::Object(fields) => self.redact_object(field_name, fields),
            Value::String(text) if !KEYWORD_FIELDS.contains(&field_name) => {
                *text = self.redact_text(text);
            }
            _ => {}
        }
    }

    fn redact_object(&mut self, field_name: &str, fields: &mut Map<String, Value>) {
        self.replace_volume_name(fields);
        let has_user_defined_keys = matches!(field_name, "labels" | "cgroup_limits");
        let has_device_names_as_keys =
            field_name == "devices" && fields.values().all(Value::is_object);
        for (key, mut value) in std::mem::take(fields) {
            // A user's label that is called `status` does not hold one of our keywords.
            let child_field_name = if has_user_defined_keys { "" } else { key.as_str() };
            self.redact_value(child_field_name, &mut value);
            if has_user_defined_keys || has_device_names_as_keys {
                fields.insert(self.redact_text(&key), value);
            } else {
                fields.insert(key, value);
            }
        }
    }

    /// A device mapper device has its name as its `model` too. Older results have it only there.
    fn replace_volume_name(&mut self, device: &mut Map<String, Value>) {
        if device.get("kind").is_none_or(|kind| kind != "dm") {
            return;
        }
        for field_name in ["volume_name", "model"] {
            if let Some(Value::String(name)) = device.get_mut(field_name) {
                *name = match self.placeholders.get(&name.to_ascii_lowercase()) {
                    Some(placeholder) => placeholder.clone(),
                    None => {
                        self.placeholder_for(PrivateKind::Volume, &format!("/dev/mapper/{name}"))
                    }
                };
            }
        }
    }

    fn redact_text(&mut self, text: &str) -> String {
        let without_known_values = self.replace_known_values(text);
        self.replace_paths_and_addresses(&without_known_values)
    }

    /// Replaces each collected value that stands as a whole word, preferring the longest.
    fn replace_known_values(&self, text: &str) -> String {
        // Lowering only ASCII letters keeps every byte offset the same in both texts.
        let lower_case_text = text.to_ascii_lowercase();
        let mut redacted = String::new();
        let mut offset = 0;
        while let Some(character) = text[offset..].chars().next() {
            let longest_match = self
                .placeholders
                .iter()
                .filter(|(private_value, _)| is_whole_word(&lower_case_text, offset, private_value))
                .max_by_key(|(private_value, _)| private_value.len());
            let Some((private_value, placeholder)) = longest_match else {
                redacted.push(character);
                offset += character.len_utf8();
                continue;
            };
            redacted.push_str(placeholder);
            offset += private_value.len();
            // The names of the files below a private folder are private too.
            let rest = &text[offset..];
            if rest.starts_with(['/', '\\']) {
                offset += rest.find([' ', ',', ';', ')', ':']).unwrap_or(rest.len());
            }
        }
        redacted
    }

    fn replace_paths_and_addresses(&mut self, text: &str) -> String {
        let is_separator =
            |character: char| character.is_whitespace() || "=,;()'\"`<>".contains(character);
        let mut redacted = String::new();
        for word_and_separator in text.split_inclusive(is_separator) {
            let word =
                word_and_separator.trim_end_matches(is_separator).trim_end_matches(['.', ':']);
            if is_path_or_address(word) {
                redacted.push_str(&self.placeholder_for(PrivateKind::Path, word));
                redacted.push_str(&word_and_separator[word.len()..]);
            } else {
                redacted.push_str(word_and_separator);
            }
        }
        redacted
    }
}

/// The bucket or the host in a URL, the server of a network share, or the first part of a full host
/// name. Each may also occur alone elsewhere in the document.
fn host_name_within(kind: PrivateKind, private_value: &str) -> Option<&str> {
    let is_network_share = private_value.contains(":/") || private_value.starts_with("//");
    if let Some((_, after_scheme)) = private_value.split_once("://") {
        after_scheme.split([':', '/']).next()
    } else if is_network_share {
        private_value.trim_start_matches('/').split([':', '/']).next()
    } else if kind == PrivateKind::Host && private_value.parse::<Ipv4Addr>().is_err() {
        private_value.split('.').next()
    } else {
        None
    }
}

/// Whether `word` starts at `offset`, with no letter or digit directly before or after it.
fn is_whole_word(text: &str, offset: usize, word: &str) -> bool {
    let (before, rest) = text.split_at(offset);
    rest.strip_prefix(word).is_some_and(|after| {
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
    })
}

/// Whether a word is a Unix or Windows path, a network share or an IP address.
fn is_path_or_address(word: &str) -> bool {
    let without_port = word.split(':').next().unwrap_or_default();
    let is_address = without_port.parse::<Ipv4Addr>().is_ok() || word.parse::<Ipv6Addr>().is_ok();
    let is_unix_path = ["/", "./", "../", "~/"]
        .iter()
        .any(|prefix| word.len() > prefix.len() && word.starts_with(prefix));
    is_address || is_unix_path || word.contains('\\') || word.contains(":/")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn private_values_are_replaced_in_fields_keys_and_messages_but_keywords_stay() {
        let document = json!({
            "hostname": "pass.corp.example",
            "serial": "S3Z9",
            "status": "pass",
            "source": "filer:/vol/pay roll",
            "devices": { "/mnt/nfs": {} },
            "path": "/srv/my data",
            "message": "PASS read 4 MiB/s, 90/10, from /srv/my data/x.bin on S3Z9; \
                see C:\\logs\\a.txt (filer, 10.1.2.3).",
        });
        let redacted = Redactor::default().redact(&document).unwrap();
        assert_eq!(redacted["status"], "pass");
        assert_eq!(redacted["devices"], json!({ "path-3": {} }));
        assert_eq!(
            redacted["message"],
            "host-1 read 4 MiB/s, 90/10, from path-1 on serial-1; see path-4 (path-2, path-5)."
        );
    }

    #[test]
    fn volumes_and_servers_are_replaced_without_harm_to_ordinary_words() {
        let document = json!({
            "devices": [
                { "kind": "dm", "layer": "luks", "volume_name": "data", "model": "data" },
                { "kind": "dm", "layer": "thin-pool", "volume_name": "thin-pool" },
            ],
            "share": { "server": "10.1.2.3" },
            "message": "10 blocks of data in /dev/mapper/data and thin-pool, from 10.1.2.3",
        });
        let redacted = Redactor::default().redact(&document).unwrap();
        assert_eq!(redacted["devices"][0]["model"], "volume-2");
        assert_eq!(redacted["devices"][1]["layer"], "thin-pool");
        assert_eq!(redacted["message"], "10 blocks of data in volume-2 and volume-1, from host-1");
    }
}
