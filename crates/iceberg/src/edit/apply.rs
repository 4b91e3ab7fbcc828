//! Running a statement's changes, and committing them.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, new_null_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Schema};
use datafusion::error::{DataFusionError, Result as DataFusionResult};
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, execute_stream};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use iceberg::spec::{FormatVersion, ManifestContentType};
use itertools::Itertools;
use lakeway_core::{EditKind, Error, FILE_COLUMN, Result, ResultExt, io};
use lakeway_storage::Uncommitted;
use parking_lot::Mutex;
use roaring::RoaringTreemap;
use tokio::sync::{Barrier, OnceCell};

use super::Edit;
use super::removed::Removed;
use crate::commit::{Checks, NewSnapshot, Removal, pack};
use crate::deletes::{
    DeleteFile, DeleteIndex, DeletedPositions, deleted_positions, referenced_file, write_deletes,
};
use crate::manifest::{ContentFile, Detail, LiveFile, all_files, concurrently, manifest_list};
use crate::write::{self, Rewrite, Shape, lineage_fields, streams_as_plan};

/// Less than this is rewritten by one core, into one file.
const MIN_BYTES_PER_WRITER: u64 = 8 << 20;

type Batches = BoxStream<'static, DataFusionResult<RecordBatch>>;

struct Job {
    edit: Edit,
    deletes: Arc<DeleteIndex>,
    only_removes: bool,
    removed: Mutex<Removed>,
    /// Copying can start once every partition of the query has ended.
    query_ended: Barrier,
    rewrites: OnceCell<Mutex<Vec<Rewrite>>>,
}

pub(super) async fn run(edit: &Edit, session: &SessionState, changes: &LogicalPlan) -> Result<u64> {
    let (table, changes) = (&edit.table, session.optimize(changes)?);
    let only_removes = changes.schema().fields().len() == 2;
    let list = manifest_list(&table.state, table.snapshot()).await.context(|| edit.context())?;
    let deletes =
        list.iter().filter(|listed| listed.content == ManifestContentType::Deletes).collect();
    let deletes =
        all_files(&table.state, deletes, Detail::Scan).await.context(|| edit.context())?;
    let deletes = Arc::new(DeleteIndex::new(&table.state, &table.schema, deletes)?);
    let mut removed = Removed::default();
    if let Some(filters) = whole_condition(edit, &changes).filter(|_| only_removes) {
        removed.changes =
            drop_whole_files(edit, session, &filters, &deletes).await.context(|| edit.context())?;
    }

    let query = session.query_planner().create_physical_plan(&changes, session).await?;
    let writers =
        query.output_partitioning().partition_count().max(session.config().target_partitions());
    let job = Arc::new(Job {
        edit: edit.clone(),
        deletes,
        only_removes,
        removed: Mutex::new(removed),
        query_ended: Barrier::new(writers),
        rewrites: OnceCell::new(),
    });
    if only_removes && !edit.copies_on_write {
        let mut batches = execute_stream(query, session.task_ctx())?;
        while let Some(batch) = batches.try_next().await? {
            job.removed.lock().note(&batch, true)?;
        }
        io::run_to_end(Arc::clone(&job).commit(Vec::new())).await.context(|| edit.context())?;
    } else {
        let lineage = job.keeps_lineage();
        let (writing, reading) = (Arc::clone(&job), Arc::clone(&job));
        let shape = Shape { lineage, ..Shape::default() };
        let finish = move |files| Arc::clone(&writing).commit(files);
        let write = write::data_files(table.name.clone(), &table.state, shape, finish)
            .context(|| edit.context())?;
        let rows = move |index, context| Arc::clone(&reading).rows(&query, index, writers, context);
        Arc::new(write)
            .run(streams_as_plan(table, lineage, writers, rows)?, session.task_ctx())
            .await?;
    }
    Ok(job.removed.lock().changes)
}

/// The filters that alone decide which rows `plan` removes, if it only filters the edited table.
fn whole_condition(edit: &Edit, plan: &LogicalPlan) -> Option<Vec<Expr>> {
    let is_plain = |expr: &Expr| matches!(expr.clone().unalias(), Expr::Column(_));
    match plan {
        LogicalPlan::TableScan(scan) if scan.fetch.is_none() => {
            let is_target = scan.projected_schema.has_column_with_unqualified_name(FILE_COLUMN)
                && scan.source.schema() == edit.schema;
            is_target.then(|| scan.filters.clone())
        }
        LogicalPlan::Filter(filter) => {
            // A projection under it could give one column another's name.
            let is_direct = matches!(*filter.input, LogicalPlan::TableScan(_));
            let below = whole_condition(edit, &filter.input).filter(|_| is_direct)?;
            Some(
                split_conjunction(&filter.predicate)
                    .into_iter()
                    .cloned()
                    .chain(below)
                    .unique()
                    .collect(),
            )
        }
        LogicalPlan::Projection(projection) if projection.expr.iter().all(is_plain) => {
            whole_condition(edit, &projection.input)
        }
        LogicalPlan::SubqueryAlias(alias) => whole_condition(edit, &alias.input),
        _ => None,
    }
}

/// Notes the files in which every row passes `filters`, and returns how many rows they have.
async fn drop_whole_files(
    edit: &Edit,
    session: &SessionState,
    filters: &[Expr],
    deletes: &DeleteIndex,
) -> Result<u64> {
    let condition = edit.table.condition(session, filters)?;
    let selection = edit.table.select(&condition.may_hold).await?;
    let (mut read, mut rows) = (edit.read.lock(), 0);
    for run in selection.files.chunk_by(|a, b| Arc::ptr_eq(&a.manifest, &b.manifest)) {
        for row in condition.split(&edit.table.state, &run[0].manifest)?.0 {
            let file = run[0].manifest.file(row);
            if let Some(left) = deletes.exact_rows(&file)? {
                let index = read.index(&file);
                read.dropped.insert(index);
                rows += left;
            }
        }
    }
    Ok(rows)
}

impl Job {
    fn keeps_lineage(&self) -> bool {
        self.edit.copies_on_write && Rewrite::keeps_lineage(&self.edit.table)
    }

    /// What one writer writes: the new rows of one partition of the query, then its share of copying.
    fn rows(
        self: Arc<Self>,
        query: &Arc<dyn ExecutionPlan>,
        index: usize,
        writers: usize,
        context: Arc<TaskContext>,
    ) -> Batches {
        let has_partition = index < query.output_partitioning().partition_count();
        let changes = has_partition.then(|| query.execute(index, Arc::clone(&context)));
        let job = Arc::clone(&self);
        let new_rows = stream::iter(changes).try_flatten().try_filter_map(move |batch| {
            std::future::ready(job.new_rows(&batch).map_err(DataFusionError::from))
        });
        if !self.edit.copies_on_write {
            return new_rows.boxed();
        }
        let copied = async move {
            self.query_ended.wait().await;
            let rewrites = self.rewrites.get_or_try_init(|| async { self.deal(writers) }).await?;
            let own = std::mem::take(&mut rewrites.lock()[index]);
            Ok::<_, DataFusionError>(own.rows(
                self.edit.table.clone(),
                Arc::clone(&self.deletes),
                context,
            ))
        };
        new_rows.chain(stream::once(copied).try_flatten()).boxed()
    }

    fn new_rows(&self, changes: &RecordBatch) -> Result<Option<RecordBatch>> {
        self.removed.lock().note(changes, self.only_removes)?;
        if self.only_removes {
            return Ok(None);
        }
        let wanted = changes.column(2).as_boolean_opt();
        let wanted =
            wanted.ok_or_else(|| Error::failed("the changes do not say which rows to add"))?;
        let rows = filter_record_batch(
            &changes.project(&(3..changes.num_columns()).collect_vec())?,
            wanted,
        )?;
        let (mut fields, mut columns) = (rows.schema().fields().to_vec(), rows.columns().to_vec());
        if self.keeps_lineage() {
            fields.extend(lineage_fields().map(Arc::new));
            columns.resize(fields.len(), new_null_array(&DataType::Int64, rows.num_rows()));
        }
        Ok(Some(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?))
    }

    /// Each file that loses some rows, with their positions.
    fn changed_files(&self) -> Vec<(LiveFile, RoaringTreemap)> {
        let (read, removed) = (self.edit.read.lock(), self.removed.lock());
        removed
            .positions
            .iter()
            .map(|(&index, rows)| (read.files[index].clone(), rows.clone()))
            .collect()
    }

    fn deal(&self, writers: usize) -> Result<Mutex<Vec<Rewrite>>> {
        let mut files = Vec::new();
        for (file, positions) in self.changed_files() {
            if positions.len() != file.rows().cast_unsigned() {
                files.push((file.partition()?, (file, Some(positions))));
            }
        }
        let total: u64 = files.iter().map(|(_, (file, _))| file.size()).sum();
        let share = total.div_ceil(writers as u64).max(MIN_BYTES_PER_WRITER);
        let partitions = files.into_iter().into_group_map().into_values();
        let bins = partitions.flat_map(|files| pack(files, share, |(file, _)| file.size()));
        Ok(Mutex::new(Rewrite::deal(bins.map(|files| Rewrite { files }).collect(), writers)))
    }

    async fn commit(self: Arc<Self>, mut added: Vec<ContentFile>) -> Result<()> {
        let (edit, changed) = (&self.edit, self.changed_files());
        let (mut gone, filters): (Vec<LiveFile>, _) = {
            let read = edit.read.lock();
            (
                read.dropped.iter().map(|&index| read.files[index].clone()).collect(),
                read.filters.clone(),
            )
        };
        let touched: Vec<_> =
            gone.iter().chain(changed.iter().map(|(file, _)| file)).cloned().collect();
        if touched.is_empty() && added.is_empty() {
            return Ok(());
        }
        let written = Uncommitted::new(Arc::clone(&edit.table.state.storage));
        if edit.copies_on_write {
            gone.clone_from(&touched);
        } else {
            let merges = changed
                .into_iter()
                .map(|(data, positions)| self.with_earlier(data, positions))
                .collect();
            let mut partial = Vec::new();
            for (deleted, earlier) in concurrently(merges).await? {
                if deleted.positions.len() == deleted.data.rows().cast_unsigned() {
                    gone.push(deleted.data);
                } else {
                    gone.extend(earlier.into_iter().filter(|file| referenced_file(file).is_some()));
                    partial.push(deleted);
                }
            }
            added.extend(write_deletes(&edit.table.state, partial, &written).await?);
        }
        // Two deletes of one file's rows can both stand, unless the file may have only one vector.
        let only_notes = edit.kind == EditKind::Delete && !edit.copies_on_write;
        let has_vectors = edit.table.state.metadata.format_version() >= FormatVersion::V3;
        let checks = Checks {
            touched,
            position_deletes: !only_notes || has_vectors,
            equality_deletes: !only_notes,
            new_rows: if edit.is_serializable { filters } else { Vec::new() },
        };
        let removal = if gone.is_empty() { Removal::Nothing } else { Removal::Files(gone) };
        written
            .settle(edit.target.commit(NewSnapshot {
                added,
                removal,
                checks,
                ..NewSnapshot::default()
            }))
            .await
    }

    /// All positions that are deleted from `data` now, and the files that held the earlier ones.
    async fn with_earlier(
        &self,
        data: LiveFile,
        positions: RoaringTreemap,
    ) -> Result<(DeletedPositions, Vec<LiveFile>)> {
        let earlier = self.deletes.position_files(&data)?;
        let files = DeleteFile::all(&earlier)?;
        let before = deleted_positions(&self.edit.table.state.storage, &files, data.path()).await?;
        Ok((DeletedPositions { data, positions: positions | before }, earlier))
    }
}
