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
        let cause = format!("the modules are not formatted: rustfmt: {error}");
        warnings.warn(None, cause, "`rustup component add rustfmt`, then `cargo fmt` in the crate");
    }
    warnings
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
        let message = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(message.lines().next().unwrap_or("it failed")));
    }
    for Converted { module, source, .. } in converted {
        *source = fs::read_to_string(path(module))?;
    }
    Ok(())
}
