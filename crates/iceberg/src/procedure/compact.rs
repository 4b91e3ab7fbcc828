//! `rewrite_data_files`.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use arrow::array::RecordBatch;
use datafusion::common::DFSchema;
use datafusion::execution::SessionState;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use iceberg::spec::{MAIN_BRANCH, Snapshot, SortOrder};
use itertools::Itertools;
use lakeway_core::{Error, Properties, Result, SortField};
use parking_lot::Mutex;

use super::numbers;
use crate::commit::{Checks, Committer, NewSnapshot, Removal, pack};
use crate::definition::sort_order;
use crate::deletes::referenced_file;
use crate::manifest::{ContentFile, LiveFile};
use crate::scan::{Pruner, Selection, TableScan};
use crate::write::{self, Rewrite, Shape, streams_as_plan, target_file_size};

const OPTIONS: [&str; 8] = [
    "target-file-size-bytes",
    "min-file-size-bytes",
    "max-file-size-bytes",
    "min-input-files",
    "rewrite-all",
    "delete-file-threshold",
    "delete-ratio-threshold",
    // Only tunes Spark's parallelism.
    "max-concurrent-file-group-rewrites",
];

pub(super) struct Compaction {
    pub(super) strategy: Option<String>,
    pub(super) sort_order: Vec<SortField>,
    pub(super) options: BTreeMap<String, String>,
    pub(super) filter: Option<String>,
}

impl Compaction {
    pub(super) async fn run(
        self,
        committer: Committer,
        session: &SessionState,
    ) -> Result<RecordBatch> {
        let options: Properties = self.options.clone().into_iter().collect();
        options.check_keys(&OPTIONS)?;
        let target = committer.main(committer.backend.load(&committer.name).await?);
        let table =
            TableScan::of_branch(committer.name.to_string(), target.state.clone(), MAIN_BRANCH)?;
        let order = self.order(&table)?;
        let file_size = options.parse("target-file-size-bytes")?.map(NonZero::get);
        let file_size = file_size.map_or_else(|| target_file_size(&table.state), Ok)?;
        let selection = table.select(&self.pruner(&table, session)?).await?;
        let groups = choose(&table, &selection, &options, file_size)?;

        let files: Vec<LiveFile> = groups.concat();
        let (count, bytes) = (files.len() as i64, files.iter().map(LiveFile::size).sum::<u64>());
        let mut own_deletes = 0;
        for file in &files {
            let deletes = selection.deletes.position_files(file)?;
            own_deletes +=
                deletes.iter().filter(|deletes| referenced_file(deletes).is_some()).count();
        }
        let added_count = Arc::new(AtomicI64::new(0));
        if !files.is_empty() {
            let (counted, compacts) =
                (Arc::clone(&added_count), table.snapshot().map(Snapshot::sequence_number));
            let finish = move |added: Vec<ContentFile>| {
                counted.store(added.len() as i64, Ordering::Relaxed);
                let checks =
                    Checks { touched: files.clone(), position_deletes: true, ..Checks::default() };
                let removal = Removal::Files(files.clone());
                let (target, snapshot) = (
                    target.clone(),
                    NewSnapshot { added, removal, checks, compacts, prelude: Vec::new() },
                );
                async move { target.commit(snapshot).await }
            };
            let lineage = Rewrite::keeps_lineage(&table);
            let shape = Shape { lineage, order, file_size: Some(file_size) };
            let write = write::data_files(table.name.clone(), &table.state, shape, finish)?;

            let writers = session.config().target_partitions();
            let bins = groups.into_iter().flat_map(|files| pack(files, file_size, LiveFile::size));
            let bins = bins.map(|files| Rewrite {
                files: files.into_iter().map(|file| (file, None)).collect(),
            });
            let (shares, source) =
                (Mutex::new(Rewrite::deal(bins.collect(), writers)), table.clone());
            let rows = move |index: usize, context| {
                std::mem::take(&mut shares.lock()[index]).rows(
                    source.clone(),
                    Arc::clone(&selection.deletes),
                    context,
                )
            };
            Arc::new(write)
                .run(streams_as_plan(&table, lineage, writers, rows)?, session.task_ctx())
                .await?;
        }
        numbers([
            ("rewritten_data_files_count", Some(count)),
            ("added_data_files_count", Some(added_count.load(Ordering::Relaxed))),
            ("rewritten_bytes_count", Some(bytes.cast_signed())),
            ("failed_data_files_count", Some(0)),
            ("removed_delete_files_count", Some(own_deletes as i64)),
        ])
    }

    /// The order of the new files, if it is not the table's.
    fn order(&self, table: &TableScan) -> Result<Option<SortOrder>> {
        let strategy = self.strategy.as_deref().map(str::to_ascii_lowercase);
        match (strategy.as_deref(), self.sort_order.is_empty()) {
            (Some("sort"), true) if table.state.metadata.default_sort_order().is_unsorted() => {
                Err(Error::invalid(
                    "the strategy `sort` needs a `sort_order`, since the table has none",
                ))
            }
            (None | Some("sort" | "binpack"), true) => Ok(None),
            (None | Some("sort"), false) => sort_order(&table.schema, &self.sort_order).map(Some),
            (Some("binpack"), false) => {
                Err(Error::invalid("the strategy `binpack` takes no `sort_order`"))
            }
            (Some(other), _) => {
                Err(Error::invalid(format!("the strategy is `{other}`; use binpack or sort")))
            }
        }
    }

    fn pruner(&self, table: &TableScan, session: &SessionState) -> Result<Pruner> {
        let Some(sql) = &self.filter else { return table.pruner(session, &[]) };
        let schema = Arc::new(DFSchema::try_from(Arc::clone(&table.arrow_schema))?);
        let simplifier = ExprSimplifier::new(
            SimplifyContext::builder().with_schema(Arc::clone(&schema)).with_current_time().build(),
        );
        let filter = simplifier.coerce(session.create_logical_expr(sql, &schema)?, &schema)?;
        table.pruner(session, &split_conjunction_owned(simplifier.simplify(filter)?))
    }
}

/// The files worth rewriting, by partition, under the rules of Java's bin-pack planner. Those of
/// earlier specs are one group.
fn choose(
    table: &TableScan,
    selection: &Selection,
    options: &Properties,
    target: u64,
) -> Result<Vec<Vec<LiveFile>>> {
    let min_size = options.parse("min-file-size-bytes")?.unwrap_or(target / 4 * 3);
    let max_size = options.parse("max-file-size-bytes")?.unwrap_or((target / 5).saturating_mul(9));
    let min_files = options.parse("min-input-files")?.unwrap_or(5);
    let max_deletes = options.parse("delete-file-threshold")?.unwrap_or(usize::MAX);
    let max_ratio = options.parse("delete-ratio-threshold")?.unwrap_or(0.3);
    let takes_all = options.parse("rewrite-all")?.unwrap_or(false);

    let mut candidates = Vec::new();
    for file in &selection.files {
        let positions = selection.deletes.position_files(file)?;
        let deleted: i64 =
            positions.iter().filter(|d| referenced_file(d).is_some()).map(LiveFile::rows).sum();
        let is_urgent = takes_all
            || file.size() > max_size
            || positions.len() + selection.deletes.equality_files(file)? >= max_deletes
            || (deleted > 0 && deleted as f64 >= max_ratio * file.rows() as f64);
        if is_urgent || file.size() < min_size {
            let partition = Some(file.partition()?);
            let current =
                partition.filter(|p| p.spec_id == table.state.metadata.default_partition_spec_id());
            candidates.push((current, (file.clone(), is_urgent)));
        }
    }
    let is_worth_it = |group: &Vec<(LiveFile, bool)>| {
        let size: u64 = group.iter().map(|(file, _)| file.size()).sum();
        group.iter().any(|(_, is_urgent)| *is_urgent)
            || (group.len() > 1 && (group.len() >= min_files || size > target))
    };
    let groups = candidates.into_iter().into_group_map().into_values().filter(is_worth_it);
    // Oldest first, so that rows that arrived together stay together.
    Ok(groups
        .map(|group| {
            group.into_iter().map(|(file, _)| file).sorted_by_key(LiveFile::sequence).collect()
        })
        .collect())
}
