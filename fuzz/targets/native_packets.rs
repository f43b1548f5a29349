//! The reader of the native protocol's packets, on all that a server might send.
#![no_main]

// The rest of its items serve decompression.
#[allow(dead_code)]
#[path = "../../perf-runtime/src/side/native/packets.rs"]
mod packets;

use std::io;

use futures_util::FutureExt;
use packets::{Packet, Packets};

/// Ends with an error at the end of the input, if not before.
async fn read_all(wire: &[u8]) -> io::Result<()> {
    let (mut packets, mut blocks) = (Packets::new(wire), Vec::new());
    loop {
        // What is passed on must be a run of the bytes that were sent.
        let was_sent = |part: &[u8]| wire.windows(part.len()).any(|sent| sent == part);
        match packets.next().await? {
            Packet::Hello(hello) => assert!(was_sent(&hello.bytes)),
            Packet::Block { .. } => {
                blocks.clear();
                packets.copy_block(&mut blocks).await?;
                assert!(was_sent(&blocks));
            }
            _ => {}
        }
    }
}

libfuzzer_sys::fuzz_target!(|wire: &[u8]| {
    // Tokio's functions yield only inside a runtime, so nothing here may wait.
    assert!(read_all(wire).now_or_never().is_some());
    assert!(Packets::new(wire).columns().now_or_never().is_some());
});
