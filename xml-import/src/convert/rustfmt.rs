//! Formats the modules as `cargo fmt` would in the crate that they go to.

use std::process::Command;
use std::{env, fs, io};

use super::Converted;
use crate::Diagnostics;
use crate::destination::Destination;

/// Returns a warning if the modules stay as they are, which is valid Rust too.
pub(crate) fn format(converted: &mut [Converted], destination: &Destination) -> Diagnostics {
    let mut warnings = Diagnostics::default();
    if let Err(error) = try_format(converted, destination) {
        let (cause, fix) = explain(&error.to_string());
        warnings.warn(None, cause, fix);
    }
    warnings
}

fn explain(failure: &str) -> (String, &'static str) {
    let reason = failure.trim().lines().next().unwrap_or("it failed");
    let fix = if reason.contains("overflowed its stack") {
        "split the test that has thousands of statements, or move them to a query file"
    } else {
        "`rustup component add rustfmt`, then `cargo fmt` in the crate"
    };
    (format!("the modules are not formatted: rustfmt: {reason}"), fix)
}

fn try_format(converted: &mut [Converted], destination: &Destination) -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = |module: &str| folder.path().join(format!("{module}.rs"));
    let mut root = String::new();
    for Converted { module, source, .. } in converted.iter() {
        fs::write(path(module), source)?;
        root += &format!("mod {module};\n");
    }
    fs::write(path("lib"), root)?;
    fs::write(folder.path().join("rustfmt.toml"), destination.rustfmt_options())?;
    let mut rustfmt = Command::new(env::var_os("RUSTFMT").unwrap_or("rustfmt".into()));
    let output = rustfmt.args(["--edition", &destination.edition]).arg(path("lib")).output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
    }
    for Converted { module, source, .. } in converted {
        *source = fs::read_to_string(path(module))?;
    }
    Ok(())
}

#[test]
fn a_test_too_long_for_rustfmt_is_named_as_the_cause() {
    let (cause, fix) = explain("\nthread 'main' has overflowed its stack\nfatal runtime error\n");
    assert!(cause.ends_with("rustfmt: thread 'main' has overflowed its stack"), "{cause}");
    assert!(fix.starts_with("split the test"), "{fix}");
}
