//! What the sessions of several users have in common, for as long as one of them uses it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use lakeway_core::{Catalog, Properties, Result};
use lakeway_http::Transport;
use parking_lot::Mutex;

/// Held by every clone of one [`Gravitino`](crate::Gravitino).
#[derive(Default)]
pub(crate) struct Shared {
    pub(crate) connections: Pool<Transport, reqwest::Client>,
    /// By provider and properties, credentials included: users share a backend only if each was
    /// given the same ones.
    pub(crate) backends: Pool<(String, Properties), Arc<dyn Catalog>>,
}

pub(crate) struct Pool<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for Pool<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> Pool<K, V> {
    pub(crate) fn get(&self, key: K, open: impl FnOnce(&K) -> Result<V>) -> Result<Arc<V>> {
        let mut held = self.0.lock();
        held.retain(|_, value| value.strong_count() > 0);
        if let Some(value) = held.get(&key).and_then(Weak::upgrade) {
            return Ok(value);
        }
        let value = Arc::new(open(&key)?);
        held.insert(key, Arc::downgrade(&value));
        Ok(value)
    }
}
