//! The references to tables that DataFusion cannot name: to a part, or to an earlier state.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::common::TableReference;
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    Ident, ObjectName, Query, TableFactor, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::tokenizer::Location;
use lakeway_core::{Error, Result};

use super::tree;
use crate::names::{Name, normalize};
use crate::time_travel::Moment;

pub(super) type Renamed = HashMap<TableReference, (Name, Option<Moment>)>;

/// Gives each such reference a name of one part, and returns what those names stand for.
pub(super) fn rename_unplannable(statement: &mut Statement, lowercase: bool) -> Result<Renamed> {
    let mut renamer = Renamer { lowercase, renamed: HashMap::new(), ctes: Vec::new() };
    let flow = match statement {
        Statement::Explain(explain) => {
            return rename_unplannable(&mut explain.statement, lowercase);
        }
        Statement::Statement(statement) => statement.visit(&mut renamer),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => query.visit(&mut renamer),
            CopyToSource::Relation(_) => ControlFlow::Continue(()),
        },
        Statement::CreateExternalCatalog(_)
        | Statement::CreateExternalTable(_)
        | Statement::Reset(_) => ControlFlow::Continue(()),
    };
    flow.break_value().map_or(Ok(renamer.renamed), Err)
}

struct Renamer {
    lowercase: bool,
    renamed: Renamed,
    /// The CTEs of the enclosing queries, and where each one's definition ends.
    ctes: Vec<(String, Location)>,
}

impl VisitorMut for Renamer {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            let end = cte.closing_paren_token.0.span.start;
            self.ctes.push((normalize(&cte.alias.name, self.lowercase), end));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        let own = query.with.as_ref().map_or(0, |with| with.cte_tables.len());
        self.ctes.truncate(self.ctes.len() - own);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
        let TableFactor::Table { name: written, alias, args, .. } = factor else {
            return ControlFlow::Continue(());
        };
        let idents: Vec<Ident> = written.0.iter().filter_map(|p| p.as_ident().cloned()).collect();
        let name = Name::from_idents(&idents, self.lowercase);
        let moment = args.as_ref().and_then(Moment::from_arguments);
        let is_unplannable = moment.is_some() || (args.is_none() && name.may_be_part());
        let Some(last) = idents.last().filter(|_| is_unplannable) else {
            return ControlFlow::Continue(());
        };
        if self.ctes.iter().any(|(cte, end)| name.parts == [&**cte] && *end < last.span.start) {
            return ControlFlow::Break(Error::invalid(format!(
                "`{name}` is defined by WITH, and keeps no earlier versions"
            )));
        }
        let label = match &moment {
            Some(Moment { is_version: true, value }) => format!("{written} VERSION AS OF {value}"),
            Some(Moment { value, .. }) => format!("{written} TIMESTAMP AS OF {value}"),
            None => written.to_string(),
        };
        alias.get_or_insert_with(|| tree::alias(last.clone()));
        *args = None;
        *written = ObjectName::from(vec![Ident::with_quote('`', &label)]);
        self.renamed.insert(TableReference::bare(label), (name, moment));
        ControlFlow::Continue(())
    }
}
