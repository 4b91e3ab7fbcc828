//! An ORC file's tail: its types, stripes and statistics. Read once and cached.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use lakeway_core::types::{MAX_DEPTH, UTC, list_of, map_of};
use lakeway_core::{Error, Result};
use lakeway_storage::Storage;
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{self, CalendarKind, CompressionKind};
use prost::Message;

use super::stream::{Compression, Stream};
use crate::calendar::Julian;
use crate::convert::with_field_id;
use crate::decode::Source;
use crate::decode::block::{Codec, MAX_BLOCK_BYTES};
use crate::decode::cursor::Damage;
use crate::{FileCache, with_view_types};

const CACHE_BYTES: u64 = 128 << 20;

/// Holds most tails whole, so that one request is enough.
const FIRST_READ_BYTES: u64 = 64 << 10;

/// A block's header has 23 bits for its length.
const MAX_BLOCK_SIZE: u64 = 1 << 23;

const BAD_TYPES: Damage = Damage("its types do not form a tree");

static FOOTERS: LazyLock<FileCache<Footer>> = LazyLock::new(|| {
    FileCache::new(CACHE_BYTES, |footer| {
        let bounds = footer.types.len() * (footer.stripes.len() + 1);
        bounds * size_of::<proto::ColumnStatistics>() + footer.statistics.encoded_len()
    })
});

#[derive(Debug)]
pub(crate) struct Footer {
    /// The top-level columns, with Iceberg's ids if the file has them.
    pub(crate) fields: Vec<FieldRef>,
    pub(crate) rows: u64,
    pub(crate) julian: Julian,
    pub(super) compression: Compression,
    pub(super) types: Vec<proto::Type>,
    pub(super) stripes: Vec<proto::StripeInformation>,
    pub(super) statistics: proto::Metadata,
    /// Rises with each fix to the writer.
    pub(super) writer_version: u32,
}

impl Footer {
    pub(crate) async fn load(storage: &Storage, source: &Source) -> Result<Arc<Self>> {
        FOOTERS.get(storage, &source.file, Self::read(source)).await
    }

    async fn read(source: &Source) -> Result<Self> {
        let size = source.file.size;
        let mut tail = source.read(size.saturating_sub(FIRST_READ_BYTES)..size).await?;
        let tail_start = size - tail.len() as u64;
        let script = split_script(&mut tail)?;
        let end = tail_start + tail.len() as u64;
        // Hive 0.11 put the mark only at the start.
        if script.magic() != "ORC" && (script.magic.is_some() || source.read(0..3).await? != "ORC")
        {
            return Err(not_orc());
        }
        let compression = compression(&script)?;

        let length = script.footer_length().saturating_add(script.metadata_length());
        let start = end.checked_sub(length).ok_or_else(not_orc)?;
        let mut tail = match tail.len().checked_sub(length as usize) {
            Some(skip) => tail.slice(skip..),
            None => source.read(start..end).await?,
        };
        let statistics = message(tail.split_to(script.metadata_length() as usize), compression)?;
        let footer: proto::Footer = message(tail, compression)?;
        if footer.encryption.is_some() {
            return Err(Error::unsupported("it has encrypted columns, which are not supported"));
        }
        let rows = footer.stripes.iter().map(|stripe| u128::from(stripe.number_of_rows()));
        if rows.sum::<u128>() != footer.number_of_rows().into()
            || footer.stripes.iter().any(|stripe| stripe.offset() >= start)
        {
            return Err(Damage("its stripes do not match its footer").into());
        }
        let is_julian = footer.calendar() != CalendarKind::ProlepticGregorian;
        Ok(Self {
            fields: columns(&footer.types)?,
            rows: footer.number_of_rows(),
            julian: if is_julian { Julian::ALL } else { Julian::default() },
            compression,
            types: footer.types,
            stripes: footer.stripes,
            statistics,
            writer_version: script.writer_version(),
        })
    }
}

/// The tail of a whole file that is in memory.
pub(crate) fn parse_tail(file: &Bytes) -> Result<(proto::PostScript, proto::Footer)> {
    let mut tail = file.clone();
    let script = split_script(&mut tail)?;
    let start = tail.len().checked_sub(script.footer_length() as usize).ok_or_else(not_orc)?;
    let footer = message(tail.slice(start..), compression(&script)?)?;
    Ok((script, footer))
}

fn not_orc() -> Error {
    Error::corrupt("not an ORC file, or a truncated one")
}

/// Takes the postscript, and the byte that gives its length, off the end of `tail`.
fn split_script(tail: &mut Bytes) -> Result<proto::PostScript> {
    let length = usize::from(*tail.last().ok_or_else(not_orc)?);
    let script = tail.split_off(tail.len().checked_sub(length + 1).ok_or_else(not_orc)?);
    let script = proto::PostScript::decode(&script[..length]).ok();
    script.filter(|script| script.footer_length() > 0).ok_or_else(not_orc)
}

fn compression(script: &proto::PostScript) -> Result<Compression> {
    if !matches!(script.version[..], [] | [0, 11 | 12]) {
        return Err(Error::unsupported(format!("ORC {:?} is not supported", script.version)));
    }
    let codec = match CompressionKind::try_from(script.compression.unwrap_or_default()) {
        Ok(CompressionKind::None) => return Ok(None),
        Ok(CompressionKind::Zlib) => Codec::Deflate,
        Ok(CompressionKind::Snappy) => Codec::Snappy,
        Ok(CompressionKind::Lzo) => Codec::Lzo,
        Ok(CompressionKind::Lz4) => Codec::Lz4,
        Ok(CompressionKind::Zstd) => Codec::Zstd,
        Err(_) => return Err(Error::unsupported("its compression is not supported")),
    };
    let block_size = script.compression_block_size.unwrap_or(MAX_BLOCK_SIZE).min(MAX_BLOCK_SIZE);
    Ok(Some((codec, block_size as usize)))
}

pub(super) fn message<M: Message + Default>(stored: Bytes, compression: Compression) -> Result<M> {
    Stream::new(stored, compression).parse(MAX_BLOCK_BYTES, |cursor| {
        M::decode(cursor.0).map_err(|_| Damage("a footer cannot be decoded"))
    })
}

fn columns(types: &[proto::Type]) -> Result<Vec<FieldRef>> {
    let DataType::Struct(fields) = field(types, &mut 0, "", 0)?.data_type().clone() else {
        return Err(Error::unsupported("its rows are not structs"));
    };
    if fields.iter().map(|field| field.name()).take(2).eq(["operation", "originalTransaction"]) {
        return Err(Error::unsupported(
            "it is a transactional (ACID) file, which is not supported",
        ));
    }
    Ok(with_view_types(&Schema::new(fields)).fields().to_vec())
}

/// The type at `next`, which moves past it and all that is inside it.
fn field(types: &[proto::Type], next: &mut usize, name: &str, depth: usize) -> Result<Field> {
    let stored = types.get(*next).filter(|_| depth <= MAX_DEPTH + 1).ok_or(BAD_TYPES)?;
    *next += 1;
    let mut inner = Vec::new();
    for (position, &id) in stored.subtypes.iter().enumerate() {
        if id as usize != *next {
            return Err(BAD_TYPES.into());
        }
        let name = stored.field_names.get(position).map_or("", String::as_str);
        inner.push(field(types, next, name, depth + 1)?);
    }
    let attribute =
        |key: &str| stored.attributes.iter().find(|a| a.key() == key).map(|a| a.value());
    let unit = match attribute("iceberg.timestamp-unit") {
        Some("NANOS") => TimeUnit::Nanosecond,
        _ => TimeUnit::Microsecond,
    };
    let kind = Kind::try_from(stored.kind.unwrap_or_default()).map_err(|_| BAD_TYPES)?;
    let data_type = match (kind, inner.as_slice()) {
        (Kind::Boolean, []) => DataType::Boolean,
        (Kind::Byte, []) => DataType::Int8,
        (Kind::Short, []) => DataType::Int16,
        (Kind::Int, []) => DataType::Int32,
        (Kind::Long, []) if attribute("spark.sql.catalyst.type") == Some("timestamp_ntz") => {
            DataType::Timestamp(unit, None)
        }
        (Kind::Long, []) => DataType::Int64,
        (Kind::Float, []) => DataType::Float32,
        (Kind::Double, []) => DataType::Float64,
        (Kind::String | Kind::Varchar | Kind::Char, []) => DataType::Utf8,
        (Kind::Binary, []) => DataType::Binary,
        (Kind::Date, []) => DataType::Date32,
        (Kind::Timestamp, []) => DataType::Timestamp(unit, None),
        (Kind::TimestampInstant, []) => DataType::Timestamp(unit, Some(UTC.into())),
        (Kind::Decimal, []) => match (stored.precision(), stored.scale()) {
            // Before Hive 0.13, a decimal had no declared size.
            (0, _) => DataType::Decimal128(38, 18),
            (digits @ ..=38, scale) if scale <= digits => {
                DataType::Decimal128(digits as u8, scale as i8)
            }
            _ => return Err(Damage("a decimal has an impossible size").into()),
        },
        (Kind::List, [element]) => list_of(element.clone()),
        (Kind::Map, [key, value]) => map_of(key.clone(), value.clone()),
        // A union is refused if it is read.
        (Kind::Struct | Kind::Union, _) => DataType::Struct(inner.into()),
        _ => return Err(BAD_TYPES.into()),
    };
    let id = attribute("iceberg.id").and_then(|id| id.parse().ok());
    Ok(with_field_id(Field::new(name, data_type, true), id))
}
