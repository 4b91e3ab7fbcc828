//! The rules for the names of new tables.

use std::num::NonZero;

use async_trait::async_trait;
use lakeway_core::{Action, Error, Lifecycle, Result, TableChange};
use lakeway_sql::{Interceptor, ObjectName, Request, StatementKind};
use regex::Regex;
use serde::Deserialize;

use crate::lifecycle::removes_lifecycle;

/// The rule for tables that are made from a query.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Ctas {
    /// What their names begin with.
    pub prefix: String,
    /// The lifecycle that they get.
    pub lifecycle_days: NonZero<u32>,
}

/// Judges each name that a statement brings into being, by creating or by renaming.
#[derive(Debug)]
pub struct Naming {
    /// As it was given, and anchored at both ends.
    pattern: Option<(String, Regex)>,
    ctas: Option<Ctas>,
}

impl Naming {
    /// A name must match all of `pattern`, a regular expression.
    pub fn new(pattern: Option<&str>, ctas: Option<Ctas>) -> Result<Self> {
        let compile = |text: &str| {
            let whole = Regex::new(text).and_then(|_| Regex::new(&format!("^(?:{text})$")));
            whole.map(|whole| (text.to_owned(), whole)).map_err(|error| {
                let cause = error.to_string().lines().last().unwrap_or_default().to_owned();
                Error::invalid(format!("the pattern `{text}` is no regular expression: {cause}"))
            })
        };
        if ctas.as_ref().is_some_and(|ctas| ctas.prefix.is_empty()) {
            return Err(Error::invalid("the prefix of `ctas` is empty"));
        }
        Ok(Self { pattern: pattern.map(compile).transpose()?, ctas })
    }

    fn check_pattern(&self, request: &Request) -> Result<()> {
        let Some((text, pattern)) = &self.pattern else { return Ok(()) };
        let mut created = request.outputs().iter().filter(|(action, _)| *action == Action::Create);
        let breaks = |name: &ObjectName| name.table.as_ref().is_some_and(|t| !pattern.is_match(t));
        match created.find(|(_, name)| breaks(name)) {
            Some((_, name)) => Err(Error::denied(format!("`{name}`: a name must match {text}"))),
            None => Ok(()),
        }
    }
}

impl Ctas {
    fn has_prefix(&self, table: &str) -> bool {
        table.to_lowercase().starts_with(&self.prefix.to_lowercase())
    }

    /// A table with the prefix can shed neither that nor its lifecycle afterwards.
    fn apply(&self, request: &mut Request) -> Result<()> {
        let Some(table) = request.target().cloned() else { return Ok(()) };
        let has_prefix = table.table.as_ref().is_some_and(|name| self.has_prefix(name));
        let (prefix, fixed) = (&self.prefix, Lifecycle(self.lifecycle_days));
        let refuse = |rule| Err(Error::denied(format!("`{table}`: a table from a query {rule}")));
        let misnamed = || refuse(format!("must begin with {prefix}"));
        let relived = || refuse(format!("has a lifecycle of {fixed} days"));
        let differs = |properties| {
            Ok::<_, Error>(Lifecycle::of(properties)?.is_some_and(|days| days != fixed))
        };

        for change in request.changes.iter().filter(|_| has_prefix) {
            match change {
                TableChange::Rename(to) if !self.has_prefix(&to.table) => return misnamed(),
                TableChange::SetProperties(new) if differs(new)? => return relived(),
                change if removes_lifecycle(change) => return relived(),
                _ => {}
            }
        }
        match &request.definition {
            Some(_) if request.kind() != StatementKind::CreateTableAs => {}
            Some(_) if !has_prefix => return misnamed(),
            Some(spec) if differs(&spec.properties)? => return relived(),
            _ => request.definition.iter_mut().for_each(|spec| {
                spec.properties.insert(Lifecycle::PROPERTY.to_owned(), fixed.to_string());
            }),
        }
        Ok(())
    }
}

#[async_trait]
impl Interceptor for Naming {
    async fn before(&self, request: &mut Request) -> Result<()> {
        self.check_pattern(request)?;
        self.ctas.as_ref().map_or(Ok(()), |ctas| ctas.apply(request))
    }
}
