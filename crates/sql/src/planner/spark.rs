//! Plans a statement in Spark's dialect.

use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::datasource::ViewTable;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{self, Query};
use lakeway_core::Error;
use lakeway_dialect::Flavor;

use super::{Planner, Provider};

/// The name under which one of DataFusion's statements reads its query.
const QUERY: &str = "__lakeway_query";

impl Planner<'_> {
    pub(super) async fn plan_as_spark(
        &self,
        mut statement: Statement,
        mut tables: Vec<(TableReference, Provider)>,
        flavor: &Flavor,
    ) -> Result<LogicalPlan> {
        let is_query = matches!(&statement, Statement::Statement(inner) if matches!(**inner, ast::Statement::Query(_)));
        if let Some(query) = query_of(&mut statement)? {
            let plan = lakeway_dialect::plan(
                &self.state,
                query,
                &tables.iter().cloned().collect(),
                flavor,
            )?;
            if is_query {
                return Ok(plan);
            }
            *query = *lakeway_dialect::parse_query(&format!("SELECT * FROM {QUERY}"))?;
            tables.push((TableReference::bare(QUERY), Arc::new(ViewTable::new(plan, None))));
        }
        self.state_with_only(tables)?.statement_to_plan(statement).await
    }
}

fn query_of(statement: &mut Statement) -> Result<Option<&mut Query>, Error> {
    Ok(match statement {
        Statement::Explain(explain) => return query_of(&mut explain.statement),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => Some(query),
            CopyToSource::Relation(_) => None,
        },
        Statement::CreateExternalCatalog(_)
        | Statement::CreateExternalTable(_)
        | Statement::Reset(_) => None,
        Statement::Statement(statement) => match statement.as_mut() {
            ast::Statement::Query(query) => Some(query),
            ast::Statement::Insert(insert) => insert.source.as_deref_mut(),
            ast::Statement::CreateTable(create) => create.query.as_deref_mut(),
            ast::Statement::CreateView(create) => Some(&mut create.query),
            ast::Statement::Drop { .. }
            | ast::Statement::CreateSchema { .. }
            | ast::Statement::CreateDatabase { .. }
            | ast::Statement::Truncate(_) => None,
            _ => {
                Err(Error::unsupported("this statement needs `SET lakeway.dialect = datafusion`"))?
            }
        },
    })
}
