//! What the user says about the pods and their volumes.

use std::path::PathBuf;
use std::time::Duration;

use iogauge_core::Refusal;
use iogauge_core::schema::v1::pods::VolumeMode;
use iogauge_core::text::listed;
use iogauge_core::units::MIB;

const STOCK_IMAGE: &str = "docker.io/library/busybox:1.37";
/// The coordinator runs one `kubectl` for each pod.
const MAX_PODS: u32 = 500;
/// A cluster may have to start a node first.
const DEFAULT_START_TIMEOUT_S: f64 = 300.0;
const MAX_START_TIMEOUT_S: f64 = 86_400.0;
/// The user `nonroot` of many small images.
const DEFAULT_USER: RunAs = RunAs { user_id: 65532, group_id: 65532 };
const MAX_NAME_CHARS: usize = 253;
const TAINT_EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

/// Each field is a flag. `None` is its default.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PodOptions {
    pub kubectl_command: Option<String>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub pod_count: Option<u32>,
    pub storage_class: Option<String>,
    pub volume_mode: Option<VolumeMode>,
    pub volume_size_bytes: Option<u64>,
    pub is_shared: bool,
    /// Existing claims: one for all pods, or one for each.
    pub claims: Vec<String>,
    pub image: Option<String>,
    /// The path of iogauge in the image.
    pub agent_in_image: Option<String>,
    /// A local file to copy into the pods, instead of this program.
    pub agent_file: Option<PathBuf>,
    pub node_selectors: Vec<(String, String)>,
    pub tolerations: Vec<Toleration>,
    pub cpu_cores: Option<f64>,
    pub memory_bytes: Option<u64>,
    pub run_as: Option<RunAs>,
    pub fs_group: Option<u32>,
    pub start_timeout_s: Option<f64>,
    /// No flag sets this. In a sweep, it tells these pods from those with other volumes.
    pub group_name: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RunAs {
    pub user_id: u32,
    pub group_id: u32,
}

impl RunAs {
    /// Parses `UID[:GID]`.
    pub fn parse(text: &str) -> Result<RunAs, Refusal> {
        let (user, group) = text.split_once(':').unwrap_or((text, text));
        match (user.parse(), group.parse()) {
            (Ok(0), _) => Err(Refusal::new("the pods never run as root", "name another user")),
            (Ok(user_id), Ok(group_id)) => Ok(RunAs { user_id, group_id }),
            _ => Err(Refusal::new("the ids must be numbers", "write them like 1000:1000")),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Toleration {
    pub key: String,
    /// `None` tolerates any value.
    pub value: Option<String>,
    /// `None` tolerates any effect.
    pub effect: Option<&'static str>,
}

impl Toleration {
    /// Parses `KEY[=VALUE][:EFFECT]`, which is how `kubectl taint` writes a taint.
    pub fn parse(text: &str) -> Result<Toleration, Refusal> {
        let (taint, typed_effect) = text.split_once(':').unwrap_or((text, ""));
        let effect = TAINT_EFFECTS.into_iter().find(|name| name.eq_ignore_ascii_case(typed_effect));
        if effect.is_none() && !typed_effect.is_empty() {
            let cause = format!("`{typed_effect}` is not the effect of a taint");
            return Err(Refusal::new(cause, format!("the effects are {}", listed(&TAINT_EFFECTS))));
        }
        let (key, value) = match taint.split_once('=') {
            Some((key, value)) => (key, Some(value.to_owned())),
            None => (taint, None),
        };
        if key.is_empty() {
            let fix = "write it like dedicated=storage:NoSchedule";
            return Err(Refusal::new("the toleration has no key", fix));
        }
        Ok(Toleration { key: key.to_owned(), value, effect })
    }
}

pub fn parse_volume_mode(text: &str) -> Result<VolumeMode, Refusal> {
    text.parse()
        .map_err(|_| Refusal::new(format!("`{text}` is not a volume mode"), "use file or block"))
}

impl PodOptions {
    pub(super) fn image(&self) -> &str {
        self.image.as_deref().unwrap_or(STOCK_IMAGE)
    }

    /// How to call the iogauge that the image is known to hold. Such an image needs no shell.
    pub(super) fn program_in_image(&self) -> Option<&str> {
        let last_part = self.image().rsplit('/').next().unwrap_or_default();
        let is_our_image = last_part.split([':', '@']).next() == Some("iogauge");
        let by_name = (is_our_image && self.agent_file.is_none()).then_some("iogauge");
        self.agent_in_image.as_deref().or(by_name)
    }

    pub(super) fn run_as(&self) -> RunAs {
        self.run_as.unwrap_or(DEFAULT_USER)
    }

    pub(super) fn start_timeout(&self) -> Duration {
        let timeout_s = self.start_timeout_s.unwrap_or(DEFAULT_START_TIMEOUT_S);
        Duration::from_secs_f64(timeout_s.clamp(1.0, MAX_START_TIMEOUT_S))
    }

    /// A flag that was given, and that describes a volume.
    pub(super) fn volume_flag(&self) -> Option<&'static str> {
        let flags = [
            ("--storage-class", self.storage_class.is_some()),
            ("--volume-size", self.volume_size_bytes.is_some()),
            ("--claim", !self.claims.is_empty()),
            ("--volume-mode", self.volume_mode.is_some()),
            ("--shared", self.is_shared),
        ];
        flags.into_iter().find(|(_, is_given)| *is_given).map(|(flag, _)| flag)
    }

    /// Refuses values that no cluster would take, and flags that contradict each other.
    pub(super) fn check(&self) -> Result<(), Refusal> {
        let refuse = |cause: &str, fix: &str| Err(Refusal::new(cause, fix));
        check_names("namespace", self.namespace.as_slice())?;
        check_names("storage class", self.storage_class.as_slice())?;
        check_names("claim", &self.claims)?;
        if self.image().is_empty() || self.image().contains(char::is_whitespace) {
            let cause = format!("`{}` is not the name of an image", self.image());
            return refuse(&cause, "write it like registry.example.com/busybox:1.37");
        }
        if self.context.as_deref() == Some("") {
            return refuse("--context is empty", "name a context, or leave the flag out");
        }
        if self.pod_count.is_some_and(|count| !(1..=MAX_PODS).contains(&count)) {
            return refuse(&format!("--pods must be from 1 to {MAX_PODS}"), "change the number");
        }
        if self.cpu_cores.is_some_and(|cores| cores < 0.01) {
            return refuse("--pod-cpus is too small", "give a number of cores, such as 0.5 or 2");
        }
        for (flag, bytes) in
            [("--volume-size", self.volume_size_bytes), ("--pod-memory", self.memory_bytes)]
        {
            if bytes.is_some_and(|bytes| bytes < MIB) {
                return refuse(&format!("{flag} is below 1 MiB"), "give it a unit, as in 2GiB");
            }
        }
        if self.agent_in_image.is_some() && (self.image.is_none() || self.agent_file.is_some()) {
            let cause = "--agent-in-image is for an --image that holds iogauge already";
            return refuse(cause, "name that image, and leave --agent-file out");
        }
        self.check_claims()
    }

    fn check_claims(&self) -> Result<(), Refusal> {
        if self.claims.is_empty() {
            return Ok(());
        }
        if let Some(flag @ ("--storage-class" | "--volume-size")) = self.volume_flag() {
            let cause = format!("{flag} describes new volumes, and --claim uses existing ones");
            return Err(Refusal::new(cause, "give only one of the two"));
        }
        let claim_count = self.claims.len();
        let has_other_count = self.pod_count.is_some_and(|count| count as usize != claim_count);
        if claim_count > 1 && (has_other_count || self.is_shared) {
            let cause = format!("each of the {claim_count} claims gets one pod of its own");
            return Err(Refusal::new(cause, "leave --pods and --shared out, or name one claim"));
        }
        if claim_count > MAX_PODS as usize {
            let cause = format!("{claim_count} claims are past the limit of {MAX_PODS} pods");
            return Err(Refusal::new(cause, "name fewer claims"));
        }
        Ok(())
    }
}

/// A valid name also cannot be mistaken for an option of kubectl.
fn check_names(noun: &str, names: &[String]) -> Result<(), Refusal> {
    let is_letter_or_digit = |character: char| matches!(character, 'a'..='z' | '0'..='9');
    for (index, name) in names.iter().enumerate() {
        let is_valid = name.len() <= MAX_NAME_CHARS
            && name.starts_with(is_letter_or_digit)
            && name.ends_with(is_letter_or_digit)
            && name.chars().all(|other| is_letter_or_digit(other) || "-.".contains(other));
        if !is_valid {
            return Err(Refusal::new(
                format!("`{name}` cannot be the name of a {noun}"),
                "such a name has only lower-case letters, digits, hyphens and dots",
            ));
        }
        if names[..index].contains(name) {
            return Err(Refusal::new(
                format!("the {noun} `{name}` is named twice"),
                "name it once",
            ));
        }
    }
    Ok(())
}
