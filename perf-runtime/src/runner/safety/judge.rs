//! Which effects are allowed where, and which flag allows the others.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::work::Work;
use crate::runner::Permissions;
use crate::runner::inventory::Inventory;
use crate::sql::Object;
use crate::sql::{Effect, Reach};

/// How much of a side is ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::runner) enum Territory {
    /// We started it. Only its datasets need guarding.
    OurServer,
    /// A scratch database on someone's server.
    OurDatabase,
    /// A database that the URL names.
    TheirDatabase,
    ReadOnly,
}

/// One side as the work would find it.
pub(super) struct Ground<'a> {
    pub territory: Territory,
    /// The database that tests run in.
    pub home: &'a str,
    pub before: &'a Inventory,
    pub expendable: &'a BTreeSet<Object>,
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
type Objection = (Need, String);

/// The refusal lists what is not allowed and the flags that would allow it.
pub(super) fn judge(work: &Work, ground: &Ground<'_>, granted: Permissions) -> Result<(), String> {
    const SHOWN: usize = 5;
    let (mut lines, mut missing) = (Vec::new(), BTreeSet::new());
    for action in &work.actions {
        let objections = action.effects.iter().flat_map(|effect| ground.objections(effect));
        let (needs, deeds): (Vec<_>, Vec<_>) =
            objections.filter(|(need, _)| !need.is_met(granted)).unzip();
        if !needs.is_empty() {
            lines.push(format!("\n  {} {}", action.what, deeds.iter().unique().join(", and ")));
            missing.extend(needs);
        }
    }
    if lines.is_empty() {
        return Ok(());
    }
    if lines.len() > SHOWN {
        let more = format!("\n  and {} more", lines.len() - SHOWN);
        lines.splice(SHOWN.., [more]);
    }
    let remedy = missing.into_iter().map(Need::remedy).join(", ");
    Err(format!("refused before anything was changed:{}\nto allow this, {remedy}", lines.concat()))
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

impl Ground<'_> {
    fn objections(&self, effect: &Effect) -> Vec<Objection> {
        match (self.territory, effect) {
            (_, Effect::Use(_)) => Vec::new(),
            (Territory::OurServer, Effect::Drop(object)) => {
                Vec::from_iter(self.existing(object, "removes"))
            }
            (Territory::OurServer, _) => Vec::new(),
            // The server refuses it if it writes.
            (Territory::ReadOnly, Effect::Beyond(Reach::Unknown)) => Vec::new(),
            (_, Effect::Beyond(Reach::Shell)) => beyond(Reach::Shell),
            (Territory::ReadOnly, _) => vec![(Need::Writing, "writes".to_owned())],
            (Territory::OurDatabase, Effect::Move(from, to))
                if self.is_home(to) && !self.is_home(from) =>
            {
                let deed = format!("moves {from} into a scratch database, which the run removes");
                vec![(Need::LastingDatabase, deed)]
            }
            (_, Effect::Move(..)) => Vec::new(),
            (_, Effect::Beyond(reach)) => beyond(*reach),
            (_, Effect::Create(object)) if self.before.detached.contains(object) => {
                let deed = format!("may replace {object}, which is detached");
                [(Need::ChangeExisting, deed)].into_iter().chain(self.outside(object)).collect()
            }
            (_, Effect::Create(object)) => Vec::from_iter(self.outside(object)),
            (_, Effect::Drop(object)) => {
                self.existing(object, "removes").into_iter().chain(self.outside(object)).collect()
            }
            // What `--init` put in the scratch database is a dataset as on a server of ours.
            (Territory::OurDatabase, Effect::Change(object)) if self.is_home(object) => Vec::new(),
            (_, Effect::Change(object)) => {
                self.existing(object, "changes").into_iter().chain(self.outside(object)).collect()
            }
            (_, Effect::CopyEngine(model)) => match self.before.objects.get(model) {
                Some(engine) if crate::sql::is_self_contained(engine) => Vec::new(),
                _ if self.before.may_have(model) => beyond(Reach::OtherTables),
                _ => Vec::new(),
            },
        }
    }

    fn is_home(&self, object: &Object) -> bool {
        object.database() == Some(self.home)
    }

    fn existing(&self, object: &Object, verb: &str) -> Option<Objection> {
        let when = match self.before.has(object) {
            _ if self.expendable.contains(object) => return None,
            true => "was there before",
            false if self.territory != Territory::OurServer && self.before.may_have(object) => {
                "may have been there before"
            }
            false => return None,
        };
        Some((Need::ChangeExisting, format!("{verb} {object}, which {when}")))
    }

    fn outside(&self, object: &Object) -> Option<Objection> {
        match object {
            Object::Global(..) => beyond(Reach::Server).pop(),
            _ if self.is_home(object) => None,
            _ => Some((Need::WriteOutside, "writes outside the side's database".to_owned())),
        }
    }
}

fn beyond(reach: Reach) -> Vec<Objection> {
    use Need::{ChangeExisting, ServerWide, WriteOutside};
    let (needs, deed): (&[Need], _) = match reach {
        Reach::Files => (&[WriteOutside], "may write files outside the side's database"),
        Reach::OtherTables => {
            (&[ChangeExisting, WriteOutside], "may write to tables that cannot be checked")
        }
        Reach::Server => (&[ServerWide], "affects the whole server"),
        Reach::ServerObjects => {
            (&[ChangeExisting, ServerWide], "changes access rules that cannot be checked")
        }
        Reach::Shell => (&[Need::Shell], "is a shell query, whose effects cannot be checked"),
        Reach::Unknown => {
            (&[ChangeExisting, WriteOutside, ServerWide], "is not understood, so may do anything")
        }
    };
    needs.iter().map(|&need| (need, deed.to_owned())).collect()
}
