//! A web server on loopback, standing in for a download site, a proxy or a busy S3.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Site {
    pub url: String,
    heads: Arc<Mutex<Vec<String>>>,
}

/// One request. Its connection closes when this is dropped.
pub struct Visit {
    pub method: String,
    /// The path and the query, or the address after CONNECT.
    pub target: String,
    pub stream: TcpStream,
}

impl Site {
    pub fn start(answer: impl Fn(Visit) + Send + Sync + 'static) -> Site {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (heads, answer) = (Arc::<Mutex<Vec<_>>>::default(), Arc::new(answer));
        let log = heads.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(head) = read_request(&stream) else { continue };
                let mut words = head.split(' ').map(str::to_owned);
                let (method, target) = (words.next().unwrap(), words.next().unwrap());
                log.lock().unwrap().push(head.clone());
                let answer = answer.clone();
                thread::spawn(move || answer(Visit { method, target, stream }));
            }
        });
        Site { url, heads }
    }

    /// How many requests had `text` in their first line or their headers.
    pub fn count(&self, text: &str) -> usize {
        self.heads.lock().unwrap().iter().filter(|head| head.contains(text)).count()
    }
}

impl Visit {
    /// Further headers may follow the status, each after a `\r\n`.
    pub fn reply(self, status: &str, body: impl AsRef<[u8]>) {
        self.reply_in_part(status, body.as_ref(), body.as_ref().len());
    }

    /// Announces the whole body, and sends only this many bytes of it.
    pub fn reply_in_part(mut self, status: &str, body: &[u8], bytes: usize) {
        let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
        _ = self.stream.write_all(&[head.as_bytes(), &body[..bytes]].concat());
    }
}

/// Returns the head, and discards the body.
fn read_request(stream: &TcpStream) -> Option<String> {
    let (mut input, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        input.read_line(&mut head).ok().filter(|count| *count > 0)?;
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    io::copy(&mut input.take(length.unwrap_or(0)), &mut io::sink()).ok()?;
    Some(head)
}
