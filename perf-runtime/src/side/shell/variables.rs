//! The `CLICKHOUSE_…` variables of a shell query.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{LazyLock, Mutex};
use std::{fs, io};

use super::curl;
use crate::side::process::Program;
use crate::side::process::binary::{self, xml_text};
use crate::side::protocol::{Launch, Library};
use crate::side::spec::{Endpoint, Kind, Protocol};
use crate::side::{Side, SideSpec, child, engine};

/// What the user must do for a variable to have a value.
#[derive(Clone)]
struct Fix(String);

type Value = Result<String, Fix>;

/// What is known of a side's programs and ports.
struct Tools {
    endpoint: Endpoint,
    binary: Option<PathBuf>,
    library: Option<Library>,
    http_port: Option<u16>,
    tcp_port: Option<u16>,
}

/// Writes what the tools need into `home`. A variable that this side cannot have is an error only
/// if the script mentions it.
pub(super) fn of(
    side: &Side,
    script: &str,
    database: &str,
    home: &Path,
) -> io::Result<Vec<(String, String)>> {
    let tools = Tools::of(side)?;
    let (role, settings) = (side.role(), side.settings_for_script(script));
    let option = |name: &str| Fix(format!("give --{role}-{name}"));
    let flags: Vec<_> = settings.iter().map(|(name, value)| format!("--{name}={value}")).collect();
    // `local` has no tables but its own, and must be able to make those.
    let local_flags = flags.iter().filter(|flag| !flag.starts_with("--readonly=")).cloned();
    let local_flags: Vec<_> = local_flags.collect();
    let command = |words: Option<Vec<String>>, flags: &[String], needs: Fix| -> Value {
        unquoted([&words.ok_or(needs)?, flags].concat())
    };
    let http = tools.http().ok_or(option("http-port"));

    let stand_in = match &http {
        Ok(endpoint) => tools.stand_in(endpoint, database, home).ok(),
        Err(_) => None,
    };
    let stand_in_for = |tool: &str| Some(vec![text(stand_in.as_ref()?), tool.to_owned()]);
    let client = tools.real_client(database, home)?.or_else(|| stand_in_for("client"));
    let local = match tools.library {
        Some(_) => stand_in_for("local"),
        None => tools.real_local(script),
    };
    let curl = curl::configure(home, &tools.endpoint, database, &settings);
    let curl = curl.map_err(|why| Fix(why.to_string())).and_then(|file| {
        Ok(format!("curl -q -sS --fail --max-time 120 --config {}", unquoted(vec![text(&file)])?))
    });
    // The embedded engine has no native port; its `client` takes the one that it has.
    let tcp_port = tools.tcp_port.or(tools.library.as_ref().and(tools.http_port));
    let binary = tools.binary.as_ref().or(stand_in.as_ref());

    let values: [(&str, Value); 9] = [
        ("BINARY", binary.map(|path| text(path)).ok_or(option("binary"))),
        ("HOST", Ok(tools.endpoint.host.clone())),
        ("PORT_TCP", tcp_port.map(|port| port.to_string()).ok_or(option("tcp-port"))),
        ("PORT_HTTP", http.clone().map(|endpoint| endpoint.port.to_string())),
        ("DATABASE", Ok(database.to_owned())),
        ("CLIENT", command(client, &flags, option(&format!("binary or --{role}-http-port")))),
        ("LOCAL", command(local, &local_flags, option("binary with a program that has `local`"))),
        ("URL", curl.clone().and(http).map(|endpoint| format!("{endpoint}/"))),
        ("CURL", curl),
    ];
    let mut variables = vec![
        // This serves a script that calls plain `curl`.
        ("CURL_HOME".to_owned(), text(home)),
        ("AWS_EC2_METADATA_DISABLED".to_owned(), "true".to_owned()),
    ];
    for (name, value) in values {
        let name = format!("CLICKHOUSE_{name}");
        if let Err(Fix(fix)) = &value
            && script.contains(&name)
        {
            return Err(io::Error::other(format!(
                "there is no ${name} for {}: {fix}",
                side.spec()
            )));
        }
        variables.push((name, value.unwrap_or_default()));
    }
    Ok(variables)
}

impl Tools {
    fn of(side: &Side) -> io::Result<Tools> {
        let (endpoint, config) = (side.endpoint(), side.config());
        let port_of = |protocol| Some(endpoint.port).filter(|_| endpoint.protocol == protocol);
        let (binary, library, tcp_port) = match side.server().map(|it| (&it.program, it.ports())) {
            Some((Program::Library(library), _)) => (None, Some(library.clone()), None),
            Some((Program::Binary(path), ports)) => {
                (Some(path.clone()), None, ports.map(|p| p.tcp))
            }
            None => {
                let named = config.binary.as_deref().map(binary::locate).transpose();
                let installed = || {
                    ["clickhouse", "clickhouse-client"].iter().find_map(|it| which::which(it).ok())
                };
                let binary = named.map_err(io::Error::other)?.or_else(installed);
                (binary, None, port_of(Protocol::Native).or(config.tcp_port))
            }
        };
        let http_port = port_of(Protocol::Http).or(config.http_port);
        Ok(Tools { endpoint, binary, library, http_port, tcp_port })
    }

    fn http(&self) -> Option<Endpoint> {
        Some(Endpoint { protocol: Protocol::Http, port: self.http_port?, ..self.endpoint.clone() })
    }

    fn stand_in(&self, endpoint: &Endpoint, database: &str, home: &Path) -> io::Result<PathBuf> {
        let server = Kind::Server { endpoint: endpoint.clone(), database: Some(database.into()) };
        let launch = Launch {
            library: self.library.clone(),
            server: SideSpec(server).to_string(),
            password: endpoint.password().to_owned(),
            ..Launch::default()
        };
        engine::install(home, &launch)
    }

    fn real_client(&self, database: &str, home: &Path) -> io::Result<Option<Vec<String>>> {
        let (Some(mut words), Some(port)) = (self.program("client"), self.tcp_port) else {
            return Ok(None);
        };
        // In a file, the password is on no command line, and the script's own --database overrides
        // ours.
        let endpoint = &self.endpoint;
        let [user, password, database] =
            [endpoint.user(), endpoint.password(), database].map(xml_text);
        let file = home.join("client.xml");
        let config = format!(
            "<config><user>{user}</user><password>{password}</password>\
             <database>{database}</database></config>"
        );
        fs::write(&file, config)?;
        words.extend(["--host".into(), endpoint.host.clone(), "--port".into(), port.to_string()]);
        words.extend(["--config-file".into(), text(&file)]);
        words.extend(endpoint.secure.then(|| "--secure".into()));
        Ok(Some(words))
    }

    fn real_local(&self, script: &str) -> Option<Vec<String>> {
        static TAKES_TMP: LazyLock<Mutex<HashMap<Vec<String>, bool>>> =
            LazyLock::new(Mutex::default);
        let mut words = self.program("local")?;
        let ask = || {
            let mut command = child::command(&words[0]);
            let help = command.args(&words[1..]).arg("--help").stdin(Stdio::null()).output();
            let help = help.map(|help| help.stdout).unwrap_or_default();
            String::from_utf8_lossy(&help).split_whitespace().any(|word| word == "--tmp")
        };
        if script.contains("CLICKHOUSE_LOCAL")
            && *TAKES_TMP.lock().unwrap().entry(words.clone()).or_insert_with(ask)
        {
            words.push("--tmp".into());
        }
        Some(words)
    }

    fn program(&self, tool: &str) -> Option<Vec<String>> {
        let words = binary::program(self.binary.as_ref()?, tool)?;
        Some(words.iter().map(|word| text(word)).collect())
    }
}

/// Scripts expand these variables unquoted, which splits them at blanks.
fn unquoted(words: Vec<String>) -> Value {
    match words.iter().find(|word| word.contains(char::is_whitespace)) {
        Some(word) => Err(Fix(format!("the shell would split `{word}`; write it without blanks"))),
        None => Ok(words.join(" ")),
    }
}

fn text(path: &Path) -> String {
    path.display().to_string()
}
