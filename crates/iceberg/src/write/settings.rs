//! What a table's properties ask of new data files.

use std::num::NonZero;

use lakeway_core::{Error, Result};
use lakeway_formats::{Encoding, ParquetSettings};

use crate::state::TableState;

const DEFAULT_FILE_BYTES: u64 = 512 << 20;
const DEFAULT_ROW_GROUP_BYTES: usize = 128 << 20;
const BLOOM_FILTER: &str = "write.parquet.bloom-filter-enabled.column.";

pub(crate) fn target_file_size(state: &TableState) -> Result<u64> {
    Ok(state.property("write.target-file-size-bytes")?.map_or(DEFAULT_FILE_BYTES, NonZero::get))
}

pub(super) fn encoding(state: &TableState) -> Result<Encoding> {
    if state.text("encryption.key-id").is_some() {
        return Err(Error::unsupported("encrypted tables are not supported"));
    }
    if let Some(format) = state.text("write.format.default")
        && !format.eq_ignore_ascii_case("parquet")
    {
        return Err(Error::unsupported(format!(
            "`write.format.default` is `{format}`, and only Parquet can be written; a table may mix \
             formats, so set it to `parquet`"
        )));
    }
    let size = |key| Ok::<_, Error>(state.property(key)?.map(NonZero::<usize>::get));
    let codec = state.text("write.parquet.compression-codec").unwrap_or("zstd");
    let level = state.property("write.parquet.compression-level")?;
    let row_group = size("write.parquet.row-group-size-bytes")?.unwrap_or(DEFAULT_ROW_GROUP_BYTES);
    let mut settings = ParquetSettings {
        row_group_bytes: Some(row_group),
        page_bytes: size("write.parquet.page-size-bytes")?,
        page_rows: size("write.parquet.page-row-limit")?,
        dictionary_bytes: size("write.parquet.dict-size-bytes")?,
        ..ParquetSettings::new(codec, level)?
    };
    for key in state.metadata.properties().keys() {
        if let Some(column) = key.strip_prefix(BLOOM_FILTER)
            && state.property(key)? == Some(true)
        {
            settings.bloom_filters.push(column.to_owned());
        }
    }
    Ok(Encoding::Parquet(settings))
}
