//! From a table's files to a scan of them.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{Field, Schema};
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;
use iceberg::spec::Transform;
use lakeway_core::Result;
use lakeway_formats::{FieldMatch, Scan, ScanFile};
use lakeway_storage::Storage;
use roaring::RoaringTreemap;

use super::TableScan;
use crate::deletes::DeleteIndex;
use crate::manifest::LiveFile;
use crate::schema::field_matches;

/// For reading and filtering that no user's settings bear on. It reads files one after another.
pub(crate) fn bare_session() -> &'static SessionState {
    static SESSION: LazyLock<SessionState> = LazyLock::new(|| {
        SessionStateBuilder::new()
            .with_config(SessionConfig::new().with_target_partitions(1))
            .build()
    });
    &SESSION
}

fn empty_scan(
    table: &str,
    storage: &Arc<Storage>,
    schema: Arc<Schema>,
    matches: Vec<FieldMatch>,
) -> Scan {
    Scan {
        table: table.to_owned(),
        storage: Arc::clone(storage),
        statistics: Statistics::new_unknown(&schema),
        schema,
        matches,
        files: Vec::new(),
        counts: Vec::new(),
    }
}

/// These columns of files that are not scanned as a table, such as delete files.
pub(crate) fn read_files(
    storage: &Arc<Storage>,
    schema: Schema,
    matches: Vec<FieldMatch>,
    files: Vec<ScanFile>,
) -> Result<SendableRecordBatchStream> {
    let scan = Scan { files, ..empty_scan("", storage, Arc::new(schema), matches) };
    Ok(scan.plan(bare_session(), None, None)?.execute(0, bare_session().task_ctx())?)
}

/// Adds a column that the table does not show, and returns its position.
pub(crate) fn add_column(scan: &mut Scan, field: Field, matcher: FieldMatch) -> usize {
    let fields = scan.schema.fields().iter().cloned().chain([Arc::new(field)]);
    scan.schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    scan.matches.push(matcher);
    scan.statistics.column_statistics.push(ColumnStatistics::new_unknown());
    scan.matches.len() - 1
}

impl TableScan {
    /// A scan of `files`, in that order, less their deleted rows and the positions given with them.
    /// Other columns may follow the table's.
    pub(crate) fn scan_of<'a>(
        &self,
        files: impl IntoIterator<Item = (&'a LiveFile, Option<&'a RoaringTreemap>)>,
        deletes: &DeleteIndex,
    ) -> Result<Scan> {
        let matches = field_matches(&self.state, &self.schema)?;
        let schema = Arc::clone(&self.arrow_schema);
        let mut scan = empty_scan(&self.name, &self.state.storage, schema, matches);
        for (file, also) in files {
            let deletes = deletes.for_scan(&mut scan, file, also)?;
            scan.files.push(ScanFile {
                deletes,
                constants: self.constants(file)?,
                ..file.scan_file()?
            });
        }
        Ok(scan)
    }

    /// The columns whose value is the partition's own. A file that came from Hive does not hold them.
    fn constants(&self, file: &LiveFile) -> Result<Vec<(usize, ScalarValue)>> {
        let spec = self.state.spec(file.manifest.listed.partition_spec_id)?;
        let mut constants = Vec::new();
        for (field, values) in spec.fields().iter().zip(&file.manifest.partition) {
            let mut columns = self.schema.as_struct().fields().iter();
            if field.transform == Transform::Identity
                && let Some(column) = columns.position(|column| column.id == field.source_id)
            {
                let value = ScalarValue::try_from_array(values, file.row)?;
                constants
                    .push((column, value.cast_to(self.arrow_schema.field(column).data_type())?));
            }
        }
        Ok(constants)
    }
}
