//! Deletion vectors, and the Puffin file that holds them.

use lakeway_core::{Error, Result};
use roaring::RoaringTreemap;
use serde_json::{Value, json};

const MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];
const PUFFIN_MAGIC: &[u8] = b"PFA1";

/// The reserved id of the column `_pos`.
const ROW_POSITION_ID: i32 = 2_147_483_645;

/// A blob is a length, the magic and a bitmap, and a checksum of those two.
pub(super) fn decode(blob: &[u8]) -> Result<RoaringTreemap> {
    let bitmap = || {
        let (length, rest) = blob.split_first_chunk()?;
        let (body, checksum) = rest.split_last_chunk()?;
        let is_whole = u32::from_be_bytes(*length) as usize == body.len()
            && u32::from_be_bytes(*checksum) == crc32fast::hash(body);
        RoaringTreemap::deserialize_from(body.strip_prefix(&MAGIC).filter(|_| is_whole)?).ok()
    };
    bitmap().ok_or_else(|| Error::corrupt("a deletion vector is damaged"))
}

fn encode(positions: &RoaringTreemap) -> Result<Vec<u8>> {
    let mut body = MAGIC.to_vec();
    let mut packed = positions.clone();
    packed.optimize();
    packed.serialize_into(&mut body).map_err(Error::failed)?;
    let length = u32::try_from(body.len()).map_err(Error::failed)?;
    Ok([&length.to_be_bytes(), body.as_slice(), &crc32fast::hash(&body).to_be_bytes()].concat())
}

pub(super) struct Puffin {
    content: Vec<u8>,
    blobs: Vec<Value>,
}

impl Puffin {
    pub(super) fn new() -> Self {
        Self { content: PUFFIN_MAGIC.to_vec(), blobs: Vec::new() }
    }

    /// Adds the vector of the data file at `path`, and returns its offset and length.
    pub(super) fn add(&mut self, path: &str, positions: &RoaringTreemap) -> Result<(i64, i64)> {
        let blob = encode(positions)?;
        let (offset, length) = (self.content.len() as i64, blob.len() as i64);
        self.content.extend(blob);
        self.blobs.push(json!({
            "type": "deletion-vector-v1",
            "fields": [ROW_POSITION_ID],
            "snapshot-id": -1,
            "sequence-number": -1,
            "offset": offset,
            "length": length,
            "properties": { "referenced-data-file": path, "cardinality": positions.len().to_string() },
        }));
        Ok((offset, length))
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        let footer = json!({ "blobs": self.blobs }).to_string();
        let (length, flags) = ((footer.len() as u32).to_le_bytes(), [0; 4]);
        self.content
            .extend([PUFFIN_MAGIC, footer.as_bytes(), &length, &flags, PUFFIN_MAGIC].concat());
        self.content
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_reads_back_and_any_damage_is_noticed() {
        let positions: RoaringTreemap = (10..5000).chain([1, 1 << 33]).collect();
        let blob = encode(&positions).unwrap();
        assert_eq!(decode(&blob).unwrap(), positions);
        for at in 0..blob.len() {
            let mut damaged = blob.clone();
            damaged[at] ^= 0x40;
            assert!(decode(&damaged).is_err() && decode(&blob[..at]).is_err(), "byte {at}");
        }
    }

    #[test]
    fn any_byte_under_a_right_checksum_gives_a_sound_bitmap_or_an_error() {
        let blob = encode(&(10..90).chain([1 << 16, 70_000, 1 << 33]).collect()).unwrap();
        let (end, mut accepted) = (blob.len() - 4, 0);
        for (at, byte) in (4..end).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
            let mut changed = blob[..end].to_vec();
            changed[at] = byte;
            changed.extend(crc32fast::hash(&changed[4..]).to_be_bytes());
            if let Ok(positions) = decode(&changed) {
                // Scans search them by halving.
                assert!(positions.iter().is_sorted_by(|a, b| a < b), "byte {at} as {byte}");
                accepted += 1;
            }
        }
        assert!(accepted > end, "{accepted}");
    }
}
