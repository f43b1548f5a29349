//! The statements that prepare each side, from `--init`, `--reference-init` and `--tested-init`.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Layer, Options, file};
use crate::harness::messages::BadInput;
use crate::harness::project;
use crate::plan::{Problem, Step, pairing};
use crate::source::{sql_file, text};

impl Options {
    pub(super) fn init(&self) -> Result<Vec<Step>, BadInput> {
        let common = read_init(&self.sides.init)?;
        let own = |paths: &[PathBuf]| read_init(paths).map(|own| [&common[..], &own].concat());
        let tested = own(&self.sides.tested_init)?;
        match (&self.revision, &self.sides.reference_rev) {
            (Some((_, reference)), _) => Ok(pairing::steps(reference, &tested)),
            (None, Some(_)) => Err(BadInput::new(
                "--reference-rev is for `chperf run` and `cargo test`; leave it out here",
            )),
            (None, None) => Ok(pairing::steps(&own(&self.sides.reference_init)?, &tested)),
        }
    }

    /// The reference's init files, as paths in the working tree. Where `perf.toml` lists them, the
    /// list is that of the file which `earlier` finds for it, since it may have changed too.
    pub(in crate::harness) fn reference_init_files(
        &self,
        earlier: impl FnOnce(&Path) -> Result<Option<PathBuf>, BadInput>,
    ) -> Result<Vec<PathBuf>, BadInput> {
        let mut listed = None;
        if let Some(path) = self.output.options_file.clone().or_else(project::options_file)
            && let Some(earlier) = earlier(&path)?
        {
            listed = Some(file::parse(&text::read(&earlier)?, &path)?);
        }
        let files = |(name, current): (&str, &Vec<PathBuf>)| {
            let is_overridden =
                self.given.iter().any(|it| it.name == name && it.layer != Layer::File);
            let Some(listed) = listed.as_ref().filter(|_| !is_overridden) else {
                return current.clone();
            };
            listed
                .iter()
                .filter(|it| it.name == name)
                .flat_map(|it| &it.values)
                .map_into()
                .collect()
        };
        Ok([("init", &self.sides.init), ("reference-init", &self.sides.reference_init)]
            .map(files)
            .concat())
    }
}

pub fn read_init(paths: &[PathBuf]) -> Result<Vec<Step>, Problem> {
    paths.iter().map(|path| sql_file::read_steps(path)).flatten_ok().collect()
}
