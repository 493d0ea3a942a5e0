//! Makes a flag for each workload key.

use std::marker::PhantomData;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use iogauge_core::Refusal;
use iogauge_core::workload::{Form, KEYS, Key, Overrides};

/// Says which keys a command accepts as flags.
pub trait KeySelection {
    fn includes(key_name: &str) -> bool;
}

#[derive(Debug)]
pub struct AllKeys;

impl KeySelection for AllKeys {
    fn includes(_: &str) -> bool {
        true
    }
}

/// The keys that `quick` accepts. Any other key would make the names of its tests untrue.
#[derive(Debug)]
pub struct QuickKeys;

impl KeySelection for QuickKeys {
    fn includes(key_name: &str) -> bool {
        matches!(
            key_name,
            "size"
                | "workers"
                | "buffered"
                | "checksum"
                | "engine"
                | "cpus"
                | "numa-node"
                | "warmup"
                | "duration"
                | "repeat"
                | "seed"
                | "slo"
        )
    }
}

/// The key flags that were given.
#[derive(Debug)]
pub struct KeyFlags<Selection> {
    given: Vec<GivenFlag>,
    selection: PhantomData<Selection>,
}

#[derive(Debug)]
struct GivenFlag {
    key_name: &'static str,
    value: String,
}

impl<Selection: KeySelection> KeyFlags<Selection> {
    fn keys() -> impl Iterator<Item = &'static Key> {
        KEYS.iter().filter(|key| Selection::includes(key.name))
    }

    pub fn to_overrides(&self) -> Result<Overrides, Refusal> {
        let mut overrides = Overrides::default();
        for flag in &self.given {
            overrides.flag(flag.key_name, &flag.value)?;
        }
        Ok(overrides)
    }
}

impl<Selection: KeySelection> FromArgMatches for KeyFlags<Selection> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for key in Self::keys() {
            for value in matches.get_many::<String>(key.name).unwrap_or_default() {
                given.push(GivenFlag { key_name: key.name, value: value.clone() });
            }
        }
        Ok(KeyFlags { given, selection: PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl<Selection: KeySelection> Args for KeyFlags<Selection> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::keys().map(flag_for_key))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn flag_for_key(key: &'static Key) -> Arg {
    let flag = Arg::new(key.name).long(key.name).help(key.help).help_heading(key.group);
    match key.form {
        Form::Switch => flag
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        // If the flag is given twice, the later value is used.
        Form::One(value_name) => flag
            .value_name(value_name)
            .allow_negative_numbers(true)
            .allow_hyphen_values(key.name == "stride")
            .overrides_with(key.name),
        Form::Many(value_name) => flag.value_name(value_name).action(ArgAction::Append),
    }
}
