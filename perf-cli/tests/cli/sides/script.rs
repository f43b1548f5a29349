//! An HTTP server that misbehaves as told, for faults that a real one cannot be made to show.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Debug)]
pub struct Received {
    /// The request line and the headers.
    pub head: String,
    pub sql: String,
}

pub enum Answer {
    /// What a healthy server would say.
    Usual,
    /// These bytes, a write each; then the connection is closed.
    Raw(Vec<String>),
}

pub struct Script {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

type Decide = dyn Fn(&Received) -> Answer + Send + Sync;

impl Script {
    pub fn start(decide: impl Fn(&Received) -> Answer + Send + Sync + 'static) -> Script {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (received, decide) = (Arc::<Mutex<_>>::default(), Arc::new(decide));
        let log = received.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (log, decide) = (log.clone(), decide.clone());
                thread::spawn(move || converse(&stream, &*decide, &log));
            }
        });
        Script { url, received }
    }

    /// The requests whose statement holds `text`.
    pub fn received(&self, text: &str) -> Vec<Received> {
        let all = self.received.lock().unwrap();
        all.iter().filter(|request| request.sql.contains(text)).cloned().collect()
    }
}

pub fn whole(status: &str, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
}

/// A 200 that is sent in these chunks, and ended properly.
pub fn chunked(headers: &str, chunks: &[&str]) -> Vec<String> {
    let head = format!("HTTP/1.1 200 OK\r\n{headers}Transfer-Encoding: chunked\r\n\r\n");
    let chunks = chunks.iter().chain([&""]).map(|data| format!("{:x}\r\n{data}\r\n", data.len()));
    [head].into_iter().chain(chunks).collect()
}

fn converse(mut stream: &TcpStream, decide: &Decide, log: &Mutex<Vec<Received>>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut input = BufReader::new(stream);
    loop {
        let request = read(&mut input)?;
        log.lock().unwrap().push(request.clone());
        match decide(&request) {
            Answer::Usual => stream.write_all(usual(&request).as_bytes()).ok()?,
            Answer::Raw(parts) => {
                return parts.iter().try_for_each(|part| stream.write_all(part.as_bytes()).ok());
            }
        }
    }
}

fn read(input: &mut impl BufRead) -> Option<Received> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        input.read_line(&mut head).ok().filter(|count| *count > 0)?;
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "))?;
    let sql = std::io::read_to_string(input.take(length.parse().ok()?)).ok()?;
    Some(Received { head, sql })
}

fn usual(request: &Received) -> String {
    let body = match &request.sql {
        sql if sql.contains("version()") => "version\t25.1\nreadonly\t0\nmax_execution_time\t0\n",
        sql if sql.contains("currentDatabase()") => "theirs\n",
        sql if sql.starts_with("SELECT 1") => "1\n",
        _ => "",
    };
    whole("200 OK", "", body)
}
