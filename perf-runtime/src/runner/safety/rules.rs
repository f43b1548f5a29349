//! Decides which effects are allowed where, and which flag allows the others.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;

use super::{Ownership, Preflight};
use crate::runner::Permissions;
use crate::sql::{self, Effect, Object, Resource};

/// The statements that are not allowed, and what would allow them.
#[derive(Debug, Default)]
pub struct Refusal {
    /// Each line names a statement and what it would do.
    lines: Vec<String>,
    missing: BTreeSet<Need>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    ChangeExisting,
    WriteOutside,
    ServerWide,
    Shell,
    Writing,
    LastingDatabase,
}

/// A permission that an effect needs, and what the effect would do.
type Violation = (Need, String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 5;
        let shown = self.lines.iter().take(SHOWN).format("\n  ");
        write!(f, "refused before anything was changed:\n  {shown}")?;
        if self.lines.len() > SHOWN {
            write!(f, "\n  and {} more", self.lines.len() - SHOWN)?;
        }
        write!(f, "\nto allow this, {}", self.missing.iter().map(|need| need.remedy()).format(", "))
    }
}

impl Need {
    fn is_met(self, granted: Permissions) -> bool {
        match self {
            Need::ChangeExisting => granted.change_existing,
            Need::WriteOutside => granted.write_outside,
            Need::ServerWide => granted.server_wide,
            Need::Shell => granted.shell,
            Need::Writing | Need::LastingDatabase => false,
        }
    }

    fn remedy(self) -> &'static str {
        match self {
            Need::ChangeExisting => "pass --allow-change-existing",
            Need::WriteOutside => "pass --allow-write-outside",
            Need::ServerWide => "pass --allow-server-wide",
            Need::Shell => "pass --allow-shell",
            Need::Writing => "leave out --read-only",
            Need::LastingDatabase => "name a database in the side's URL",
        }
    }
}

impl Preflight {
    /// Refuses the work unless `granted` allows all of it.
    pub fn check(&self, granted: Permissions) -> Result<(), Refusal> {
        let mut refusal = Refusal::default();
        for action in &self.work.actions {
            let violations = action.effects.iter().flat_map(|effect| self.violations(effect));
            let (needs, harms): (Vec<_>, Vec<_>) =
                violations.filter(|(need, _)| !need.is_met(granted)).unzip();
            if !needs.is_empty() {
                let harms = harms.iter().unique().join(", and ");
                refusal.lines.push(format!("{} {harms}", action.name));
                refusal.missing.extend(needs);
            }
        }
        if refusal.lines.is_empty() { Ok(()) } else { Err(refusal) }
    }

    fn violations(&self, effect: &Effect) -> Vec<Violation> {
        match (self.ownership, effect) {
            (_, Effect::Use(_)) => Vec::new(),
            (Ownership::OurServer, Effect::Drop(object)) => {
                Vec::from_iter(self.existing(object, "removes"))
            }
            (Ownership::OurServer, _) => Vec::new(),
            // The server refuses it if it writes.
            (Ownership::ReadOnly, Effect::Touch(Resource::Unknown)) => Vec::new(),
            (_, Effect::Touch(Resource::Shell)) => touching(Resource::Shell),
            (Ownership::ReadOnly, _) => vec![(Need::Writing, "writes".to_owned())],
            (Ownership::OurDatabase, Effect::Move(from, to))
                if self.is_in_database(to) && !self.is_in_database(from) =>
            {
                let harm = format!("moves {from} into a scratch database, which the run removes");
                vec![(Need::LastingDatabase, harm)]
            }
            (_, Effect::Move(..)) => Vec::new(),
            (_, Effect::Touch(resource)) => touching(*resource),
            (_, Effect::Create(object)) if self.before.detached.contains(object) => {
                let harm = format!("may replace {object}, which is detached");
                [(Need::ChangeExisting, harm)].into_iter().chain(self.outside(object)).collect()
            }
            (_, Effect::Create(object)) => {
                self.through_dependents(object).into_iter().chain(self.outside(object)).collect()
            }
            (_, Effect::Drop(object)) => {
                self.existing(object, "removes").into_iter().chain(self.outside(object)).collect()
            }
            // What `--init` put in the scratch database is a dataset as on a server of ours.
            (Ownership::OurDatabase, Effect::Change(object)) if self.is_in_database(object) => {
                Vec::new()
            }
            (_, Effect::MayChange(object)) if !self.before.has(object) => Vec::new(),
            (_, Effect::Change(object) | Effect::MayChange(object)) => {
                self.existing(object, "changes").into_iter().chain(self.outside(object)).collect()
            }
            (_, Effect::CopyEngine(model)) => match self.before.objects.get(model) {
                Some(engine) if sql::is_self_contained(engine) => Vec::new(),
                _ if self.before.may_have(model) => touching(Resource::OtherTables),
                _ => Vec::new(),
            },
        }
    }

    fn is_in_database(&self, object: &Object) -> bool {
        object.database() == Some(&self.database)
    }

    fn existing(&self, object: &Object, verb: &str) -> Option<Violation> {
        let when = match self.before.has(object) {
            _ if self.expendable.contains(object) => return None,
            true => "was there before",
            false if self.ownership != Ownership::OurServer && self.before.may_have(object) => {
                "may have been there before"
            }
            false => return None,
        };
        Some((Need::ChangeExisting, format!("{verb} {object}, which {when}")))
    }

    /// Creating the object counts as a change to each object that leads to it.
    fn through_dependents(&self, object: &Object) -> Vec<Violation> {
        let Some(dependents) = self.dependents.get(object) else { return Vec::new() };
        let harm = format!(
            "creates {object}, a name that the definition of {} refers to, so rows could pass \
             between them (another name would do)",
            dependents.iter().format(" and of ")
        );
        let outside = dependents.iter().find_map(|dependent| self.outside(dependent));
        let needs = [Need::ChangeExisting].into_iter().chain(outside.map(|(need, _)| need));
        needs.map(|need| (need, harm.clone())).collect()
    }

    fn outside(&self, object: &Object) -> Option<Violation> {
        match object {
            Object::Global(..) => touching(Resource::Server).pop(),
            _ if self.is_in_database(object) => None,
            _ => Some((Need::WriteOutside, "writes outside the side's database".to_owned())),
        }
    }
}

fn touching(resource: Resource) -> Vec<Violation> {
    use Need::{ChangeExisting, ServerWide, WriteOutside};
    let (needs, harm): (&[Need], _) = match resource {
        Resource::Files => (&[WriteOutside], "may write files outside the side's database"),
        Resource::OtherTables => {
            (&[ChangeExisting, WriteOutside], "may write to tables that cannot be checked")
        }
        Resource::Streams => {
            (&[ChangeExisting], "lets a SELECT use up the messages of a table such as Kafka")
        }
        Resource::Server => (&[ServerWide], "affects the whole server"),
        Resource::ServerObjects => {
            (&[ChangeExisting, ServerWide], "changes access rules that cannot be checked")
        }
        Resource::Shell => (&[Need::Shell], "is a shell query, whose effects cannot be checked"),
        Resource::Unknown => {
            (&[ChangeExisting, WriteOutside, ServerWide], "is not understood, so may do anything")
        }
    };
    needs.iter().map(|&need| (need, harm.to_owned())).collect()
}
