//! `chperf completions`

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;

/// Prints a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  chperf completions bash > ~/.local/share/bash-completion/completions/chperf
  chperf completions fish > ~/.config/fish/completions/chperf.fish")]
pub struct Args {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> ExitCode {
    // The generator panics on a closed pipe, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "chperf", &mut script);
    std::io::stdout().write_all(&script).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
