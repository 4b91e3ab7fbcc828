//! Credentials that expire, and are fetched again before they do.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use tokio::sync::Mutex;

use crate::{ErrorKind, Properties, Result};

/// A request that is signed just before renewal must still be valid when it is retried.
const MAX_MARGIN: Duration = Duration::from_secs(300);

/// Secrets, under the names of the catalog properties that they stand for.
#[derive(Debug, Clone, Default)]
pub struct Credentials {
    /// Such as `s3-session-token` or `jdbc-password`.
    pub properties: Properties,
    /// When they stop working, if ever.
    pub expires: Option<SystemTime>,
}

/// Hands out a catalog's credentials. See [`Properties::with_renewal`].
#[async_trait]
pub trait CredentialSource: Send + Sync {
    /// Asks for new credentials, within a deadline.
    async fn fetch(&self) -> Result<Credentials>;
}

/// A [`CredentialSource`] and its last answer.
pub struct Renewal {
    id: u64,
    source: Arc<dyn CredentialSource>,
    held: Mutex<Option<Held>>,
}

struct Held {
    credentials: Credentials,
    renew_at: Option<SystemTime>,
}

impl Renewal {
    /// Asks nothing of `source` until [`current`](Self::current) is called.
    pub fn new(source: Arc<dyn CredentialSource>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), source, held: Mutex::default() }
    }

    /// Tells this source from all others in the process, for cache keys.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Credentials that are valid now. They are renewed when half of their life is left, or five
    /// minutes if that is less. While the source is unreachable, the old ones serve out their time.
    pub async fn current(&self) -> Result<Properties> {
        let mut held = self.held.lock().await;
        let valid_until = |end: Option<SystemTime>| end.is_none_or(|end| SystemTime::now() < end);
        if let Some(held) = held.as_ref().filter(|held| valid_until(held.renew_at)) {
            return Ok(held.credentials.properties.clone());
        }
        let credentials = match (self.source.fetch().await, held.as_ref()) {
            (Ok(credentials), _) => credentials,
            (Err(error), Some(old))
                if error.kind() == ErrorKind::Unreachable
                    && valid_until(old.credentials.expires) =>
            {
                tracing::warn!("cannot renew credentials: {error}");
                old.credentials.clone()
            }
            (Err(error), _) => return Err(error),
        };
        let renew_at = credentials.expires.map(|expires| {
            let life = expires.duration_since(SystemTime::now()).unwrap_or_default();
            expires - (life / 2).min(MAX_MARGIN)
        });
        Ok(held.insert(Held { credentials, renew_at }).credentials.properties.clone())
    }

    /// Drops the held credentials, after a server has refused them.
    pub async fn forget(&self) {
        self.held.lock().await.take();
    }
}

impl fmt::Debug for Renewal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renewal").field("id", &self.id).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Numbers its tokens, which all expire at the same time.
    struct Counter(AtomicU64, SystemTime);

    #[async_trait]
    impl CredentialSource for Counter {
        async fn fetch(&self) -> Result<Credentials> {
            let token = self.0.fetch_add(1, Ordering::Relaxed).to_string();
            Ok(Credentials { properties: [("token", token)].into(), expires: Some(self.1) })
        }
    }

    #[tokio::test]
    async fn only_expiring_credentials_are_fetched_again() {
        let now = SystemTime::now();
        for (expires, second) in [(now + MAX_MARGIN * 10, "0"), (now, "1")] {
            let source = Arc::new(Counter(AtomicU64::new(0), expires));
            let properties = Properties::from([("uri", "x")]).with_renewal(source);
            assert_eq!(properties.current().await.unwrap().get("token"), Some("0"));
            let narrowed = properties.only(&["uri"]).current().await.unwrap();
            assert_eq!((narrowed.get("token"), narrowed.get("uri")), (Some(second), Some("x")));
        }
    }
}
