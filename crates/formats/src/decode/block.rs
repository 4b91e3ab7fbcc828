//! Decompressing one block that is all in memory.

use std::cell::RefCell;
use std::io::{self, Read};

use lakeway_core::{Error, Result};
use zstd::zstd_safe::{self, DCtx};

/// No block of any format may be larger.
pub(super) const MAX_BLOCK_BYTES: usize = 1 << 30;

thread_local! {
    static ZSTD: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Codec {
    Deflate,
    Snappy,
    Lz4,
    Lzo,
    Zstd,
    Bzip2,
}

impl Codec {
    /// Appends what `block` holds, which must be at most `limit` bytes.
    pub(super) fn expand(self, block: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        let outcome = self.append(block, limit, out).and_then(|()| match out.len() - start {
            length if length > limit => Err(io::Error::other("it is too large")),
            _ => Ok(()),
        });
        outcome.map_err(|error| Error::corrupt(format!("a {self:?} block is damaged: {error}")))
    }

    fn append(self, block: &[u8], limit: usize, out: &mut Vec<u8>) -> io::Result<()> {
        // Neither Snappy nor LZ4 can shrink anything this many times.
        let room = limit.min(block.len().saturating_mul(256));
        let (start, most) = (out.len(), limit as u64 + 1);
        let length = match self {
            Self::Deflate => {
                flate2::bufread::DeflateDecoder::new(block).take(most).read_to_end(out)?
            }
            // In one step, if the frame says how long it is.
            Self::Zstd if let Some(size) = zstd_size(block).filter(|&size| size <= room) => {
                out.resize(start + size, 0);
                ZSTD.with_borrow_mut(|zstd| zstd.decompress(&mut out[start..], block))
                    .map_err(|code| io::Error::other(zstd_safe::get_error_name(code)))?
            }
            Self::Zstd => zstd::Decoder::with_buffer(block)?.take(most).read_to_end(out)?,
            Self::Bzip2 => bzip2::bufread::BzDecoder::new(block).take(most).read_to_end(out)?,
            Self::Snappy => {
                out.resize(start + snap::raw::decompress_len(block)?.min(room), 0);
                snap::raw::Decoder::new().decompress(block, &mut out[start..])?
            }
            Self::Lz4 => {
                out.resize(start + room, 0);
                lz4_flex::block::decompress_into(block, &mut out[start..])
                    .map_err(io::Error::other)?
            }
            Self::Lzo => {
                super::lzo::expand(block, limit, out)
                    .map_err(|damage| io::Error::other(damage.0))?;
                out.len() - start
            }
        };
        out.truncate(start + length);
        Ok(())
    }
}

fn zstd_size(block: &[u8]) -> Option<usize> {
    let is_one_frame = zstd_safe::find_frame_compressed_size(block) == Ok(block.len());
    zstd_safe::get_frame_content_size(block).ok()?.filter(|_| is_one_frame)?.try_into().ok()
}
