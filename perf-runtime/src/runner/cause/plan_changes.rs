//! Says in a few words how the tested side's plan differs from the reference's.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::outline::{Outline, Step};
use crate::plan::Sides;

/// Two sides merge their parts differently, so their granules may differ by this fraction.
const GRANULE_TOLERANCE: f64 = 0.1;
const SET_STEP: &str = "CreatingSet";

/// The changes come in the order of how much they usually cost.
pub fn between(plans: Sides<&Outline>) -> Vec<String> {
    // A set that was built while planning is not in the plan, although its table was read.
    let sets = plans.map(|plan| plan.0.iter().filter(|step| step.name == SET_STEP).count());
    let without_sets = plans.map(without_sets);
    let plans = if sets.reference == sets.tested { plans } else { without_sets.each_ref() };
    let all = [joins(plans), reads(plans), steps(plans)];
    all.into_iter().flatten().unique().collect()
}

fn without_sets(plan: &Outline) -> Outline {
    let mut set_depth = None;
    let is_kept = |step: &&Step| {
        set_depth = set_depth.filter(|depth| step.depth > *depth);
        set_depth = set_depth.or((step.name == SET_STEP).then_some(step.depth));
        set_depth.is_none()
    };
    Outline(plan.0.iter().filter(is_kept).cloned().collect())
}

struct Join<'a> {
    step: &'a Step,
    tables: BTreeSet<&'a str>,
    /// The tables of the right input, from which a hash join builds its table.
    build_side: BTreeSet<&'a str>,
}

fn joins(plans: Sides<&Outline>) -> Vec<String> {
    let Sides { reference, mut tested } = plans.map(joins_of);
    let mut changes = Vec::new();
    let is_reordered = |joins: &[Join<'_>], other: &[Join<'_>]| {
        joins.len() == other.len()
            && joins.iter().any(|a| other.iter().all(|b| a.tables != b.tables))
    };
    let reordered = is_reordered(&reference, &tested).then(|| "another join order".to_owned());
    for old in reference {
        let Some(at) = tested.iter().position(|new| new.tables == old.tables) else { continue };
        let new = tested.remove(at);
        let builds = [&old, &new].map(|join| Some(join.build_side.iter().join(" and ")));
        let [old_build, new_build] = &builds;
        changes.extend(changed("join", &old.step.join_kind, &new.step.join_kind));
        changes.extend(changed("join build side", old_build, new_build));
        changes.extend(changed("join algorithm", &old.step.algorithm, &new.step.algorithm));
    }
    changes.extend(reordered);
    changes
}

fn joins_of(plan: &Outline) -> Vec<Join<'_>> {
    fn tables(steps: &[Step]) -> BTreeSet<&str> {
        steps.iter().filter_map(source_of).collect()
    }
    let joins = plan.0.iter().enumerate().filter(|(_, step)| step.join_kind.is_some());
    let join = |(at, step): (usize, _)| {
        let (inputs, depth) = (plan.inputs(at), plan.0[at].depth + 1);
        let right = inputs.iter().rposition(|input| input.depth == depth).unwrap_or(0);
        Join { step, tables: tables(inputs), build_side: tables(&inputs[right..]) }
    };
    joins.map(join).collect()
}

fn source_of(step: &Step) -> Option<&str> {
    step.source.as_deref().or(step.name.strip_prefix("ReadFrom"))
}

fn changed(what: &str, old: &Option<String>, new: &Option<String>) -> Option<String> {
    let (old, new) = (old.as_ref()?, new.as_ref()?);
    (old != new).then(|| format!("{what} {old} → {new}"))
}

fn reads(plans: Sides<&Outline>) -> Vec<String> {
    let by_source = plans.map(|plan| {
        let mut reads = BTreeMap::<_, Vec<_>>::new();
        for step in &plan.0 {
            source_of(step)
                .into_iter()
                .for_each(|source| reads.entry(source).or_default().push(step));
        }
        reads
    });
    let mut changes = Vec::new();
    for (source, reference) in &by_source.reference {
        if let Some(tested) = by_source.tested.get(source) {
            changes.extend(reads_of_table(source, Sides { reference, tested }));
        }
    }
    let Sides { reference: old, tested: new } = &by_source;
    let only = |one: &BTreeMap<&str, _>, other: &BTreeMap<&str, _>| {
        one.keys().filter(|source| !other.contains_key(*source)).join(" and ")
    };
    changes.extend(match (only(old, new), only(new, old)) {
        (gone, added) if gone.is_empty() && added.is_empty() => None,
        (gone, added) if gone.is_empty() => Some(format!("also reads {added}")),
        (gone, added) if added.is_empty() => Some(format!("no longer reads {gone}")),
        (gone, added) => Some(format!("reads {added} in place of {gone}")),
    });
    changes
}

fn reads_of_table(table: &str, reads: Sides<&Vec<&Step>>) -> Vec<String> {
    let mut changes = Vec::new();
    let granules = reads.map(|all| all.iter().filter_map(|read| Some(read.granules()?.0)).sum());
    let (old, new): (u64, u64) = (granules.reference, granules.tested);
    if old.abs_diff(new) as f64 > (GRANULE_TOLERANCE * old.max(new) as f64).max(1.0) {
        let useful = reads.map(|all| {
            let indexes = all.iter().flat_map(|read| &read.indexes);
            BTreeSet::from_iter(indexes.filter(|it| it.is_useful()).map(|it| it.name.as_str()))
        });
        let (pruning, other, verb) = match old < new {
            true => (&useful.reference, &useful.tested, "no longer pruned"),
            false => (&useful.tested, &useful.reference, "now pruned"),
        };
        let indexes = pruning.difference(other).join(" and ");
        let why = if indexes.is_empty() { indexes } else { format!(" ({verb} by {indexes})") };
        changes.push(format!("granules of {table} {old} → {new}{why}"));
    }
    let listed = |of: fn(&Step) -> &Option<String>| {
        reads.map(|all| all.iter().filter_map(|read| of(read).as_deref()).sorted().join(" and "))
    };
    let prewhere = listed(|read| &read.prewhere);
    changes.extend(match (prewhere.reference.as_str(), prewhere.tested.as_str()) {
        (old, new) if old == new => None,
        (_, "") => Some(format!("no PREWHERE on {table}")),
        ("", _) => Some(format!("a new PREWHERE on {table}")),
        _ => Some(format!("another PREWHERE on {table}")),
    });
    let order = listed(|read| &read.read_order);
    let order = order.map(|it| Some(if it.is_empty() { "Default".to_owned() } else { it }));
    changes.extend(changed(&format!("read order of {table}"), &order.reference, &order.tested));
    changes
}

/// Names the other kinds of step that only one side has.
fn steps(plans: Sides<&Outline>) -> Vec<String> {
    let names = plans.map(|plan| {
        let others = plan.0.iter().filter(|step| source_of(step).is_none());
        BTreeSet::from_iter(others.map(|step| step.name.as_str()))
    });
    let added = names.tested.difference(&names.reference).map(|name| format!("a new {name} step"));
    let gone = names.reference.difference(&names.tested).map(|name| format!("no {name} step"));
    added.chain(gone).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAN: &str = "\
Join
Type: INNER
Algorithm: HashJoin
  ReadFromMergeTree (large)
  Prewhere filter column: equals(a, 1)
  Indexes:
    PrimaryKey
      Granules: 30/300
  ReadFromMergeTree (small)";

    fn changes(tested: &str) -> Vec<String> {
        let plans = Sides { reference: PLAN, tested }.map(|text| Outline::parse(text.lines()));
        between(plans.each_ref())
    }

    #[test]
    fn each_change_is_named() {
        for (old, new, expected) in [
            ("INNER", "CROSS", "join INNER → CROSS"),
            ("HashJoin", "MergeJoin", "join algorithm HashJoin → MergeJoin"),
            ("30/300", "300/300", "granules of large 30 → 300 (no longer pruned by PrimaryKey)"),
            ("30/300", "3/300", "granules of large 30 → 3"),
            ("  Prewhere filter column: equals(a, 1)\n", "", "no PREWHERE on large"),
            ("equals(a, 1)", "equals(b, 1)", "another PREWHERE on large"),
            ("(small)", "(small)\n  ReadType: InOrder", "read order of small Default → InOrder"),
            (
                "  ReadFromMergeTree (small)",
                "  Sorting\n    ReadFromMergeTree (small)",
                "a new Sorting step",
            ),
        ] {
            assert_eq!(changes(&PLAN.replace(old, new)), [expected]);
        }
        let (rest, small) = PLAN.rsplit_once('\n').unwrap();
        let swapped = rest.replace("HashJoin\n", &format!("HashJoin\n{small}\n"));
        assert_eq!(changes(&swapped), ["join build side small → large"]);
    }

    #[test]
    fn a_few_granules_more_or_a_set_that_is_built_later_are_no_change() {
        assert_eq!(changes(&format!("{PLAN}\nCreatingSet\n  ReadFromMergeTree (ids)")), [""; 0]);
        assert_eq!(changes(&PLAN.replace("30/300", "32/303")), [""; 0]);
    }
}
