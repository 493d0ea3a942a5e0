//! Applies settings level by level (file, test, stream, flags, `--set`) to give settled tests.

use super::{App, AppKind};
use std::collections::BTreeSet;

use super::draft::Draft;
use super::keys::{Apply, Key};
use super::{Axis, Experiment, Stream, Test, file};
use crate::slo::Slo;
use crate::text::{decode, shell_word};
use crate::{Place, Refusal};

const MAX_TESTS: usize = 10_000;
const MAX_STREAMS: usize = 256;

/// One `key = value`, not yet read.
#[derive(Debug, Clone)]
pub(super) struct Setting {
    pub key: &'static Key,
    pub text: String,
    pub place: Place,
}

/// The file, a `[[test]]` or a `[[test.stream]]`.
#[derive(Debug, Clone, Default)]
pub(super) struct Section {
    pub name: Option<String>,
    pub description: Option<String>,
    pub place: Option<Place>,
    pub settings: Vec<Setting>,
    pub children: Vec<Section>,
    /// Only the file has one.
    pub experiment: Experiment,
}

impl Section {
    /// A section without children stands for its one child.
    fn children_or<'a>(&'a self, implied: &'a Section) -> &'a [Section] {
        if self.children.is_empty() { std::slice::from_ref(implied) } else { &self.children }
    }
}

/// What the command line changes in a workload.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    flags: Vec<Setting>,
    addressed: Vec<(String, Setting)>,
    /// The names of the tests to keep. Empty is all.
    pub only: Vec<String>,
    /// The words after `--`.
    pub command: Vec<String>,
}

impl Overrides {
    /// Adds `--KEY VALUE`, which overrides every stream.
    pub fn flag(&mut self, key: &str, value: &str) -> Result<(), Refusal> {
        let place = Place::Flag(format!("--{key} {}", shell_word(value)));
        let key = Key::find(key).map_err(|refusal| refusal.at(place.clone()))?;
        self.flags.push(Setting { key, text: value.to_owned(), place });
        Ok(())
    }

    /// Adds `--set STREAM.KEY=VALUE`.
    pub fn set(&mut self, assignment: &str) -> Result<(), Refusal> {
        let place = Place::Flag(format!("--set {}", shell_word(assignment)));
        let refuse = |cause: String, fix: String| Refusal::new(cause, fix).at(place.clone());
        let parts = assignment
            .split_once('=')
            .and_then(|(path, text)| Some((path.rsplit_once('.')?, text)));
        let ((stream, name), text) = parts.ok_or_else(|| {
            refuse("this is not STREAM.KEY=VALUE".into(), "write it like --set log.depth=1".into())
        })?;
        let key = Key::find(name).map_err(|refusal| refusal.at(place.clone()))?;
        if !key.is_per_stream() {
            let cause = format!("`{name}` is the same for all streams of a test");
            return Err(refuse(cause, format!("use --{name}")));
        }
        self.addressed.push((stream.to_owned(), Setting { key, text: text.to_owned(), place }));
        Ok(())
    }

    /// Adds one value of a sweep's axis, which is `KEY` or `STREAM.KEY`.
    pub fn vary(&mut self, axis: &Axis, value: &str) -> Result<(), Refusal> {
        let at_axis =
            |refusal: Refusal| Refusal::new(refusal.cause, refusal.fix).at(axis.place.clone());
        let added = match axis.name.contains('.') {
            true => self
                .set(&format!("{}={value}", axis.name))
                .map(|()| self.addressed.last_mut().map(|(_, setting)| setting)),
            false => self
                .flag(if axis.name == "hosts" { "host-count" } else { &axis.name }, value)
                .map(|()| self.flags.last_mut()),
        };
        added.map_err(at_axis)?.into_iter().for_each(|setting| setting.place = axis.place.clone());
        Ok(())
    }

    /// Whether `--KEY` was given.
    pub fn has(&self, key: &str) -> bool {
        self.flags.iter().any(|setting| setting.key.name == key)
    }

    fn addressed_to(&self, stream: &str) -> Vec<Setting> {
        self.addressed.iter().filter(|(name, _)| name == stream).map(|(_, s)| s.clone()).collect()
    }
}

/// A workload as written. The default is the empty one that flags alone fill in.
#[derive(Debug, Clone, Default)]
pub struct Workload(Section, Option<super::Replay>);

impl Workload {
    /// Reads a TOML workload. `name` is how messages call the file.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Refusal> {
        if bytes.len() as u64 > file::MAX_FILE_BYTES {
            let cause = format!("{name} is past the limit of 16 MiB for a workload file");
            return Err(Refusal::new(cause, "check that this is the right file"));
        }
        file::parse(name, &decode(bytes)).map(|section| Workload(section, None))
    }

    /// For a workload of one stream, which describes the trace.
    pub fn replaying(self, replay: super::Replay) -> Self {
        Workload(self.0, Some(replay))
    }

    pub fn description(&self) -> Option<&str> {
        self.0.description.as_deref()
    }

    pub fn experiment(&self) -> &Experiment {
        &self.0.experiment
    }

    /// The tests, with every key inherited, overridden and checked.
    pub fn tests(&self, overrides: &Overrides) -> Result<Vec<Test>, Refusal> {
        let implied = Section { name: self.0.name.clone(), ..Section::default() };
        let sections = self.0.children_or(&implied);
        within(sections, MAX_TESTS, "tests in a file")?;
        let mut tests = Vec::new();
        let mut names = BTreeSet::new();
        for section in sections {
            let mut test = self.test(section, overrides)?;
            if section.name.is_none() && names.contains(&test.name) {
                test.name = format!("{}-{}", test.name, tests.len() + 1);
            }
            unique(&mut names, &test.name, "tests", section)?;
            tests.push(test);
        }
        check_stream_names(&mut tests, overrides)?;
        choose(tests, &overrides.only)
    }

    fn test(&self, section: &Section, overrides: &Overrides) -> Result<Test, Refusal> {
        let mut test = Test::default();
        let shared = [&self.0.settings, &section.settings, &overrides.flags];
        for setting in shared.into_iter().flatten() {
            if let Apply::Test(apply) = setting.key.apply {
                apply(&mut test, &setting.text)
                    .map_err(|refusal| refusal.at(setting.place.clone()))?;
                test.origins.0.insert(setting.key.name, (0, setting.place.clone()));
            }
        }
        // The nearest level that has objectives replaces those above it.
        let nearest = shared.into_iter().rev().find(|level| has_objectives(level));
        add_objectives(&mut test, nearest.map_or(&[], Vec::as_slice), None)?;

        let implied = Section::default();
        let children = section.children_or(&implied);
        within(children, MAX_STREAMS, "streams in a test")?;
        let mut names = BTreeSet::new();
        for (at, child) in children.iter().enumerate() {
            let numbered = (children.len() > 1).then(|| format!("stream{}", at + 1));
            let name = child.name.clone().or(numbered).unwrap_or_else(|| Stream::default().name);
            unique(&mut names, &name, "streams", child)?;
            let addressed = overrides.addressed_to(&name);
            if has_objectives(&addressed) {
                add_objectives(&mut test, &addressed, Some(&name))?;
            } else if !overrides.has("slo") {
                add_objectives(&mut test, &child.settings, Some(&name))?;
            }
            let levels = [shared[0], shared[1], &child.settings, shared[2], &addressed];
            test.streams.push(stream(name, levels, self.1.as_ref())?);
        }
        if !overrides.command.is_empty() {
            *test.app_mut() = App {
                kind: AppKind::Command,
                command: overrides.command.clone(),
                in_shell: false,
                ..test.app_mut().clone()
            };
        }
        let is_app = |section: &Section| {
            section.settings.iter().any(|own| ["app", "command"].contains(&own.key.name))
        };
        test.settle_app(
            !section.children.is_empty(),
            self.0.children.len() > 1 && self.0.children.iter().any(is_app),
        )?;
        super::rules::check(&test)?;
        test.name = section.name.clone().unwrap_or_else(|| test.default_name());
        Ok(test)
    }
}

fn stream(
    name: String,
    levels: [&Vec<Setting>; 5],
    replay: Option<&super::Replay>,
) -> Result<Stream, Refusal> {
    let mut draft = Draft { stream: Stream { name, ..Stream::default() }, ..Draft::default() };
    for (settings, level) in levels.into_iter().zip(0..) {
        for setting in settings {
            if let Apply::Stream(apply) = setting.key.apply {
                apply(&mut draft, &setting.text)
                    .map_err(|refusal| refusal.at(setting.place.clone()))?;
                draft.stream.origins.0.insert(setting.key.name, (level, setting.place.clone()));
            }
        }
    }
    let (speed, mut stream) = (draft.speed, draft.settle()?);
    match replay {
        Some(replay) => replay.attach(&mut stream, speed).map(|()| stream),
        None if speed.is_some() => {
            Err(Refusal::new("`speed` is for a trace", "name one with -w, or use `rate`")
                .at(stream.origins.of("speed")))
        }
        None => Ok(stream),
    }
}

fn choose(mut tests: Vec<Test>, only: &[String]) -> Result<Vec<Test>, Refusal> {
    if let Some(name) = only.iter().find(|name| tests.iter().all(|test| test.name != **name)) {
        let names = Vec::from_iter(tests.iter().take(100).map(|test| format!("`{}`", test.name)));
        return Err(Refusal::new(
            format!("no test is called `{name}`"),
            format!("name one of {}", names.join(", ")),
        ));
    }
    tests.retain(|test| only.is_empty() || only.contains(&test.name));
    Ok(tests)
}

fn has_objectives(settings: &[Setting]) -> bool {
    settings.iter().any(|setting| matches!(setting.key.apply, Apply::Objective))
}

fn add_objectives(
    test: &mut Test,
    settings: &[Setting],
    stream: Option<&str>,
) -> Result<(), Refusal> {
    for setting in settings.iter().filter(|s| matches!(s.key.apply, Apply::Objective)) {
        let slo = Slo::parse(&setting.text).and_then(|slo| match stream {
            Some(name) if slo.stream().is_none() => Slo::parse(&format!("{name}.{slo}")),
            _ => Ok(slo),
        });
        let slo = slo.map_err(|refusal| refusal.at(setting.place.clone()))?;
        test.slo.push(slo.set_at(setting.place.clone()));
    }
    Ok(())
}

/// Refuses a `--set` or an objective for a stream that no test has. A test without that stream
/// drops the objective.
fn check_stream_names(tests: &mut [Test], overrides: &Overrides) -> Result<(), Refusal> {
    let known: BTreeSet<String> = tests.iter().flat_map(Test::part_names).collect();
    let sets = overrides.addressed.iter().map(|(name, s)| (name.as_str(), Some(s.place.clone())));
    let slos = tests.iter().flat_map(|test| &test.slo);
    let mut named = sets.chain(slos.filter_map(|slo| Some((slo.stream()?, slo.place()))));
    if let Some((name, place)) = named.find(|(name, _)| !known.contains(*name)) {
        let known: Vec<_> = known.iter().map(String::as_str).collect();
        let fix = format!("name one of: {}", known.join(", "));
        return Err(Refusal::new(format!("no stream is called `{name}`"), fix).at(place));
    }
    drop(named);
    for test in tests {
        let names = test.part_names();
        test.slo.retain(|slo| slo.stream().is_none_or(|name| names.iter().any(|own| own == name)));
    }
    Ok(())
}

fn unique(
    seen: &mut BTreeSet<String>,
    name: &str,
    what: &str,
    section: &Section,
) -> Result<(), Refusal> {
    if seen.insert(name.to_owned()) {
        return Ok(());
    }
    let cause = format!("two {what} are called `{name}`");
    Err(Refusal::new(cause, "give each its own name").at(section.place.clone()))
}

fn within(sections: &[Section], limit: usize, what: &str) -> Result<(), Refusal> {
    match sections.get(limit) {
        None => Ok(()),
        Some(extra) => Err(Refusal::new(
            format!("this is past the limit of {limit} {what}"),
            "split the workload",
        )
        .at(extra.place.clone())),
    }
}
