//! Refuses clauses that DataFusion parses and then leaves out of the plan.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    GroupByExpr, ObjectName, Query, Select, TableFactor, Visit, Visitor,
};
use lakeway_core::{Error, Result};

use crate::language::Language;

pub(crate) fn unsupported(what: &str) -> Error {
    Error::unsupported(format!("{what} is not supported"))
}

/// Checks `statement`, and returns the names in its `FROM` clauses.
pub(crate) fn check_clauses(statement: &Statement, language: &Language) -> Result<Clauses> {
    let mut clauses =
        Clauses { is_spark: matches!(language, Language::Spark(_)), ..Clauses::default() };
    let flow = match statement {
        Statement::Explain(explain) => return check_clauses(&explain.statement, language),
        Statement::Statement(statement) => statement.visit(&mut clauses),
        Statement::CopyTo(copy) => match &copy.source {
            CopyToSource::Query(query) => query.visit(&mut clauses),
            CopyToSource::Relation(_) => ControlFlow::Continue(()),
        },
        Statement::CreateExternalCatalog(_)
        | Statement::CreateExternalTable(_)
        | Statement::Reset(_) => ControlFlow::Continue(()),
    };
    match flow {
        ControlFlow::Break(clause) => Err(unsupported(clause)),
        ControlFlow::Continue(()) => Ok(clauses),
    }
}

/// The last part of each name in `FROM`, and every part of one that is called, in lower case.
#[derive(Default)]
pub(crate) struct Clauses {
    is_spark: bool,
    pub(crate) functions: HashSet<String>,
    tables: HashSet<String>,
}

impl Clauses {
    /// DataFusion counts functions among the tables.
    pub(crate) fn is_only_called(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.functions.contains(&name) && !self.tables.contains(&name)
    }

    fn note(&mut self, name: &ObjectName, is_called: bool) {
        let mut parts =
            name.0.iter().filter_map(|part| Some(part.as_ident()?.value.to_lowercase()));
        if is_called { self.functions.extend(parts) } else { self.tables.extend(parts.next_back()) }
    }
}

fn first_present(clauses: &[(bool, &'static str)]) -> ControlFlow<&'static str> {
    let found = clauses.iter().find(|(present, _)| *present);
    found.map_or(ControlFlow::Continue(()), |(_, clause)| ControlFlow::Break(*clause))
}

impl Visitor for Clauses {
    type Break = &'static str;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Self::Break> {
        first_present(&[
            (!query.locks.is_empty(), "locking with FOR UPDATE or FOR SHARE"),
            (query.for_clause.is_some(), "FOR XML or FOR JSON"),
            (query.settings.is_some(), "SETTINGS in a query"),
            (query.format_clause.is_some(), "FORMAT in a query"),
        ])
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Self::Break> {
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) =
            &select.group_by;
        first_present(&[
            (select.prewhere.is_some(), "PREWHERE"),
            (!select.connect_by.is_empty(), "CONNECT BY"),
            (select.exclude.is_some(), "EXCLUDE after the select list"),
            (
                !modifiers.is_empty() && !self.is_spark,
                "a modifier after GROUP BY's list (write GROUP BY ROLLUP (...), CUBE (...) or \
                 GROUPING SETS (...))",
            ),
        ])
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Self::Break> {
        match factor {
            TableFactor::Table {
                name,
                args,
                version,
                sample,
                partitions,
                with_hints,
                with_ordinality,
                ..
            } => {
                self.note(name, args.is_some());
                first_present(&[
                    (version.is_some(), "this form of time travel"),
                    (sample.is_some(), "TABLESAMPLE"),
                    (!partitions.is_empty(), "PARTITION after a table's name"),
                    (!with_hints.is_empty(), "WITH (...) after a table's name"),
                    (*with_ordinality, "WITH ORDINALITY"),
                ])
            }
            TableFactor::Function { name, .. } => {
                self.note(name, true);
                ControlFlow::Continue(())
            }
            TableFactor::Derived { sample, .. } => {
                first_present(&[(sample.is_some(), "TABLESAMPLE")])
            }
            _ => ControlFlow::Continue(()),
        }
    }
}
