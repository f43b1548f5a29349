//! `--reference-rev`: takes the reference's tests and init files from a git revision.

mod cargo;
mod checkout;
pub(super) mod gaps;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::{env, fs};

use itertools::Itertools;
use tempfile::TempDir;

use self::checkout::{Checkout, Commit};
use super::messages::BadInput;
use super::options::{Options, read_init};
use crate::lock_file;
use crate::outcome::Revision;
use crate::plan::{Plan, Step, pairing};

/// The tests as the revision has them.
pub struct BaseTests {
    plans: BTreeMap<String, Plan>,
    /// The tests whose names are gone from the working tree.
    removed: Vec<Plan>,
    /// A test may read the files beside it while it runs.
    _folder: Option<TempDir>,
}

impl BaseTests {
    /// Has `load` read the revision's version of `paths`, and gives the options its init statements.
    /// `tests` are today's, each with its file. Returns `None` without `--reference-rev`.
    pub fn of_files(
        options: &mut Options,
        paths: &[PathBuf],
        tests: &[(PathBuf, Plan)],
        load: impl Fn(&[PathBuf]) -> Result<Vec<Plan>, BadInput>,
    ) -> Result<Option<BaseTests>, BadInput> {
        let Some(commit) = find_commit(options, paths)? else { return Ok(None) };
        let folder = TempDir::with_prefix("chperf-revision-").map_err(checkout::Error::from)?;
        let checkout = Checkout::write(commit, folder.path())?;
        let earlier: Vec<_> =
            paths.iter().map(|path| checkout.find(path)).flatten_ok().try_collect()?;
        let mut moved = Vec::new();
        for (path, _) in tests {
            if checkout.was_moved(path)? {
                moved.extend(checkout.follow(path)?);
            }
        }
        let plans =
            [moved, earlier].map(|paths| load(&paths)).into_iter().flatten_ok().try_collect();
        let plans = plans.map_err(|why: BadInput| checkout.explain(why))?;
        let names = tests.iter().map(|(_, plan)| plan.name.as_str()).collect_vec();
        let base = adopt(options, &checkout, paths, plans, &names)?;
        Ok(Some(BaseTests { _folder: Some(folder), ..base }))
    }

    /// The same for the running test crate. `test` is its name, if it is an integration test.
    pub(super) fn of_crate(
        options: &mut Options,
        test: Option<&str>,
        names: &[&str],
    ) -> Result<Option<BaseTests>, BadInput> {
        let Some(commit) = find_commit(options, &[])? else { return Ok(None) };
        let build = cargo::Build::of_this_program()?;
        // Under nextest every test's process comes here, and all but the first find the work done.
        let lock = lock_file::open(&build.folder().join("lock")).map_err(checkout::Error::from)?;
        lock.lock().map_err(checkout::Error::from)?;
        let checkout = Checkout::write(commit, &build.folder().join("checkout"))?;
        let plans = build.plans(&checkout, test).map_err(|why| checkout.explain(why))?;
        adopt(options, &checkout, &[], plans, names).map(Some)
    }

    /// Returns the plan in which the reference runs the revision's version of this test.
    pub fn pair(base: &mut Option<BaseTests>, head: Plan) -> Plan {
        let Some(base) = base else { return head };
        let earlier = base.plans.remove(&head.name);
        pairing::plans(earlier.or_else(|| pairing::renamed(&base.removed, &head).cloned()), head)
    }
}

/// The repository is that of the first test or, failing that, of the working directory.
fn find_commit(options: &Options, paths: &[PathBuf]) -> Result<Option<Commit>, BadInput> {
    let Some(name) = &options.sides.reference_rev else { return Ok(None) };
    if options.sides.reference.0.is_none() {
        return Err(BadInput::new(
            "--reference-rev needs a reference; leave out `--reference none`",
        ));
    }
    let first = paths.first().and_then(|path| fs::canonicalize(path).ok());
    let folder = first.as_deref().and_then(|path| path.ancestors().find(|it| it.is_dir()));
    let here = env::current_dir().map_err(checkout::Error::from)?;
    let repository = folder.and_then(|it| checkout::repository(it).ok());
    let repository = repository.map_or_else(|| checkout::repository(&here), Ok)?;
    Ok(Some(Commit::find(repository, name)?))
}

/// Notes the revision and its init statements in the options, and sorts its plans.
fn adopt(
    options: &mut Options,
    checkout: &Checkout,
    test_paths: &[PathBuf],
    mut plans: Vec<Plan>,
    names: &[&str],
) -> Result<BaseTests, BadInput> {
    let Commit { name, id, .. } = &checkout.commit;
    let init_paths = options.reference_init_files(|path| Ok(checkout.follow(path)?))?;
    let mut shared_files = Vec::new();
    for path in test_paths.iter().chain(&init_paths) {
        shared_files.extend(checkout.shared_files(path)?.iter().map(|it| it.display().to_string()));
    }
    let (mut files, mut missing_init) = (Vec::new(), Vec::new());
    for path in &init_paths {
        match checkout.follow(path)? {
            Some(earlier) => files.push(earlier),
            None => missing_init.push(path.display().to_string()),
        }
    }
    let mut init = read_init(&files).map_err(|why| checkout.explain(why))?;
    let steps = plans.iter_mut().flat_map(|plan| plan.setup.iter_mut().chain(&mut plan.teardown));
    for Step { origin, .. } in steps.chain(&mut init) {
        *origin = origin.as_deref().map(|origin| checkout.relabel(origin));
    }

    let mut plans: BTreeMap<_, _> = plans.into_iter().map(|it| (it.name.clone(), it)).collect();
    let names: BTreeSet<_> = names.iter().copied().collect();
    let removed_tests =
        plans.keys().filter(|name| !names.contains(name.as_str())).cloned().collect_vec();
    let removed = removed_tests.iter().filter_map(|name| plans.remove(name)).collect();
    let (name, commit) = (name.clone(), id.clone());
    options.revision =
        Some((Revision { name, commit, removed_tests, shared_files, missing_init }, init));
    Ok(BaseTests { plans, removed, _folder: None })
}

impl From<checkout::Error> for BadInput {
    fn from(why: checkout::Error) -> BadInput {
        BadInput::new(format!("--reference-rev: {why}"))
    }
}
