//! What `SET` and `CREATE TEMPORARY VIEW` leave in a session.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::Query;
use lakeway_core::{Error, Properties, Result};
use parking_lot::Mutex;

use crate::planner::Within;

/// A typed extension, not a `ConfigExtension`: those are listed, secrets and all.
#[derive(Default)]
pub(crate) struct Session {
    pub(crate) settings: Mutex<Properties>,
    /// What the application's own keys start with.
    pub(crate) accepted_prefixes: Mutex<Vec<String>>,
    /// By name in lower case.
    pub(crate) views: Mutex<BTreeMap<String, Arc<TemporaryView>>>,
}

/// A query, not a plan: a plan would hold its tables as they were when it was made.
pub(crate) struct TemporaryView {
    pub(crate) query: Box<Query>,
    /// New names for the query's columns, or none.
    pub(crate) columns: Vec<String>,
    /// Where it was defined.
    pub(crate) within: Within,
    /// The [depth](crate::limits::depth) of its text.
    pub(crate) depth: usize,
}

impl Session {
    pub(crate) fn of(ctx: &SessionContext) -> Arc<Self> {
        let state = ctx.state_ref();
        let mut state = state.write();
        state.config().get_extension().unwrap_or_else(|| {
            let session = Arc::new(Self::default());
            state.config_mut().set_extension(Arc::clone(&session));
            session
        })
    }

    /// The view that a name of one part stands for.
    pub(crate) fn view(&self, name: &[String]) -> Option<Arc<TemporaryView>> {
        let [name] = name else { return None };
        self.views.lock().get(&name.to_lowercase()).cloned()
    }

    /// Fails if `name`, which a statement is about to change, is a temporary view.
    pub(crate) fn refuse_view(&self, name: &[String]) -> Result<()> {
        match self.view(name) {
            Some(_) => Err(Error::invalid(format!(
                "`{}` is a temporary view, and this statement needs a table",
                name.concat()
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn view_names(&self) -> BTreeSet<String> {
        self.views.lock().keys().cloned().collect()
    }
}

/// A builder for a changed `state` of the same session. DataFusion's own gives it a new id.
pub fn rebuild(state: SessionState) -> SessionStateBuilder {
    let id = state.session_id().to_owned();
    SessionStateBuilder::new_from_existing(state).with_session_id(id)
}
