//! A session's own list of catalogs, beneath any layer that guards it.

use std::sync::Arc;

use datafusion::catalog::CatalogProviderList;
use datafusion::prelude::SessionContext;

type List = Arc<dyn CatalogProviderList>;

/// For code that must find the very catalogs that it registered.
#[derive(Debug)]
pub struct RegisteredCatalogs(List);

impl RegisteredCatalogs {
    /// The session's list as it was before any [`wrap`](Self::wrap).
    pub fn of(ctx: &SessionContext) -> List {
        let state = ctx.state_ref();
        let state = state.read();
        let own = state.config().get_extension::<Self>();
        Arc::clone(own.as_ref().map_or(state.catalog_list(), |own| &own.0))
    }

    /// Gives the session a list that is built around its present one.
    pub fn wrap(ctx: &SessionContext, wrap: impl FnOnce(List) -> List) {
        let own = Self(Self::of(ctx));
        let state = ctx.state_ref();
        let mut state = state.write();
        state.config_mut().set_extension(Arc::new(own));
        let wrapped = wrap(Arc::clone(state.catalog_list()));
        state.register_catalog_list(wrapped);
    }
}
