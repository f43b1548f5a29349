//! What any command line is expected to do.

use crate::support::Sandbox;

#[test]
fn completions_name_the_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        let ran = Sandbox::new().chperf(&["completions", shell]).expect_code(0);
        assert!(ran.stdout.contains("completions"), "{ran}");
    }
}
