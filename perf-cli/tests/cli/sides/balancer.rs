//! A load balancer on loopback, in front of real servers.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

#[derive(Clone, Copy, PartialEq)]
pub enum Chooses {
    PerConnection,
    /// For each HTTP request, on a connection that stays open.
    PerRequest,
}

/// Returns its port. `choose` is told how many choices came before, and gives a server's port.
pub fn start(when: Chooses, choose: impl Fn(usize) -> u16 + Send + Sync + 'static) -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (port, count) = (listener.local_addr().unwrap().port(), AtomicUsize::new(0));
    let next = Arc::new(move || choose(count.fetch_add(1, Ordering::Relaxed)));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let next = next.clone();
            thread::spawn(move || relay(client, when, &*next));
        }
    });
    port
}

fn relay(mut client: TcpStream, when: Chooses, next: &dyn Fn() -> u16) -> io::Result<()> {
    client.set_nodelay(true)?;
    let (mut servers, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        if servers.is_empty() || when == Chooses::PerRequest && buffer.starts_with(b"POST ") {
            let server = TcpStream::connect((Ipv4Addr::LOCALHOST, next()))?;
            let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
            thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both)));
            servers.push(server);
        }
        servers.last().unwrap().write_all(&buffer[..length])?;
    }
    servers.iter().try_for_each(|server| server.shutdown(Shutdown::Both))
}
