//! The part of ClickHouse's HTTP interface that tests use. A thread serves each connection, and
//! every thread sleeps in a system call while there is no work.

use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::body::Body;
use super::chdb::{self, Summary};
use super::execute::{Engine, Job, Out, exception};
use super::host::{self, Options};
use super::pool::SessionSetup;
use super::request::Request;
use super::response::Response;
use super::{AnyError, NAME, PORT_FILE, inspect};
use crate::side::protocol::{self, Launch};

/// ClickHouse's parser and analyzer recurse deeply.
const STACK: usize = 16 << 20;

/// The argument that starts the HTTP server of a wheel.
pub(super) const IN_FRONT_OF_PYTHON: &str = "http";

struct Server {
    engine: Engine,
    password: String,
    log: PathBuf,
}

/// A client's last `Request::state`, and the statements that set it up.
type CachedSetup = (Vec<String>, SessionSetup);

/// With a wheel this process becomes Python, so that its id is ClickHouse's to those who read its
/// clock, pin it or kill it. A child of it then serves HTTP.
pub(super) fn start(home: &Path, launch: Launch) -> Result<(), AnyError> {
    let library = launch.library.as_ref().ok_or("this side has no `server`")?;
    let Some(python) = &library.python else { return serve(home, launch) };
    let mut python = host::command(python, library, &options(home, &launch), home)?;
    Command::new(home.join(NAME)).arg(IN_FRONT_OF_PYTHON).spawn()?;
    Err(format!("cannot start Python: {}", python.exec()).into())
}

fn options(home: &Path, launch: &Launch) -> Options {
    Options { data: launch.data.clone(), config: Some(home.join("config.xml")) }
}

pub(super) fn serve(home: &Path, launch: Launch) -> Result<(), AnyError> {
    let library = launch.library.as_ref().ok_or("this side has no `server`")?;
    let engine = Engine::start(library, &options(home, &launch), home)?;
    // ClickHouse counts the cores once, and starts its threads, on first use. Do it before pinning.
    engine.pool.ask("SELECT sum(number) FROM numbers_mt(1000000)")?;
    let server =
        &*Box::leak(Box::new(Server { engine, password: launch.password, log: launch.log }));

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    fs::write(home.join(PORT_FILE), format!("{}\n", listener.local_addr()?.port()))?;
    loop {
        match listener.accept() {
            Ok((stream, _)) => {
                thread::Builder::new()
                    .stack_size(STACK)
                    .spawn(move || server.serve_connection(&stream))?;
            }
            Err(why) if why.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(why) => return Err(format!("cannot accept a connection: {why}").into()),
        }
    }
}

impl Server {
    fn serve_connection(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut input = BufReader::with_capacity(1 << 16, stream);
        let mut known = CachedSetup::default();
        while let Some(request) = Request::read(&mut input)? {
            if request.expects_continue {
                stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
            }
            if known.0 != request.state {
                let (database, settings) = request.database_and_settings();
                known = (request.state.clone(), SessionSetup::new(database.as_deref(), &settings));
            }
            let mut body = Body::new(&mut input, &request);
            self.respond(&request, &known.1, &mut body, stream)?;
            if body.read(&mut [0])? > 0 {
                io::copy(&mut body, &mut io::sink())?;
            }
            if request.closes {
                break;
            }
        }
        Ok(())
    }

    fn respond(
        &self,
        request: &Request,
        setup: &SessionSetup,
        body: &mut dyn Read,
        stream: &TcpStream,
    ) -> io::Result<()> {
        let mut response = Response::new(stream, false);
        if request.path == "/ping" || !request.is_post && request.query.is_empty() {
            response.write_all(b"Ok.\n")?;
            return response.succeed(None);
        }
        if !request.password.as_ref().is_some_and(|given| is_same_secret(given, &self.password)) {
            return response.fail("403 Forbidden", &exception(516, "Authentication failed"));
        }
        if let Some(what) = &request.unsupported {
            let why = format!("The embedded engine does not take {what}");
            return response.fail("501 Not Implemented", &exception(48, why));
        }

        let mut response = Response::new(stream, request.accepts_gzip);
        let ended = if request.accepts_gzip {
            let level = Compression::new(request.gzip_level.unwrap_or(3).min(9));
            let mut gzip = GzEncoder::new(&mut response, level);
            let ended = self.execute(request, setup, body, &mut gzip);
            gzip.finish()?;
            ended
        } else {
            self.execute(request, setup, body, &mut response)
        };
        match ended {
            Ok(summary) => response.succeed(summary),
            Err(message) => response.fail("500 Internal Server Error", &message),
        }
    }

    fn execute(
        &self,
        request: &Request,
        setup: &SessionSetup,
        body: &mut dyn Read,
        out: Out<'_>,
    ) -> Result<Option<Summary>, String> {
        let body: &mut dyn Read = match request.is_gzipped {
            true => &mut MultiGzDecoder::new(body),
            false => body,
        };
        let separator: &[u8] = if request.query.is_empty() { b"" } else { b"\n" };
        let mut input = request.query.as_slice().chain(separator).chain(body);
        let head = Engine::read_head(&mut input)?;
        let pool = &self.engine.pool;
        if head == protocol::SHUT_DOWN.as_bytes() && !request.state.iter().any(is_read_only) {
            pool.close();
            chdb::exit(0);
        }

        let mut session = request.session.as_deref().map(|id| pool.take_session(id));
        let mut job = Job {
            setup,
            session: session.as_mut(),
            id: request.id.as_deref(),
            format: request.format.as_deref().unwrap_or("TabSeparated"),
            limit: request.limit,
            out: None,
        };
        let ended = if request.inspects {
            inspect::usage(&self.engine, &self.log, job, head, &mut input).and_then(|usage| {
                serde_json::to_writer(out, &usage).map(|()| None).map_err(|why| exception(33, why))
            })
        } else {
            if !request.discards {
                job.out = Some(out);
            }
            self.engine.run(job, head, &mut input).map(Some)
        };
        if let Some((id, session)) = request.session.clone().zip(session)
            && !request.closes_session
        {
            pool.keep_session(id, session);
        }
        ended
    }
}

fn is_read_only(pair: &String) -> bool {
    pair.starts_with("readonly=") && pair != "readonly=0"
}

/// Compares in constant time, so that the time does not reveal where the two differ.
fn is_same_secret(given: &str, secret: &str) -> bool {
    let difference = given.bytes().zip(secret.bytes()).fold(0, |so_far, (a, b)| so_far | (a ^ b));
    given.len() == secret.len() && difference == 0
}
