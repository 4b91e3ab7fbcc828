//! Pieces of sqlparser's tree, for the statements that are rewritten into queries.

use datafusion::error::Result;
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgumentList, FunctionArguments, Ident, ObjectName, Query,
    SelectItem, SetExpr, TableAlias, TableFactor, TableWithJoins, With,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

fn parser(sql: &str) -> Result<Parser<'static>> {
    Ok(Parser::new(&GenericDialect).try_with_sql(sql)?)
}

pub(crate) fn alias(name: Ident) -> TableAlias {
    TableAlias { explicit: true, name, columns: Vec::new(), at: None }
}

/// `name AS alias`, where `name` is one plain word.
pub(crate) fn table(name: &str, alias: &str) -> Result<TableFactor> {
    Ok(parser(&format!("{name} AS `{}`", alias.replace('`', "``")))?.parse_table_factor()?)
}

/// `SELECT true, values FROM tables WHERE filter`. The first column is there since there must be one.
pub(crate) fn select(
    values: Vec<Expr>,
    tables: Vec<TableFactor>,
    filter: Option<Expr>,
) -> Result<Box<Query>> {
    let mut query = parser("SELECT true")?.parse_query()?;
    if let SetExpr::Select(select) = query.body.as_mut() {
        let named = |(at, expr)| SelectItem::ExprWithAlias { expr, alias: column_name(at) };
        select.projection.extend(values.into_iter().enumerate().map(named));
        let alone = |relation| TableWithJoins { relation, joins: Vec::new() };
        select.from = tables.into_iter().map(alone).collect();
        select.selection = filter;
    }
    Ok(query)
}

pub(crate) fn column_name(position: usize) -> Ident {
    Ident::new(format!("__lakeway_{position}"))
}

/// `query` with `with` in front of it.
pub(crate) fn prefixed(with: Option<With>, mut query: Box<Query>) -> Result<Box<Query>> {
    if with.is_some() {
        if query.with.is_some() {
            let inner = std::mem::replace(&mut query, select(Vec::new(), Vec::new(), None)?);
            *query.body = SetExpr::Query(inner);
        }
        query.with = with;
    }
    Ok(query)
}

pub(crate) fn call(function: &str, argument: Expr) -> Expr {
    Expr::Function(Function {
        name: ObjectName::from(vec![Ident::new(function)]),
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args: vec![FunctionArg::Unnamed(argument.into())],
            clauses: Vec::new(),
        }),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}
