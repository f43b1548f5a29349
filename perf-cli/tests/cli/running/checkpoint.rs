//! A checkpoint is a loopback listener that holds each request until the test decides what happens
//! to it. That places a fault at an exact stage however slow the machine is.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Pass,
    /// The connection closes, and the request is lost.
    Cut,
    /// The request is served, and the connection closes in place of the answer.
    CutAnswer,
    /// The connection stays open and silent.
    Hold,
}

pub struct Arrival {
    /// This is a gate's path, or the bytes that a proxy has read.
    pub text: String,
    decision: Sender<Decision>,
}

impl Arrival {
    /// Only the first decision counts.
    pub fn decide(&self, decision: Decision) {
        _ = self.decision.send(decision);
    }
}

pub struct Checkpoint {
    pub url: String,
    pub arrivals: Receiver<Arrival>,
}

type Ask<'a> = &'a dyn Fn(&str) -> Decision;

impl Checkpoint {
    /// Serves one row to the statements from [`Checkpoint::visit`].
    pub fn gate() -> Checkpoint {
        Checkpoint::listen(serve_row)
    }

    /// Forwards requests to a server's port.
    pub fn proxy(port: u16) -> Checkpoint {
        Checkpoint::listen(move |client, ask| relay(client, port, ask))
    }

    /// Returns a query that arrives at the gate as `name`, and gives 1.
    pub fn visit(&self, name: &str) -> String {
        format!("SELECT sum(x) FROM url('{}/{name}', 'TSV', 'x UInt8')", self.url)
    }

    fn listen(
        serve: impl Fn(&TcpStream, Ask<'_>) -> io::Result<()> + Copy + Send + 'static,
    ) -> Checkpoint {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, arrivals) = mpsc::channel();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let sender = sender.clone();
                let ask = move |text: &str| {
                    let (decision, decided) = mpsc::channel();
                    _ = sender.send(Arrival { text: text.to_owned(), decision });
                    decided.recv().unwrap_or(Decision::Cut)
                };
                thread::spawn(move || serve(&client, &ask));
            }
        });
        Checkpoint { url, arrivals }
    }
}

fn serve_row(mut client: &TcpStream, ask: Ask<'_>) -> io::Result<()> {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ');
    let mut answer = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n".to_owned();
    if words.next() != Some("HEAD") {
        match ask(words.next().unwrap_or_default().trim_start_matches('/')) {
            Decision::Pass => answer.push_str("1\n"),
            Decision::Cut | Decision::CutAnswer => return Ok(()),
            Decision::Hold => return io::copy(&mut client, &mut io::sink()).map(drop),
        }
    }
    client.write_all(answer.as_bytes())
}

fn relay(client: &TcpStream, port: u16, ask: Ask<'_>) -> io::Result<()> {
    let server = &TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let muted = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            pump(server, client, |_| {
                if muted.load(Ordering::SeqCst) { Decision::Cut } else { Decision::Pass }
            });
        });
        pump(client, server, |bytes| {
            let decision = ask(&String::from_utf8_lossy(bytes));
            muted.fetch_or(decision == Decision::CutAnswer, Ordering::SeqCst);
            decision
        });
    });
    Ok(())
}

fn pump(mut from: &TcpStream, mut to: &TcpStream, decide: impl Fn(&[u8]) -> Decision) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        match decide(&buffer[..length]) {
            Decision::Hold => {}
            Decision::Pass | Decision::CutAnswer if to.write_all(&buffer[..length]).is_ok() => {}
            _ => break,
        }
    }
    for stream in [from, to] {
        _ = stream.shutdown(Shutdown::Both);
    }
}
