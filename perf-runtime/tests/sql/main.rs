//! Properties of the SQL reader, on generated text.

mod invariants;

use perf_runtime::internal::source::sql_file;
use perf_runtime::internal::sql;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// Words and marks that the reader acts on, to be joined in any order.
const FRAGMENTS: &str = "INSERT INTO t|INSERT|SELECT|WITH|FROM|VALUES|FORMAT|CSV|JSON|input(|\
    CREATE TABLE|DROP TABLE|SYSTEM STOP MERGES|SET|USE|AS|TO|UNION|ALL|ORDER BY|GO|a|é|1|=|.|,|;|;|\
    (|)|[|]|{|}|:|'|`|\"|\\|$|$a$|--|/*|*/|#|\n|\n|\t|\u{feff}|-- chperf: setup\n";

/// Each is one valid statement, with single spaces between its tokens.
const STATEMENTS: [&str; 9] = [
    "SELECT a , ';' FROM t ORDER BY a FORMAT Null",
    "( SELECT `;` FROM t ) UNION ALL SELECT $x$;$x$ ORDER BY 1",
    "WITH 1 AS x INSERT INTO t SELECT x",
    "INSERT INTO d . t ( a ) VALUES ( ';' ) , ( '--' )",
    "CREATE MATERIALIZED VIEW v TO u AS SELECT * FROM t",
    "ALTER TABLE t MOVE PARTITION 1 TO TABLE u",
    "DROP TABLE IF EXISTS a , d . b SYNC",
    "SET max_threads = 1 , x = 'y'",
    "SYSTEM STOP MERGES t",
];

fn gap() -> impl Strategy<Value = &'static str> {
    select(&[" ", "\n", "\t\u{a0}", " -- it's; DROP\n", " /* ; ' */ ", " # `\n", " // \"\n"][..])
}

/// A statement, and the same with other gaps between its tokens.
fn respaced() -> impl Strategy<Value = (&'static str, String)> {
    (select(&STATEMENTS[..]), vec(gap(), 20)).prop_map(|(statement, gaps)| {
        let words = statement.split(' ').zip(gaps);
        (statement, words.flat_map(|(word, gap)| [gap, word]).collect())
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_invariants_hold_for_any_text(
        parts in vec((select(Vec::from_iter(FRAGMENTS.split('|'))), select(&["", " ", " "][..])), 0..24),
    ) {
        invariants::check(&String::from_iter(parts.into_iter().flat_map(|(part, gap)| [part, gap])));
    }

    #[test]
    fn comments_and_spacing_change_no_answer((plain, spaced) in respaced()) {
        let answers = |text| {
            let format = sql::format_clause(text).map(|name| name.text.to_owned());
            let facts = (sql::kind(text), sql::writes(text), sql::orders(text), format);
            (facts, sql::effects(text, "home"), sql::change(text))
        };
        prop_assert_eq!(answers(plain), answers(&spaced));
        prop_assert_eq!(sql::missing_semicolon(&spaced), None);
    }

    #[test]
    fn splitting_undoes_joining(script in vec((respaced(), gap()), 0..6)) {
        let joined: String = script.iter().map(|((_, text), gap)| format!("{text}{gap};")).collect();
        let words = |text| Vec::from_iter(sql::code(text).map(|token| token.text)).join(" ");
        let found: Vec<_> = sql::statements(&joined).map(|statement| words(statement.text)).collect();
        prop_assert_eq!(found, Vec::from_iter(script.iter().map(|((plain, _), _)| *plain)));
    }

    #[test]
    fn a_second_statement_is_never_taken_for_harmless((_, first) in respaced(), (_, second) in respaced()) {
        let effects = sql::effects(&format!("{first};{second}"), "home");
        prop_assert_eq!(effects, [sql::Effect::Touch(sql::Resource::Unknown)]);
    }
}

/// A search for the twin of each tag would take minutes.
#[test]
fn many_unmatched_heredoc_tags_are_read() {
    let script: String = (0..100_000).map(|tag| format!("SELECT $t{tag}$;")).collect();
    assert_eq!(sql::statements(&script).count(), 100_000);
}
