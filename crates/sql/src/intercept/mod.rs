//! The chain of [`Interceptor`]s that every statement passes.

mod request;
mod run;
mod watch;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use datafusion::execution::context::QueryPlanner;
use datafusion::prelude::SessionContext;
use lakeway_core::{Error, Result};

pub use self::request::{ObjectName, Request, StatementKind};
pub(crate) use self::run::Run;

/// A rule around the statements of a session. Interceptors are asked in the order of their adding.
#[async_trait]
pub trait Interceptor: Debug + Send + Sync {
    /// The catalog of `schema`, which was named without one. `None` leaves that to the next
    /// interceptor, and at last to the current catalog.
    fn route(&self, _schema: &str) -> Option<String> {
        None
    }

    /// Allows the statement, amends it, or refuses it with an error. Nothing has been changed yet.
    ///
    /// It is asked once all names are resolved. Where planning itself must read rows or files, as
    /// for a subquery after `TIMESTAMP AS OF`, it is also asked before that, with what is known.
    async fn before(&self, _request: &mut Request) -> Result<()> {
        Ok(())
    }

    /// Hears of each statement's end, once, even if it was refused or could not be parsed. A query
    /// ends with its last row.
    async fn after(&self, _request: &Request, _outcome: &Outcome) {}
}

/// What came of a statement.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// When it was given.
    pub started: SystemTime,
    /// The time from then to its end.
    pub elapsed: Duration,
    /// The rows that a write changed, or that a query gave.
    pub rows: u64,
    /// How it ended.
    pub ending: Ending,
}

/// How a statement ended.
#[derive(Debug)]
pub enum Ending {
    /// It ran to its end.
    Done,
    /// It was refused, or it failed.
    Failed(Error),
    /// Its caller dropped it first. A write may have been committed all the same.
    Cancelled,
}

/// A typed extension, which `SET` cannot reach. It is replaced and never changed, so sessions that
/// were copied from one state do not share what is added later.
#[derive(Debug, Clone, Default)]
struct Chain {
    user: Option<String>,
    interceptors: Vec<Arc<dyn Interceptor>>,
}

impl Chain {
    fn of(ctx: &SessionContext) -> Arc<Self> {
        ctx.state_ref().read().config().get_extension().unwrap_or_default()
    }

    fn change(ctx: &SessionContext, change: impl FnOnce(&mut Self)) {
        let state = ctx.state_ref();
        let mut state = state.write();
        let mut chain = Arc::unwrap_or_clone(state.config().get_extension().unwrap_or_default());
        change(&mut chain);
        state.config_mut().set_extension(Arc::new(chain));
    }
}

/// Adds `interceptor` at the end of the session's chain.
pub fn add_interceptor(ctx: &SessionContext, interceptor: Arc<dyn Interceptor>) {
    if Chain::of(ctx).interceptors.is_empty() {
        wrap_query_planner(ctx, |inner| Arc::new(watch::WatchPlanner(inner)));
    }
    Chain::change(ctx, |chain| chain.interceptors.push(interceptor));
}

/// Names the user whom interceptors see. A session has one user for life.
pub fn set_user(ctx: &SessionContext, name: &str) -> Result<()> {
    match user(ctx) {
        Some(old) if old != name => Err(Error::invalid(format!(
            "the session belongs to user `{old}`; give each user a new `SessionContext`"
        ))),
        _ if name.trim().is_empty() => Err(Error::invalid("the user's name is empty")),
        _ => {
            Chain::change(ctx, |chain| chain.user = Some(name.to_owned()));
            Ok(())
        }
    }
}

/// The name that [`set_user`] gave.
pub fn user(ctx: &SessionContext) -> Option<String> {
    Chain::of(ctx).user.clone()
}

type SharedPlanner = Arc<dyn QueryPlanner + Send + Sync>;

/// Replaces the session's query planner by one that is built around it.
pub fn wrap_query_planner(ctx: &SessionContext, wrap: impl FnOnce(SharedPlanner) -> SharedPlanner) {
    let state = ctx.state_ref();
    let mut state = state.write();
    *state = crate::rebuild(state.clone())
        .with_query_planner(wrap(Arc::clone(state.query_planner())))
        .build();
}

/// The catalog that an interceptor sends `schema` to.
pub(crate) fn route(ctx: &SessionContext, schema: &str) -> Option<String> {
    Chain::of(ctx).interceptors.iter().find_map(|interceptor| interceptor.route(schema))
}
