//! Text files: lines as Hadoop finds them, each parsed into a row.

mod compression;
mod csv;
mod delimited;
mod json;
mod json_tokens;
mod scalar;
mod time;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::FieldRef;
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use lakeway_core::{Error, Result, ResultExt};

use self::compression::Compression;
use self::scalar::Dialect;
use super::column::Column;
use super::input::Input;
use super::{Decoder, MAX_BATCH_BYTES, Rows, Source};
use crate::calendar::Zone;
use crate::{Clock, Syntax, TextFormat};

/// The most that one line, with any footer after it, may take.
const MAX_LINE_BYTES: usize = 256 << 20;

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy)]
enum Charset {
    Utf8,
    /// On the web, and so in `encoding_rs`, its name means Windows-1252.
    Latin1,
    Other(&'static Encoding),
}

impl Charset {
    fn parse(name: &str) -> Result<Self> {
        // Lines are found before they are decoded, which takes a charset that extends ASCII.
        match Encoding::for_label(name.as_bytes()).filter(|found| found.is_ascii_compatible()) {
            Some(found) if found == UTF_8 => Ok(Self::Utf8),
            Some(found) if found == WINDOWS_1252 && !name.contains("1252") => Ok(Self::Latin1),
            Some(found) => Ok(Self::Other(found)),
            None => Err(Error::unsupported(format!("the charset `{name}` is not supported"))),
        }
    }

    fn decode(self, line: &[u8]) -> Cow<'_, [u8]> {
        let text = match self {
            Self::Utf8 => return line.into(),
            Self::Latin1 => encoding_rs::mem::decode_latin1(line),
            Self::Other(encoding) => encoding.decode_without_bom_handling(line).0,
        };
        match text {
            Cow::Borrowed(text) => text.as_bytes().into(),
            Cow::Owned(text) => text.into_bytes().into(),
        }
    }
}

/// The columns that are read, and their places in a line, in rising order.
struct Row {
    columns: Vec<Column>,
    places: Vec<usize>,
    fields: Vec<FieldRef>,
    dialect: Dialect,
}

pub(crate) struct TextDecoder {
    format: Arc<TextFormat>,
    charset: Charset,
    input: Input,
    /// A line belongs to the range that holds the byte before it.
    last_start: u64,
    /// Whether the next line is the end of one that belongs to an earlier range.
    is_mid_line: bool,
    headers_left: usize,
    row: Row,
    scratch: Vec<u8>,
    json: json::JsonParser,
    rows_read: u64,
}

impl TextDecoder {
    /// Whether ranges of the file can be read apart.
    pub(crate) fn can_split(source: &Source, format: &TextFormat) -> bool {
        matches!(Compression::of(source), Ok(None))
            && format.header_lines <= 1
            && format.footer_lines == 0
    }

    /// Reads the `columns`, among `stored`, of the lines that belong to `range`.
    pub(crate) fn new(
        source: &Source,
        format: &Arc<TextFormat>,
        stored: &[FieldRef],
        columns: &[usize],
        range: Range<u64>,
        clock: Clock,
    ) -> Result<Self> {
        let fields: Vec<_> = columns.iter().map(|&at| Arc::clone(&stored[at])).collect();
        for field in &fields {
            let checked = match &format.syntax {
                Syntax::Delimited(delimiters) => delimiters.check(field.data_type()),
                Syntax::OpenCsv(_) | Syntax::SparkCsv { .. } if field.data_type().is_nested() => {
                    Err(Error::unsupported("CSV cannot hold a nested type"))
                }
                _ => Ok(()),
            };
            checked.context(|| format!("column `{}`", field.name()))?;
        }
        let zone = format.time_zone.as_deref().map_or(Ok(clock.0), Zone::parse)?;
        let dialect = match format.syntax {
            Syntax::SparkCsv { .. } | Syntax::SparkJson => Dialect::Spark(zone),
            _ => Dialect::Hive,
        };
        let columns_read = fields.iter().map(|field| Column::new(field.data_type())).collect();
        let (chunks, last_start) = match Compression::of(source)? {
            Some(compression) => (compression.expand(source.chunks(range.clone())), u64::MAX),
            None => (source.chunks(range.clone()), range.end),
        };
        Ok(Self {
            format: Arc::clone(format),
            charset: format.charset.as_deref().map_or(Ok(Charset::Utf8), Charset::parse)?,
            input: Input::new(chunks, range.start),
            last_start,
            is_mid_line: range.start > 0,
            headers_left: if range.start == 0 { format.header_lines } else { 0 },
            row: Row { columns: columns_read, places: columns.to_vec(), fields, dialect },
            scratch: Vec::new(),
            json: json::JsonParser::default(),
            rows_read: 0,
        })
    }

    /// Parses up to `limit` rows from the window. False if it holds no further whole line.
    fn parse_window(&mut self, count: &mut usize, limit: usize, is_all: bool) -> Result<bool> {
        let (window, format) = (self.input.window(), &*self.format);
        // The footer is never reached: a line is taken only if that many more follow it.
        let after = |at: usize| line_at(window, at, is_all).map(|(_, next)| next);
        let mut ahead = (0..format.footer_lines).try_fold(0, |at, _| after(at));
        let mut at = 0;
        while *count < limit && self.input.offset + at as u64 <= self.last_start {
            if format.footer_lines > 0 {
                ahead = ahead.and_then(after);
            }
            let Some((mut line, next)) = ahead.and_then(|_| line_at(window, at, is_all)) else {
                break;
            };
            let start = self.input.offset + std::mem::replace(&mut at, next) as u64;
            if start == 0 {
                line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
            }
            let is_spark = matches!(self.row.dialect, Dialect::Spark(_));
            if std::mem::take(&mut self.is_mid_line) || (is_spark && scalar::trim(line).is_empty())
            {
                continue;
            } else if self.headers_left > 0 {
                self.headers_left -= 1;
                continue;
            }
            let (line, row, scratch) =
                (self.charset.decode(line), &mut self.row, &mut self.scratch);
            match &format.syntax {
                Syntax::Delimited(delimiters) => {
                    delimited::parse(&line, delimiters, format.columns, row)
                }
                Syntax::OpenCsv(quoting) => csv::parse_open_csv(&line, *quoting, scratch, row),
                Syntax::SparkCsv { quoting, null } => {
                    csv::parse_spark_csv(&line, *quoting, null.as_bytes(), scratch, row);
                }
                Syntax::HiveJson | Syntax::SparkJson => {
                    self.json.parse(&line, row).context(|| format!("the line at byte {start}"))?;
                }
            }
            *count += 1;
        }
        self.input.consume(at);
        Ok(at > 0)
    }
}

/// Like `memchr`, but quicker when the byte is near, as the end of a field mostly is.
#[inline]
fn find_near(byte: u8, text: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 0xff;
    let Some((head, rest)) = text.split_first_chunk::<16>() else {
        return text.iter().position(|&other| other == byte);
    };
    // A match becomes a zero byte, and the first of those sets its high bit in `marks`.
    let word = u128::from_le_bytes(*head) ^ u128::from_le_bytes([byte; 16]);
    match word.wrapping_sub(ONES) & !word & (ONES << 7) {
        0 => memchr::memchr(byte, rest).map(|at| at + head.len()),
        marks => Some(marks.trailing_zeros() as usize / 8),
    }
}

/// The line that starts at `at`, and where the next starts. It ends in LF, CR or both.
fn line_at(window: &[u8], at: usize, is_all: bool) -> Option<(&[u8], usize)> {
    let rest = &window[at..];
    let Some(length) = memchr::memchr2(b'\n', b'\r', rest) else {
        return (is_all && !rest.is_empty()).then_some((rest, window.len()));
    };
    let ending = match rest[length..] {
        [b'\r'] if !is_all => return None,
        [b'\r', b'\n', ..] => 2,
        _ => 1,
    };
    Some((&rest[..length], at + length + ending))
}

#[async_trait]
impl Decoder for TextDecoder {
    async fn next(&mut self, limit: usize) -> Result<Option<Rows>> {
        let (mut count, mut is_all) = (0, false);
        let full = self.input.offset + MAX_BATCH_BYTES as u64;
        while count < limit
            && self.input.offset <= self.last_start
            && (count == 0 || self.input.offset < full)
        {
            if self.parse_window(&mut count, limit, is_all)? {
                continue;
            }
            let held = self.input.window().len();
            if is_all {
                break;
            } else if held > MAX_LINE_BYTES {
                return Err(Error::unsupported("it has a line of more than 256 MiB"));
            }
            // Doubling keeps the search for the end of a long line linear.
            is_all = !self.input.fill(MAX_LINE_BYTES.min(2 * held) + 1).await?;
        }
        let first = self.rows_read;
        self.rows_read += count as u64;
        let columns = self.row.columns.iter_mut().map(Column::finish).collect::<Result<_>>()?;
        Ok((count > 0).then_some(Rows { columns, count, first }))
    }
}
