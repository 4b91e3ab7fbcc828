//! Hive's delimited text. It has no quotes, so some values cannot be written without an escape
//! character, and a few not even with one.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{CastOptions, cast, cast_with_options};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::util::display::FormatOptions;
use lakeway_core::{Error, Result, ResultExt};

use super::Encoder;
use crate::Delimiters;
use crate::decode::text::BYTE_ORDER_MARK;

const TIMESTAMP_FORMAT: Option<&str> = Some("%Y-%m-%d %H:%M:%S%.f");

pub(super) struct TextEncoder {
    delimiters: Delimiters,
    output: Vec<u8>,
    has_rows: bool,
}

impl TextEncoder {
    pub(super) fn new(delimiters: Delimiters) -> Self {
        Self { delimiters, output: Vec::new(), has_rows: false }
    }
}

impl Encoder for TextEncoder {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (delimiters, out) = (&self.delimiters, &mut self.output);
        let columns = batch.columns().iter().map(|values| Texts::new(values, delimiters, 1));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        for row in 0..batch.num_rows() {
            for (place, column) in columns.iter().enumerate() {
                out.extend((place > 0).then_some(delimiters.separators[0]));
                (column.write(row, delimiters, out))
                    .context(|| format!("column `{}`", batch.schema_ref().field(place).name()))?;
            }
            out.push(b'\n');
        }
        if !std::mem::replace(&mut self.has_rows, true) && out.starts_with(BYTE_ORDER_MARK) {
            return Err(refusal("a file's first value starts with a byte order mark"));
        }
        Ok(())
    }

    fn output(&mut self) -> &mut Vec<u8> {
        &mut self.output
    }
}

fn refusal(cause: &str) -> Error {
    Error::unsupported(format!("{cause}, and would not read back the same from a text table"))
}

/// A column, with each value that is not nested as text.
struct Texts {
    nulls: Option<NullBuffer>,
    level: usize,
    shape: Shape,
}

enum Shape {
    Plain {
        texts: BinaryArray,
        data_type: DataType,
        is_special: Box<[bool; 256]>,
    },
    Struct(Vec<Texts>),
    /// A list's elements, or a map's keys and values.
    Repeated(OffsetBuffer<i32>, Vec<Texts>),
}

impl Texts {
    fn new(values: &ArrayRef, delimiters: &Delimiters, level: usize) -> Result<Self> {
        let inner = |parts: &[ArrayRef], levels: usize| -> Result<Vec<Self>> {
            parts.iter().map(|part| Self::new(part, delimiters, level + levels)).collect()
        };
        let shape = match values.data_type() {
            DataType::Struct(_) => Shape::Struct(inner(values.as_struct().columns(), 1)?),
            DataType::List(_) => {
                let list = values.as_list::<i32>();
                let elements = inner(std::slice::from_ref(list.values()), 1)?;
                Shape::Repeated(list.offsets().clone(), elements)
            }
            DataType::Map(..) => {
                let map = values.as_map();
                Shape::Repeated(map.offsets().clone(), inner(map.entries().columns(), 2)?)
            }
            data_type => {
                let mut is_special = Box::new([false; 256]);
                let special = delimiters.separators[..level].iter().chain(&delimiters.escape);
                special.chain(b"\n\r").for_each(|&byte| is_special[usize::from(byte)] = true);
                Shape::Plain {
                    texts: plain_texts(values)?,
                    data_type: data_type.clone(),
                    is_special,
                }
            }
        };
        Ok(Self { nulls: values.nulls().cloned(), level, shape })
    }

    fn write(&self, row: usize, delimiters: &Delimiters, out: &mut Vec<u8>) -> Result<()> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            out.extend(&delimiters.null);
            return Ok(());
        }
        let start = out.len();
        match &self.shape {
            Shape::Plain { texts, data_type, is_special } => {
                write_plain(texts.value(row), data_type, is_special, delimiters.escape, out)?;
            }
            Shape::Struct(fields) => join(fields, row, self.level, delimiters, out)?,
            Shape::Repeated(offsets, parts) => {
                let items = offsets[row] as usize..offsets[row + 1] as usize;
                self.write_items(items, parts, delimiters, out)?;
            }
        }
        if out[start..] == delimiters.null {
            return Err(refusal("a value is written like the table's NULL"));
        }
        Ok(())
    }

    fn write_items(
        &self,
        items: Range<usize>,
        parts: &[Self],
        delimiters: &Delimiters,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let start = out.len();
        for item in items.clone() {
            out.extend((item > items.start).then_some(delimiters.separators[self.level]));
            join(parts, item, self.level + 1, delimiters, out)?;
        }
        if out.len() == start && !items.is_empty() {
            return Err(refusal("an array holds only an empty value"));
        }
        Ok(())
    }
}

/// Writes `row` of each of `parts`, with the separator of `level` between them.
fn join(
    parts: &[Texts],
    row: usize,
    level: usize,
    delimiters: &Delimiters,
    out: &mut Vec<u8>,
) -> Result<()> {
    for (place, part) in parts.iter().enumerate() {
        out.extend((place > 0).then(|| delimiters.separators[level]));
        part.write(row, delimiters, out)?;
    }
    Ok(())
}

fn write_plain(
    mut text: &[u8],
    data_type: &DataType,
    is_special: &[bool; 256],
    escape: Option<u8>,
    out: &mut Vec<u8>,
) -> Result<()> {
    match text {
        b"inf" if data_type.is_floating() => text = b"Infinity",
        b"-inf" if data_type.is_floating() => text = b"-Infinity",
        [b'+' | b'-', ..] if data_type.is_temporal() => {
            return Err(refusal("a year is not of four digits"));
        }
        _ => {}
    }
    while let Some(at) = text.iter().position(|&byte| is_special[usize::from(byte)]) {
        let byte = match text[at] {
            b'\n' => Some(b'n'),
            b'\r' => Some(b'r'),
            b'n' | b'r' => None,
            byte => Some(byte),
        };
        // Hive removes escapes only from strings.
        let Some((escape, byte)) = escape.zip(byte).filter(|_| data_type.is_string()) else {
            return Err(refusal(
                "a value holds a delimiter or a line break that is not ESCAPED BY",
            ));
        };
        out.extend_from_slice(&text[..at]);
        out.extend([escape, byte]);
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
    Ok(())
}

fn plain_texts(values: &ArrayRef) -> Result<BinaryArray> {
    if values.data_type().is_binary() {
        let bytes = cast(values, &DataType::Binary)?;
        return Ok(bytes
            .as_binary::<i32>()
            .iter()
            .map(|v| v.map(|v| BASE64_STANDARD.encode(v)))
            .collect());
    }
    let format_options = FormatOptions::new()
        .with_timestamp_format(TIMESTAMP_FORMAT)
        .with_timestamp_tz_format(TIMESTAMP_FORMAT);
    let texts =
        cast_with_options(values, &DataType::Utf8, &CastOptions { safe: false, format_options })?;
    Ok(texts.as_string::<i32>().clone().into())
}
