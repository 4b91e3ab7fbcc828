//! Writing data files as the table's properties say, and describing them for a manifest.

mod metrics;
mod partitioner;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::parquet::file::properties::WriterProperties;
use iceberg::spec::DataFile;
use lakeway_core::{Error, Result};
use lakeway_formats::{Commit, Layout, Write, WrittenFile, parse_compression};

use self::metrics::MetricsModes;
use self::partitioner::SpecPartitioner;
use crate::commit::{self, Committer};
use crate::schema::{Ids, arrow_schema};
use crate::state::TableState;

const DEFAULT_FILE_BYTES: u64 = 512 << 20;
const DEFAULT_ROW_GROUP_BYTES: usize = 128 << 20;

/// A write that adds its rows to the table, and creates the table if `state` is of a staged one.
pub(crate) fn append(committer: &Committer, state: &TableState) -> Result<Write> {
    let modes = MetricsModes::new(state)?;
    Ok(Write {
        table: committer.name.to_string(),
        storage: Arc::clone(&state.storage),
        layout: layout(state)?,
        commit: Arc::new(Append { committer: committer.clone(), state: state.clone(), modes }),
    })
}

fn layout(state: &TableState) -> Result<Layout> {
    if state.text("encryption.key-id").is_some() {
        return Err(Error::unsupported("encrypted tables are not supported"));
    }
    if let Some(format) = state.text("write.format.default")
        && !format.eq_ignore_ascii_case("parquet")
    {
        return Err(Error::unsupported(format!(
            "`write.format.default` is `{format}`, and only Parquet can be written"
        )));
    }
    let schema = arrow_schema(state.metadata.current_schema(), Ids::Keep)?;
    Ok(Layout {
        stored_columns: (0..schema.fields().len()).collect(),
        schema: Arc::new(schema),
        partitioner: Arc::new(SpecPartitioner::new(state)?),
        encoding: lakeway_formats::Encoding::Parquet(Box::new(writer_properties(state)?)),
        target_file_size: state
            .property("write.target-file-size-bytes")?
            .unwrap_or(DEFAULT_FILE_BYTES),
    })
}

fn writer_properties(state: &TableState) -> Result<WriterProperties> {
    let size = |key| Ok::<_, Error>(state.property(key)?.map(std::num::NonZero::<usize>::get));
    let codec = state.text("write.parquet.compression-codec").unwrap_or("zstd");
    let level = state.property("write.parquet.compression-level")?;
    let row_group = size("write.parquet.row-group-size-bytes")?.unwrap_or(DEFAULT_ROW_GROUP_BYTES);
    let mut builder = WriterProperties::builder()
        .set_compression(parse_compression(codec, level)?)
        .set_max_row_group_bytes(Some(row_group));
    if let Some(bytes) = size("write.parquet.page-size-bytes")? {
        builder = builder.set_data_page_size_limit(bytes);
    }
    if let Some(rows) = size("write.parquet.page-row-limit")? {
        builder = builder.set_data_page_row_count_limit(rows);
    }
    if let Some(bytes) = size("write.parquet.dict-size-bytes")? {
        builder = builder.set_dictionary_page_size_limit(bytes);
    }
    Ok(builder.build())
}

#[derive(Debug)]
struct Append {
    committer: Committer,
    /// What the files were written for.
    state: TableState,
    modes: MetricsModes,
}

#[async_trait]
impl Commit for Append {
    async fn commit(&self, files: Vec<WrittenFile>) -> Result<()> {
        let files = files.iter().map(|file| self.modes.data_file(&self.state, file));
        let files = files.collect::<Result<Vec<DataFile>>>()?;
        commit::append(&self.committer, &self.state, files).await
    }
}
