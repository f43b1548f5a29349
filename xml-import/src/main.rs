//! The `xml-import` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    xml_import::run(std::env::args_os(), &mut anstream::stdout(), &mut anstream::stderr()).into()
}
