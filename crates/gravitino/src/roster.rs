//! Which of a metalake's catalogs a session has, under which names, and why others are left out.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use datafusion::catalog::{CatalogProviderList, MemoryCatalogProviderList};
use datafusion::prelude::SessionContext;
use lakeway_core::{Error, LakeCatalog, ProviderRegistry, Result};
use parking_lot::Mutex;

use crate::api::{CatalogInfo, Metalake};
use crate::catalog::LiveCatalog;
use crate::remote::Remote;
use crate::{Gravitino, Skipped};

pub(crate) struct Roster {
    pub(crate) metalake: Metalake,
    config: Arc<Gravitino>,
    providers: Arc<ProviderRegistry>,
    /// Weak, so that the watch does not keep a session alive.
    session: Weak<dyn CatalogProviderList>,
    state: Mutex<State>,
    /// Keeps an older listing from being applied after a newer one.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    catalogs: BTreeMap<String, LakeCatalog>,
    /// Each name that was given to the session.
    names: BTreeMap<String, Arc<LakeCatalog>>,
    skipped: Vec<Skipped>,
}

impl Roster {
    pub(crate) fn new(config: &Gravitino, metalake: Metalake, ctx: &SessionContext) -> Self {
        let session = Arc::downgrade(&lakeway_core::RegisteredCatalogs::of(ctx));
        Self {
            metalake,
            config: Arc::new(config.clone()),
            providers: ProviderRegistry::of(ctx),
            session,
            state: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
        }
    }

    pub(crate) fn has_session(&self) -> bool {
        self.session.strong_count() > 0
    }

    pub(crate) fn competes_with(&self, other: &Self) -> bool {
        self.session.ptr_eq(&other.session)
            && !self.metalake.client.is_closed()
            && self.metalake.name == other.metalake.name
            && self.metalake.client.name() == other.metalake.client.name()
    }

    pub(crate) fn catalogs(&self) -> Vec<LakeCatalog> {
        self.state.lock().catalogs.values().cloned().collect()
    }

    pub(crate) fn skipped(&self) -> Vec<Skipped> {
        self.state.lock().skipped.clone()
    }

    pub(crate) async fn refresh(&self) -> Result<()> {
        let _turn = self.turn.lock().await;
        let listed = self.metalake.catalogs().await?;
        let Some(session) = self.session.upgrade() else { return Ok(()) };
        let mut state = self.state.lock();
        let taken = state.foreign_names(&*session);
        let mut new = State::default();
        for (name, info) in listed {
            let old = state.catalogs.get(&name);
            let provider = info.as_ref().map(CatalogInfo::provider).unwrap_or_default();
            let name_in_lower_case = name.to_lowercase();
            let catalog = match (info, old) {
                (Ok(info), _) if !info.is_relational() => continue,
                _ if taken.contains(&name_in_lower_case)
                    || self.config.reserved_names.contains(&name_in_lower_case) =>
                {
                    Err(Error::already_exists("the session already has a catalog of that name"))
                }
                (Ok(info), _) => self.catalog(&name, &info, old),
                (Err(_), Some(old)) => Ok(old.clone()),
                (Err(error), None) => Err(error.context("Gravitino cannot load it")),
            };
            match catalog {
                Ok(catalog) => _ = new.catalogs.insert(name, catalog),
                Err(error) => {
                    new.skipped.push(Skipped { name, provider, reason: error.to_string() })
                }
            }
        }
        for skipped in new.skipped.iter().filter(|skipped| !state.skipped.contains(skipped)) {
            tracing::info!("{skipped}");
        }
        new.register(&*session, &state);
        *state = new;
        Ok(())
    }

    /// The catalog, not yet opened unless it is `old`, or the reason to skip it.
    fn catalog(
        &self,
        name: &str,
        info: &CatalogInfo,
        old: Option<&LakeCatalog>,
    ) -> Result<LakeCatalog> {
        let (provider, _) = self.config.plan(name, info)?;
        self.providers.get(&provider)?;
        if let Some(old) = old.filter(|old| old.provider() == provider) {
            return Ok(old.clone());
        }
        let live = LiveCatalog {
            config: Arc::clone(&self.config),
            providers: Arc::clone(&self.providers),
            remote: Remote { metalake: self.metalake.clone(), catalog: name.to_owned() },
            opened: Mutex::default(),
        };
        Ok(LakeCatalog::new(name, &provider, Arc::new(live)))
    }
}

impl State {
    fn holds(&self, session: &dyn CatalogProviderList, name: &str) -> bool {
        let pair = self.names.get(name).zip(session.catalog(name));
        pair.is_some_and(|(own, held)| std::ptr::addr_eq(Arc::as_ptr(own), Arc::as_ptr(&held)))
    }

    /// The names of the session's other catalogs, in lower case. One that was shut down gives its
    /// name up.
    fn foreign_names(&self, session: &dyn CatalogProviderList) -> Vec<String> {
        let is_open = |name: &str| {
            let held = session.catalog(name);
            held.is_some_and(|held| !held.downcast_ref().is_some_and(LakeCatalog::is_closed))
        };
        let names = session.catalog_names().into_iter();
        let foreign = names.filter(|name| !self.holds(session, name) && is_open(name));
        foreign.map(|name| name.to_lowercase()).collect()
    }

    /// Takes the place of `old` in the session. DataFusion lower-cases unquoted names, so a name
    /// with capitals is registered that way too, unless two catalogs would share it.
    fn register(&mut self, session: &dyn CatalogProviderList, old: &Self) {
        for (name, catalog) in &self.catalogs {
            let lower = name.to_lowercase();
            let alike = || self.catalogs.keys().filter(|other| other.to_lowercase() == lower);
            let alias = (lower != *name && alike().count() == 1).then_some(&lower);
            for name in [name].into_iter().chain(alias) {
                let catalog = Arc::new(catalog.clone());
                session.register_catalog(name.clone(), Arc::clone(&catalog) as _);
                self.names.insert(name.clone(), catalog);
            }
        }
        for (name, catalog) in &old.names {
            if old.holds(session, name) {
                // Only DataFusion's own list can lose a name. In another, statements on it fail.
                match session.downcast_ref::<MemoryCatalogProviderList>() {
                    Some(list) => _ = list.catalogs.remove(name),
                    None => _ = self.names.insert(name.clone(), Arc::clone(catalog)),
                }
            }
        }
    }
}
