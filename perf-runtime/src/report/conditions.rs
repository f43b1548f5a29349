//! What a run ran on, as labelled lines.

use itertools::Itertools;

use super::{text, units};
use crate::outcome::{Machine, Report, Run, SideInfo};

pub type Condition = (&'static str, String);

/// Each side's address, version and own settings; a merged report may have several of each.
pub fn sides(report: &Report) -> Vec<Condition> {
    distinct(report, sides_of)
}

/// The sides, the machine and the rule, without repeats.
pub fn brief(report: &Report) -> Vec<Condition> {
    distinct(report, brief_of)
}

pub fn all(run: &Run) -> Vec<Condition> {
    let mut conditions = brief_of(run);
    let Run { machine, labels, .. } = run;
    conditions.extend([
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
    sides.into_iter().filter_map(|(role, info)| Some((role, side(info.as_ref()?)))).collect()
}

fn brief_of(run: &Run) -> Vec<Condition> {
    let mut conditions = sides_of(run);
    conditions.extend([("method", rule(run)), ("machine", machine(&run.machine))]);
    conditions
}

fn side(info: &SideInfo) -> String {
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
