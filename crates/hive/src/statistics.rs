//! The sizes and row counts that Hive and Spark keep in parameters, and `ANALYZE TABLE`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::common::ScalarValue;
use datafusion::execution::SessionState;
use datafusion::functions_aggregate::count::count_all;
use datafusion::prelude::{Expr, SessionContext, ident, lit};
use lakeway_core::{Error, PartitionValues, Result};
use lakeway_metastore::Parameters;

use crate::partition;
use crate::selection::{Selection, registered};
use crate::table::HiveTable;

const HIVE_KEYS: [&str; 6] = [
    "COLUMN_STATS_ACCURATE",
    "numFiles",
    "numFilesErasureCoded",
    "numRows",
    "rawDataSize",
    "totalSize",
];
const SPARK_PREFIX: &str = "spark.sql.statistics.";

pub(crate) fn is_statistic(key: &str) -> bool {
    HIVE_KEYS.contains(&key) || key.starts_with(SPARK_PREFIX)
}

/// Whether there were any to clear.
pub(crate) fn clear(parameters: &mut Parameters) -> bool {
    let before = parameters.len();
    parameters.retain(|key, _| !is_statistic(key));
    parameters.len() < before
}

/// Clears those of the table as a whole. It was loaded under its lock.
pub(crate) async fn forget(table: &HiveTable) -> Result<()> {
    let mut record = table.definition.record.clone();
    if clear(&mut record.parameters) {
        table.backend.metastore.alter_table(record, None).await?;
    }
    Ok(())
}

#[derive(Debug, Clone, Copy, Default)]
struct Size {
    files: u64,
    bytes: u64,
    rows: u64,
}

impl Size {
    /// Never marked accurate, so that Hive plans by them but does not answer from them.
    fn store(self, parameters: &mut Parameters, with_rows: bool) {
        let spark_key = |key| format!("{SPARK_PREFIX}{key}");
        let bytes = self.bytes.to_string();
        if parameters.get(&spark_key("totalSize")) != Some(&bytes) {
            clear(parameters);
        }
        parameters.insert("numFiles".into(), self.files.to_string());
        let rows = with_rows.then(|| ("numRows", self.rows.to_string()));
        for (key, value) in [("totalSize", bytes)].into_iter().chain(rows) {
            parameters.extend([(spark_key(key), value.clone()), (key.into(), value)]);
        }
    }
}

/// Measures the whole table, or each of the partitions that have these values.
pub(crate) async fn analyze(
    table: &HiveTable,
    given: &PartitionValues,
    session: Option<&SessionState>,
) -> Result<()> {
    let (name, metastore) = (&table.definition.name, &table.backend.metastore);
    let selection = Selection::new(&table.definition, given)?;
    let sizes = measure(table, &selection, !given.is_empty(), session).await?;
    let size = |values: &[String]| sizes.get(values).copied().unwrap_or_default();
    let store = async {
        if given.is_empty() {
            let mut record = metastore.get_table(name).await?;
            size(&[]).store(&mut record.parameters, session.is_some());
            return metastore.alter_table(record, None).await;
        }
        let chosen = registered(table).await?.into_iter().filter(|p| selection.matches(&p.values));
        let chosen: BTreeMap<_, _> = chosen.map(|p| (p.name, p.values)).collect();
        if chosen.is_empty() {
            return Err(selection.missing());
        }
        let mut partitions = table.partitions(chosen.keys().cloned()).await?;
        for (name, partition) in &mut partitions {
            size(&chosen[name]).store(&mut partition.parameters, session.is_some());
        }
        metastore.alter_partitions(name, partitions.into_values().collect()).await
    };
    table.backend.locked(name, store).await
}

/// By partition values, which are none unless `by_partition`.
async fn measure(
    table: &HiveTable,
    selection: &Selection,
    by_partition: bool,
    session: Option<&SessionState>,
) -> Result<HashMap<Vec<String>, Size>> {
    let filters = selection.filters(&table.definition)?;
    let mut sizes: HashMap<Vec<String>, Size> = HashMap::new();
    for file in table.files(&filters).await? {
        let values = file.constants.iter().filter(|_| by_partition);
        let values = values.map(|(_, value)| partition::text(value)).collect::<Result<_>>()?;
        let size = sizes.entry(values).or_default();
        size.files += 1;
        size.bytes += file.file.size;
    }
    let Some(session) = session else { return Ok(sizes) };

    let keys = table.definition.key_schema.fields().iter().filter(|_| by_partition);
    let keys: Vec<Expr> = keys.map(|key| ident(key.name())).collect();
    // So that timestamps come out as the partitions' names have them.
    let mut session = session.clone();
    session.config_mut().options_mut().execution.time_zone = None;
    let rows = SessionContext::new_with_state(session).read_table(Arc::new(table.clone()))?;
    let rows = rows.filter(filters.into_iter().fold(lit(true), Expr::and))?;
    for batch in rows.aggregate(keys, vec![count_all()])?.collect().await? {
        let (counts, keys) =
            batch.columns().split_last().ok_or_else(|| Error::failed("no count was made"))?;
        for (row, count) in counts.as_primitive::<Int64Type>().values().iter().enumerate() {
            let text = |key: &ArrayRef| partition::text(&ScalarValue::try_from_array(key, row)?);
            let values = keys.iter().map(text).collect::<Result<_>>()?;
            sizes.entry(values).or_default().rows = count.unsigned_abs();
        }
    }
    Ok(sizes)
}
