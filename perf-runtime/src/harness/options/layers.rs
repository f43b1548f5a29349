//! Merges the options: flags override variables, which override `perf.toml`.
//!
//! Every layer is first read as text, and only the text that wins is parsed. A message can
//! therefore name the layer that a bad value came from, and leave passwords out.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use clap::FromArgMatches;
use itertools::Itertools;

use super::catalog::{PARSER, ValueKind, known, name};
use super::{Flags, Options, RawOption, file, variables};
use crate::harness::messages::{BadInput, warn};
use crate::harness::project;

impl Flags {
    /// Makes the paths among them independent of the working directory, which is `folder`.
    pub fn with_paths_from(mut self, folder: &Path) -> Flags {
        for RawOption { name: given, values, .. } in &mut self.0 {
            let option = known().find(|option| name(option) == given).expect("a flag is known");
            *values = values.drain(..).map(|it| file::resolve_path(option, it, folder)).collect();
        }
        self
    }

    /// Reads the environment and `perf.toml`, and overrides them with these flags.
    pub fn resolve(self) -> Result<Options, BadInput> {
        let environment: BTreeMap<_, _> = env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
            .collect();
        variables::misspelt(&environment).for_each(warn);
        let given = overlay(variables::read(&environment)?, self.0);
        let named = given.iter().find(|given| given.name == "options-file");
        let path =
            named.map(|given| PathBuf::from(&given.values[0])).or_else(project::options_file);
        let from_file = path.as_deref().map(file::read).transpose()?.unwrap_or_default();
        let options = parse(overlay(from_file, given))?;
        options.threshold_warning().into_iter().for_each(warn);
        Ok(options)
    }
}

/// Options in `upper` replace those in `lower`. Pairs accumulate, and the later of a name wins.
fn overlay(mut lower: Vec<RawOption>, upper: Vec<RawOption>) -> Vec<RawOption> {
    lower.retain(|low| {
        low.value_kind() == Some(ValueKind::Pairs) || upper.iter().all(|high| high.name != low.name)
    });
    lower.extend(upper);
    lower
}

fn parse(mut given: Vec<RawOption>) -> Result<Options, BadInput> {
    given.retain(|given| !(given.selects_ci_job() && given.values == [""]));
    let words: Vec<_> = given.iter().map(RawOption::checked_words).flatten_ok().try_collect()?;
    let matches = PARSER.clone().try_get_matches_from(words);
    let options = matches.and_then(|matches| Options::from_arg_matches(&matches));
    Ok(Options { given, ..options.map_err(BadInput::new)? })
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command};

    use super::*;

    fn layered(
        flags: &[&str],
        variables: &[(&str, &str)],
        toml: &str,
    ) -> Result<Options, BadInput> {
        let command = Flags::augment_args(Command::new("t").no_binary_name(true));
        let flags = Flags::from_arg_matches(&command.get_matches_from(flags)).unwrap();
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.into()));
        let upper = overlay(variables::read(&variables.collect())?, flags.0);
        parse(overlay(file::parse(toml, Path::new("/suite/perf.toml"))?, upper))
    }

    #[test]
    fn a_flag_beats_a_variable_beats_the_file() {
        let toml = "runs = 1\nmax-runs = 10\nmax_queries = 100\nstrict = true\nlong = true";
        let variables = [("PERF_RUNS", "2"), ("PERF_MAX_RUNS", "20"), ("PERF_LONG", "0")];
        let options = layered(&["--runs", "3", "--strict=false"], &variables, toml).unwrap();
        assert_eq!((options.measuring.runs, options.measuring.max_runs), (Some(3), Some(20)));
        assert_eq!(options.selection.max_queries, Some(100));
        assert!(!options.measuring.strict && !options.selection.long);
    }

    #[test]
    fn settings_add_up_over_the_layers() {
        let variables = [("PERF_TESTED_SET", "b=2, join=hash,merge c=2")];
        let toml = "[tested-set]\na = 1\nb = 1\nc = 1";
        let options = layered(&["--tested-set", "c=3"], &variables, toml).unwrap();
        let settings: BTreeMap<_, _> = options.sides.tested_set.into_iter().collect();
        let settings = settings.iter().map(|(name, value)| format!("{name}={value}")).join(" ");
        assert_eq!(settings, "a=1 b=2 c=3 join=hash,merge");
    }

    #[test]
    fn a_list_is_replaced_whole() {
        let indexes = |flags, variables| {
            layered(flags, variables, "queries-to-run = [7, 8]").unwrap().selection.queries_to_run
        };
        assert_eq!(indexes(&[], &[]), [7, 8]);
        assert_eq!(indexes(&[], &[("PERF_QUERIES_TO_RUN", "1, 2")]), [1, 2]);
        assert_eq!(indexes(&["--queries-to-run", "0", "3,4"], &[]), [0, 3, 4]);
    }

    #[test]
    fn a_bad_value_is_named_with_its_place() {
        let message =
            |flags, variables, toml| layered(flags, variables, toml).unwrap_err().to_string();
        assert_eq!(
            message(&["--method", "duel"], &[], ""),
            "--method: `duel`: expected one of auto, duet, paired, classic"
        );
        assert_eq!(
            message(&[], &[("PERF_STRICT", "maybe")], ""),
            "PERF_STRICT: `maybe`: expected true or false"
        );
        assert!(message(&[], &[], "\nruns = -1").starts_with("/suite/perf.toml:2: runs: `-1`"));
    }

    #[test]
    fn unrelated_and_empty_variables_are_ignored() {
        let variables =
            [("PERF_CONFIG", "/dev/null"), ("PERF_BATCH", ""), ("PERF_TRESHOLD", "ten")];
        assert!(layered(&[], &variables, "").unwrap().selection.batch.is_none());
        let environment = variables.map(|(name, value)| (name.into(), value.into())).into();
        assert_eq!(
            variables::misspelt(&environment).collect_vec(),
            ["PERF_TRESHOLD is not an option and is ignored; did you mean PERF_THRESHOLD?"]
        );
    }

    #[test]
    fn paths_in_the_file_are_relative_to_it() {
        let options =
            layered(&["--data", "d"], &[], "out = 'r'\ninit = ['a.sql', '/b.sql']").unwrap();
        assert_eq!(options.output.out.unwrap(), Path::new("/suite/r"));
        assert_eq!(options.sides.init, [Path::new("/suite/a.sql"), Path::new("/b.sql")]);
        assert_eq!(options.sides.data.unwrap(), Path::new("d"));
    }
}
