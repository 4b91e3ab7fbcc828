//! One of a stripe's streams, decompressed a block at a time.

use bytes::{Buf, Bytes};
use lakeway_core::Result;

use crate::decode::block::Codec;
use crate::decode::cursor::{Cursor, Damage, TRUNCATED};

/// How much of an uncompressed stream is looked at in one step.
const PLAIN_STEP_BYTES: usize = 64 << 10;

/// A file's codec, and the most that one of its blocks holds.
pub(super) type Compression = Option<(Codec, usize)>;

pub(super) struct Stream {
    stored: Bytes,
    compression: Compression,
    plain: Vec<u8>,
    consumed: usize,
}

impl Stream {
    pub(super) fn new(stored: Bytes, compression: Compression) -> Self {
        Self { stored, compression, plain: Vec::new(), consumed: 0 }
    }

    /// Runs `parse` on the next `length` bytes or more, or on all that are left.
    pub(super) fn parse<T>(
        &mut self,
        length: usize,
        parse: impl FnOnce(&mut Cursor<'_>) -> Result<T, Damage>,
    ) -> Result<T> {
        while self.plain.len() - self.consumed < length && !self.stored.is_empty() {
            self.plain.drain(..std::mem::take(&mut self.consumed));
            self.expand_block()?;
        }
        let mut cursor = Cursor(&self.plain[self.consumed..]);
        let parsed = parse(&mut cursor)?;
        self.consumed = self.plain.len() - cursor.0.len();
        Ok(parsed)
    }

    fn expand_block(&mut self) -> Result<()> {
        let (length, codec) = match self.compression {
            None => (self.stored.len().min(PLAIN_STEP_BYTES), None),
            Some(codec) => {
                let header = self.stored.try_get_uint_le(3).map_err(|_| TRUNCATED)? as usize;
                (header >> 1, (header & 1 == 0).then_some(codec))
            }
        };
        let block = self.stored.get(..length).ok_or(TRUNCATED)?;
        match codec {
            Some((codec, limit)) => codec.expand(block, limit, &mut self.plain)?,
            None => self.plain.extend_from_slice(block),
        }
        self.stored.advance(length);
        Ok(())
    }
}
