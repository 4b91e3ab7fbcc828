//! Decoders of ORC, Avro and text, straight into Arrow arrays.
//!
//! None of them trusts a length that a file states: memory grows only as real data arrives.

pub(crate) mod avro;
mod block;
mod column;
mod cursor;
mod input;
mod lzo;
pub(crate) mod orc;
pub(crate) mod text;

use async_trait::async_trait;
use datafusion::arrow::array::ArrayRef;
use lakeway_core::Result;

pub(crate) use self::input::Source;

/// A batch of row-by-row formats is cut once it has come from this many bytes.
const MAX_BATCH_BYTES: usize = 16 << 20;

/// Consecutive rows of a file, in the columns that were asked for.
pub(crate) struct Rows {
    pub(crate) columns: Vec<ArrayRef>,
    pub(crate) count: usize,
    /// The position of the first. Avro and text count from the start of their byte range.
    pub(crate) first: u64,
}

#[async_trait]
pub(crate) trait Decoder: Send {
    /// Up to `limit` more rows.
    async fn next(&mut self, limit: usize) -> Result<Option<Rows>>;
}
