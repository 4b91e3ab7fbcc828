//! Hadoop's codecs for whole files, which it tells by their extensions.

use std::io;

use async_compression::tokio::bufread::{BzDecoder, GzipDecoder, XzDecoder, ZstdDecoder};
use bytes::Bytes;
use flate2::{Decompress, FlushDecompress, Status};
use futures::{StreamExt, TryStreamExt, stream};
use lakeway_core::{Error, ErrorKind, Result};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::decode::Source;
use crate::decode::block::{Codec, MAX_BLOCK_BYTES};
use crate::decode::cursor::{Cursor, Damage};
use crate::decode::input::{Chunks, Input};

const INFLATED_CHUNK_BYTES: usize = 256 << 10;
const CUT_SHORT: Damage = Damage("its compressed data is cut short");

pub(super) enum Compression {
    Gzip,
    Bzip2,
    Zstd,
    Xz,
    Zlib,
    /// Blocks in Hadoop's own framing.
    Framed(Codec),
}

impl Compression {
    pub(super) fn of(source: &Source) -> Result<Option<Self>> {
        let extension = source.file.location.name().rsplit_once('.').map(|(_, end)| end);
        Ok(Some(match extension.unwrap_or_default().to_ascii_lowercase().as_str() {
            "gz" | "gzip" => Self::Gzip,
            "bz2" => Self::Bzip2,
            "zst" | "zstd" => Self::Zstd,
            "xz" => Self::Xz,
            "deflate" => Self::Zlib,
            "snappy" => Self::Framed(Codec::Snappy),
            "lz4" => Self::Framed(Codec::Lz4),
            "lzo_deflate" => Self::Framed(Codec::Lzo),
            other @ ("lzo" | "br" | "zip") => {
                return Err(Error::unsupported(format!("`.{other}` files are not supported")));
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn expand(self, chunks: Chunks) -> Chunks {
        // A file may be many streams in a row, and a decoder stops after the first unless told.
        macro_rules! all_streams {
            ($decoder:ident) => {{
                let mut decoder =
                    $decoder::new(StreamReader::new(chunks.map_err(io::Error::other)));
                decoder.multiple_members(true);
                ReaderStream::with_capacity(decoder, INFLATED_CHUNK_BYTES).map_err(cause).boxed()
            }};
        }
        match self {
            Self::Gzip => all_streams!(GzipDecoder),
            Self::Bzip2 => all_streams!(BzDecoder),
            Self::Zstd => all_streams!(ZstdDecoder),
            Self::Xz => all_streams!(XzDecoder),
            Self::Zlib => {
                stream::try_unfold((Input::new(chunks, 0), Decompress::new(true)), inflate).boxed()
            }
            Self::Framed(codec) => {
                stream::try_unfold(Input::new(chunks, 0), move |input| unframe(input, codec))
                    .boxed()
            }
        }
    }
}

/// The store's failures and the decoder's both arrive as I/O errors.
fn cause(error: io::Error) -> Error {
    let damaged = |damage| Error::wrap(ErrorKind::Corrupt, damage).context("the file is damaged");
    error.downcast::<Error>().unwrap_or_else(damaged)
}

async fn inflate(
    (mut input, mut zlib): (Input, Decompress),
) -> Result<Option<(Bytes, (Input, Decompress))>> {
    let (has_more, before) = (input.fill(1).await?, zlib.total_in());
    if !has_more && before == 0 {
        return Ok(None);
    }
    let mut out = Vec::with_capacity(INFLATED_CHUNK_BYTES);
    let status = zlib.decompress_vec(input.window(), &mut out, FlushDecompress::None);
    let status = status.map_err(|_| Damage("its compressed data cannot be decoded"))?;
    input.consume((zlib.total_in() - before) as usize);
    if status == Status::StreamEnd {
        // Another stream may follow.
        zlib.reset(true);
    } else if out.is_empty() && zlib.total_in() == before {
        return Err(CUT_SHORT.into());
    }
    Ok(Some((out.into(), (input, zlib))))
}

/// A block is its length when expanded, and then pieces, each after its own length.
async fn unframe(mut input: Input, codec: Codec) -> Result<Option<(Bytes, Input)>> {
    if !input.fill(1).await? {
        return Ok(None);
    }
    let (total, mut out) = (length(&mut input).await?, Vec::new());
    while out.len() < total {
        let stored = length(&mut input).await?;
        if !input.fill(stored).await? {
            return Err(CUT_SHORT.into());
        }
        codec.expand(&input.window()[..stored], total - out.len(), &mut out)?;
        input.consume(stored);
    }
    Ok(Some((out.into(), input)))
}

async fn length(input: &mut Input) -> Result<usize> {
    input.fill(4).await?;
    let length =
        u32::from_be_bytes(Cursor(input.window()).array().map_err(|_| CUT_SHORT)?) as usize;
    input.consume(4);
    if length > MAX_BLOCK_BYTES {
        return Err(Damage("it is not in Hadoop's framing").into());
    }
    Ok(length)
}
