//! What a run ran on, as labelled lines.

use itertools::Itertools;

use super::{text, units};
use crate::outcome::{Machine, Report, Revision, Run, SideInfo};
use crate::plan::Role;

pub type Condition = (&'static str, String);

/// Each side's address, version and own settings, of which a merged report may have several. Then
/// what was done about the state that a repeated query would inherit.
pub fn sides_and_caches(report: &Report) -> Vec<Condition> {
    [distinct(report, sides_of), distinct(report, caches_of), data(report)].concat()
}

/// The sides, the machine and the rule, without repeats.
pub fn brief(report: &Report) -> Vec<Condition> {
    [distinct(report, brief_of), data(report)].concat()
}

fn data(report: &Report) -> Vec<Condition> {
    let which = match report.tests.iter().filter(|test| test.stand_in).collect_vec()[..] {
        [] => return Vec::new(),
        [test] => test.name.clone(),
        ref tests => units::several(tests.len(), "test"),
    };
    vec![("data", format!("{which} ran on stand-in data, so times on the real data may differ"))]
}

pub fn all(run: &Run) -> Vec<Condition> {
    let mut conditions = brief_of(run);
    let Run { machine, labels, .. } = run;
    let timing_settings = run.sides.tested.as_ref().map(|side| text::pairs(&side.timing_settings));
    conditions.extend([
        ("timing settings", timing_settings.unwrap_or_default()),
        ("instance", listed([&machine.instance_type, &machine.instance_id, &machine.image])),
        ("started", run.started.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()),
        ("job", run.job.clone().unwrap_or_default()),
        ("workflow", labels.workflow_name.clone()),
        ("pull request", labels.pr_number.map(|n| n.to_string()).unwrap_or_default()),
        ("report URL", labels.report_url.clone()),
        ("run", run.id.clone()),
        ("chperf", run.chperf_version.clone()),
    ]);
    conditions.retain(|(_, value)| !value.is_empty());
    conditions
}

fn distinct(report: &Report, of: fn(&Run) -> Vec<Condition>) -> Vec<Condition> {
    report.runs.iter().flat_map(of).filter(|(_, value)| !value.is_empty()).unique().collect()
}

fn sides_of(run: &Run) -> Vec<Condition> {
    let sides = [("reference", &run.sides.reference), ("tested", &run.sides.tested)];
    let sides = sides.into_iter().filter_map(|(role, info)| Some((role, side(info.as_ref()?))));
    let revision = run.reference_revision.as_ref().map(|Revision { name, commit, .. }| {
        ("revision", format!("the reference ran the SQL of {name} ({commit:.12})"))
    });
    sides.chain(revision).collect()
}

/// The line for a side that differs from the other names that side.
fn caches_of(run: &Run) -> Vec<Condition> {
    let notes = run.sides.each_ref().map(|info| info.as_ref().map(caches_on));
    let is_shared = notes.reference.is_none() || notes.reference == notes.tested;
    let line = |(role, note): (Role, &Option<String>)| {
        let note = note.clone().filter(|note| !note.is_empty())?;
        Some(("caches", if is_shared { note } else { format!("{role}: {note}") }))
    };
    notes.iter().filter_map(line).unique().collect()
}

fn caches_on(info: &SideInfo) -> String {
    let caches = |names: Vec<&String>| {
        let caches =
            names.into_iter().filter_map(|name| name.strip_prefix("use_")?.strip_suffix("_cache"));
        let list = caches.map(|name| format!("the {} cache", name.replace('_', " "))).join(" and ");
        Some(list).filter(|list| !list.is_empty())
    };
    let inserts = info.timing_settings.contains_key("async_insert").then_some("async_insert");
    let off = caches(info.timing_settings.keys().collect());
    let off = off.as_deref().into_iter().chain(inserts).join(" and ");
    let off = Some(off).filter(|off| !off.is_empty());
    let on = caches(info.locked_settings.iter().collect());
    let off =
        off.map(|off| format!("chperf switched off {off}, except where a test names its setting"));
    let on = on
        .map(|on| format!("this user may not switch off {on}, so repeats may be answered from it"));
    off.into_iter().chain(on).join(", ")
}

fn brief_of(run: &Run) -> Vec<Condition> {
    let mut conditions = [sides_of(run), caches_of(run)].concat();
    conditions.extend([("method", rule(run)), ("machine", machine(&run.machine))]);
    conditions
}

pub(super) fn side(info: &SideInfo) -> String {
    let commit =
        info.commit.as_ref().map(|commit| format!("commit {commit:.12}")).unwrap_or_default();
    let settings = text::pairs(&info.settings);
    let with = if settings.is_empty() { "" } else { " with " };
    format!("{} ({}){with}{settings}", info.address, listed([&info.version, &commit]))
}

fn rule(run: &Run) -> String {
    let threshold = format!("threshold {}", units::percent(run.threshold));
    let flag = |on: bool, name: &'static str| if on { name } else { "" };
    listed([&*run.method, &threshold, flag(run.strict, "strict"), flag(run.nightly, "nightly")])
}

fn machine(machine: &Machine) -> String {
    let Machine { cpu, cores, memory_bytes, os, kernel, arch, .. } = machine;
    let cores = if *cores > 0 { units::several(*cores, "core") } else { String::new() };
    let memory = if *memory_bytes > 0 { units::bytes(*memory_bytes) } else { String::new() };
    listed([cpu, &cores, &memory, os, kernel, arch])
}

fn listed<T: AsRef<str>, const N: usize>(parts: [T; N]) -> String {
    parts.iter().map(T::as_ref).filter(|part| !part.is_empty()).join(", ")
}
