//! Provider names, and the factories that open their catalogs.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use datafusion::prelude::SessionContext;
use parking_lot::RwLock;

use crate::{Catalog, Properties, Result, unknown_key};

/// Opens the catalogs of one provider.
pub trait CatalogFactory: Debug + Send + Sync {
    /// The properties that [`open`](Self::open) understands, or `None` if it takes any. A Gravitino
    /// catalog also has properties meant for the server, and these tell the two apart. One that
    /// ends in `.` stands for all that begin with it.
    fn property_keys(&self) -> Option<Vec<&'static str>> {
        None
    }

    /// Checks `properties` and builds the catalog, without touching its backend.
    fn open(&self, properties: &Properties) -> Result<Arc<dyn Catalog>>;
}

/// The providers that a session knows, by name without case.
#[derive(Debug, Default)]
pub struct ProviderRegistry {
    factories: RwLock<BTreeMap<String, Arc<dyn CatalogFactory>>>,
}

impl ProviderRegistry {
    /// The registry of this session, empty at first.
    pub fn of(ctx: &SessionContext) -> Arc<Self> {
        let state = ctx.state_ref();
        let mut state = state.write();
        state.config().get_extension().unwrap_or_else(|| {
            let registry = Arc::new(Self::default());
            state.config_mut().set_extension(Arc::clone(&registry));
            registry
        })
    }

    /// Adds a provider, replacing any of that name.
    pub fn add(&self, provider: &str, factory: Arc<dyn CatalogFactory>) {
        self.factories.write().insert(canonical(provider), factory);
    }

    /// Adds a provider unless the application has its own of that name.
    pub fn add_default(&self, provider: &str, factory: Arc<dyn CatalogFactory>) {
        self.factories.write().entry(canonical(provider)).or_insert(factory);
    }

    /// The factory of `provider`, or an error that names the known ones.
    pub fn get(&self, provider: &str) -> Result<Arc<dyn CatalogFactory>> {
        let factories = self.factories.read();
        let unknown = || unknown_key("provider", provider, factories.keys().map(String::as_str));
        factories.get(&canonical(provider)).cloned().ok_or_else(unknown)
    }
}

fn canonical(provider: &str) -> String {
    provider.trim().to_lowercase()
}
