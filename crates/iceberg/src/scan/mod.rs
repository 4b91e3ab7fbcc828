//! Planning a scan: from a snapshot and filters to the files that can hold matching rows.

mod metrics;
mod partitions;
mod statistics;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::conjunction_opt;
use datafusion::physical_optimizer::pruning::{
    PruningPredicate, PruningPredicateBuilder, PruningStatistics,
};
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{ManifestContentType, ManifestFile, Schema, Snapshot};
use lakeway_core::{Error, Result};
use lakeway_formats::{Scan, ScanFile};
use lakeway_storage::Location;

use self::metrics::FileMetrics;
use self::partitions::{PartitionColumns, PartitionRanges};
use crate::manifest::{CONCURRENT_READS, Manifest, has_live_files, manifest_list};
use crate::schema::field_matches;
use crate::state::{TableState, immutable};

/// A longer `IN` list is too slow to test against every file's bounds.
const MAX_IN_LIST: usize = 200;

/// A table's rows as of one snapshot, under one schema.
pub(crate) struct TableScan<'a> {
    pub(crate) name: String,
    pub(crate) state: &'a TableState,
    pub(crate) snapshot: Option<&'a Snapshot>,
    pub(crate) schema: &'a Schema,
    pub(crate) arrow_schema: &'a SchemaRef,
}

/// The files of one manifest that are left after pruning.
struct Selection {
    manifest: Arc<Manifest>,
    partitioning: Arc<PartitionColumns>,
    rows: Vec<usize>,
}

impl TableScan<'_> {
    pub(crate) async fn plan(
        self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
    ) -> Result<Scan> {
        let pruner = Pruner::new(session, self.arrow_schema, filters)?;
        let reads: Vec<_> = (self.manifests(&pruner).await?.into_iter())
            .map(|(listed, partitioning)| self.select(listed, partitioning, &pruner))
            .collect();
        let selections: Vec<Selection> =
            stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await?;

        let mut files = Vec::new();
        for selection in &selections {
            selection.add_files(&mut files)?;
        }
        let statistics = statistics::describe(&self, &selections, projection, &mut files)?;
        Ok(Scan {
            storage: Arc::clone(&self.state.storage),
            schema: Arc::clone(self.arrow_schema),
            matches: field_matches(self.state, self.schema)?,
            table: self.name,
            files,
            statistics,
            counts: Vec::new(),
        })
    }

    /// The manifests whose partitions can match.
    async fn manifests(
        &self,
        pruner: &Pruner,
    ) -> Result<Vec<(ManifestFile, Arc<PartitionColumns>)>> {
        let Some(snapshot) = self.snapshot else { return Ok(Vec::new()) };
        let list = manifest_list(self.state, snapshot).await?;
        let mut by_spec: HashMap<i32, Vec<&ManifestFile>> = HashMap::new();
        for listed in list.iter().filter(|listed| has_live_files(listed)) {
            if listed.content == ManifestContentType::Deletes {
                return Err(Error::unsupported("it has delete files, which cannot be applied yet"));
            }
            by_spec.entry(listed.partition_spec_id).or_default().push(listed);
        }
        let mut kept = Vec::new();
        for (spec_id, manifests) in by_spec {
            let partitioning = Arc::new(PartitionColumns::new(self.state, spec_id, self.schema)?);
            let ranges = || PartitionRanges::of_manifests(&partitioning, &manifests);
            for listed in pruner.keep(manifests.clone(), ranges)? {
                kept.push((listed.clone(), Arc::clone(&partitioning)));
            }
        }
        Ok(kept)
    }

    async fn select(
        &self,
        listed: ManifestFile,
        partitioning: Arc<PartitionColumns>,
        pruner: &Pruner,
    ) -> Result<Selection> {
        let manifest = Manifest::read(&self.state.storage, &listed).await?;
        let mut rows = (0..manifest.len()).collect();
        if !partitioning.is_empty() {
            rows = pruner.keep(rows, || PartitionRanges::of_files(&partitioning, &manifest))?;
        }
        let metrics = FileMetrics { manifest: &manifest, schema: self.schema, rows: &rows };
        let rows = pruner.keep(rows.clone(), || Ok(metrics))?;
        Ok(Selection { manifest, partitioning, rows })
    }
}

impl Selection {
    fn add_files(&self, files: &mut Vec<ScanFile>) -> Result<()> {
        let manifest = &self.manifest;
        let identities = self.partitioning.identities(manifest)?;
        for &row in &self.rows {
            let (path, format) = (manifest.paths.value(row), manifest.formats.value(row));
            if !format.eq_ignore_ascii_case("parquet") {
                return Err(Error::unsupported(format!(
                    "{path}: {format} files cannot be read yet"
                )));
            }
            let constants = (identities.iter())
                .map(|(column, values)| Ok((*column, ScalarValue::try_from_array(values, row)?)));
            files.push(ScanFile {
                file: immutable(Location::parse(path)?, manifest.sizes.value(row).unsigned_abs()),
                constants: constants.collect::<Result<_>>()?,
                statistics: None,
                deletes: None,
                format: lakeway_formats::FileFormat::Parquet,
            });
        }
        Ok(())
    }
}

/// Decides from statistics what cannot match a scan's filters.
struct Pruner(Option<Arc<PruningPredicate>>);

impl Pruner {
    fn new(session: &dyn Session, schema: &SchemaRef, filters: &[Expr]) -> Result<Self> {
        let logical = DFSchema::try_from(Arc::clone(schema))?;
        // A filter that cannot be planned on its own, as with a subquery, only prunes nothing.
        let planned =
            filters.iter().filter_map(|f| session.create_physical_expr(f.clone(), &logical).ok());
        let builder = PruningPredicateBuilder::new()
            .with_file_schema(Arc::clone(schema))
            .with_max_in_list_size(MAX_IN_LIST);
        Ok(Self(conjunction_opt(planned).and_then(|filter| builder.build(filter))))
    }

    /// Those of `items` that can match, by their `statistics`.
    fn keep<T, S: PruningStatistics>(
        &self,
        items: Vec<T>,
        statistics: impl FnOnce() -> Result<S>,
    ) -> Result<Vec<T>> {
        let Some(predicate) = self.0.as_ref().filter(|_| !items.is_empty()) else {
            return Ok(items);
        };
        // A bound can fail where no row does, as in a cast that overflows.
        let Ok(can_match) = predicate.prune(&statistics()?) else { return Ok(items) };
        Ok(items
            .into_iter()
            .zip(can_match)
            .filter_map(|(item, keep)| keep.then_some(item))
            .collect())
    }
}
