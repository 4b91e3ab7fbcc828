//! Avro container files, block by block.

mod schema;
mod value;

use std::collections::HashMap;
use std::ops::Range;

use async_trait::async_trait;
use datafusion::arrow::datatypes::DataType;
use lakeway_core::types::children;
use lakeway_core::{Error, Result};
use memchr::memmem;

pub use self::schema::AvroSchema;
use self::schema::Layout;
use super::block::{Codec, MAX_BLOCK_BYTES};
use super::column::Column;
use super::cursor::{Cursor, Damage};
use super::input::Input;
use super::{Decoder, MAX_BATCH_BYTES, Rows, Source};
use crate::calendar::{Julian, Zone};

/// Ends the header and each block.
type Marker = [u8; 16];

const MARKER_BYTES: usize = size_of::<Marker>();
const MAX_HEADER_BYTES: usize = 64 << 20;

/// A block starts with two varints.
const MAX_BLOCK_HEADER_BYTES: usize = 20;

pub(crate) struct Header {
    pub(crate) schema: AvroSchema,
    pub(crate) julian: Julian,
    codec: Option<Codec>,
    marker: Marker,
    length: u64,
}

impl Header {
    pub(crate) async fn read(source: &Source) -> Result<Self> {
        let mut input = Input::new(source.chunks(0..0), 0);
        if !input.fill(4).await? || !input.window().starts_with(b"Obj\x01") {
            return Err(Error::corrupt("not an Avro file"));
        }
        loop {
            let (mut cursor, mut entries) = (Cursor(&input.window()[4..]), HashMap::new());
            let marker = value::each_item(&mut cursor, |cursor| {
                entries.insert(value::bytes(cursor, None)?, value::bytes(cursor, None)?);
                Ok(())
            });
            let seen = input.window().len();
            match marker.and_then(|()| cursor.array()) {
                Ok(marker) => return Self::new(&entries, marker, (seen - cursor.0.len()) as u64),
                Err(damage) if seen > MAX_HEADER_BYTES || !input.fill(seen + 1).await? => {
                    return Err(damage.into());
                }
                Err(_) => {}
            }
        }
    }

    fn new(entries: &HashMap<&[u8], &[u8]>, marker: Marker, length: u64) -> Result<Self> {
        let entry = |key: &str| entries.get(key.as_bytes()).map(|v| String::from_utf8_lossy(v));
        let codec = match entry("avro.codec").as_deref() {
            None | Some("null") => None,
            Some("deflate") => Some(Codec::Deflate),
            Some("snappy") => Some(Codec::Snappy),
            Some("zstandard") => Some(Codec::Zstd),
            Some("bzip2") => Some(Codec::Bzip2),
            Some(other) => {
                return Err(Error::unsupported(format!("its codec `{other}` is not supported")));
            }
        };
        // Unless the writer says otherwise, as Hive assumes.
        let is_julian = match entry("org.apache.spark.version") {
            Some(v) => v.starts_with("2.") || entry("org.apache.spark.legacyDateTime").is_some(),
            None => entry("writer.proleptic").is_none_or(|proleptic| proleptic != "true"),
        };
        let zone = entry("org.apache.spark.timeZone").filter(|_| is_julian);
        let zone = zone.map_or(Ok(Zone::UTC), |name| Zone::parse(&name))?;
        let julian = Julian { dates: is_julian, times: is_julian.then_some(zone) };
        let schema = AvroSchema::parse(entry("avro.schema").unwrap_or_default().as_bytes())?;
        Ok(Self { schema, julian, codec, marker, length })
    }
}

pub(crate) struct AvroDecoder {
    input: Input,
    /// A block belongs to the range in which the marker before it starts.
    end: u64,
    is_aligned: bool,
    codec: Option<Codec>,
    marker: Marker,
    /// Each field of a record, and the column that it goes to.
    fields: Vec<(Layout, Option<usize>)>,
    columns: Vec<Column>,
    block: Vec<u8>,
    consumed: usize,
    rows_in_block: usize,
    rows_read: u64,
}

impl AvroDecoder {
    /// Reads the top-level `columns` of the blocks that belong to `range`.
    pub(crate) fn new(
        source: &Source,
        header: Header,
        columns: &[usize],
        range: Range<u64>,
    ) -> Result<Self> {
        let AvroSchema { fields, layouts, .. } = header.schema;
        if let Some(&at) = columns.iter().find(|&&at| has_union(fields[at].data_type())) {
            let name = fields[at].name();
            return Err(Error::unsupported(format!("column `{name}`: a union is not supported")));
        }
        let start = range.start.max(header.length - MARKER_BYTES as u64);
        let place = |(at, layout)| (layout, columns.iter().position(|&column| column == at));
        Ok(Self {
            input: Input::new(source.chunks(start..range.end.max(start)), start),
            end: range.end,
            is_aligned: false,
            codec: header.codec,
            marker: header.marker,
            fields: layouts.into_iter().enumerate().map(place).collect(),
            columns: columns.iter().map(|&at| Column::new(fields[at].data_type())).collect(),
            block: Vec::new(),
            consumed: 0,
            rows_in_block: 0,
            rows_read: 0,
        })
    }

    /// Moves to the range's first marker. False if it has none.
    async fn align(&mut self) -> Result<bool> {
        while !self.is_aligned && self.input.offset < self.end {
            if !self.input.fill(MARKER_BYTES).await? {
                break;
            }
            let found = memmem::find(self.input.window(), &self.marker);
            self.is_aligned = found.is_some();
            self.input.consume(found.unwrap_or(self.input.window().len() + 1 - MARKER_BYTES));
        }
        Ok(self.is_aligned)
    }

    /// Loads the block after the marker at the start of the window. False if there is none.
    async fn next_block(&mut self) -> Result<bool> {
        if self.consumed != self.block.len() {
            return Err(Damage("a block is longer than its rows").into());
        }
        if !self.align().await?
            || self.input.offset >= self.end
            || !self.input.fill(MARKER_BYTES + 1).await?
        {
            return Ok(false);
        }
        self.input.fill(MARKER_BYTES + MAX_BLOCK_HEADER_BYTES).await?;
        let mut cursor = Cursor(&self.input.window()[MARKER_BYTES..]);
        let (rows, length) = (cursor.signed_varint()?, cursor.signed_varint()? as usize);
        let start = self.input.window().len() - cursor.0.len();
        if length > MAX_BLOCK_BYTES || !self.input.fill(start + length + MARKER_BYTES).await? {
            return Err(Damage("it ends in the middle of a block").into());
        }
        let (stored, after) = self.input.window()[start..].split_at(length);
        if !after.starts_with(&self.marker) {
            return Err(Damage("a block does not end in the file's marker").into());
        }
        self.block.clear();
        expand(self.codec, stored, &mut self.block)?;
        value::check_count(rows.cast_unsigned(), self.block.len())?;
        self.input.consume(start + length);
        (self.consumed, self.rows_in_block) = (0, rows as usize);
        Ok(true)
    }
}

fn has_union(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Union(..))
        || children(data_type).iter().any(|field| has_union(field.data_type()))
}

fn expand(codec: Option<Codec>, stored: &[u8], out: &mut Vec<u8>) -> Result<()> {
    match codec {
        None => out.extend_from_slice(stored),
        Some(Codec::Snappy) => {
            let (stored, sum) = stored.split_last_chunk().ok_or(Damage("a block is too short"))?;
            Codec::Snappy.expand(stored, MAX_BLOCK_BYTES, out)?;
            if crc32fast::hash(out) != u32::from_be_bytes(*sum) {
                return Err(Damage("a block fails its checksum").into());
            }
        }
        Some(codec) => codec.expand(stored, MAX_BLOCK_BYTES, out)?,
    }
    Ok(())
}

#[async_trait]
impl Decoder for AvroDecoder {
    async fn next(&mut self, limit: usize) -> Result<Option<Rows>> {
        let (mut count, mut bytes) = (0, 0);
        while count < limit && bytes < MAX_BATCH_BYTES {
            if self.rows_in_block == 0 && !self.next_block().await? {
                break;
            }
            let rows = self.rows_in_block.min(limit - count);
            let mut cursor = Cursor(&self.block[self.consumed..]);
            for _ in 0..rows {
                for (layout, column) in &self.fields {
                    match column {
                        Some(at) => value::read(&mut cursor, layout, &mut self.columns[*at])?,
                        None => value::skip(&mut cursor, layout)?,
                    }
                }
            }
            let end = self.block.len() - cursor.0.len();
            bytes += end - std::mem::replace(&mut self.consumed, end);
            self.rows_in_block -= rows;
            count += rows;
        }
        let first = self.rows_read;
        self.rows_read += count as u64;
        let columns = self.columns.iter_mut().map(Column::finish).collect::<Result<_>>()?;
        Ok((count > 0).then_some(Rows { columns, count, first }))
    }
}
