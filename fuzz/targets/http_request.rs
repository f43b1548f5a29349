//! The embedded engine's reader of HTTP requests, on all that one connection might send.
#![no_main]

#[path = "../../perf-runtime/src/side/engine/body.rs"]
mod body;
#[path = "../../perf-runtime/src/side/engine/request.rs"]
mod request;
#[path = "../../perf-runtime/src/side"]
mod side {
    pub mod protocol;
}

use std::io::{BufRead, BufReader, Read};

use body::Body;
use request::Request;

/// The query and the body of each request, up to the first that cannot be read.
fn read_all(mut input: impl BufRead) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut requests = Vec::new();
    while let Ok(Some(request)) = Request::read(&mut input) {
        let (_, settings) = request.database_and_settings();
        // Of two values for one setting the first counts, and only a POST may write.
        let read_only = settings.iter().find(|(name, _)| name == "readonly");
        assert!(request.is_post || read_only.is_some_and(|(_, value)| value == "2"));
        let mut body = Vec::new();
        if Body::new(&mut input, &request).read_to_end(&mut body).is_err() {
            break;
        }
        assert!(request.is_chunked || body.len() as u64 == request.length);
        requests.push((request.query, body));
    }
    requests
}

libfuzzer_sys::fuzz_target!(|wire: &[u8]| {
    // How the network cuts the bytes must not matter.
    assert_eq!(read_all(wire), read_all(BufReader::with_capacity(3, wire)));
});
