//! What clap derived from [`Options`], which every layer reads.

use std::sync::LazyLock;

use clap::{Arg, ArgAction, Args, Command};

use super::{Options, values};

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Switch,
    Single,
    List,
    Pairs,
}

pub static TYPED: LazyLock<Command> = LazyLock::new(|| {
    Options::augment_args(Command::new("options").no_binary_name(true).disable_help_flag(true))
});

/// Every option, as clap derived it.
pub fn known() -> impl Iterator<Item = &'static Arg> {
    TYPED.get_arguments()
}

pub fn name(option: &Arg) -> &str {
    option.get_long().unwrap_or_default()
}

pub fn value_name(option: &Arg) -> &str {
    option.get_value_names().and_then(<[_]>::first).map_or("", |name| name.as_str())
}

pub fn shape(option: &Arg) -> Shape {
    match option.get_action() {
        ArgAction::SetTrue => Shape::Switch,
        ArgAction::Append if value_name(option) == values::PAIR => Shape::Pairs,
        ArgAction::Append => Shape::List,
        _ => Shape::Single,
    }
}
