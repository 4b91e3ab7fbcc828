//! An executor's way from a plan's claims to storage and databases.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use lakeway_core::{CredentialSource, Credentials, Error, Properties, Result};
use lakeway_jdbc::JdbcCatalog;
use lakeway_storage::Storage;
use moka::sync::Cache;

use crate::desk::{Claim, Desk, RENEW_EVERY, SECRET, Secret};

/// How long connections are kept for a next task.
const IDLE: Duration = Duration::from_secs(60);
const MAX_OPEN: u64 = 256;

pub(crate) struct Worker {
    desk: Desk,
    claimed: Cache<Claim, Properties>,
    storage: Cache<Properties, Arc<Storage>>,
    databases: Cache<Properties, Arc<JdbcCatalog>>,
}

impl Worker {
    pub(super) fn new(desk: Desk) -> Self {
        Self {
            desk,
            claimed: Cache::builder().max_capacity(MAX_OPEN).time_to_idle(IDLE).build(),
            storage: Cache::builder().max_capacity(MAX_OPEN).time_to_idle(IDLE).build(),
            databases: Cache::builder().max_capacity(MAX_OPEN).time_to_idle(IDLE).build(),
        }
    }

    pub(crate) async fn storage(&self, claim: &Claim) -> Result<Arc<Storage>> {
        let properties = self.properties(claim).await?;
        self.storage.try_get_with_by_ref(&properties, || Storage::new(&properties)).map_err(copy)
    }

    pub(crate) async fn database(&self, claim: &Claim) -> Result<Arc<JdbcCatalog>> {
        let properties = self.properties(claim).await?;
        let open = || JdbcCatalog::open(&properties).map(Arc::new);
        self.databases.try_get_with_by_ref(&properties, open).map_err(copy)
    }

    async fn properties(&self, claim: &Claim) -> Result<Properties> {
        if let Some(properties) = self.claimed.get(claim) {
            return Ok(properties);
        }
        let source = Leased { desk: self.desk.clone(), claim: claim.clone() };
        let Credentials { mut properties, expires } = source.fetch().await?;
        if expires.is_some() {
            properties = properties.with_renewal(Arc::new(source));
        }
        Ok(self.claimed.get_with_by_ref(claim, || properties))
    }
}

impl std::fmt::Debug for Worker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Worker").finish_non_exhaustive()
    }
}

fn copy(error: Arc<Error>) -> Error {
    Error::new(error.kind(), error)
}

/// A secret that the session keeps fresh at the scheduler.
struct Leased {
    desk: Desk,
    claim: Claim,
}

#[async_trait]
impl CredentialSource for Leased {
    async fn fetch(&self) -> Result<Credentials> {
        let secret: Option<Secret> = self.desk.call(SECRET, &self.claim).await?;
        let secret = secret.ok_or_else(|| Error::denied("the job's session has given it up"))?;
        let expires = secret.expires.then(|| SystemTime::now() + 2 * RENEW_EVERY);
        Ok(Credentials { properties: secret.properties.into_iter().collect(), expires })
    }
}
