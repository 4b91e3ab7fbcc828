//! Reading an ORC, Avro or text file, and fitting what it holds to plain columns of the table.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, FieldRef, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::{ScalarValue, Statistics};
use datafusion::datasource::physical_plan::FileSource;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use lakeway_core::types::children;
use lakeway_core::{Error, Result, ResultExt};

use super::adapter::check_matchable;
use super::open::FileMorsel;
use crate::calendar::Julian;
use crate::convert::{Conversion, field_id};
use crate::decode::avro::{AvroDecoder, Header};
use crate::decode::orc::{Footer, OrcDecoder};
use crate::decode::text::TextDecoder;
use crate::decode::{Decoder, Rows, Source};
use crate::{Clock, FieldMatch, FileFormat, Syntax, TextFormat};

type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Where a column's values come from.
enum Origin {
    Constant(ScalarValue),
    /// The decoder's column at this place.
    Decoded(usize, Conversion, Clock),
    Position,
}

/// From a decoder's rows to the table's `columns`.
struct Fit {
    schema: SchemaRef,
    origins: Vec<Origin>,
    /// The file's columns that the decoder is to read.
    wanted: Vec<usize>,
    julian: Julian,
}

impl Fit {
    fn new(
        morsel: &FileMorsel,
        columns: &[usize],
        stored: &[FieldRef],
        julian: Julian,
    ) -> Result<Self> {
        let source = morsel.source();
        check_matchable(stored, &source.matches)?;
        let table = source.table_schema().table_schema();
        let mut wanted = Vec::new();
        let mut origin = |column: usize| {
            let Some(matcher) = source.matches.get(column) else { return Ok(Origin::Position) };
            let target = table.field(column);
            if let Some((_, value)) = morsel.file.constants.iter().find(|(at, _)| *at == column) {
                return Ok(Origin::Constant(value.cast_to(target.data_type())?));
            }
            let Some(index) = matcher.find(stored)? else {
                return matcher.absent_value(target).map(Origin::Constant);
            };
            let steps =
                Conversion::reading(stored[index].data_type(), target.data_type(), matcher)?;
            let place = wanted.iter().position(|&other| other == index).unwrap_or_else(|| {
                wanted.push(index);
                wanted.len() - 1
            });
            let has_instants = match &morsel.file.format {
                FileFormat::Text(text) => {
                    matches!(text.syntax, Syntax::SparkCsv { .. } | Syntax::SparkJson)
                }
                _ => has_instants(stored[index].data_type()),
            };
            let clock = if has_instants { Clock::default() } else { morsel.file.clock };
            Ok::<_, Error>(Origin::Decoded(place, steps, clock))
        };
        let origins = (columns.iter())
            .map(|&at| origin(at).context(|| format!("column `{}`", table.field(at).name())))
            .collect::<Result<_>>()?;
        // Iceberg, whose fields have ids, has only ever used the Gregorian calendar.
        let has_ids = stored.iter().any(|field| field_id(field).is_some());
        let julian = if has_ids { Julian::default() } else { julian };
        Ok(Self { schema: Arc::new(table.project(columns)?), origins, wanted, julian })
    }

    fn batch(&self, rows: &Rows) -> Result<RecordBatch> {
        let column = |(origin, field): (&Origin, &FieldRef)| -> Result<ArrayRef> {
            match origin {
                Origin::Constant(value) => Ok(value.to_array_of_size(rows.count)?),
                Origin::Decoded(place, steps, clock) => (steps
                    .apply(&rows.columns[*place], field.data_type()))
                .and_then(|values| clock.instants(&self.julian.convert(&values)?))
                .context(|| format!("column `{}`", field.name())),
                Origin::Position => {
                    let positions =
                        (0..rows.count as u64).map(|row| (rows.first + row).cast_signed());
                    Ok(Arc::new(Int64Array::from_iter_values(positions)))
                }
            }
        };
        let columns = self.origins.iter().zip(self.schema.fields()).map(column);
        let options = RecordBatchOptions::new().with_row_count(Some(rows.count));
        let schema = Arc::clone(&self.schema);
        Ok(RecordBatch::try_new_with_options(schema, columns.collect::<Result<_>>()?, &options)?)
    }

    fn needs_positions(&self) -> bool {
        self.origins.iter().any(|origin| matches!(origin, Origin::Position))
    }

    fn run(self, decoder: impl Decoder + 'static, batch_size: usize) -> Batches {
        stream::try_unfold((self, decoder), move |(fit, mut decoder)| async move {
            let Some(rows) = decoder.next(batch_size).await? else { return Ok(None) };
            Ok(Some((fit.batch(&rows)?, (fit, decoder))))
        })
        .boxed()
    }
}

impl FileMorsel {
    pub(super) async fn read_orc(self: Arc<Self>, columns: &[usize]) -> Result<Batches> {
        let bytes = self.bytes();
        let footer = Footer::load(&self.source().storage, &bytes).await?;
        let stored = named_by_position(&footer.fields, &self.source().matches);
        let fit = Fit::new(&self, columns, &stored, footer.julian)?;
        let (range, batch_size) = (self.range(), self.batch_size());
        let file = Arc::clone(&footer);
        let is_ruled_out = move |stripe| self.rules_out_stripe(&file, &stored, stripe);
        let decoder =
            OrcDecoder::new(bytes, footer, fit.wanted.clone(), range, Box::new(is_ruled_out));
        Ok(fit.run(decoder, batch_size))
    }

    pub(super) async fn read_avro(&self, columns: &[usize]) -> Result<Batches> {
        let bytes = self.bytes();
        let header = Header::read(&bytes).await?;
        let fit = Fit::new(self, columns, &header.schema.fields, header.julian)?;
        let Some(range) = self.share(!fit.needs_positions()) else {
            return Ok(stream::empty().boxed());
        };
        let decoder = AvroDecoder::new(&bytes, header, &fit.wanted, range)?;
        Ok(fit.run(decoder, self.batch_size()))
    }

    pub(super) fn read_text(&self, format: &Arc<TextFormat>, columns: &[usize]) -> Result<Batches> {
        let table = self.source().table_schema().file_schema().fields();
        let stored = &table[..format.columns.min(table.len())];
        let (fit, bytes) = (Fit::new(self, columns, stored, Julian::default())?, self.bytes());
        let can_split = TextDecoder::can_split(&bytes, format) && !fit.needs_positions();
        let Some(range) = self.share(can_split) else { return Ok(stream::empty().boxed()) };
        let decoder =
            TextDecoder::new(&bytes, format, stored, &fit.wanted, range, self.file.clock)?;
        Ok(fit.run(decoder, self.batch_size()))
    }

    pub(super) fn bytes(&self) -> Source {
        Source::new(&self.source().storage, &self.file.file, self.scan.bytes_read.clone())
    }

    pub(super) fn range(&self) -> Range<u64> {
        let range = self.entry.range.as_ref();
        range.map_or(0..self.file.file.size, |range| range.start as u64..range.end as u64)
    }

    /// A file that cannot be split is read whole by its first range.
    fn share(&self, can_split: bool) -> Option<Range<u64>> {
        let range = self.range();
        if can_split { Some(range) } else { (range.start == 0).then_some(0..self.file.file.size) }
    }

    fn rules_out_stripe(
        &self,
        footer: &Footer,
        stored: &[FieldRef],
        stripe: usize,
    ) -> Result<bool> {
        let source = self.source();
        let Some(filter) = source.filter() else { return Ok(false) };
        let table = source.table_schema().file_schema();
        let mut statistics = Statistics::new_unknown(table);
        statistics.num_rows = Precision::Exact(footer.stripe_rows(stripe) as usize);
        for column in datafusion::physical_expr::utils::collect_columns(&filter) {
            let at = column.index();
            let matcher = source.matches.get(at).filter(|matcher| matcher.size.is_none());
            if let Some(Ok(Some(index))) = matcher.map(|matcher| matcher.find(stored)) {
                let bounds = footer.bounds(stripe, index, table.field(at).data_type());
                statistics.column_statistics[at] = bounds;
            }
        }
        let is_ruled_out = self.is_ruled_out(Some(Arc::new(statistics)))?;
        self.scan.stripes_skipped.add(is_ruled_out.into());
        Ok(is_ruled_out)
    }
}

fn has_instants(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(_)))
        || children(data_type).iter().any(|field| has_instants(field.data_type()))
}

/// Hive before 2.0 named a file's columns `_col0` and on, and meant the table's, in order.
fn named_by_position(stored: &[FieldRef], matches: &[FieldMatch]) -> Vec<FieldRef> {
    let is_placeholder = |field: &FieldRef| {
        field.name().strip_prefix("_col").is_some_and(|number| number.parse::<u32>().is_ok())
    };
    if !stored.iter().all(is_placeholder) || matches.iter().any(|matcher| matcher.id.is_some()) {
        return stored.to_vec();
    }
    let named = stored.iter().zip(matches).map(|(field, matcher)| {
        let name = matcher.names.first().map_or("", String::as_str);
        Arc::new(field.as_ref().clone().with_name(name))
    });
    named.collect()
}
