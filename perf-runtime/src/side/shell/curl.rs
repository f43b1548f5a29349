//! Configures `curl` to log in and pick the database, with nothing secret on its command line.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use crate::side::child;
use crate::side::spec::Endpoint;

/// `--url-query` came with curl 7.87.
static ADDS_TO_URLS: LazyLock<bool> = LazyLock::new(|| {
    let help = child::command("curl").args(["--help", "all"]).output();
    help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("--url-query"))
});

/// Writes the `.curlrc` in `home`.
pub(super) fn configure(
    home: &Path,
    endpoint: &Endpoint,
    database: &str,
    settings: &BTreeMap<String, String>,
) -> io::Result<PathBuf> {
    let mut options = Vec::new();
    if endpoint.user.is_some() || endpoint.password.is_some() {
        // Unlike `user`, a netrc file gives the password to this host only.
        let netrc = home.join("netrc");
        let [user, password] = [endpoint.user(), endpoint.password()].map(netrc_word);
        fs::write(&netrc, format!("machine {} login {user} password {password}\n", endpoint.host))?;
        options.push(("netrc-file", netrc.display().to_string()));
    }
    if endpoint.host == "127.0.0.1" {
        options.push(("noproxy", "127.0.0.1,localhost".to_owned()));
    }
    let database = Some(database).filter(|name| *name != "default");
    if (database.is_some() || !settings.is_empty()) && *ADDS_TO_URLS {
        options.extend(database.map(|name| ("url-query", format!("database={name}"))));
        options.extend(settings.iter().map(|(name, to)| ("url-query", format!("{name}={to}"))));
    } else if !settings.is_empty() {
        return Err(io::Error::other("a side's settings reach curl only from its version 7.87"));
    } else {
        options.extend(database.map(|name| ("header", format!("X-ClickHouse-Database: {name}"))));
    }

    let file = home.join(".curlrc");
    let lines = options.iter().map(|(name, value)| format!("{name} = {}\n", quoted(value)));
    fs::write(&file, lines.collect::<String>())?;
    Ok(file)
}

/// Older releases take no quotes, so they are used only where needed.
fn netrc_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_graphic() && !"\"\\#".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) { text.to_owned() } else { quoted(text) }
}

fn quoted(text: &str) -> String {
    let text = text.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", text.replace('\n', "\\n").replace('\r', "\\r"))
}
