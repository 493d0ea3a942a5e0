//! Tests of an application instead of streams: a database, or the user's own command.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Size, Stream, Test};
use crate::Refusal;
use crate::text::{counted, shell_word};
use crate::units::{show_bytes, show_seconds};

/// The stream keys that an application takes too.
const SHARED_KEYS: [&str; 3] = ["users", "think", "size"];

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum AppKind {
    Orders,
    Mailbox,
    Command,
    /// Another tool's test.
    #[default]
    Other,
}

impl AppKind {
    pub fn name(self) -> &'static str {
        ["orders", "mailbox", "command", "other"][self as usize]
    }

    pub fn is_database(self) -> bool {
        matches!(self, Self::Orders | Self::Mailbox)
    }

    /// Each user takes a thread, and a connection or a process.
    pub fn most_users(self) -> u32 {
        if self.is_database() { 1000 } else { 2000 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct App {
    pub kind: AppKind,
    /// Null is the default for the machine.
    pub users: Option<u32>,
    pub think_s: Option<f64>,
    /// For `orders`. Null is the default for the machine.
    pub warehouses: Option<u32>,
    /// For `orders`: the specification's keying and thinking times.
    pub keying: bool,
    /// For `mailbox`.
    pub size_bytes: Option<u64>,
    /// The program and its arguments; or one text for the shell, with `in_shell`.
    pub command: Vec<String>,
    pub in_shell: bool,
    pub timeout_s: Option<f64>,
    /// What another tool calls its test.
    pub title: Option<String>,
}

impl App {
    /// What `total` counts.
    pub fn noun(&self) -> &'static str {
        if self.kind == AppKind::Command { "execution" } else { "transaction" }
    }

    pub fn command_line(&self) -> String {
        if self.in_shell {
            self.command.concat()
        } else {
            Vec::from_iter(self.command.iter().map(|word| shell_word(word))).join(" ")
        }
    }

    pub fn describe(&self) -> String {
        let what = match self.kind {
            AppKind::Orders => "order entry derived from TPC-C".to_owned(),
            AppKind::Mailbox => "a mail store".to_owned(),
            AppKind::Command => format!("`{}`", self.command_line()),
            AppKind::Other => self.title.clone().unwrap_or_default(),
        };
        let parts = [
            Some(what),
            self.warehouses.map(|count| counted(count.into(), "warehouse")),
            self.size_bytes.map(show_bytes),
            self.users.map(|users| counted(users.into(), "user")),
            self.think_s.map(|seconds| format!("thinking {}", show_seconds(seconds))),
            self.keying.then(|| "with keying and thinking times".to_owned()),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }
}

impl Test {
    pub(super) fn app_mut(&mut self) -> &mut App {
        self.app.get_or_insert_default()
    }

    /// Lets an application take the place of the test's one stream. In a workload of several
    /// kinds of test, each takes the keys that suit it; otherwise a key that does nothing is refused.
    pub(super) fn settle_app(&mut self, has_streams: bool, is_mixed: bool) -> Result<(), Refusal> {
        let mut app = self.app.take().unwrap_or_default();
        let (kind, first) = (app.kind, self.streams.first().cloned().unwrap_or_default());
        let own = [
            ("warehouses", AppKind::Orders),
            ("keying", AppKind::Orders),
            ("timeout", AppKind::Command),
        ];
        let idle = own
            .into_iter()
            .filter(|own| own.1 != kind)
            .find_map(|(key, _)| Some((key, self.origins.of(key)?)));
        let for_streams = first.origins.0.iter().chain(&self.origins.0).find(|(key, _)| {
            let is_shared =
                SHARED_KEYS.contains(key) && (**key != "size" || kind == AppKind::Mailbox);
            !is_shared
                && (first.origins.of(key).is_some()
                    || ["engine", "poll", "precondition", "steady-state"].contains(key))
        });
        let idle = idle.or(for_streams
            .filter(|_| kind != AppKind::Other)
            .map(|(key, (_, place))| (*key, place.clone())));
        if let Some((key, place)) = idle.filter(|_| !is_mixed) {
            return Err(Refusal::new(
                format!("`{key}` does not apply to this kind of test"),
                "leave it out",
            )
            .at(place));
        }
        if kind == AppKind::Other {
            let unpaced =
                self.streams.iter_mut().filter(|stream| is_mixed && stream.rate_iops.is_none());
            unpaced.for_each(|stream| stream.users = 1);
            return Ok(());
        }
        let refuse = |cause: &str, fix: &str, key: &str| {
            Err(Refusal::new(cause, fix).at(first.origins.of(key).or(self.origins.of(key))))
        };
        match first.size.filter(|_| kind == AppKind::Mailbox) {
            _ if has_streams => {
                return refuse(
                    "a test has streams or an application, not both",
                    "make two tests",
                    "app",
                );
            }
            _ if first.users > kind.most_users() => {
                return refuse(
                    &format!("this is past the limit of {} users", kind.most_users()),
                    "use fewer, with less `think` time",
                    "users",
                );
            }
            Some(Size::Bytes(bytes)) => app.size_bytes = Some(bytes),
            Some(_) => {
                return refuse("a mail store's size is in bytes", "write it like 2GiB", "size");
            }
            None => {}
        }
        (app.users, app.think_s) = (first.origins.of("users").map(|_| first.users), first.think_s);
        (app.warehouses, app.keying) = (
            app.warehouses.filter(|_| kind == AppKind::Orders),
            app.keying && kind == AppKind::Orders,
        );
        *self = Test {
            streams: Vec::<Stream>::new(),
            app: Some(app),
            precondition: 0,
            steady_round_s: None,
            ..self.clone()
        };
        self.check_server_objectives()
    }

    /// A server's statistics have sums of times, and so no percentiles.
    fn check_server_objectives(&self) -> Result<(), Refusal> {
        match self.slo.iter().find(|slo| slo.stream().is_some() && slo.needs_samples()) {
            Some(slo) => Err(Refusal::new(
                "the server reports only counts and mean times",
                "write it like 'log.write.mean<10ms'",
            )
            .at(slo.place())),
            None => Ok(()),
        }
    }

    /// What objectives and `--set` can name.
    pub(super) fn part_names(&self) -> Vec<String> {
        match &self.app {
            Some(app) if app.kind.is_database() => vec!["database".into(), "log".into()],
            _ => self.streams.iter().map(|stream| stream.name.clone()).collect(),
        }
    }
}
