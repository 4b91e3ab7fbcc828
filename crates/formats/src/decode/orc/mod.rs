//! ORC files, stripe by stripe.
//!
//! `orc-rust` supplies the footers' messages. Its own reader is not used: on damaged input it
//! panics, or allocates what the file asks for, and it fails on zones such as `GMT+08:00`.

mod bounds;
mod column;
mod footer;
mod runs;
mod stream;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use lakeway_core::{Result, ResultExt};
use orc_rust::proto::StripeFooter;
use orc_rust::proto::stream::Kind;

use self::column::{ColumnReader, Stripe};
pub(crate) use self::footer::{Footer, parse_tail};
use super::{Decoder, Rows, Source};

/// The streams that hold values; the rest are indexes.
const VALUE_STREAMS: [Kind; 5] =
    [Kind::Present, Kind::Data, Kind::Length, Kind::DictionaryData, Kind::Secondary];

/// Says whether the stripe at a position need not be read.
pub(crate) type StripeFilter = Box<dyn Fn(usize) -> Result<bool> + Send + Sync>;

pub(crate) struct OrcDecoder {
    source: Source,
    footer: Arc<Footer>,
    columns: Vec<usize>,
    /// The stripes that are left, each with the position of its first row.
    stripes: std::vec::IntoIter<(usize, u64)>,
    is_ruled_out: StripeFilter,
    readers: Vec<ColumnReader>,
    /// The positions of the rows that `readers` still hold.
    rows: Range<u64>,
}

impl OrcDecoder {
    /// Reads the top-level `columns` of the stripes that start in `range`.
    pub(crate) fn new(
        source: Source,
        footer: Arc<Footer>,
        columns: Vec<usize>,
        range: Range<u64>,
        is_ruled_out: StripeFilter,
    ) -> Self {
        let (mut stripes, mut first) = (Vec::new(), 0);
        for (position, stripe) in footer.stripes.iter().enumerate() {
            if range.contains(&stripe.offset()) {
                stripes.push((position, first));
            }
            first += stripe.number_of_rows();
        }
        let stripes = stripes.into_iter();
        Self { source, footer, columns, stripes, is_ruled_out, readers: Vec::new(), rows: 0..0 }
    }

    async fn open_stripe(&self, position: usize) -> Result<Vec<ColumnReader>> {
        if self.columns.is_empty() {
            return Ok(Vec::new());
        }
        let (file, stripe) = (&*self.footer, &self.footer.stripes[position]);
        let mut offset = stripe.offset();
        let end = offset.saturating_add(stripe.index_length()).saturating_add(stripe.data_length());
        let footer = self.source.read(end..end.saturating_add(stripe.footer_length())).await?;
        let footer: StripeFooter = footer::message(footer, file.compression)?;

        // Types are numbered depth first, so a column's ids run up to the next column's.
        let roots = &file.types[0].subtypes;
        let ids =
            |&at: &usize| roots[at]..roots.get(at + 1).map_or(file.types.len() as _, |&id| id);
        let wanted: HashSet<u32> = self.columns.iter().flat_map(ids).collect();
        let (mut keys, mut ranges) = (Vec::new(), Vec::new());
        for stream in &footer.streams {
            let range = offset..offset.saturating_add(stream.length());
            offset = range.end;
            let kind = VALUE_STREAMS.into_iter().find(|&k| k as i32 == stream.kind.unwrap_or(0));
            if let Some(kind) = kind.filter(|_| wanted.contains(&stream.column())) {
                keys.push((stream.column(), kind));
                ranges.push(range);
            }
        }
        let streams = keys.into_iter().zip(self.source.read_ranges(&ranges).await?).collect();
        let stripe = Stripe { file, footer, streams };
        let reader = |&at: &usize| {
            let field = &file.fields[at];
            ColumnReader::new(&stripe, roots[at], field.data_type())
                .context(|| format!("column `{}`", field.name()))
        };
        self.columns.iter().map(reader).collect()
    }
}

#[async_trait]
impl Decoder for OrcDecoder {
    async fn next(&mut self, limit: usize) -> Result<Option<Rows>> {
        while self.rows.is_empty() {
            self.readers.clear();
            let Some((stripe, first)) = self.stripes.next() else { return Ok(None) };
            if !(self.is_ruled_out)(stripe)? {
                self.readers = self.open_stripe(stripe).await?;
                self.rows = first..first + self.footer.stripe_rows(stripe);
            }
        }
        let (first, count) =
            (self.rows.start, limit.min((self.rows.end - self.rows.start) as usize));
        self.rows.start += count as u64;
        let columns = self.readers.iter_mut().map(|reader| reader.read(count, None));
        Ok(Some(Rows { columns: columns.collect::<Result<_>>()?, count, first }))
    }
}
