//! Reads the command line.

use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use itertools::Itertools;

use super::catalog::{ValueKind, known, name, value_kind};
use super::raw::{Layer, RawOption};

/// The options on a command line, before variables and `perf.toml` are merged in.
#[derive(Clone, Debug, Default)]
pub struct Flags(pub(super) Vec<RawOption>);

/// `-h` shows these options, and `--help` all of them.
const COMMON: [&str; 12] = [
    "reference",
    "tested",
    "tested-set",
    "reference-rev",
    "init",
    "long",
    "queries-to-run",
    "concurrency",
    "threshold",
    "fail-on",
    "compare-results",
    "out",
];

/// Redefines an option to take any text, any number of times.
fn as_text(option: &Arg) -> Arg {
    let text = option.clone().action(ArgAction::Append).value_hint(option.get_value_hint());
    let text = text.hide_short_help(!COMMON.contains(&name(option)));
    match value_kind(option) {
        ValueKind::Switch => text
            .value_parser(AnyText(Vec::new()))
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        _ => text.value_parser(AnyText(option.get_possible_values())),
    }
}

/// Accepts anything, yet offers these values to `--help` and to completions.
#[derive(Clone)]
struct AnyText(Vec<PossibleValue>);

impl TypedValueParser for AnyText {
    type Value = String;

    fn parse_ref(
        &self,
        command: &Command,
        option: Option<&Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, option, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        (!self.0.is_empty()).then(|| Box::new(self.0.iter().cloned()) as _)
    }
}

impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        let first = command.get_arguments().count();
        let in_order = |(at, option)| as_text(option).display_order(first + at);
        command.args(known().enumerate().map(in_order))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args(command)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Flags, clap::Error> {
        // For other options the last value wins. Here that would silently leave a server out.
        for side in ["reference", "tested"] {
            if !matches.get_many::<String>(side).into_iter().flatten().all_equal() {
                let message = format!(
                    "--{side} is given twice; a run compares two sides, one --reference and one \
                     --tested\n"
                );
                return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message));
            }
        }
        let given = known().filter_map(|option| {
            let id = option.get_id().as_str();
            matches.value_source(id).filter(|source| *source == ValueSource::CommandLine)?;
            let all = matches.get_many::<String>(id)?.cloned();
            let values = match value_kind(option) {
                ValueKind::List | ValueKind::Pairs => all.collect(),
                ValueKind::Switch | ValueKind::Single => all.tail(1).collect(),
            };
            let place = format!("--{}", name(option));
            Some(RawOption { name: name(option).into(), values, layer: Layer::Flag, place })
        });
        Ok(Flags(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Flags::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
