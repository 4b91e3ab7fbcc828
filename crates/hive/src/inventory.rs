//! Which files a Hive table uses, and when they were last written.

use std::collections::HashMap;

use async_trait::async_trait;
use lakeway_core::{Error, Holding, Holdings, Inventory, Result, ResultExt, TableName};
use lakeway_metastore::{Parameters, Partition, Table};
use lakeway_storage::Location;

use crate::catalog::{Backend, HiveCatalog};
use crate::selection::usual_spelling;
use crate::table::HiveTable;
use crate::{spark, view};

const NOT_OWNED: &str =
    "it is external, without `external.table.purge`, so its files are not its own";

#[async_trait]
impl Inventory for HiveCatalog {
    fn address(&self) -> Option<String> {
        Some(self.backend.metastore.address())
    }

    async fn places(&self, name: &TableName) -> Result<Vec<String>> {
        let record = self.backend.metastore.get_table(name).await?;
        if record.is_iceberg() {
            return Err(Error::unsupported(
                "it is an Iceberg table, which needs a `hybrid` catalog",
            ));
        }
        if view::is_view(&record) {
            return Ok(Vec::new());
        }
        Ok(folders(&record, &partitions(&self.backend, &record).await?))
    }

    async fn holdings(&self, name: &TableName) -> Result<Holdings> {
        let table = self.backend.table(self.backend.metastore.get_table(name).await?);
        async { holdings(&table.await?).await }.await.context(|| format!("table `{name}`"))
    }
}

async fn partitions(backend: &Backend, record: &Table) -> Result<Vec<Partition>> {
    if record.partition_keys.is_empty() {
        return Ok(Vec::new());
    }
    let (metastore, name) = (&backend.metastore, record.table_name());
    metastore.get_partitions(&name, &metastore.list_partition_names(&name).await?).await
}

/// The table's folder, and those of its partitions that lie elsewhere.
fn folders(record: &Table, partitions: &[Partition]) -> Vec<String> {
    let own = spark::location(record);
    let root = own.and_then(|own| Location::parse(own).ok());
    let is_outside = |folder: &&str| {
        let folder = Location::parse(folder).ok().zip(root.as_ref());
        folder.is_none_or(|(folder, root)| folder.relative_to(root).is_none())
    };
    let others = partitions.iter().filter_map(|partition| partition.storage.location.as_deref());
    own.into_iter().chain(others.filter(is_outside)).map(str::to_owned).collect()
}

/// Engines that write files and leave the metastore alone show only in the files' times.
async fn holdings(table: &HiveTable) -> Result<Holdings> {
    let (record, storage) = (&table.definition.record, &table.backend.storage);
    let all = match spark::has_unregistered_partitions(record) {
        true => Vec::new(),
        false => partitions(&table.backend, record).await?,
    };
    let mut whole = Holding {
        places: folders(record, &all),
        written: last_change(record.create_time, &record.parameters),
        ..Holding::default()
    };
    let mut parts = Parts::new(table, &all)?;
    for (_, part) in &parts.holdings {
        whole.add(0, part.written);
    }
    for folder in &whole.places.clone() {
        for (file, written) in storage.list_with_times(&Location::parse(folder)?).await? {
            whole.add(file.size, written);
            for at in around(&parts.by_folder, file.location) {
                parts.holdings[at].1.add(file.size, written);
            }
        }
    }
    if !record.owns_files() {
        whole.reason_to_keep = Some(NOT_OWNED.into());
        parts.holdings.clear();
    } else if whole.places.len() > 1 {
        whole.reason_to_keep = Some("some of its partitions lie outside its folder".into());
    }
    Ok(Holdings { table: whole, partitions: parts.holdings })
}

fn last_change(created: i32, parameters: &Parameters) -> i64 {
    let altered = parameters.get("transient_lastDdlTime").and_then(|time| time.parse().ok());
    i64::from(created).max(altered.unwrap_or(0)).saturating_mul(1000)
}

type ByFolder = HashMap<Location, Vec<usize>>;

/// A table's partitions, before their files are counted.
struct Parts {
    holdings: Vec<(Vec<(String, String)>, Holding)>,
    by_folder: ByFolder,
}

impl Parts {
    fn new(table: &HiveTable, partitions: &[Partition]) -> Result<Self> {
        let definition = &table.definition;
        let mut parts = Self { holdings: Vec::new(), by_folder: HashMap::new() };
        let mut by_meaning: HashMap<Vec<String>, Vec<usize>> = HashMap::new();
        for (at, partition) in partitions.iter().enumerate() {
            let name = definition.partition_name(&partition.values);
            let folder = partition.storage.location.as_deref();
            let folder = folder.map_or_else(|| table.usual_folder(&name), Location::parse)?;
            let is_usual = table.is_usual_folder(&name, &folder);
            let holding = Holding {
                places: vec![folder.to_string()],
                written: last_change(partition.create_time, &partition.parameters),
                bytes: 0,
                reason_to_keep: (!is_usual).then(|| "it is not in its usual folder".into()),
            };
            let keys = definition.columns.keys().iter().map(|key| key.spec.name.clone());
            parts.holdings.push((keys.zip(partition.values.clone()).collect(), holding));
            parts.by_folder.entry(folder).or_default().push(at);
            let usual = |(position, text): (usize, &String)| {
                usual_spelling(definition, position, text).unwrap_or_else(|_| text.clone())
            };
            by_meaning
                .entry(partition.values.iter().enumerate().map(usual).collect())
                .or_default()
                .push(at);
        }
        // Dropping `k=02` would drop `k=2` too.
        let twins =
            by_meaning.into_values().map(|group| (group, "another partition has the same values"));
        let folders =
            parts.by_folder.keys().map(|folder| around(&parts.by_folder, folder.clone()).collect());
        let sharers = folders.map(|group| (group, "it shares its folder with another partition"));
        for (group, reason) in twins.chain(sharers).filter(|(group, _)| group.len() > 1) {
            for at in group {
                parts.holdings[at].1.reason_to_keep.get_or_insert_with(|| reason.into());
            }
        }
        Ok(parts)
    }
}

/// The partitions whose folder is `place`, or holds it.
fn around(by_folder: &ByFolder, place: Location) -> impl Iterator<Item = usize> {
    let folders = std::iter::successors(Some(place), Location::parent);
    folders.filter_map(|folder| by_folder.get(&folder)).flatten().copied()
}
