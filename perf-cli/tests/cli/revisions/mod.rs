//! Base against head: `--reference-rev`, `--reference-init` and `--tested-init`.

mod files;
mod gaps;
mod repository;
mod test_crate;
mod workflow;

use std::process::Command;

use perf_runtime::internal::outcome::{MeasureKind, MeasureVerdict, Verdict};

use crate::support::{Ran, Sandbox};

/// A table whose sorting key is `KEY`, and a query that needs the key to start with `project`.
const CREATE: &str =
    "CREATE TABLE events (id UInt64, project UInt32, url String) ENGINE = MergeTree ORDER BY KEY";
const FILL: &str = "INSERT INTO events SELECT number, number % 100, repeat(toString(number), 8) FROM numbers(500000)";
const QUERY: &str = "SELECT max(url) FROM events WHERE project = 7 SETTINGS max_threads = 1";
const GOOD_KEY: &str = "(project, id)";

/// A git repository in the folder `app` of a sandbox, on the branch `main`.
struct Repository(Sandbox);

impl Repository {
    fn new() -> Repository {
        let repository = Repository(Sandbox::new());
        repository.write("README.md", "");
        repository.git(&["init", "--initial-branch=main"]);
        repository
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        self.0.write(&format!("app/{name}"), content);
    }

    /// Starts a command in the repository, with none of the caller's git configuration.
    fn prepare(&self, mut command: Command) -> Command {
        command.current_dir(self.0.path("app")).env("PERF_HISTORY", "off");
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        command.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
        command
    }

    fn git(&self, args: &[&str]) -> String {
        let mut git = self.prepare(self.0.program("git"));
        git.args(["-c", "user.name=test", "-c", "user.email=test@localhost"]);
        Ran::of(git.args(args)).expect_code(0).stdout
    }

    fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message=A change"]);
    }

    /// The words are separated by spaces.
    fn chperf(&self, words: &str) -> Ran {
        Ran::of(&mut self.prepare(self.0.command(&Vec::from_iter(words.split(' ')))))
    }

    #[track_caller]
    fn expect_a_broken_key(&self, ran: Ran) {
        let query = self.0.queries().remove(0);
        assert_eq!(query.verdict, Verdict::Slower, "{ran}");
        assert_eq!(query.measures[&MeasureKind::RowsRead].verdict, MeasureVerdict::More);
        let cause = ran.stdout.lines().find(|line| line.contains("cause: "));
        assert!(cause.is_some_and(|line| line.contains("rows read")), "{ran}");
        ran.expect_text("`ORDER BY (project, id)` → `ORDER BY id`");
    }

    /// Whether each query of the first test is new.
    fn new_queries(&self) -> Vec<bool> {
        self.0.queries().iter().map(|query| query.is_only_new()).collect()
    }
}
