//! Which table uses which files, over all of a session's catalogs, whoever may see them.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::CatalogProviderList;
use futures::{StreamExt, stream};
use lakeway_core::{Catalog, Inventory, LakeCatalog, Result, ResultExt, TableName};

use crate::place::Place;

pub(crate) const CONCURRENT_CALLS: usize = 16;

/// A catalog that keeps its tables in files.
#[derive(Debug, Clone)]
pub(crate) struct Keeper {
    pub(crate) catalog: LakeCatalog,
    pub(crate) inventory: Arc<dyn Inventory>,
    /// Equal for catalogs that show the same tables.
    address: String,
}

impl Keeper {
    /// Those of a session, in the order of their names.
    pub(crate) async fn all(catalogs: &dyn CatalogProviderList) -> Result<Vec<Self>> {
        let mut keepers = Vec::new();
        for catalog in LakeCatalog::all(catalogs) {
            let Some(inventory) = catalog.inventory().await? else { continue };
            let address = inventory.address().unwrap_or_else(|| catalog.name().to_owned());
            keepers.push(Self { catalog, inventory, address });
        }
        Ok(keepers)
    }

    pub(crate) fn context(&self) -> String {
        format!("catalog `{}`", self.catalog.name())
    }

    pub(crate) fn identify(&self, name: &TableName) -> TableId {
        (self.address.clone(), name.clone())
    }
}

/// The tables of every schema of `catalog`.
pub(crate) async fn tables(catalog: &dyn Catalog) -> Result<Vec<TableName>> {
    let mut names = Vec::new();
    for schema in catalog.list_schemas().await? {
        let tables = catalog.list_tables(&schema).await.if_found()?.unwrap_or_default();
        names.extend(tables.into_iter().map(|table| TableName::new(&schema, table)));
    }
    Ok(names)
}

/// A table's metastore, and its name there.
pub(crate) type TableId = (String, TableName);

/// What one table uses.
#[derive(Debug)]
pub(crate) struct Claim {
    /// The table's full name.
    pub(crate) label: String,
    pub(crate) places: Result<Vec<Place>>,
    /// The call of [`Census::refresh`] that read it.
    round: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Census {
    claims: HashMap<TableId, Claim>,
    round: usize,
}

impl Census {
    /// Lists the tables again, reads those that are new, and `again` of those read longest ago.
    pub(crate) async fn refresh(&mut self, keepers: &[Keeper], again: usize) -> Result<()> {
        let mut listed: HashMap<TableId, Vec<Keeper>> = HashMap::new();
        for keeper in keepers {
            for name in tables(&*keeper.inventory).await.context(|| keeper.context())? {
                listed.entry(keeper.identify(&name)).or_default().push(keeper.clone());
            }
        }
        self.round += 1;
        let mut known: Vec<_> =
            self.claims.drain().filter(|(id, _)| listed.contains_key(id)).collect();
        known.sort_by_key(|(_, claim)| claim.round);
        self.claims.extend(known.into_iter().skip(again));
        listed.retain(|id, _| !self.claims.contains_key(id));

        let round = self.round;
        let claims = stream::iter(listed).map(|(id, keepers)| async move {
            let label = format!("{}.{}", keepers[0].catalog.name(), id.1);
            let places = places(&keepers, &id.1).await;
            (id, Claim { label, places, round })
        });
        self.claims.extend(claims.buffer_unordered(CONCURRENT_CALLS).collect::<Vec<_>>().await);
        Ok(())
    }

    /// The claims of all tables but `own`.
    pub(crate) fn others(&self, own: Option<&TableId>) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(move |(id, _)| Some(*id) != own).map(|(_, claim)| claim)
    }
}

/// Asks the catalogs that list a table until one knows its format.
async fn places(keepers: &[Keeper], name: &TableName) -> Result<Vec<Place>> {
    let mut answer = Ok(Vec::new());
    for keeper in keepers {
        match keeper.inventory.places(name).await.if_found() {
            Ok(Some(places)) => return Place::of_each(&places),
            Ok(None) => {}
            Err(error) => answer = Err(error),
        }
    }
    answer
}
