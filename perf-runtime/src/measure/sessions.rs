//! A test's sessions on the two sides.

use super::{MethodChoice, Purge, Rules};
use crate::plan::Role;
use crate::side::Session;

/// The reference is absent if there is none, or if it has dropped out.
pub struct Sessions {
    pub reference: Option<Session>,
    pub tested: Session,
}

impl Sessions {
    fn each_mut(&mut self) -> impl Iterator<Item = &mut Session> {
        self.reference.iter_mut().chain([&mut self.tested])
    }

    pub(super) fn get_mut(&mut self, role: Role) -> &mut Session {
        match role {
            Role::Reference => self.reference.as_mut().expect("only a side that is there is run"),
            Role::Tested => &mut self.tested,
        }
    }

    /// The format of a timed query that names none. It is the same on both sides.
    pub fn default_format<'a>(&self, rules: &'a Rules) -> &'a str {
        let mut sessions = self.reference.iter().chain([&self.tested]);
        let embedded = sessions.all(|session| session.side().spec().is_embedded());
        rules.format.as_deref().unwrap_or(if embedded { "Null" } else { "Native" })
    }
}

/// Empties the allocator's caches on each side where we may, if the rules ask for it at `moment`.
pub async fn purge(rules: &Rules, sessions: &mut Sessions, moment: Purge) {
    let default = match rules.method {
        MethodChoice::Classic => Purge::BeforeEachRun,
        _ => Purge::AfterFill,
    };
    if rules.purge.unwrap_or(default) != moment {
        return;
    }
    for session in sessions.each_mut() {
        if rules.server_wide || session.side().spec().is_ours() {
            // A build without jemalloc refuses, and a dead server fails the next run.
            let purged = session.execute("SYSTEM JEMALLOC PURGE");
            let _ = tokio::time::timeout(rules.run_limit, purged).await;
        }
    }
}
