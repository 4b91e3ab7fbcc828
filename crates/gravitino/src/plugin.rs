//! A metalake's life in a session: its start, the watch on its catalogs, and its end.

use std::fmt::{self, Display};
use std::sync::{Arc, Weak};

use datafusion::prelude::SessionContext;
use lakeway_core::{Catalog, Error, LakeCatalog, Result, io};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use crate::Gravitino;
use crate::api::Metalake;
use crate::roster::Roster;

/// Every roster of the process that is still in use.
static ROSTERS: Mutex<Vec<Weak<Roster>>> = Mutex::new(Vec::new());

/// The outcome of [`Gravitino::register`]. Dropping it leaves the catalogs in use, and watched for
/// as long as the session lives.
pub struct Plugin {
    roster: Arc<Roster>,
    watch: Mutex<Option<JoinHandle<()>>>,
}

/// A catalog of the metalake that is not registered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skipped {
    /// Its name in Gravitino.
    pub name: String,
    /// Its provider; empty if the server gave none.
    pub provider: String,
    /// Why it was left out.
    pub reason: String,
}

impl Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "catalog `{}` is skipped: {}", self.name, self.reason)
    }
}

impl Plugin {
    pub(crate) async fn start(config: &Gravitino, ctx: &SessionContext) -> Result<Self> {
        let roster = Arc::new(Roster::new(config, Metalake::connect(config).await?, ctx));
        enlist(&roster)?;
        roster.refresh().await?;
        let (watched, interval) = (Arc::clone(&roster), config.refresh_interval);
        let watch = io::handle()?.spawn(async move {
            loop {
                tokio::time::sleep(interval).await;
                if !watched.has_session() {
                    return;
                }
                // Statements report a server that is down.
                if let Err(error) = watched.refresh().await {
                    tracing::debug!(%error, "cannot list the catalogs");
                }
            }
        });
        Ok(Self { roster, watch: Mutex::new(Some(watch)) })
    }

    /// The catalogs that are registered, by name.
    pub fn catalogs(&self) -> Vec<LakeCatalog> {
        self.roster.catalogs()
    }

    /// The catalogs that are not, by name. Those that hold no tables (filesets, topics, models)
    /// are in neither list.
    pub fn skipped(&self) -> Vec<Skipped> {
        self.roster.skipped()
    }

    /// Lists the metalake's catalogs now, without waiting for the next turn of the watch.
    pub async fn refresh(&self) -> Result<()> {
        self.roster.refresh().await
    }

    /// Ends the watch, waits for the commits and cleanups that are under way, and closes the
    /// connections that no other session shares. Statements on its catalogs fail from then on.
    pub async fn shutdown(&self) {
        let watch = self.watch.lock().take();
        if let Some(watch) = watch {
            watch.abort();
            _ = watch.await;
        }
        io::settle_started().await;
        self.roster.metalake.client.close();
        futures::future::join_all(self.catalogs().iter().map(Catalog::close)).await;
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Plugin");
        shown.field("catalogs", &self.catalogs()).field("skipped", &self.skipped()).finish()
    }
}

/// A second user would find every name taken, and go on as the first.
fn enlist(roster: &Arc<Roster>) -> Result<()> {
    let mut rosters = ROSTERS.lock();
    rosters.retain(|other| other.strong_count() > 0);
    if rosters.iter().filter_map(Weak::upgrade).any(|other| other.competes_with(roster)) {
        return Err(Error::already_exists(format!(
            "metalake `{}` is already registered in this session, or in one that shares its \
             catalogs; give each user a new `SessionContext`",
            roster.metalake.name
        )));
    }
    rosters.push(Arc::downgrade(roster));
    Ok(())
}
