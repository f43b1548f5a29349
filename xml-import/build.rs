//! Under `cargo install --git`, notes the URL and the commit, since cargo may clear its checkout.

use std::fs;
use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Read when compiling, so that cargo runs this again for another checkout in the same target.
    if let Some((url, commit)) = git_source(Path::new(env!("CARGO_MANIFEST_DIR"))) {
        println!("cargo::rustc-env=CHPERF_GIT_URL={url}");
        println!("cargo::rustc-env=CHPERF_GIT_COMMIT={commit}");
    }
}

/// Cargo fetches into `git/db/NAME`, and checks out into `git/checkouts/NAME/COMMIT`.
fn git_source(package: &Path) -> Option<(String, &str)> {
    let checkout = package.parent()?;
    let repository = checkout.parent()?;
    let git = repository.parent().filter(|all| all.ends_with("git/checkouts"))?.parent()?;
    let fetched = git.join("db").join(repository.file_name()?).join("FETCH_HEAD");
    let fetched = fs::read_to_string(fetched).ok()?;
    // The last column is the URL, or "branch 'main' of URL".
    let url = fetched.lines().next()?.rsplit(['\t', ' ']).next()?;
    let scheme = if url.starts_with('/') { "file://" } else { "" };
    Some((format!("{scheme}{url}"), checkout.file_name()?.to_str()?))
}
