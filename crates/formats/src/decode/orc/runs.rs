//! ORC's run-length encodings of bytes, booleans and integers.

use datafusion::arrow::buffer::BooleanBuffer;
use lakeway_core::{Error, Result};

use super::stream::Stream;
use crate::decode::cursor::{Cursor, Damage, unzigzag};

/// More than the longest run: 512 values of 8 bytes, with a header and patches.
const MAX_RUN_BYTES: usize = 4608;

/// A few bytes can stand for a great many values, so those of a batch or a dictionary are limited.
const MAX_VALUES: usize = 1 << 27;

#[derive(Clone, Copy)]
pub(super) enum Scheme {
    Bytes,
    V1 { signed: bool },
    V2 { signed: bool },
}

pub(super) struct Runs {
    stream: Stream,
    scheme: Scheme,
    /// The end of the last run, not yet asked for.
    spare: Vec<i64>,
}

impl Runs {
    pub(super) fn new(stream: Stream, scheme: Scheme) -> Self {
        Self { stream, scheme, spare: Vec::new() }
    }

    pub(super) fn read(&mut self, count: usize) -> Result<Vec<i64>> {
        check_count(count)?;
        let mut values = Vec::with_capacity(count.min(1 << 16) + 512);
        values.append(&mut self.spare);
        while values.len() < count {
            self.stream.parse(MAX_RUN_BYTES, |cursor| {
                loop {
                    match self.scheme {
                        Scheme::Bytes => byte_run(cursor, &mut values)?,
                        Scheme::V1 { signed } => v1_run(cursor, signed, &mut values)?,
                        Scheme::V2 { signed } => v2_run(cursor, signed, &mut values)?,
                    }
                    if values.len() >= count || cursor.0.len() < MAX_RUN_BYTES {
                        return Ok(());
                    }
                }
            })?;
        }
        self.spare.extend(values.drain(count..));
        Ok(values)
    }
}

pub(super) fn check_count(values: usize) -> Result<()> {
    if values > MAX_VALUES {
        return Err(Error::corrupt(format!(
            "it is damaged, or a batch of a column has over {MAX_VALUES} values; then lower \
             `datafusion.execution.batch_size`"
        )));
    }
    Ok(())
}

pub(super) struct Bits {
    bytes: Runs,
    /// The last byte, if only some of its bits were asked for, and how many those were.
    partial: Option<(u8, usize)>,
}

impl Bits {
    pub(super) fn new(stream: Stream) -> Self {
        Self { bytes: Runs::new(stream, Scheme::Bytes), partial: None }
    }

    pub(super) fn read(&mut self, count: usize) -> Result<BooleanBuffer> {
        let (mut packed, skip) = self.partial.map_or((Vec::new(), 0), |(b, used)| (vec![b], used));
        let more = self.bytes.read((skip + count).div_ceil(8) - packed.len())?;
        packed.extend(more.into_iter().map(|byte| (byte as u8).reverse_bits()));
        let used = (skip + count) % 8;
        self.partial = packed.last().filter(|_| used > 0).map(|&last| (last, used));
        Ok(BooleanBuffer::new(packed.into(), skip, count))
    }
}

fn byte_run(cursor: &mut Cursor<'_>, out: &mut Vec<i64>) -> Result<(), Damage> {
    match usize::from(cursor.byte()?) {
        repeats @ ..128 => out.resize(out.len() + repeats + 3, cursor.byte()?.cast_signed().into()),
        header => out.extend(cursor.take(256 - header)?.iter().map(|b| i64::from(b.cast_signed()))),
    }
    Ok(())
}

fn decoded(raw: u64, signed: bool) -> i64 {
    if signed { unzigzag(raw) } else { raw.cast_signed() }
}

fn v1_run(cursor: &mut Cursor<'_>, signed: bool, out: &mut Vec<i64>) -> Result<(), Damage> {
    let header = i64::from(cursor.byte()?);
    if header < 128 {
        let step = i64::from(cursor.byte()?.cast_signed());
        let first = decoded(cursor.varint()?, signed);
        out.extend((0..header + 3).map(|at| first.wrapping_add(at * step)));
    } else {
        for _ in header..256 {
            out.push(decoded(cursor.varint()?, signed));
        }
    }
    Ok(())
}

fn v2_run(cursor: &mut Cursor<'_>, signed: bool, out: &mut Vec<i64>) -> Result<(), Damage> {
    let (header, start) = (cursor.byte()?, out.len());
    if header >> 6 == 0 {
        let value = decoded(big_endian(cursor.take(usize::from(header >> 3) + 1)?), signed);
        out.resize(start + usize::from(header & 7) + 3, value);
        return Ok(());
    }
    let code = (header >> 1) & 31;
    let count = (usize::from(header & 1) << 8 | usize::from(cursor.byte()?)) + 1;
    match header >> 6 {
        1 => {
            unpack(cursor, count, width(code), out)?;
            if signed {
                out[start..].iter_mut().for_each(|value| *value = unzigzag(value.cast_unsigned()));
            }
        }
        2 => patched_run(cursor, count, width(code), out)?,
        _ => {
            let (first, step) = (decoded(cursor.varint()?, signed), cursor.signed_varint()?);
            if code == 0 {
                out.extend((0..count as i64).map(|at| first.wrapping_add(at.wrapping_mul(step))));
                return Ok(());
            }
            let mut last = first.wrapping_add(step);
            out.extend([first, last]);
            let rest = count.checked_sub(2).ok_or(Damage("a run of differences is too short"))?;
            unpack(cursor, rest, width(code), out)?;
            for value in &mut out[start + 2..] {
                last = if step < 0 { last.wrapping_sub(*value) } else { last.wrapping_add(*value) };
                *value = last;
            }
        }
    }
    Ok(())
}

/// Offsets from a base, with the high bits of the few large ones in a list of patches.
fn patched_run(
    cursor: &mut Cursor<'_>,
    count: usize,
    bits: usize,
    out: &mut Vec<i64>,
) -> Result<(), Damage> {
    const BAD_PATCH: Damage = Damage("a run has a bad patch");
    let [third, fourth] = cursor.array()?;
    let (base_bytes, patch_bits) = (usize::from(third >> 5) + 1, width(third & 31));
    let (base, sign) = (big_endian(cursor.take(base_bytes)?), 1 << (8 * base_bytes - 1));
    let base = (base & !sign).cast_signed() * if base & sign == 0 { 1 } else { -1 };
    let start = out.len();
    unpack(cursor, count, bits, out)?;

    let needed = patch_bits + usize::from(fourth >> 5) + 1;
    let entry_bits = (0..32).map(width).find(|&bits| bits >= needed).ok_or(BAD_PATCH)?;
    let (mut patches, mut at) = (Vec::new(), start);
    unpack(cursor, usize::from(fourth & 31), entry_bits, &mut patches)?;
    for entry in patches.into_iter().map(i64::cast_unsigned) {
        at += (entry >> patch_bits) as usize;
        let high = (entry & ((1 << patch_bits) - 1)).checked_shl(bits as u32).ok_or(BAD_PATCH)?;
        *out.get_mut(at).ok_or(BAD_PATCH)? |= high.cast_signed();
    }
    out[start..].iter_mut().for_each(|value| *value = value.wrapping_add(base));
    Ok(())
}

fn width(code: u8) -> usize {
    match usize::from(code) {
        code @ ..24 => code + 1,
        code => [26, 28, 30, 32, 40, 48, 56, 64][code - 24],
    }
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Values of `bits` bits, high bit first. None spans more than 8 bytes: wide ones are whole bytes.
fn unpack(
    cursor: &mut Cursor<'_>,
    count: usize,
    bits: usize,
    out: &mut Vec<i64>,
) -> Result<(), Damage> {
    let bytes = cursor.0;
    cursor.take((count * bits).div_ceil(8))?;
    out.extend((0..count).map(|index| {
        let (rest, skip) = (&bytes[index * bits / 8..], index * bits % 8);
        let word = match rest.first_chunk() {
            Some(word) => u64::from_be_bytes(*word),
            None => big_endian(rest) << (64 - 8 * rest.len()),
        };
        (word << skip >> (64 - bits)).cast_signed()
    }));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8], scheme: Scheme, count: usize) -> Result<Vec<i64>> {
        Runs::new(Stream::new(bytes.to_vec().into(), None), scheme).read(count)
    }

    /// Hive 0.11 wrote these, and no writer at hand does.
    #[test]
    fn runs_of_the_first_version_are_read() {
        let bytes = [0x01, 0xff, 0x05, 0xfe, 0x01, 0xac, 0x02];
        assert_eq!(read(&bytes, Scheme::V1 { signed: false }, 6).unwrap(), [5, 4, 3, 2, 1, 300]);
        assert_eq!(
            read(&bytes, Scheme::V1 { signed: true }, 6).unwrap(),
            [-3, -4, -5, -6, -1, 150]
        );
        assert!(read(&bytes, Scheme::V1 { signed: true }, 7).is_err());
    }
}
