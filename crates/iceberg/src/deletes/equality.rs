//! Equality deletes, as one hash lookup for each row however many delete files there are.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Field, Schema as ArrowSchema};
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::HashMap;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{NestedField, NestedFieldRef, Schema, StructType, Type};
use lakeway_core::{Error, Result, portable};
use lakeway_formats::{FieldMatch, Scan};
use lakeway_storage::Storage;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::DeleteFile;
use crate::manifest::{CONCURRENT_READS, LiveFile};
use crate::scan::{add_column, read_files};
use crate::schema::{Ids, arrow_schema, field_at, field_matches, locate};
use crate::state::TableState;

/// The delete files of one partition that compare the same fields.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct KeyGroup {
    /// A column for each field: itself, or structs with nothing else in them down to it.
    #[serde(with = "portable")]
    columns: ArrowSchema,
    matches: Vec<FieldMatch>,
    depths: Vec<usize>,
    /// Oldest first.
    files: Vec<DeleteFile>,
    #[serde(skip)]
    keys: OnceCell<Arc<Keys>>,
}

impl KeyGroup {
    pub(super) fn new(
        state: &TableState,
        schema: &Schema,
        ids: &[i64],
        mut files: Vec<LiveFile>,
    ) -> Result<Self> {
        if ids.is_empty() {
            return Err(Error::corrupt("an equality delete file names no column"));
        }
        let (mut fields, mut matches, mut depths) = (Vec::new(), Vec::new(), Vec::new());
        for &id in ids {
            let (column, depth) = key_column(state, schema, id as i32)?;
            let only =
                Schema::builder().with_fields([column]).build().map_err(crate::error::corrupt)?;
            fields.push(arrow_schema(&only, Ids::Omit)?.field(0).clone().with_nullable(true));
            matches.extend(field_matches(state, &only)?);
            depths.push(depth);
        }
        files.sort_by_key(LiveFile::sequence);
        Ok(Self {
            columns: ArrowSchema::new(fields),
            matches,
            depths,
            files: DeleteFile::all(&files)?,
            keys: OnceCell::new(),
        })
    }

    /// How many of its files apply to data with this sequence number.
    pub(super) fn newer_than(&self, sequence: i64) -> usize {
        self.files.len() - self.files.partition_point(|file| file.sequence <= sequence)
    }

    /// Where its columns are in `scan`, to which those that are missing are added.
    pub(super) fn columns_in(&self, scan: &mut Scan) -> Vec<usize> {
        let place = |(field, matcher): (&Arc<Field>, &FieldMatch)| {
            let found = scan.schema.index_of(field.name());
            found.unwrap_or_else(|_| add_column(scan, field.as_ref().clone(), matcher.clone()))
        };
        self.columns.fields().iter().zip(&self.matches).map(place).collect()
    }

    pub(super) async fn load(&self, storage: &Arc<Storage>) -> Result<Arc<Keys>> {
        self.keys.get_or_try_init(|| self.read(storage)).await.cloned()
    }

    async fn read(&self, storage: &Arc<Storage>) -> Result<Arc<Keys>> {
        let empty = RecordBatch::new_empty(Arc::new(self.columns.clone()));
        let types = leaves(empty.columns(), &self.depths)?;
        let types = types.iter().map(|leaf| SortField::new(leaf.data_type().clone())).collect();
        let converter = RowConverter::new(types)?;
        let mut keys = Keys { converter, depths: self.depths.clone(), newest: HashMap::default() };
        let reads: Vec<_> = self.files.iter().map(|file| self.read_file(storage, file)).collect();
        let mut reads = stream::iter(reads).buffered(CONCURRENT_READS);
        while let Some((sequence, batches)) = reads.try_next().await? {
            for batch in batches {
                let rows = keys.rows(batch.columns())?;
                keys.newest.extend(rows.iter().map(|row| (row.data().into(), sequence)));
            }
        }
        Ok(Arc::new(keys))
    }

    async fn read_file(
        &self,
        storage: &Arc<Storage>,
        file: &DeleteFile,
    ) -> Result<(i64, Vec<RecordBatch>)> {
        let (columns, matches) = (self.columns.clone(), self.matches.clone());
        let batches = read_files(storage, columns, matches, vec![file.scan_file()?])?;
        Ok((file.sequence, batches.try_collect().await?))
    }
}

/// The column that holds a compared field, and how deep the field lies. It may have been dropped
/// since, and then gets a name that no column has.
fn key_column(state: &TableState, schema: &Schema, id: i32) -> Result<(NestedFieldRef, usize)> {
    if let Some(column) = schema.as_struct().field_by_id(id) {
        return Ok((Arc::clone(column), 0));
    }
    let lost =
        || Error::corrupt(format!("equality deletes compare field {id}, which no schema has"));
    let fields = state.schema_with(id).ok_or_else(lost)?.0.as_struct().fields();
    let (path, _) = locate(fields, id).ok_or_else(lost)?;
    let column = NestedField { name: format!("__lakeway_key_{id}"), ..only_path(fields, &path) };
    Ok((Arc::new(column), path.len() - 1))
}

fn only_path(fields: &[NestedFieldRef], path: &[usize]) -> NestedField {
    let mut field = NestedField { required: false, ..fields[path[0]].as_ref().clone() };
    if let Type::Struct(inner) = &*field.field_type
        && path.len() > 1
    {
        let child = only_path(inner.fields(), &path[1..]);
        *field.field_type = Type::Struct(StructType::new(vec![Arc::new(child)]));
    }
    field
}

fn leaves(columns: &[ArrayRef], depths: &[usize]) -> Result<Vec<ArrayRef>> {
    columns.iter().zip(depths).map(|(column, &depth)| field_at(column, &vec![0; depth])).collect()
}

/// Each deleted key, with the sequence number of its last delete. NULL equals NULL.
#[derive(Debug)]
pub(super) struct Keys {
    converter: RowConverter,
    depths: Vec<usize>,
    newest: HashMap<Box<[u8]>, i64>,
}

impl Keys {
    pub(super) fn width(&self) -> usize {
        self.depths.len()
    }

    /// Which rows of a data file with this sequence number remain.
    pub(super) fn survivors(&self, columns: &[ArrayRef], sequence: i64) -> Result<BooleanBuffer> {
        let rows = self.rows(columns)?;
        let remains = |row| self.newest.get(rows.row(row).data()).is_none_or(|&at| at <= sequence);
        Ok(BooleanBuffer::collect_bool(rows.num_rows(), remains))
    }

    fn rows(&self, columns: &[ArrayRef]) -> Result<Rows> {
        Ok(self.converter.convert_columns(&leaves(columns, &self.depths)?)?)
    }
}
