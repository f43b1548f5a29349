//! What `#[perf_test]` refuses.

use perf_runtime::prelude::*;

fn main() {}

mod async_function {
    use super::*;
    #[perf_test]
    async fn scan(t: &mut Test) {
//  ^^^^^ a test only records what to run; remove `async`
        t.query(sql!("SELECT 1"));
    }
}

mod comma_missing {
    use super::*;
    #[perf_test(long run_all_queries)]
//                   ^^^^^^^^^^^^^^^ expected `,`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod flag_with_value {
    use super::*;
    #[perf_test(long = true)]
//              ^^^^ `long` takes no value; write it alone
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod generic_function {
    use super::*;
    #[perf_test]
    fn scan<T>(t: &mut Test) {
//         ^^^ a test cannot be generic; call a generic function from a plain one
        t.query(sql!("SELECT 1"));
    }
}

mod ignore_attribute {
    use super::*;
    #[perf_test]
    #[ignore]
//  ^^^^^^^^^ to skip a test unless it is asked for, write `#[perf_test(long)]`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod list_expected {
    use super::*;
    #[perf_test(settings = "max_threads = 1")]
//              ^^^^^^^^ `settings` takes a list, as in `settings(max_threads = 1)`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod long_as_tag {
    use super::*;
    #[perf_test(tags("long"))]
//                   ^^^^^^ `long` is an option: `#[perf_test(long)]`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod name_unusable {
    use super::*;
    #[perf_test(name = "a/b")]
//                     ^^^^^ `name` takes one line of text without `/`, as in `name = "my-test"`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod no_parameter {
    use super::*;
    #[perf_test]
    fn scan() {}
//     ^^^^ a test's first parameter must be `t: &mut Test`
}

mod not_a_function {
    use super::*;
    #[perf_test]
//  ^^^^^^^^^^^^ `#[perf_test]` goes on a function
    pub struct Scan(pub Test);
}

mod option_from_xml {
    use super::*;
    #[perf_test(requires_s3)]
//              ^^^^^^^^^^^ unknown option `requires_s3`; write `requires(s3)`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod option_of_a_statement {
    use super::*;
    #[perf_test(do_not_check_in_pr = 12345)]
//              ^^^^^^^^^^^^^^^^^^ unknown option `do_not_check_in_pr`; it belongs to a statement: `t.create(…).do_not_check_in_pr(12345)`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod option_twice {
    use super::*;
    #[perf_test(long, long)]
//                    ^^^^ `long` is given twice; keep one
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod return_type {
    use super::*;
    #[perf_test]
    fn scan(_t: &mut Test) -> bool {
//                         ^^^^^^^ a test returns nothing; remove the return type, and panic to report a mistake
        true
    }
}

mod setting_not_a_literal {
    use super::*;
    #[perf_test(settings(max_threads = 1 + 1))]
//                                     ^^^^^ `max_threads` takes a literal here, or any value through `t.set` in the body, as in `max_threads = 1`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod setting_twice {
    use super::*;
    #[perf_test(settings(max_threads = 1, max_threads = 2))]
//                                        ^^^^^^^^^^^ `max_threads` is given twice; keep one
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod settings_file_not_a_path {
    use super::*;
    #[perf_test(settings_file = 1)]
//                              ^ `settings_file` takes a path, as in `settings_file = "settings.json"`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod several_at_once {
    use super::*;
    #[perf_test(lnog, requires(s4), max_query_seconds = "1m")]
//              ^^^^ unknown option `lnog`; did you mean `long`?
//                             ^^ unknown requirement `s4`; expected one of `s3`, `s3_read_dataset`, `s3_public_data`, `s3_catalog`, `arrow_flight`, `keeper`, `table`
//                                                      ^^^^ `max_query_seconds` takes a number above zero, as in `max_query_seconds = 600`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod substitution_first {
    use super::*;
    #[perf_test]
    fn scan(#[values(1)] _x: Subst<u8>) {}
//                       ^^ a test's first parameter must be `t: &mut Test`
}

mod substitution_name_not_a_string {
    use super::*;
    #[perf_test]
    fn scan(t: &mut Test, #[values(1)] #[name(y)] x: Subst<u8>) {
//                                     ^^^^^^^^^^ give the name as a string: `#[name = "a-b"]`
        t.query(sql!("SELECT {x}"));
    }
}

mod substitution_pattern {
    use super::*;
    #[perf_test]
    fn scan(t: &mut Test, #[values(1)] _: Subst<u8>) {
//                                     ^ a substitution needs a plain name, as in `rows: Subst<u64>`
        t.query(sql!("SELECT 1"));
    }
}

mod substitutions_share_a_name {
    use super::*;
    #[perf_test]
    fn scan(t: &mut Test, #[values(1)] x: Subst<u8>, #[values(2)] #[name = "x"] _y: Subst<u8>) {
//                                                                              ^^ two substitutions are named `x`; rename one
        t.query(sql!("SELECT {x}"));
    }
}

mod table_without_name {
    use super::*;
    #[perf_test(requires(table = ""))]
//                               ^^ `table` takes a table's name, as in `table = "hits"`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod test_attribute {
    use super::*;
    #[perf_test]
    #[test]
//  ^^^^^^^ `#[perf_test]` already makes this a test; remove this attribute
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod test_not_mutable {
    use super::*;
    #[perf_test]
    fn scan(_t: &Test) {}
//              ^^^^^ a test's first parameter must be `t: &mut Test`
}

mod threshold_negative {
    use super::*;
    #[perf_test(max_ignored_relative_change = -0.1)]
//                                            ^^^^ `max_ignored_relative_change` takes a fraction that is not negative, as in `max_ignored_relative_change = 0.2`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod load_of_nothing {
    use super::*;
    #[perf_test(concurrency = 0, rate = "fast")]
//                            ^ `concurrency` takes a whole number above zero, as in `concurrency = 8`
//                                      ^^^^^^ `rate` takes a number above zero, as in `rate = 200`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod time_limit_zero {
    use super::*;
    #[perf_test(max_query_seconds = 0)]
//                                  ^ `max_query_seconds` takes a number above zero, as in `max_query_seconds = 600`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod type_not_subst {
    use super::*;
    #[perf_test]
    fn scan(t: &mut Test, #[values(1)] x: u8) {
//                                        ^^ the body runs once for all values, so wrap this type: `Subst<…>`
        t.query(sql!("SELECT {x}"));
    }
}

mod unknown_option {
    use super::*;
    #[perf_test(run_all_querys)]
//              ^^^^^^^^^^^^^^ unknown option `run_all_querys`; did you mean `run_all_queries`?
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod unknown_option_with_nothing_near {
    use super::*;
    #[perf_test(warm)]
//              ^^^^ unknown option `warm`; expected one of `name`, `long`, `tags`, `settings`, `settings_file`, `requires`, `dataset`, `max_ignored_relative_change`, `max_query_seconds`, `concurrency`, `rate`, `captured`, `run_all_queries`, `profile_all_queries`, `keep_merges_running`, `without_iceberg`, `no_diagnose`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod unknown_requirement {
    use super::*;
    #[perf_test(requires(keper))]
//                       ^^^^^ unknown requirement `keper`; did you mean `keeper`?
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod unsafe_function {
    use super::*;
    #[perf_test]
    unsafe fn scan(t: &mut Test) {
//  ^^^^^^ a test is called from safe code; remove `unsafe`
        t.query(sql!("SELECT 1"));
    }
}

mod value_missing {
    use super::*;
    #[perf_test(max_query_seconds)]
//              ^^^^^^^^^^^^^^^^^ `max_query_seconds` takes a number above zero, as in `max_query_seconds = 600`
    fn scan(t: &mut Test) {
        t.query(sql!("SELECT 1"));
    }
}

mod values_empty {
    use super::*;
    #[perf_test]
    fn scan(t: &mut Test, #[values()] x: Subst<u8>) {
//                        ^^^^^^^^^^^ list at least one value, as in `#[values(1, 2)]`
        t.query(sql!("SELECT {x}"));
    }
}

mod values_missing {
    use super::*;
    #[perf_test]
    fn scan(t: &mut Test, x: Subst<u8>) {
//                        ^ a substitution needs values: put `#[values(1, 2)]` before it
        t.query(sql!("SELECT {x}"));
    }
}

mod values_twice {
    use super::*;
    #[perf_test]
    fn scan(t: &mut Test, #[values(1)] #[values(2)] x: Subst<u8>) {
//                                     ^^^^^^^^^^^^ `#[values]` is given twice; keep one
        t.query(sql!("SELECT {x}"));
    }
}
