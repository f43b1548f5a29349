//! Runs one statement, with its data coming from a reader and its result going to a writer.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use tempfile::{Builder, NamedTempFile};

use super::chdb::{self, Summary};
use super::connection::Connector;
use super::handling::{self, Format, Handling};
use super::host::Options;
use super::pool::{Pool, PooledConnection, Session, SessionSetup, TAG_SETTING};
use crate::side::protocol::Library;
use crate::sql;

/// An INSERT's data must begin within this many bytes; what follows is never held in memory.
const HEAD: u64 = 1 << 20;
/// Recent statements are cached, since they repeat and a debug build is slow to lex a long one.
const CACHE_SIZE: usize = 32;

pub(super) type Out<'a> = &'a mut (dyn Write + Send);

pub(super) struct Job<'a> {
    pub setup: &'a SessionSetup,
    pub session: Option<&'a mut Session>,
    /// The query id that the client chose.
    pub id: Option<&'a str>,
    pub format: &'a str,
    /// This is given only to an engine with one session.
    pub limit: Option<Duration>,
    /// This is `None` if the result is to be formatted and thrown away.
    pub out: Option<Out<'a>>,
}

pub(super) struct Engine {
    pub pool: Pool,
    /// The private folder for the files through which data goes in and out.
    folder: PathBuf,
    /// The client's id and the connection's tag, for each statement that is running.
    running: Mutex<Vec<(String, u64)>>,
    /// Each recent statement, its handling, and whether it mentions `query_id`.
    cache: Mutex<Vec<(String, Handling, bool)>>,
}

/// An error of our own, in the form that clients know.
pub(super) fn exception(code: u32, why: impl std::fmt::Display) -> String {
    format!("Code: {code}. DB::Exception: {why}")
}

fn io_failure(why: io::Error) -> String {
    exception(33, format!("Cannot transfer the data: {why}"))
}

impl Engine {
    pub fn start(library: &Library, options: &Options, folder: &Path) -> Result<Engine, String> {
        let pool = Pool::new(Connector::new(library, options, folder)?)?;
        Ok(Engine {
            pool,
            folder: folder.to_owned(),
            running: Mutex::default(),
            cache: Mutex::default(),
        })
    }

    /// Reads as much of `input` as is needed to know what it is.
    pub fn read_head(input: &mut dyn Read) -> Result<Vec<u8>, String> {
        let mut head = Vec::with_capacity(1024);
        input.take(HEAD).read_to_end(&mut head).map_err(io_failure)?;
        Ok(head)
    }

    pub fn run(
        &self,
        mut job: Job<'_>,
        mut head: Vec<u8>,
        rest: &mut dyn Read,
    ) -> Result<Summary, String> {
        let (mut handling, mut has_query_id) = self.handling(&head);
        let is_cut = head.len() as u64 == HEAD;
        // 24.8 cannot read a long list of VALUES from a file.
        if let Handling::Insert { data_at, is_values } = handling
            && (!is_values || is_cut && !self.pool.has_one_session())
        {
            let mut data =
                Builder::new().prefix("data-").tempfile_in(&self.folder).map_err(io_failure)?;
            io::copy(&mut head[data_at..].chain(rest), &mut data).map_err(io_failure)?;
            let path = data.path().to_string_lossy();
            let sql = handling::reading_file(&String::from_utf8_lossy(&head[..data_at]), &path);
            let sql = sql.ok_or_else(|| exception(62, "Syntax error: the INSERT is not UTF-8"))?;
            return self.buffered(&mut job, sql.as_bytes(), handling);
        }
        if is_cut {
            rest.read_to_end(&mut head).map_err(io_failure)?;
            (handling, has_query_id) = self.handling(&head);
        }
        if has_query_id
            && !self.pool.has_one_session()
            && let Some(translated) = self.with_real_ids(&head)?
        {
            head = translated.into_bytes();
            handling = self.handling(&head).0;
        }
        let is_null = |format| match format {
            Format::Default => job.format == "Null",
            _ => format == Format::Null,
        };
        match handling {
            Handling::NotOneStatement => {
                Err(exception(62, "Syntax error: a query is exactly one statement"))
            }
            Handling::Select { outfile_at, format } if !is_null(format) => {
                self.streamed(&mut job, &head, outfile_at)
            }
            // With the format `Null`, libchdb would empty the file. With any other, it goes by the
            // FORMAT clause or the file's extension, as the client does.
            Handling::Outfile if job.format == "Null" => {
                self.buffered(&mut Job { format: "TabSeparated", ..job }, &head, handling)
            }
            _ => self.buffered(&mut job, &head, handling),
        }
    }

    fn handling(&self, head: &[u8]) -> (Handling, bool) {
        let text = match str::from_utf8(head) {
            Ok(text) => Cow::Borrowed(text),
            // Each byte becomes one character, so that offsets stay valid.
            Err(_) => {
                head.iter().map(|byte| if byte.is_ascii() { *byte as char } else { '?' }).collect()
            }
        };
        if let Some(known) = self.cache.lock().unwrap().iter().rfind(|known| known.0 == text) {
            return (known.1, known.2);
        }
        let handling = handling::of(&text);
        if let Handling::Insert { .. } = handling {
            return (handling, false);
        }
        let has_query_id = text.contains("query_id");
        let mut cache = self.cache.lock().unwrap();
        if cache.len() == CACHE_SIZE {
            cache.remove(0);
        }
        cache.push((text.into_owned(), handling, has_query_id));
        (handling, has_query_id)
    }

    /// Replaces the ids that clients gave to running statements by those that ClickHouse did.
    fn with_real_ids(&self, sql: &[u8]) -> Result<Option<String>, String> {
        let Ok(original) = str::from_utf8(sql) else { return Ok(None) };
        let mut text = original.to_owned();
        let running = self.running.lock().unwrap().clone();
        for (id, tag) in running.iter().filter(|(id, _)| original.contains(&sql::literal(id))) {
            let real = self.pool.ask(&format!(
                "SELECT query_id FROM system.processes WHERE Settings['{TAG_SETTING}'] = '{tag}'"
            ))?;
            if let Some(real) = real.lines().next() {
                text = text.replace(&sql::literal(id), &sql::literal(real));
            }
        }
        Ok((text != original).then_some(text))
    }

    fn streamed(&self, job: &mut Job<'_>, sql: &[u8], at: usize) -> Result<Summary, String> {
        // We use APPEND, because TRUNCATE would rename a new file over the pipe.
        let into = |file: &str| {
            [&sql[..at], b" INTO OUTFILE ", sql::literal(file).as_bytes(), b" APPEND ", &sql[at..]]
                .concat()
        };
        let (ended, written) = match job.out.take() {
            None => (self.buffered(job, &into("/dev/null"), Handling::Plain), 0),
            Some(out) => {
                let (reader, writer) = self.pipe().map_err(io_failure)?;
                let (ended, copied) = std::thread::scope(|scope| {
                    // If the client goes away the pipe closes, which ends the query.
                    let pump = scope
                        .spawn(|| io::copy(&mut BufReader::with_capacity(1 << 16, reader), out));
                    let pipe = writer.path().to_string_lossy().into_owned();
                    let ended = self.buffered(job, &into(&pipe), Handling::Plain);
                    drop(writer);
                    (ended, pump.join().expect("copying does not panic"))
                });
                job.out = Some(out);
                (ended, copied.map_err(io_failure)?)
            }
        };
        match ended {
            // Either the clause does not fit there, or the error should quote the user's own text.
            Err(why) if written == 0 && why.starts_with("Code: 62.") => {
                self.buffered(job, sql, Handling::Plain)
            }
            ended => ended,
        }
    }

    /// Returns both ends of a pipe. It has a name, since ClickHouse may be in another process.
    fn pipe(&self) -> io::Result<(File, NamedTempFile)> {
        let fifo = Builder::new().prefix("result-").make_in(&self.folder, chdb::make_fifo)?;
        let path = fifo.into_temp_path();
        // Opening one end would wait for the other.
        let _both_ends = File::options().read(true).write(true).open(&path)?;
        let (reader, writer) = (File::open(&path)?, File::options().write(true).open(&path)?);
        Ok((reader, NamedTempFile::from_parts(writer, path)))
    }

    fn buffered(
        &self,
        job: &mut Job<'_>,
        sql: &[u8],
        handling: Handling,
    ) -> Result<Summary, String> {
        let mut pooled = self.pool.take(job.setup, job.session.as_deref_mut())?;
        let tag = pooled.tag;
        self.running.lock().unwrap().extend(job.id.map(|id| (id.to_owned(), tag)));
        let output = pooled.connection.query(sql, job.format, job.limit);
        self.running.lock().unwrap().retain(|(_, running)| *running != tag);
        let output = output?;
        self.release(pooled, job.session.as_deref_mut(), sql, handling);
        if let Some(out) = &mut job.out {
            out.write_all(&output.bytes).map_err(io_failure)?;
        }
        Ok(output.summary)
    }

    fn release(
        &self,
        pooled: PooledConnection,
        session: Option<&mut Session>,
        sql: &[u8],
        handling: Handling,
    ) {
        let is_stateful = handling == Handling::Stateful;
        match session {
            Some(session) => {
                let text = String::from_utf8_lossy(sql);
                if is_stateful && sql::kind(&text).is_set_or_use() {
                    session.history.push(text.into_owned());
                }
                session.pooled = Some(pooled);
            }
            None if is_stateful => {}
            None => self.pool.give_back(pooled),
        }
    }
}
