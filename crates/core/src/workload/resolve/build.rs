//! Builds one test, by applying the settings of each level from the lowest to the highest.

use std::collections::BTreeMap;

use super::overrides::Overrides;
use super::section::{Section, Setting};
use super::{application, replay, rules};
use crate::Refusal;
use crate::workload::draft::{StreamDraft, TestDraft};
use crate::workload::keys::Scope;
use crate::workload::model::{CommandLine, Level, Load, Replay, Stream, Test};
use crate::workload::slo::Slo;

const MAX_STREAMS: usize = 256;

/// Holds what all tests of a workload have in common.
#[derive(Debug)]
pub struct TestBuilder<'a> {
    top: &'a Section,
    overrides: &'a Overrides,
    /// By the name of the test that replays each.
    traces: &'a BTreeMap<String, Replay>,
    /// The file has several tests, and at least one is an application. Shared keys cannot suit
    /// every kind of test, so each test then ignores the keys that do not apply to it.
    has_mixed_tests: bool,
}

impl<'a> TestBuilder<'a> {
    pub fn new(
        top: &'a Section,
        overrides: &'a Overrides,
        traces: &'a BTreeMap<String, Replay>,
    ) -> Self {
        let has_application = top
            .children
            .iter()
            .flat_map(|test| &test.settings)
            .any(|setting| matches!(setting.key.name, "app" | "command"));
        let has_mixed_tests = top.children.len() > 1 && has_application;
        TestBuilder { top, overrides, traces, has_mixed_tests }
    }

    pub fn build(&self, section: &Section) -> Result<Test, Refusal> {
        let mut draft = self.draft_test(section)?;
        let mut streams = self.build_streams(section, &mut draft.test)?;
        if !self.has_mixed_tests {
            application::check_every_key_applies(&draft, &streams)?;
        }
        let load = if let Some(kind) = draft.app_kind {
            if !section.children.is_empty() {
                return Err(application::streams_and_application(&draft));
            }
            application::build_load(kind, &draft, &streams.pop().unwrap_or_default())?
        } else {
            if self.has_mixed_tests {
                remove_users_without_rate(&mut streams);
            }
            Load::Streams(streams)
        };

        let mut test = Test { load, ..draft.test };
        if test.is_application() {
            application::finish_test(&mut test)?;
        }
        rules::check(&test)?;
        test.name = section.name.clone().unwrap_or_else(|| test.default_name());
        Ok(test)
    }

    /// Applies the keys that belong to the test as a whole.
    fn draft_test(&self, section: &Section) -> Result<TestDraft, Refusal> {
        let levels = [
            (Level::File, &self.top.settings),
            (Level::Test, &section.settings),
            (Level::Flag, &self.overrides.flags),
        ];
        let mut draft = TestDraft::default();
        for (level, settings) in levels {
            for Setting { key, text, location } in settings {
                if let Scope::Test { read } = key.scope {
                    read(&mut draft, text).map_err(|refusal| refusal.at(location.clone()))?;
                    draft.test.origins.record(key.name, level, location.clone());
                }
            }
        }
        // The objectives of the highest level that has any replace those of the lower levels.
        for (_, settings) in levels.into_iter().rev() {
            if has_objectives(settings) {
                draft.test.slo = parse_objectives(settings, None)?;
                break;
            }
        }
        if !self.overrides.command.is_empty() {
            draft.set_command(CommandLine::Arguments(self.overrides.command.clone()));
        }
        Ok(draft)
    }

    /// Builds the streams of a test, and adds their objectives to the test.
    fn build_streams(&self, section: &Section, test: &mut Test) -> Result<Vec<Stream>, Refusal> {
        // A test without `[[test.stream]]` sections has one stream.
        let implied_stream = Section::default();
        let stream_sections = section.children_or(&implied_stream);
        section.check_child_count(MAX_STREAMS, "streams in a test")?;

        let trace = section.name.as_ref().and_then(|name| self.traces.get(name));
        let mut streams: Vec<Stream> = Vec::new();
        for (index, stream_section) in stream_sections.iter().enumerate() {
            let name = match &stream_section.name {
                Some(name) => name.clone(),
                None if stream_sections.len() > 1 => format!("stream{}", index + 1),
                None => Stream::default().name,
            };
            if streams.iter().any(|earlier| earlier.name == name) {
                return Err(stream_section.duplicate_name("streams", &name));
            }

            let stream_flags = self.overrides.settings_for_stream(&name);
            if has_objectives(&stream_flags) {
                test.slo.extend(parse_objectives(&stream_flags, Some(&name))?);
            } else if !self.overrides.has("slo") {
                test.slo.extend(parse_objectives(&stream_section.settings, Some(&name))?);
            }

            let levels: [(Level, &[Setting]); _] = [
                (Level::File, &self.top.settings),
                (Level::Test, &section.settings),
                (Level::Stream, &stream_section.settings),
                (Level::Flag, &self.overrides.flags),
                (Level::StreamFlag, &stream_flags),
            ];
            streams.push(Self::build_stream(name, &levels, trace)?);
        }
        Ok(streams)
    }

    fn build_stream(
        name: String,
        levels: &[(Level, &[Setting])],
        trace: Option<&Replay>,
    ) -> Result<Stream, Refusal> {
        let mut draft = StreamDraft::default();
        draft.stream.name = name;
        for &(level, settings) in levels {
            for Setting { key, text, location } in settings {
                if let Scope::Stream { read, .. } = key.scope {
                    read(&mut draft, text).map_err(|refusal| refusal.at(location.clone()))?;
                    draft.stream.origins.record(key.name, level, location.clone());
                }
            }
        }
        let replay_speed = draft.replay_speed;
        let mut stream = draft.finish()?;
        if let Some(trace) = trace {
            replay::attach_trace(&mut stream, trace, replay_speed)?;
        } else if replay_speed.is_some() {
            let refusal = Refusal::new(
                "`speed` is for a trace, and this test has none",
                "name a trace with -w, or use `rate`",
            );
            return Err(refusal.at(stream.origins.of("speed")));
        }
        Ok(stream)
    }
}

/// A shared `users` is meant for the applications, so it must not be refused for these streams.
fn remove_users_without_rate(streams: &mut [Stream]) {
    for stream in streams {
        if stream.rate_iops().is_none() {
            let mut pace = stream.pace_keys();
            pace.users = 1;
            stream.set_pace_keys(pace);
        }
    }
}

fn has_objectives(settings: &[Setting]) -> bool {
    settings.iter().any(Setting::is_objective)
}

/// Parses the objectives among the settings. Those that name no stream are about `default_stream`.
fn parse_objectives(
    settings: &[Setting],
    default_stream: Option<&str>,
) -> Result<Vec<Slo>, Refusal> {
    let mut objectives = Vec::new();
    for setting in settings.iter().filter(|setting| setting.is_objective()) {
        let parse =
            |text: &str| Slo::parse(text).map_err(|refusal| refusal.at(setting.location.clone()));
        let mut slo = parse(&setting.text)?;
        if let Some(stream_name) = default_stream
            && slo.stream_name().is_none()
        {
            slo = parse(&format!("{stream_name}.{slo}"))?;
        }
        objectives.push(slo.with_origin(setting.location.clone()));
    }
    Ok(objectives)
}
