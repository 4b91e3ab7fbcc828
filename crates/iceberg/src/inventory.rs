//! Which files an Iceberg table uses, and when they were last written.

use std::collections::BTreeSet;

use async_trait::async_trait;
use lakeway_core::{Holding, Holdings, Inventory, Result, ResultExt, TableName};
use lakeway_storage::Location;

use crate::catalog::IcebergCatalog;
use crate::reachable;
use crate::state::TableState;

/// The properties that send a table's own files to another folder.
const FOLDER_KEYS: [&str; 2] = ["write.data.path", "write.metadata.path"];

#[async_trait]
impl Inventory for IcebergCatalog {
    fn address(&self) -> Option<String> {
        self.backend.address()
    }

    async fn places(&self, name: &TableName) -> Result<Vec<String>> {
        let state = self.backend.load(name).await?;
        Ok(Extent::of(&state).await.context(|| format!("table `{name}`"))?.places())
    }

    async fn holdings(&self, name: &TableName) -> Result<Holdings> {
        let state = self.backend.load(name).await?;
        let table = holding(&state).await.context(|| format!("table `{name}`"))?;
        Ok(Holdings { table, partitions: Vec::new() })
    }
}

/// Files that are not yet committed count as a write too.
async fn holding(state: &TableState) -> Result<Holding> {
    let extent = Extent::of(state).await?;
    let adopted = extent
        .foreign
        .first()
        .map(|folder| format!("it has files in {folder}, which is not its folder"));
    let mut holding = Holding {
        places: extent.places(),
        written: state.metadata.last_updated_ms(),
        bytes: 0,
        reason_to_keep: reachable::check_owns_files(state)
            .err()
            .map(|cause| cause.to_string())
            .or(adopted),
    };
    for folder in &extent.own {
        for (file, written) in state.storage.list_with_times(folder).await? {
            holding.add(file.size, written);
        }
    }
    Ok(holding)
}

struct Extent {
    /// Where the table writes.
    own: Vec<Location>,
    /// The folders of the files that lie elsewhere, as after `add_files`.
    foreign: BTreeSet<String>,
}

impl Extent {
    async fn of(state: &TableState) -> Result<Self> {
        let mut own = vec![Location::parse(state.metadata.location())?];
        let is_in = |folders: &[Location], place: &Location| {
            folders.iter().any(|folder| place.relative_to(folder).is_some())
        };
        for folder in FOLDER_KEYS.into_iter().filter_map(|key| state.text(key)) {
            let folder = Location::parse(folder)?;
            own.extend((!is_in(&own, &folder)).then_some(folder));
        }
        let files = reachable::of_table(state).await?.into_keys().filter(|file| !is_in(&own, file));
        let foreign = files.filter_map(|file| Some(file.parent()?.to_string())).collect();
        Ok(Self { own, foreign })
    }

    fn places(&self) -> Vec<String> {
        self.own.iter().map(Location::to_string).chain(self.foreign.iter().cloned()).collect()
    }
}
