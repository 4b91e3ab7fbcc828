//! Rows as the text that Spark's `CAST(x AS STRING)` gives, so that the two can be compared.

use lakeway::datafusion::arrow::array::{Array, AsArray, RecordBatch};
use lakeway::datafusion::arrow::datatypes::DataType;
use lakeway::datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};

/// Each value of each row; NULL is `NULL`.
pub fn cells(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let row = |batch: &RecordBatch, row| {
        let cell = |column| text(column, row).unwrap_or_else(|| "NULL".into());
        batch.columns().iter().map(|column| cell(column.as_ref())).collect()
    };
    batches.iter().flat_map(|batch| (0..batch.num_rows()).map(|at| row(batch, at))).collect()
}

/// A line for each row, with `|` between its values, in sorted order.
pub fn lines(rows: Vec<Vec<String>>) -> Vec<String> {
    let mut lines: Vec<String> = rows.into_iter().map(|row| row.join("|")).collect();
    lines.sort();
    lines
}

fn text(values: &dyn Array, row: usize) -> Option<String> {
    if values.logical_nulls().is_some_and(|nulls| nulls.is_null(row)) {
        return None;
    }
    let inner = |values: &dyn Array, row| text(values, row).unwrap_or_else(|| "null".into());
    let joined = |items: &mut dyn Iterator<Item = String>| items.collect::<Vec<_>>().join(", ");
    let plain = || {
        let format = Some("%Y-%m-%d %H:%M:%S%.f");
        let options =
            FormatOptions::new().with_timestamp_format(format).with_timestamp_tz_format(format);
        ArrayFormatter::try_new(values, &options).unwrap().value(row).to_string()
    };
    Some(match values.data_type() {
        DataType::List(_) => {
            let items = values.as_list::<i32>().value(row);
            format!("[{}]", joined(&mut (0..items.len()).map(|at| inner(&items, at))))
        }
        DataType::Struct(_) => {
            let fields = values.as_struct().columns();
            format!("{{{}}}", joined(&mut fields.iter().map(|field| inner(field, row))))
        }
        DataType::Map(..) => {
            let entries = values.as_map().value(row);
            let pair = |at| {
                format!("{} -> {}", inner(entries.column(0), at), inner(entries.column(1), at))
            };
            format!("{{{}}}", joined(&mut (0..entries.len()).map(pair)))
        }
        DataType::Binary => String::from_utf8_lossy(values.as_binary::<i32>().value(row)).into(),
        DataType::BinaryView => String::from_utf8_lossy(values.as_binary_view().value(row)).into(),
        DataType::Float32 | DataType::Float64 => plain().replace("inf", "Infinity"),
        DataType::Timestamp(..) if plain().contains('.') => plain().trim_end_matches('0').into(),
        _ => plain(),
    })
}
