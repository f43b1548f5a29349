//! The `#[perf_test]` attribute. Use it through `perf_runtime::prelude`.

#![warn(missing_docs)]

mod errors;
mod expand;
mod options;
mod signature;

use proc_macro::TokenStream;

use crate::errors::Errors;

/// Declares a performance test.
///
/// The function takes `t: &mut Test`, then one `#[values(…)] x: Subst<T>` for each substitution.
/// `#[name = "a-b"]` on such a parameter gives the substitution a name that is not an identifier.
///
/// | option | meaning |
/// |---|---|
/// | `name = "a-b"` | The test's name, in place of the function's |
/// | `long` | Skipped unless long tests are asked for |
/// | `tags("a", "b")` | Labels, kept in the plan |
/// | `settings(max_threads = 1)` | ClickHouse settings for setup and queries |
/// | `settings_file = "s.json"` | Settings from `{"settings": {…}}`, relative to this source file |
/// | `requires(s3, table = "hits")` | What the test is skipped without: `s3`, `s3_read_dataset`, `s3_public_data`, `s3_catalog`, `arrow_flight`, `keeper`, or a table |
/// | `dataset = "hits:1000000"` | Generate the `hits` tables that the test names, with so many rows |
/// | `max_ignored_relative_change = 0.2` | This test's threshold, where that is above the run's |
/// | `max_query_seconds = 600` | The time limit of each statement, in prewarm and timed runs |
/// | `concurrency = 8` | Run the SQL queries together, as a load from this many clients |
/// | `rate = 200` | The load's target, in queries a second |
/// | `run_all_queries` | Exempt from sampling |
/// | `profile_all_queries` | Profile unchanged queries too |
/// | `keep_merges_running` | Do not stop background merges |
/// | `captured = "stand-in"`, `captured = "sample"` | The queries are a captured workload, on such data |
/// | `no_diagnose` | Do not search for the setting behind a regression |
/// | `without_iceberg` | XML's `iceberg="0"`, which only `chperf perf-py --table-engine` reads |
#[proc_macro_attribute]
pub fn perf_test(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let options = options::parse(arguments.into(), &mut errors);
    let mut function = match syn::parse::<syn::Item>(item.clone()) {
        Ok(syn::Item::Fn(function)) => function,
        Ok(other) => {
            errors.push(proc_macro2::TokenStream::new(), "`#[perf_test]` goes on a function");
            return quote::quote!(#errors #other).into();
        }
        // The compiler explains a syntax error better.
        Err(_) => return item,
    };
    let substitutions = signature::take_substitutions(&mut function, &mut errors);
    if errors.is_empty() {
        expand::test(&function, &options, &substitutions).into()
    } else {
        expand::fallback(&function, &errors).into()
    }
}
