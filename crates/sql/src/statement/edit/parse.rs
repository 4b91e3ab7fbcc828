//! The grammar of `DELETE`, `UPDATE` and `MERGE`.

use datafusion::error::Result;
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::{Expr, Ident, TableFactor, With};
use lakeway_core::Error;

use super::{Action, Assignment, Body, Clause, Edit, Merge, When};
use crate::names::Scope;
use crate::planner::tree;
use crate::session::Session;
use crate::syntax::Syntax;

impl Edit {
    /// `None` if this is another statement, or its table is not in a lake catalog.
    pub(in crate::statement) fn parse(
        ctx: &SessionContext,
        syntax: &mut Syntax,
        with: Option<With>,
    ) -> Result<Option<Self>> {
        syntax.refuse(&["MERGE WITH SCHEMA EVOLUTION"], "Lakeway")?;
        let verbs = ["DELETE FROM", "UPDATE", "MERGE INTO"];
        let Some(verb) = verbs.into_iter().find(|verb| syntax.eat(verb)) else { return Ok(None) };
        let target = syntax.relation()?;
        Session::of(ctx).refuse_view(&target.parts)?;
        if Scope::current(ctx).relation(ctx, &target)?.0.table.catalog.lake().is_none() {
            return Ok(None);
        }
        let follows = ["WHERE", "SET", "USING", "LIMIT", "ORDER", "RETURNING"];
        let has_alias =
            syntax.eat("AS") || !(syntax.at_end() || follows.iter().any(|word| syntax.at(word)));
        let alias = match has_alias {
            true => syntax.identifier()?,
            false => target.parts.last().cloned().unwrap_or_default(),
        };
        let body = match verb {
            "DELETE FROM" => Body::Delete { filter: condition(syntax, "WHERE")? },
            "UPDATE" => {
                syntax.expect("SET")?;
                let assignments = syntax.separated(",", assignment)?;
                Body::Update { assignments, filter: condition(syntax, "WHERE")? }
            }
            _ => Body::Merge(Box::new(merge(syntax)?)),
        };
        Ok(Some(Self { with, target, alias, body }))
    }
}

fn condition(syntax: &mut Syntax, word: &str) -> Result<Option<Expr>> {
    syntax.eat(word).then(|| syntax.expr()).transpose()
}

fn assignment(syntax: &mut Syntax) -> Result<Assignment> {
    let path = syntax.name()?;
    syntax.expect("=")?;
    Ok(Assignment { path, value: syntax.expr()? })
}

fn merge(syntax: &mut Syntax) -> Result<Merge> {
    syntax.expect("USING")?;
    let mut source = syntax.table_factor()?;
    if let TableFactor::Derived { alias: alias @ None, .. } = &mut source {
        *alias = Some(tree::alias(Ident::new("__lakeway_source")));
    }
    syntax.expect("ON")?;
    let on = syntax.expr()?;
    let mut clauses: Vec<Clause> = Vec::new();
    while clauses.is_empty() || syntax.at("WHEN") {
        let next = clause(syntax)?;
        if clauses.iter().any(|earlier| earlier.when == next.when && earlier.condition.is_none()) {
            Err(Error::invalid("only the last WHEN clause of each kind may omit its condition"))?;
        }
        clauses.push(next);
    }
    Ok(Merge { source, on, clauses })
}

fn clause(syntax: &mut Syntax) -> Result<Clause> {
    let when = if syntax.eat("WHEN MATCHED") {
        When::Matched
    } else if syntax.eat("WHEN NOT MATCHED BY SOURCE") {
        When::NotMatchedBySource
    } else if syntax.eat_any(&["WHEN NOT MATCHED BY TARGET", "WHEN NOT MATCHED"]) {
        When::NotMatched
    } else {
        return syntax.expected("WHEN MATCHED or WHEN NOT MATCHED");
    };
    let condition = condition(syntax, "AND")?;
    syntax.expect("THEN")?;
    let action = if when == When::NotMatched {
        insert(syntax)?
    } else if syntax.eat("DELETE") {
        Action::Delete
    } else if when == When::Matched && syntax.eat("UPDATE SET *") {
        Action::CopySource
    } else if syntax.eat("UPDATE SET") {
        Action::Assign(syntax.separated(",", assignment)?)
    } else {
        return syntax.expected("UPDATE SET or DELETE");
    };
    Ok(Clause { when, condition, action })
}

fn insert(syntax: &mut Syntax) -> Result<Action> {
    syntax.expect("INSERT")?;
    if syntax.eat("*") {
        return Ok(Action::CopySource);
    }
    let paths = syntax.at("(").then(|| syntax.list(Syntax::name)).transpose()?;
    syntax.expect("VALUES")?;
    let values = syntax.list(Syntax::expr)?;
    let Some(paths) = paths else { return Ok(Action::Values(values)) };
    if paths.len() != values.len() {
        let (named, given) = (paths.len(), values.len());
        Err(Error::invalid(format!("INSERT names {named} columns, but gives {given} values")))?;
    }
    let assignments = paths.into_iter().zip(values).map(|(path, value)| Assignment { path, value });
    Ok(Action::Assign(assignments.collect()))
}
