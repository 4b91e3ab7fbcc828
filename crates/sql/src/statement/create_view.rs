//! `CREATE TEMPORARY VIEW`.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::prelude::DataFrame;
use datafusion::sql::sqlparser::ast::Query;
use lakeway_core::Error;

use crate::intercept::{Run, StatementKind};
use crate::output;
use crate::planner::{Planner, Within};
use crate::session::{Session, TemporaryView};
use crate::syntax::Syntax;

pub(crate) struct CreateView {
    name: String,
    columns: Vec<String>,
    query: Box<Query>,
    replace: bool,
}

impl CreateView {
    pub(super) fn parse(syntax: &mut Syntax, replace: bool) -> Result<Self> {
        if syntax.at("IF NOT EXISTS") {
            Err(Error::invalid("a temporary view takes OR REPLACE, not IF NOT EXISTS"))?;
        }
        let name = syntax.identifier()?.to_lowercase();
        if syntax.at(".") {
            Err(Error::invalid("a temporary view's name has no catalog or schema"))?;
        }
        let columns = if syntax.at("(") { syntax.list(Syntax::identifier)? } else { Vec::new() };
        syntax.expect("AS")?;
        Ok(Self { name, columns, query: syntax.query()?, replace })
    }

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        run.set_kind(StatementKind::CreateView);
        let Self { name, columns, query, replace } = self;
        let session = Session::of(ctx);
        let within = Within::session(ctx);
        if !replace && within.temporary_views.contains(&name) {
            Err(Error::already_exists(format!("temporary view `{name}` already exists")))?;
        }
        let view = TemporaryView { query, columns, within, depth: run.depth.get() };
        // Finds wrong names and cycles now, and leaves any older view of this name in place.
        Planner::new(run).temporary_view(&name, &view).await?;
        run.admit().await?;
        session.views.lock().insert(name, Arc::new(view));
        output::nothing(ctx)
    }
}
