//! The embedded ClickHouse that reads the log, tries the schema and checks the data.

use std::collections::{BTreeMap, BTreeSet};

use perf_runtime::internal::plan::Role;
use perf_runtime::internal::report::text;
use perf_runtime::internal::side::{
    QueryError, Session, SessionConfig, Side, SideConfig, SideSpec,
};

use super::error::{CaptureError, Reason};
use super::syntax;

/// Should a statement that names a host get past our own checks, the engine refuses it.
const NO_HOSTS: &str = "<remote_url_allow_hosts></remote_url_allow_hosts>";
const SYNTAX_ERROR: u32 = 62;

pub struct Engine {
    pub session: Session,
    /// A definition was refused until these settings were switched on.
    pub enabled: BTreeSet<String>,
}

/// The names that ClickHouse knows, so that we need no lists of our own.
#[derive(Debug, Default)]
pub struct Vocabulary {
    /// These are in lower case.
    pub table_functions: BTreeSet<String>,
    pub table_settings: BTreeSet<String>,
    /// The type of each setting.
    pub settings: BTreeMap<String, String>,
}

impl Engine {
    pub async fn start(spec: &SideSpec) -> Result<Engine, CaptureError> {
        let config = SideConfig {
            spec: spec.clone(),
            extra_config: NO_HOSTS.into(),
            ..SideConfig::default()
        };
        let side = Side::start(Role::Tested, config).await?;
        let mut session = side.session(SessionConfig::default()).await?;
        // What is written must not depend on this machine's zone.
        session.execute("SET session_timezone = 'UTC'").await?;
        Ok(Engine { session, enabled: BTreeSet::new() })
    }

    pub async fn stop(self) {
        self.session.side().stop().await;
    }

    pub async fn vocabulary(&mut self) -> Result<Vocabulary, QueryError> {
        let functions = self.session.rows("SELECT lower(name) FROM system.table_functions").await?;
        let of_tables = self.session.rows("SELECT name FROM system.merge_tree_settings").await?;
        let settings = self.session.rows("SELECT name, type FROM system.settings").await?;
        let pair = |row: Vec<String>| <[String; 2]>::try_from(row).ok().map(Into::into);
        Ok(Vocabulary {
            table_functions: functions.into_iter().flatten().collect(),
            table_settings: of_tables.into_iter().flatten().collect(),
            settings: settings.into_iter().filter_map(pair).collect(),
        })
    }

    /// Runs a definition. One that needs a setting such as `allow_suspicious_codecs` says so in its
    /// error, and is run again with it.
    pub async fn define(
        &mut self,
        statement: &str,
        known: &Vocabulary,
    ) -> Result<Result<(), Reason>, QueryError> {
        loop {
            let (code, message) = match self.session.execute(statement).await {
                Err(QueryError::Server { code, message }) => (code, message),
                ended => return ended.map(Ok),
            };
            let is_switch = |word: &&str| {
                (word.starts_with("allow_") || word.starts_with("enable_"))
                    && known.settings.get(*word).is_some_and(|kind| kind == "Bool")
                    && !self.enabled.contains(*word)
            };
            let mut words = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let Some(switch) = words.find(is_switch) else {
                return Ok(Err(Reason::Refused(safe_message(code, &message, statement))));
            };
            self.session.execute(&format!("SET {switch} = 1")).await?;
            self.enabled.insert(switch.to_owned());
        }
    }
}

/// An error may quote its statement, and so a secret in one that we have misread.
fn safe_message(code: Option<u32>, message: &str, statement: &str) -> String {
    if code == Some(SYNTAX_ERROR) {
        let position = message.split_once("position ").map_or("", |(_, rest)| rest);
        let position = position.split(' ').next().and_then(|it| it.parse().ok()).unwrap_or(1);
        let rest = syntax::tokens(statement).into_iter().find(|token| token.end() >= position);
        let rest = syntax::without_strings(&statement[rest.map_or(0, |token| token.offset)..]);
        return format!("a syntax error at `{}`", text::line(&rest, 40));
    }
    let strings = syntax::tokens(statement).iter().filter_map(syntax::string).collect::<Vec<_>>();
    let long_strings = strings.iter().filter(|string| string.len() > 3);
    brief(&long_strings.fold(message.to_owned(), |message, string| message.replace(string, "?")))
}

/// ClickHouse's message on one line, without its code.
pub fn brief(message: &str) -> String {
    let cause = message.split_once("Exception: ").map_or(message, |(_, cause)| cause);
    text::line(cause.split("Stack trace").next().unwrap_or(cause), 300)
}
