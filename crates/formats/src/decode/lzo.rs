//! LZO1X blocks: runs of literal bytes, and copies of earlier output.

use super::cursor::{Cursor, Damage};

/// A copy from this far back, in the form for the longest distances, ends the block.
const END_DISTANCE: usize = 1 << 14;

/// Appends what `block` holds, which must be at most `limit` bytes.
pub(super) fn expand(block: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<(), Damage> {
    let (mut cursor, start) = (Cursor(block), out.len());
    // How many literals came last. It decides what a small code means.
    let mut literals = 0;
    if block.first().is_some_and(|&first| first > 17) {
        literals = usize::from(cursor.byte()? - 17);
        out.extend_from_slice(cursor.take(literals)?);
    }
    loop {
        let code = usize::from(cursor.byte()?);
        let (length, distance, low_bits) = match (code, literals) {
            (..16, 0) => {
                literals = run_length(&mut cursor, code, 15)? + 3;
                out.extend_from_slice(cursor.take(literals)?);
                continue;
            }
            (..16, ..4) => (2, (usize::from(cursor.byte()?) << 2) + (code >> 2) + 1, code),
            (..16, _) => (3, (usize::from(cursor.byte()?) << 2) + (code >> 2) + 2049, code),
            (..64, _) => {
                let length = run_length(&mut cursor, code, if code < 32 { 7 } else { 31 })? + 2;
                let word = usize::from(u16::from_le_bytes(cursor.array()?));
                let base = if code < 32 { END_DISTANCE + ((code & 8) << 11) } else { 1 };
                if code < 32 && base + (word >> 2) == END_DISTANCE {
                    return Ok(());
                }
                (length, base + (word >> 2), word)
            }
            _ => ((code >> 5) + 1, (usize::from(cursor.byte()?) << 3) + (code >> 2 & 7) + 1, code),
        };
        let written = out.len() - start;
        if distance > written || written + length > limit {
            return Err(Damage("a copy reaches outside its block"));
        }
        // A copy that overlaps itself repeats.
        let (from, end) = (out.len() - distance, out.len() + length);
        while out.len() < end {
            out.extend_from_within(from..out.len().min(from + end - out.len()));
        }
        literals = low_bits & 3;
        out.extend_from_slice(cursor.take(literals)?);
    }
}

/// The bits of `code` under `mask`. If they are zero, the length goes on in the next bytes.
fn run_length(cursor: &mut Cursor<'_>, code: usize, mask: usize) -> Result<usize, Damage> {
    if code & mask != 0 {
        return Ok(code & mask);
    }
    let zeros = cursor.0.iter().take_while(|&&byte| byte == 0).count();
    cursor.take(zeros)?;
    Ok(mask + 255 * zeros + usize::from(cursor.byte()?))
}
