//! Moving staged files into a table's folders and registering new partitions, or undoing that.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use futures::{StreamExt, stream};
use lakeway_core::{Error, ErrorKind, Result};
use lakeway_formats::WrittenFile;
use lakeway_metastore::{Partition, StorageDescriptor};
use lakeway_storage::{Location, Storage};

use crate::partition;
use crate::table::HiveTable;

const CONCURRENT_MOVES: usize = 8;

/// For metastore calls that are harmless to repeat.
pub(super) const RETRIES: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(100)).with_jitter().with_max_times(3);

/// Whether another try could succeed. Hive reports a collision of two writers as any of these.
pub(super) fn may_pass(error: &Error) -> bool {
    use ErrorKind::{AlreadyExists, Failed, Invalid, Unreachable};
    matches!(error.kind(), AlreadyExists | Failed | Invalid | Unreachable)
}

/// Staged files by their partition's values.
pub(super) struct Staged(BTreeMap<Vec<String>, Vec<Location>>);

impl Staged {
    pub(super) fn new(files: Vec<WrittenFile>) -> Result<Self> {
        let mut partitions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for file in files {
            let values = file.partition.iter().map(partition::text).collect::<Result<_>>()?;
            partitions.entry(values).or_default().push(file.location);
        }
        Ok(Self(partitions))
    }

    /// Those of its partitions that the table has already.
    pub(super) async fn existing(&self, table: &HiveTable) -> Result<Vec<Partition>> {
        if table.definition.is_partitioned() {
            fetch(table, self.0.keys().map(Vec::as_slice).collect()).await
        } else {
            Ok(Vec::new())
        }
    }
}

/// Where each staged file goes, and which partitions are new.
pub(super) struct Publication<'a> {
    table: &'a HiveTable,
    moves: Vec<(Location, Location)>,
    new_partitions: Vec<Partition>,
}

impl<'a> Publication<'a> {
    pub(super) fn new(
        table: &'a HiveTable,
        staged: &Staged,
        existing: &[Partition],
    ) -> Result<Self> {
        let definition = &table.definition;
        let existing: HashMap<_, _> = existing.iter().map(|p| (&p.values, p)).collect();
        let (mut moves, mut new_partitions) = (Vec::new(), Vec::new());
        for (values, files) in &staged.0 {
            let name = definition.partition_name(values);
            let folder = if values.is_empty() {
                definition.location.clone()
            } else if let Some(partition) = existing.get(values) {
                super::check_layout(&partition.storage)
                    .map_err(|error| error.context(format!("partition `{name}`")))?;
                definition.partition_folder(partition)?
            } else {
                let folder = definition.location.join(&name)?;
                let location = Some(folder.to_string());
                let storage = StorageDescriptor { location, ..definition.record.storage.clone() };
                new_partitions.push(Partition {
                    values: values.clone(),
                    storage,
                    ..Partition::default()
                });
                folder
            };
            for file in files {
                moves.push((file.clone(), folder.join(file.name())?));
            }
        }
        Ok(Self { table, moves, new_partitions })
    }

    /// Waits for the moves in flight even after a failure, so that none lands after the undoing.
    pub(super) async fn move_files(&self) -> Result<()> {
        let storage = &self.table.backend.storage;
        let failed = AtomicBool::new(false);
        let moves: Vec<_> = (self.moves.iter())
            .map(|(from, to)| async {
                if failed.load(Ordering::Relaxed) {
                    Ok(())
                } else {
                    move_file(storage, from, to).await
                }
            })
            .collect();
        let mut outcomes = stream::iter(moves).buffer_unordered(CONCURRENT_MOVES);
        let mut first = Ok(());
        while let Some(outcome) = outcomes.next().await {
            first = first.and(outcome);
            failed.store(first.is_err(), Ordering::Relaxed);
        }
        first
    }

    /// Comes after the files, since other jobs start when a partition appears. They are read back,
    /// as another writer may have added one first, with a folder that these files are not in.
    pub(super) async fn register_partitions(&self) -> Result<()> {
        if self.new_partitions.is_empty() {
            return Ok(());
        }
        let (definition, metastore) = (&self.table.definition, &self.table.backend.metastore);
        // Adding is harmless to repeat. It fails as a whole when its reply is lost, and when another
        // writer adds one of the partitions at the same moment.
        let add = || metastore.add_partitions(&definition.name, self.new_partitions.clone());
        add.retry(RETRIES).when(may_pass).await?;

        let wanted = self.new_partitions.iter().map(|partition| partition.values.as_slice());
        let stored = fetch(self.table, wanted.collect()).await?;
        let stored: HashMap<_, _> = stored.iter().map(|p| (&p.values, p)).collect();
        for partition in &self.new_partitions {
            let found = stored.get(&partition.values).map(|p| definition.partition_folder(p));
            if found.transpose()? != Some(definition.partition_folder(partition)?) {
                return Err(Error::conflict(format!(
                    "the metastore has another partition in the place of `{}`",
                    definition.partition_name(&partition.values)
                )));
            }
        }
        Ok(())
    }

    /// Takes the files out of the table again, and returns the error to report for `cause`.
    pub(super) async fn undo(&self, cause: Error) -> Error {
        let targets = self.moves.iter().map(|(_, to)| to.clone()).collect();
        match self.table.backend.storage.delete(targets).await {
            Ok(()) => cause,
            Err(error) => Error::commit_unknown(format!(
                "{cause}; some of the new rows may be in the table, as undoing failed too: {error}"
            )),
        }
    }
}

async fn fetch(table: &HiveTable, values: Vec<&[String]>) -> Result<Vec<Partition>> {
    let definition = &table.definition;
    let names: Vec<String> =
        values.iter().map(|values| definition.partition_name(values)).collect();
    table.backend.metastore.get_partitions(&definition.name, &names).await
}

/// A partition can be in another bucket or on another disk, where a rename cannot reach.
async fn move_file(storage: &Storage, from: &Location, to: &Location) -> Result<()> {
    match storage.rename(from, to).await {
        Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Failed) => {
            storage.write(to, storage.read(from).await?).await
        }
        renamed => renamed,
    }
}
