//! Results to standard output, a batch at a time.

use std::io::{self, Write};
use std::sync::Arc;

use lakeway::datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use lakeway::datafusion::arrow::datatypes::SchemaRef;
use lakeway::datafusion::arrow::error::ArrowError;
use lakeway::datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use lakeway::datafusion::arrow::util::pretty::pretty_format_batches_with_options;
use lakeway::datafusion::arrow::{csv, json};

use crate::failure::Failure;

/// A table's columns are as wide as their widest value, so a long result is cut into pages.
const PAGE_ROWS: usize = 1000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    Table,
    Csv,
    Json,
    Ndjson,
}

/// Prints one result.
pub(crate) struct Printer {
    encoder: Encoder,
    schema: SchemaRef,
    rows: usize,
}

/// Arrow's writers fill a buffer, since they would hide a closed pipe among their own errors.
enum Encoder {
    Table { page: Vec<RecordBatch> },
    Csv,
    Json(json::ArrayWriter<Vec<u8>>),
    Ndjson(json::LineDelimitedWriter<Vec<u8>>),
}

impl Printer {
    pub(crate) fn new(format: Format, schema: SchemaRef) -> Self {
        let json = json::WriterBuilder::new().with_explicit_nulls(true);
        let encoder = match format {
            Format::Table => Encoder::Table { page: Vec::new() },
            Format::Csv => Encoder::Csv,
            Format::Json => Encoder::Json(json.build(Vec::new())),
            Format::Ndjson => Encoder::Ndjson(json.build(Vec::new())),
        };
        Self { encoder, schema, rows: 0 }
    }

    pub(crate) fn print(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let text = match &mut self.encoder {
            Encoder::Table { page } => {
                let (mut text, mut taken) = (Vec::new(), 0);
                while taken < batch.num_rows() {
                    let room = PAGE_ROWS - (self.rows + taken) % PAGE_ROWS;
                    let length = room.min(batch.num_rows() - taken);
                    page.push(batch.slice(taken, length));
                    taken += length;
                    if length == room {
                        text.extend(table(&std::mem::take(page))?);
                    }
                }
                text
            }
            Encoder::Csv => csv_rows(batch, self.rows == 0)?,
            Encoder::Json(writer) => {
                writer.write(batch).map(|()| std::mem::take(writer.get_mut()))?
            }
            Encoder::Ndjson(writer) => {
                writer.write(batch).map(|()| std::mem::take(writer.get_mut()))?
            }
        };
        self.rows += batch.num_rows();
        write(&text)
    }

    /// Ends the result, and gives its number of rows.
    pub(crate) fn finish(self) -> Result<usize, Failure> {
        let empty = RecordBatch::new_empty(self.schema);
        let text = match self.encoder {
            Encoder::Table { .. } if self.rows == 0 => table(&[empty])?,
            Encoder::Table { page } if !page.is_empty() => table(&page)?,
            Encoder::Csv if self.rows == 0 => csv_rows(&empty, true)?,
            Encoder::Json(mut writer) => {
                writer.finish()?;
                [writer.into_inner(), b"\n".into()].concat()
            }
            _ => Vec::new(),
        };
        write(&text).map(|()| self.rows)
    }
}

fn write(text: &[u8]) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    Ok(stdout.write_all(text).and_then(|()| stdout.flush())?)
}

fn text_options() -> FormatOptions<'static> {
    FormatOptions::new().with_null("NULL").with_display_error(false)
}

fn table(page: &[RecordBatch]) -> Result<Vec<u8>, ArrowError> {
    Ok(format!("{}\n", pretty_format_batches_with_options(page, &text_options())?).into())
}

fn csv_rows(batch: &RecordBatch, header: bool) -> Result<Vec<u8>, ArrowError> {
    let names = batch.schema_ref().fields().iter().map(|field| field.name());
    let columns = batch.columns().iter().map(flatten).collect::<Result<Vec<_>, _>>()?;
    let mut writer = csv::WriterBuilder::new().with_header(header).build(Vec::new());
    writer.write(&RecordBatch::try_from_iter(names.zip(columns))?)?;
    Ok(writer.into_inner())
}

/// Arrow's CSV writer refuses nested values, so they become the text that a table would show.
fn flatten(column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    if !column.data_type().is_nested() {
        return Ok(Arc::clone(column));
    }
    let options = text_options();
    let formatter = ArrayFormatter::try_new(column, &options)?;
    let cell = |row| column.is_valid(row).then(|| formatter.value(row).try_to_string()).transpose();
    Ok(Arc::new((0..column.len()).map(cell).collect::<Result<StringArray, _>>()?))
}
