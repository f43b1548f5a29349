//! The definitions that clap derives from [`Options`]. Flags, variables and the file all use them.

use std::sync::LazyLock;

use clap::{Arg, ArgAction, Args, Command};

use super::{Options, values};

#[derive(Clone, Copy, PartialEq)]
pub enum ValueKind {
    Switch,
    Single,
    List,
    Pairs,
}

pub static PARSER: LazyLock<Command> = LazyLock::new(|| {
    Options::augment_args(Command::new("options").no_binary_name(true).disable_help_flag(true))
});

pub fn known() -> impl Iterator<Item = &'static Arg> {
    PARSER.get_arguments()
}

pub fn name(option: &Arg) -> &str {
    option.get_long().unwrap_or_default()
}

pub fn value_name(option: &Arg) -> &str {
    option.get_value_names().and_then(<[_]>::first).map_or("", |name| name.as_str())
}

pub fn value_kind(option: &Arg) -> ValueKind {
    match option.get_action() {
        ArgAction::SetTrue => ValueKind::Switch,
        ArgAction::Append if value_name(option) == values::PAIR => ValueKind::Pairs,
        ArgAction::Append => ValueKind::List,
        _ => ValueKind::Single,
    }
}
