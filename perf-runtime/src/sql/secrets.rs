//! Hides passwords and keys in a statement, as ClickHouse does in its logs.

use super::cursor::Cursor;
use super::insert::without_data;
use super::kind::{StatementKind, kind};
use super::lexer::{Token, TokenKind, code};

pub const HIDDEN: &str = "'[HIDDEN]'";

/// The start of a table function's or an engine's name, and its first argument that may be a secret.
const REMOTE: [(&str, usize); 16] = [
    ("s3", 1),
    ("gcs", 1),
    ("oss", 1),
    ("cosn", 1),
    ("azure", 1),
    ("iceberg", 1),
    ("deltalake", 1),
    ("datalake", 1),
    ("hudi", 1),
    ("url", usize::MAX),
    ("jdbc", usize::MAX),
    ("odbc", usize::MAX),
    ("redis", 2),
    ("remote", 3),
    ("mongodb", 3),
    ("mysql", 3),
];
const SECRET_NAMES: [&str; 6] = ["password", "secret", "_key", "token", "credential", "connection"];
/// Object storage takes a format where it may also take a key.
const FORMATS: [&str; 9] =
    ["nosign", "auto", "parquet", "csv", "tsv", "tabseparated", "json", "native", "orc"];

/// Goes by the place of a string, so it misses a secret in a place that it does not know.
pub fn without_secrets(sql: &str) -> String {
    let tokens: Vec<_> = code(without_data(sql)).collect();
    // In a query or in a table's definition, `token = 'x'` is more likely a filter.
    let has_options = kind(sql) == StatementKind::Set
        || tokens.iter().take(4).any(|token| token.is_any(&["COLLECTION", "DICTIONARY"]));
    let (mut secrets, mut is_option) = (Vec::<&Token>::new(), has_options);
    for (at, token) in tokens.iter().enumerate() {
        is_option |= token.is("SETTINGS");
        let is_secret = match &tokens[..at] {
            [.., last] if last.is_any(&["PASSWORD", "BY"]) => {
                last.is("PASSWORD") || tokens.iter().take(4).any(|token| token.is("USER"))
            }
            [.., name, equals] if equals.is("=") => is_option && is_secret_name(name),
            _ => false,
        };
        secrets.extend(is_secret.then_some(token));
        secrets.extend(secret_arguments(token, &tokens[at + 1..]));
    }
    secrets.retain(|token| token.kind == TokenKind::String);
    secrets.sort_by_key(|token| token.offset);
    secrets.dedup();
    let (mut out, mut copied) = (String::new(), 0);
    for secret in secrets {
        out.extend([&sql[copied..secret.offset], HIDDEN]);
        copied = secret.end();
    }
    out + &sql[copied..]
}

fn is_secret_name(name: &Token<'_>) -> bool {
    let name = name.text.to_ascii_lowercase();
    SECRET_NAMES.iter().any(|part| name.contains(part))
}

fn secret_arguments<'a>(function: &Token<'_>, rest: &'a [Token<'a>]) -> Vec<&'a Token<'a>> {
    if !rest.first().is_some_and(|next| next.is("(")) {
        return Vec::new();
    }
    // PostgreSQL takes the arguments that MySQL does, and so do both of their Materialized engines.
    let name = function.text.to_ascii_lowercase().replace("postgresql", "mysql");
    let name = name.trim_start_matches("materialized");
    let Some(&(_, first)) = REMOTE.iter().find(|(start, _)| name.starts_with(start)) else {
        return Vec::new();
    };
    let arguments = Cursor { rest, database: "" }.arguments().unwrap_or_default();
    let secret = |(at, argument): (usize, Cursor<'a>)| {
        let (value, is_secret) = match argument.rest {
            [name, equals, value] if equals.is("=") => (value, is_secret_name(name)),
            [value] if first == 1 => {
                let text = value.text.trim_matches('\'').to_ascii_lowercase();
                let is_plain =
                    text.contains([' ', ':']) || FORMATS.iter().any(|it| text.starts_with(it));
                (value, at > 0 && !is_plain)
            }
            [value] => (value, at >= first),
            // These are headers, or other credentials.
            _ if argument.sees("headers") || argument.sees("extra_credentials") => {
                return argument.rest.iter().collect();
            }
            _ => return Vec::new(),
        };
        // An address may hold a password, a signature, or a whole connection string.
        let is_in_address =
            value.text.contains(['@', ';']) || value.text.contains('?') && value.text.contains('=');
        Vec::from_iter((is_secret || is_in_address).then_some(value))
    };
    arguments.into_iter().enumerate().flat_map(secret).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_secret_is_hidden_and_nothing_else() {
        for sql in [
            "CREATE USER u IDENTIFIED WITH sha256_password BY 'pw'",
            "CREATE NAMED COLLECTION c AS url = 'https://h/b', secret_access_key = 'pw'",
            "CREATE DICTIONARY d (a Int8) SOURCE(MYSQL(USER 'u' PASSWORD 'pw'))",
            "CREATE TABLE t ENGINE = PostgreSQL('h:1', 'db', 't', 'pw', 'pw')",
            "CREATE TABLE t ENGINE = Kafka SETTINGS kafka_format = 'CSV', kafka_sasl_password = 'pw'",
            "INSERT INTO t SELECT * FROM s3('https://h/b', 'pw', 'pw', 'CSV', 'a Int8')",
            "SELECT * FROM s3(c, filename = 'f', session_token = 'pw'), remote('h', db.t, 'u', 'pw')",
            "SELECT 1 FROM remote('127.0.0.{1,2}', numbers(1)) WHERE token = 'x' ORDER BY 'y'",
        ] {
            assert_eq!(without_secrets(sql), sql.replace("'pw'", HIDDEN));
        }
        let hidden = without_secrets("SELECT * FROM url('https://me:pw@h/f', 'CSV')");
        assert_eq!(hidden, "SELECT * FROM url('[HIDDEN]', 'CSV')");
    }
}
