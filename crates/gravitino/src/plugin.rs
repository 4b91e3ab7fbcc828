//! Which of a metalake's catalogs are registered, under which names, and why others are not.

use std::fmt::{self, Display};
use std::sync::Arc;

use datafusion::prelude::SessionContext;
use lakeway_core::{Catalog, CatalogFactory, Error, LakeCatalog, ProviderRegistry, Result};

use crate::Gravitino;
use crate::api::{CatalogInfo, Metalake, in_use};
use crate::config::{ENABLE_ICEBERG, ENABLE_PAIMON};
use crate::properties::CatalogProperties;

/// The outcome of [`Gravitino::register`]. Dropping it leaves the catalogs in use.
#[derive(Debug, Default)]
pub struct Plugin {
    catalogs: Vec<LakeCatalog>,
    skipped: Vec<Skipped>,
}

/// A catalog of the metalake that was not registered.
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
        let metalake = Metalake::connect(config).await?;
        let listed = metalake.catalogs().await?;
        let registrar = Registrar { config, metalake, ctx };
        let mut plugin = Self::default();
        for (name, info) in listed {
            if info.as_ref().is_ok_and(|info| !info.is_relational()) {
                continue;
            }
            let provider = info.as_ref().map(CatalogInfo::provider).unwrap_or_default();
            let info = info.map_err(|error| error.context("Gravitino cannot load it"));
            match info.and_then(|info| registrar.lazy_catalog(&name, info)) {
                Ok(catalog) => plugin.catalogs.push(catalog),
                Err(error) => {
                    let skipped = Skipped { name, provider, reason: error.to_string() };
                    tracing::info!("{skipped}");
                    plugin.skipped.push(skipped);
                }
            }
        }
        plugin.register_names(ctx);
        Ok(plugin)
    }

    /// DataFusion lower-cases unquoted names, so a name with capitals is registered that way too,
    /// unless two catalogs would share it.
    fn register_names(&self, ctx: &SessionContext) {
        for catalog in &self.catalogs {
            ctx.register_catalog(catalog.name(), Arc::new(catalog.clone()));
            let lower = catalog.name().to_lowercase();
            let alike = self.catalogs.iter().filter(|other| other.name().to_lowercase() == lower);
            if lower != catalog.name() && alike.count() == 1 {
                ctx.register_catalog(lower, Arc::new(catalog.clone()));
            }
        }
    }

    /// The catalogs that were registered, by name.
    pub fn catalogs(&self) -> &[LakeCatalog] {
        &self.catalogs
    }

    /// The catalogs that were not, by name. Those that hold no tables (filesets, topics, models)
    /// are in neither list.
    pub fn skipped(&self) -> &[Skipped] {
        &self.skipped
    }

    /// Closes the catalogs' connections. Statements that use them fail from then on.
    pub async fn shutdown(&self) {
        futures::future::join_all(self.catalogs.iter().map(Catalog::close)).await;
    }
}

struct Registrar<'a> {
    config: &'a Gravitino,
    metalake: Metalake,
    ctx: &'a SessionContext,
}

impl Registrar<'_> {
    /// The catalog, not yet opened, or the reason to skip it.
    fn lazy_catalog(&self, name: &str, info: CatalogInfo) -> Result<LakeCatalog> {
        if !in_use(&info.properties) {
            return Err(Error::invalid("it is disabled in Gravitino"));
        }
        if self.is_taken(name) {
            return Err(Error::already_exists("the session already has a catalog of that name"));
        }
        let listed_provider = info.provider();
        let overrides = self.config.overrides.get(&name.to_lowercase()).cloned();
        let properties = CatalogProperties::new(
            info.properties,
            overrides.unwrap_or_default(),
            self.config.shared_storage.clone(),
        );
        let provider = self.provider(&listed_provider, &properties)?;
        let opener = Arc::new(Opener {
            name: name.to_owned(),
            factory: ProviderRegistry::of(self.ctx).get(provider)?,
            metalake: self.metalake.clone(),
            properties,
        });
        Ok(LakeCatalog::lazy(name, provider, move || Arc::clone(&opener).open()))
    }

    /// A catalog that was shut down gives its name up, since DataFusion cannot remove one.
    fn is_taken(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let names = self.ctx.catalog_names().into_iter();
        let mut holders = names
            .filter(|other| other.to_lowercase() == name)
            .filter_map(|other| self.ctx.catalog(&other));
        self.config.reserved_names.contains(&name)
            || holders.any(|held| !held.downcast_ref().is_some_and(LakeCatalog::is_closed))
    }

    fn provider<'p>(&self, listed: &'p str, properties: &CatalogProperties) -> Result<&'p str> {
        let turned_off = |key| Err(Error::invalid(format!("`{key}` is false")));
        match listed {
            "" => Err(Error::invalid("it has no provider")),
            "lakehouse-iceberg" if !self.config.iceberg => turned_off(ENABLE_ICEBERG),
            "lakehouse-paimon" if !self.config.paimon => turned_off(ENABLE_PAIMON),
            "hive" if properties.hybrid()? && self.config.iceberg => Ok("hybrid"),
            _ => Ok(listed),
        }
    }
}

struct Opener {
    name: String,
    factory: Arc<dyn CatalogFactory>,
    metalake: Metalake,
    properties: CatalogProperties,
}

impl Opener {
    /// Always asks for credentials: a server that hides a secret does not say that it has one.
    async fn open(self: Arc<Self>) -> Result<Arc<dyn Catalog>> {
        let credentials = self.metalake.credentials(&self.name).await?;
        let declared = self.factory.property_keys();
        self.factory.open(&self.properties.resolve(declared.as_deref(), &credentials)?)
    }
}
