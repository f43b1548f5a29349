//! The compressed frames of a block. klickhouse reads only LZ4, but a user who may not change
//! settings gets the server's default, which is ZSTD from 26.9 on.

use std::borrow::Cow;
use std::io;

use cityhash_rs::cityhash_102_128;
use ruzstd::decoding::FrameDecoder;

use super::packets::{CHECKSUM, FRAME_HEADER, Frame, LZ4, ZSTD, invalid};

pub fn decompress(mut frames: &[u8]) -> io::Result<Vec<u8>> {
    let mut block = Vec::new();
    while let Some(header) = frames.first_chunk() {
        let malformed = || invalid("it sent a malformed block");
        let frame = Frame::of(header).ok_or_else(malformed)?;
        let (whole, rest) =
            frames.split_at_checked(FRAME_HEADER + frame.payload as usize).ok_or_else(malformed)?;
        if whole[..CHECKSUM] != checksum(&whole[CHECKSUM..]) {
            return Err(invalid("it sent a block with a wrong checksum"));
        }
        let payload = &whole[FRAME_HEADER..];
        match frame.codec {
            LZ4 => block.extend(lz4::block::decompress(payload, Some(frame.unpacked as i32))?),
            ZSTD => {
                block.reserve(frame.unpacked as usize);
                FrameDecoder::new().decode_all_to_vec(payload, &mut block).or(Err(malformed()))?;
            }
            _ => block.extend(payload),
        }
        frames = rest;
    }
    Ok(block)
}

pub fn to_lz4(frames: &[u8]) -> io::Result<Cow<'_, [u8]>> {
    if frames.get(CHECKSUM) == Some(&LZ4) {
        return Ok(frames.into());
    }
    let block = decompress(frames)?;
    let payload = lz4::block::compress(&block, None, false)?;
    let [size, unpacked] =
        [FRAME_HEADER - CHECKSUM + payload.len(), block.len()].map(|n| (n as u32).to_le_bytes());
    let frame = [&[LZ4][..], &size, &unpacked, &payload].concat();
    Ok([&checksum(&frame)[..], &frame].concat().into())
}

/// The hash's upper half comes first.
fn checksum(bytes: &[u8]) -> [u8; CHECKSUM] {
    cityhash_102_128(bytes).rotate_left(64).to_le_bytes()
}
