//! Query results as text, which any engine's can be compared with.

use anyhow::Result;
use lakeway::datafusion::arrow::array::RecordBatch;
use lakeway::datafusion::arrow::util::display::array_value_to_string;

pub(crate) type Rows = Vec<Vec<String>>;

/// Sorted, since rows that tie under `ORDER BY` come in any order.
pub(crate) fn sorted_rows(batches: &[RecordBatch]) -> Result<Rows> {
    let mut rows = Rows::new();
    for batch in batches {
        for row in 0..batch.num_rows() {
            let cells = batch.columns().iter().map(|column| array_value_to_string(column, row));
            rows.push(cells.collect::<Result<_, _>>()?);
        }
    }
    rows.sort();
    Ok(rows)
}
