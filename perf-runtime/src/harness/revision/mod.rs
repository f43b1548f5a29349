//! `--reference-rev`: takes the reference's tests and init files from a git revision.

mod cargo;
mod checkout;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use itertools::Itertools;
use tempfile::TempDir;

use self::checkout::{Checkout, Commit};
use super::messages::{BadInput, warn};
use super::options::{Options, read_init};
use crate::lock_file;
use crate::outcome::{Revision, TestOutcome};
use crate::plan::{Plan, Step, pairing};

/// The tests as the revision has them.
pub struct BaseTests {
    plans: BTreeMap<String, Plan>,
    /// A test may read the files beside it while it runs.
    _folder: Option<TempDir>,
}

impl BaseTests {
    /// Has `load` read the revision's version of `paths`, and gives the options its init statements.
    /// `names` are those of today's tests. Returns `None` without `--reference-rev`.
    pub fn of_files(
        options: &mut Options,
        paths: &[PathBuf],
        names: &[&str],
        load: impl FnOnce(&[PathBuf]) -> Result<Vec<Plan>, BadInput>,
    ) -> Result<Option<BaseTests>, BadInput> {
        let Some(commit) = find_commit(options, paths)? else { return Ok(None) };
        let folder = TempDir::with_prefix("chperf-revision-").map_err(checkout::Error::from)?;
        let checkout = Checkout::write(commit, folder.path())?;
        let earlier: Vec<_> =
            paths.iter().map(|path| checkout.find(path)).flatten_ok().try_collect()?;
        let plans = load(&earlier).map_err(|why| checkout.explain(why))?;
        let plans = adopt(options, &checkout, plans, names)?;
        Ok(Some(BaseTests { plans, _folder: Some(folder) }))
    }

    /// The same for the running test crate. `target` is the words that select it for `cargo test`.
    pub(super) fn of_crate(
        options: &mut Options,
        target: &[&str],
        names: &[&str],
    ) -> Result<Option<BaseTests>, BadInput> {
        let Some(commit) = find_commit(options, &[])? else { return Ok(None) };
        let build = cargo::Build::of_this_program()?;
        // Under nextest every test's process comes here, and all but the first find the work done.
        let lock = lock_file::open(&build.folder().join("lock")).map_err(checkout::Error::from)?;
        lock.lock().map_err(checkout::Error::from)?;
        let checkout = Checkout::write(commit, &build.folder().join("checkout"))?;
        let plans = build.plans(&checkout, target).map_err(|why| checkout.explain(why))?;
        let plans = adopt(options, &checkout, plans, names)?;
        Ok(Some(BaseTests { plans, _folder: None }))
    }

    /// Returns the plan in which the reference runs the revision's version of this test.
    pub fn pair(base: &mut Option<BaseTests>, head: Plan) -> Plan {
        match base {
            Some(base) => pairing::plans(base.plans.remove(&head.name), head),
            None => head,
        }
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

/// Notes the revision and its init statements in the options, and returns its plans by name.
fn adopt(
    options: &mut Options,
    checkout: &Checkout,
    mut plans: Vec<Plan>,
    names: &[&str],
) -> Result<BTreeMap<String, Plan>, BadInput> {
    let Commit { name, id, .. } = &checkout.commit;
    let find = |path: &Path| Ok(checkout.find(path)?);
    let mut files = Vec::new();
    for path in options.reference_init_files(find)? {
        match find(&path)? {
            Some(earlier) => files.push(earlier),
            None => warn(format_args!(
                "{name} has no {}, so the reference does not run it",
                path.display()
            )),
        }
    }
    let mut init = read_init(&files).map_err(|why| checkout.explain(why))?;
    let steps = plans.iter_mut().flat_map(|plan| plan.setup.iter_mut().chain(&mut plan.teardown));
    for Step { origin, .. } in steps.chain(&mut init) {
        *origin = origin.as_deref().map(|origin| checkout.relabel(origin));
    }

    let plans: BTreeMap<_, _> = plans.into_iter().map(|plan| (plan.name.clone(), plan)).collect();
    let names: BTreeSet<_> = names.iter().copied().collect();
    let removed_tests =
        plans.keys().filter(|name| !names.contains(name.as_str())).cloned().collect_vec();
    if removed_tests.len() == plans.len() {
        warn(format_args!("{name} has none of these tests, so nothing is compared"));
    }
    options.revision =
        Some((Revision { name: name.clone(), commit: id.clone(), removed_tests }, init));
    Ok(plans)
}

pub fn note_removed_queries(plan: &Plan, test: &mut TestOutcome) {
    let Some(base) = &plan.base else { return };
    test.removed.clone_from(&base.removed);
    if !base.removed.is_empty() && test.queries.iter().any(|query| query.is_new) {
        test.warnings.push(
            "some queries are new and some are removed; an edited query is compared with its old text only if it has the same name in both revisions".into(),
        );
    }
}

impl From<checkout::Error> for BadInput {
    fn from(why: checkout::Error) -> BadInput {
        BadInput::new(format!("--reference-rev: {why}"))
    }
}
