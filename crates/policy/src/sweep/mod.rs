//! Finds, and deletes, what has not been written for its lifecycle.

mod judge;

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use datafusion::prelude::SessionContext;
use futures::{StreamExt, stream};
use lakeway_core::{Error, ErrorKind, Lifecycle, Result, ResultExt, TableName};
use lakeway_sql::{ObjectName, quote_name, quote_string};

use self::judge::judge;
use crate::census::{self, CONCURRENT_CALLS, Census, Keeper};

/// Before each drop, every new table is read, and this many of the others are read again.
const TABLES_READ_AGAIN: usize = 200;

/// A table or a Hive partition that has outlived its lifecycle, or may have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Expired {
    /// The table.
    pub table: ObjectName,
    /// The partition's columns and values; empty for the whole table.
    pub partition: Vec<(String, String)>,
    /// The table's lifecycle, if that could be read.
    pub lifecycle: Option<Lifecycle>,
    /// The time since its last write, if that could be told.
    pub age: Option<Duration>,
    /// The size of its files, if they could be listed.
    pub bytes: Option<u64>,
    /// What becomes of it.
    pub fate: Fate,
}

/// What a sweep does about something that has expired.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fate {
    /// [`Sweep::apply`] would delete it.
    Due,
    /// It has been deleted.
    Deleted,
    /// It stays, for this reason.
    Kept(String),
    /// Its drop failed, with this error.
    Failed(String),
}

impl Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Due => "expired",
            Self::Deleted => "deleted",
            Self::Kept(_) => "kept",
            Self::Failed(_) => "failed",
        })
    }
}

/// A sweep of the tables that a session's user can see. It knows of the tables in that session's
/// catalogs, seen or not, and of no others.
pub struct Sweep {
    ctx: SessionContext,
    clock: Arc<dyn Fn() -> SystemTime + Send + Sync>,
}

impl Sweep {
    /// A sweep by the system's clock.
    pub fn new(ctx: &SessionContext) -> Self {
        Self { ctx: ctx.clone(), clock: Arc::new(SystemTime::now) }
    }

    /// Takes the present time from `clock`.
    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// What has expired, in order. Changes nothing. Fails if a catalog cannot be listed, since its
    /// tables could use any file.
    pub async fn list(&self) -> Result<Vec<Expired>> {
        let keepers = self.keepers().await?;
        let mut candidates = Vec::new();
        for keeper in &keepers {
            let described =
                stream::iter(census::tables(&keeper.catalog).await?).map(|name| async move {
                    let spec = keeper.inventory.describe_table(&name).await.if_found();
                    let is_immortal = spec.is_ok_and(|spec| {
                        spec.is_none_or(|spec| !spec.properties.contains_key(Lifecycle::PROPERTY))
                    });
                    (!is_immortal).then_some((keeper, name))
                });
            let described: Vec<_> = described.buffered(CONCURRENT_CALLS).boxed().collect().await;
            candidates.extend(described.into_iter().flatten());
        }
        let mut census = Census::default();
        if !candidates.is_empty() {
            census.refresh(&keepers, 0).await?;
        }
        // Two catalogs on one metastore can show a table twice, and only one may know its format.
        let (mut found, mut doubts, mut judged) = (Vec::new(), Vec::new(), HashSet::new());
        for (keeper, name) in candidates {
            let id = keeper.identify(&name);
            if !judged.contains(&id) {
                match judge(keeper, &name, &census, (self.clock)()).await {
                    Ok(expired) => {
                        judged.insert(id);
                        found.extend(expired);
                    }
                    Err(error) => doubts.push((id, Expired::in_doubt(keeper, &name, &error))),
                }
            }
        }
        found.extend(
            doubts.into_iter().filter_map(|(id, doubt)| judged.insert(id).then_some(doubt)),
        );
        found.sort_by(|a, b| (&a.table, &a.partition).cmp(&(&b.table, &b.partition)));
        Ok(found)
    }

    /// Deletes those of `listed` that are [due](Fate::Due), and still are just before their drop.
    /// Each drop is a statement of the session, so its interceptors can refuse it, and hear of it.
    pub async fn apply(&self, mut listed: Vec<Expired>) -> Result<Vec<Expired>> {
        let (keepers, mut census) = (self.keepers().await?, Census::default());
        for of_table in listed.chunk_by_mut(|a, b| a.table == b.table) {
            let mut due: Vec<_> = of_table.iter_mut().filter(|it| it.fate == Fate::Due).collect();
            if let Err(error) = self.delete(&keepers, &mut census, &mut due).await {
                let fate =
                    if error.kind() == ErrorKind::Denied { Fate::Kept } else { Fate::Failed };
                due.into_iter().for_each(|expired| expired.fate = fate(error.to_string()));
            }
        }
        Ok(listed)
    }

    async fn keepers(&self) -> Result<Vec<Keeper>> {
        let catalogs = Arc::clone(self.ctx.state_ref().read().catalog_list());
        Keeper::all(&*catalogs).await
    }

    /// Deletes parts of one table. What it has kept is no longer in `due`.
    async fn delete(
        &self,
        keepers: &[Keeper],
        census: &mut Census,
        due: &mut Vec<&mut Expired>,
    ) -> Result<()> {
        let Some(table) = due.first().map(|first| first.table.clone()) else { return Ok(()) };
        let keeper = keepers.iter().find(|keeper| keeper.catalog.name() == table.catalog);
        let keeper = keeper.ok_or_else(|| Error::not_found("its catalog is gone"))?;
        let name = TableName::new(&table.schema, table.table.unwrap_or_default());
        census.refresh(keepers, TABLES_READ_AGAIN).await?;
        let is_iceberg = keeper.inventory.describe_table(&name).await.if_found()?;
        let is_iceberg = is_iceberg.is_some_and(|spec| spec.provider.as_deref() == Some("iceberg"));
        let now = judge(keeper, &name, census, (self.clock)()).await?;
        due.retain_mut(|expired| {
            // A partition of a table that has since expired as a whole waits for the next sweep.
            match now.binary_search_by(|it| it.partition.cmp(&expired.partition)) {
                Ok(at) => **expired = now[at].clone(),
                Err(_) => expired.fate = Fate::Kept("it has changed since it was listed".into()),
            }
            expired.fate == Fate::Due
        });
        let Some(first) = due.first() else { return Ok(()) };

        let table = [keeper.catalog.name(), &name.schema, &name.table].map(quote_name).join(".");
        let statement = if first.partition.is_empty() {
            // Iceberg leaves the files without PURGE, and Hive skips its trash with it.
            format!("DROP TABLE {table}{}", if is_iceberg { " PURGE" } else { "" })
        } else {
            let partitions: Vec<_> = due.iter().map(|expired| expired.partition_clause()).collect();
            format!("ALTER TABLE {table} DROP {}", partitions.join(", "))
        };
        lakeway_sql::execute(&self.ctx, &statement).await?;
        due.iter_mut().for_each(|expired| expired.fate = Fate::Deleted);
        Ok(())
    }
}

impl Expired {
    fn in_doubt(keeper: &Keeper, name: &TableName, error: &Error) -> Self {
        Self {
            table: ObjectName::table(keeper.catalog.name(), name),
            partition: Vec::new(),
            lifecycle: None,
            age: None,
            bytes: None,
            fate: Fate::Kept(error.to_string()),
        }
    }

    fn partition_clause(&self) -> String {
        let pair = |(column, value): &(String, String)| {
            format!("{} = {}", quote_name(column), quote_string(value))
        };
        format!("PARTITION ({})", self.partition.iter().map(pair).collect::<Vec<_>>().join(", "))
    }
}
