//! Calls of functions.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::logical_expr::expr::{AggregateFunction, NullTreatment, WindowFunction};
use datafusion::logical_expr::{Expr, WindowFunctionDefinition};
use datafusion::sql::sqlparser::ast::{
    self, DuplicateTreatment, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments,
};
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::scope::Scope;
use super::window::Window;
use super::{Binder, naming, quoted, unsupported};
use crate::functions::{self, library};
use crate::kernel::Op;
use crate::syntax::parse_expr;
use crate::value::Value;

/// What may follow an aggregate's or a window function's arguments. It holds for each such
/// function in the definition.
#[derive(Clone, Default)]
pub(crate) struct Modifiers {
    pub(crate) distinct: bool,
    pub(crate) ignores_nulls: bool,
    filter: Option<Expr>,
    pub(crate) window: Option<Window>,
}

/// A call whose arguments are bound.
#[derive(Clone)]
pub(crate) struct Call<'a> {
    pub(crate) binder: &'a Binder<'a>,
    pub(crate) args: Vec<Value>,
    pub(crate) modifiers: Modifiers,
}

impl Call<'_> {
    /// Binds `definition`, in which `$1` is the first argument, `f(*)` passes on all of them, and
    /// `datafusion.f` and `spark.f` are the functions of those crates.
    pub(crate) fn sql(&self, definition: &str) -> Result<Value> {
        let is_repeated = |at: usize| definition.matches(&format!("${}", at + 1)).count() > 1;
        if self.args.iter().enumerate().any(|(at, arg)| is_repeated(at) && arg.expr.is_volatile()) {
            return Err(unsupported("a random value here (give it a name in a subquery)"));
        }
        self.binder.expr(&parse_expr(definition)?, &Scope { call: Some(self), ..Scope::default() })
    }

    pub(crate) fn with(&self, args: Vec<Value>) -> Self {
        Self { binder: self.binder, args, modifiers: self.modifiers.clone() }
    }

    pub(super) fn parameter(&self, name: &str) -> Result<Value> {
        let arg = name[1..].parse::<usize>().ok().and_then(|at| self.args.get(at.checked_sub(1)?));
        arg.cloned().ok_or_else(|| unsupported(format!("the parameter `{name}`")))
    }

    /// Calls one of DataFusion's functions as it is.
    pub(crate) fn native(&self, function: &library::Function) -> Result<Value> {
        let Modifiers { distinct, ignores_nulls, filter, window } = &self.modifiers;
        let filter = filter.clone().map(Box::new);
        let null_treatment = ignores_nulls.then_some(NullTreatment::IgnoreNulls);
        let aggregate = |udf, args| {
            let call = AggregateFunction::new_udf(
                Arc::clone(udf),
                args,
                *distinct,
                filter.clone(),
                vec![],
                null_treatment,
            );
            Expr::AggregateFunction(call)
        };
        let over = |definition: WindowFunctionDefinition, window: &Window| {
            let typed = |args| WindowFunction::new(definition.clone(), args).into();
            let mut value = Value::native(self.args.clone(), typed)?;
            if let Expr::WindowFunction(call) = &mut value.expr {
                call.params.partition_by.clone_from(&window.partition_by);
                call.params.order_by.clone_from(&window.order_by);
                call.params.window_frame = window.frame.clone();
                (call.params.distinct, call.params.filter) = (*distinct, filter.clone());
                call.params.null_treatment = null_treatment;
            }
            Ok(value)
        };
        let value = match (function, window) {
            (library::Function { scalar: Some(udf), .. }, _) => {
                Value::native(self.args.clone(), |args| udf.call(args))
            }
            (library::Function { window: Some(udf), .. }, Some(window)) if filter.is_none() => {
                over(Arc::clone(udf).into(), window)
            }
            (library::Function { aggregate: Some(udf), .. }, Some(window)) => {
                over(Arc::clone(udf).into(), window)
            }
            (library::Function { aggregate: Some(udf), .. }, None) => {
                Value::native(self.args.clone(), |args| aggregate(udf, args))
            }
            _ => Err(Error::invalid("a window function needs OVER, and takes no FILTER")),
        };
        Ok(self.binder.rules.admit(value?))
    }
}

impl Binder<'_> {
    pub(super) fn define(&self, definition: &str, args: Vec<Value>) -> Result<Value> {
        Call { binder: self, args, modifiers: Modifiers::default() }.sql(definition)
    }

    pub(super) fn call(&self, name: &str, args: Vec<Value>) -> Result<Value> {
        functions::apply(name, Call { binder: self, args, modifiers: Modifiers::default() })
    }

    pub(super) fn function(&self, function: &Function, scope: &Scope) -> Result<Value> {
        let parts =
            function.name.0.iter().filter_map(|part| part.as_ident()).cloned().collect_vec();
        let name = parts.iter().map(|part| part.value.to_lowercase()).join(".");
        let list = match &function.args {
            FunctionArguments::List(list) if function.parameters == FunctionArguments::None => list,
            // A word such as `current_date`, unless a column has that name.
            FunctionArguments::None => {
                return self.name(&parts, scope).or_else(|_| self.call(&name, Vec::new()));
            }
            _ => return Err(unsupported(quoted(function))),
        };
        let mut null_treatment = function.null_treatment;
        match list.clauses[..] {
            _ if !function.within_group.is_empty() => return Err(unsupported("WITHIN GROUP")),
            [FunctionArgumentClause::IgnoreOrRespectNulls(treatment)] => {
                null_treatment = Some(treatment)
            }
            [] => {}
            _ => return Err(unsupported(quoted(function))),
        }
        if let Some(outer) = scope.call {
            let mut call = outer.with(self.arguments(&list.args, scope)?);
            call.modifiers.ignores_nulls |= null_treatment.is_some();
            return match library::qualified(&name) {
                Some(function) => call.native(function),
                None => functions::apply(&name, call),
            };
        }
        if let Some(value) = self.higher_order(&name, &list.args, scope)? {
            return Ok(value);
        }
        if name.starts_with('_') && library::registered(self.state, &name).is_none() {
            return Err(functions::unknown(&name));
        }
        let is_aggregate = functions::is_aggregate(self.state, &name);
        let modifiers = Modifiers {
            distinct: list.duplicate_treatment == Some(DuplicateTreatment::Distinct),
            ignores_nulls: null_treatment == Some(ast::NullTreatment::IgnoreNulls),
            filter: function
                .filter
                .as_ref()
                .map(|it| self.predicate(it, &Scope { preferred: &[], ..*scope }))
                .transpose()?,
            window: function.over.as_ref().map(|window| self.window(window, scope)).transpose()?,
        };
        let Modifiers { distinct, ignores_nulls, filter, window } = &modifiers;
        if !is_aggregate && (*distinct || filter.is_some() || window.is_some()) {
            functions::check_known(self.state, &name)?;
            return Err(Error::invalid(format!("`{name}` takes no DISTINCT, FILTER or OVER")));
        }
        if *ignores_nulls && !functions::can_ignore_nulls(&name) {
            return Err(Error::invalid(format!("`{name}` takes no IGNORE NULLS")));
        }
        let scope = &if is_aggregate && window.is_none() {
            Scope { preferred: &[], ..*scope }
        } else {
            *scope
        };
        functions::check_known(self.state, &name)?;
        let args = match (name.as_str(), &list.args[..]) {
            ("count", [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]) => {
                vec![Value::literal(1_i64)]
            }
            (
                "timestampadd" | "timestampdiff" | "dateadd" | "datediff" | "date_add"
                | "date_diff",
                [
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Identifier(unit))),
                    rest @ ..,
                ],
            ) if rest.len() == 2 => {
                [vec![Value::literal(unit.value.to_lowercase())], self.arguments(rest, scope)?]
                    .concat()
            }
            _ => self.arguments(&list.args, scope)?,
        };
        functions::apply(&name, Call { binder: self, args, modifiers })
    }

    pub(super) fn arguments(&self, args: &[FunctionArg], scope: &Scope) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for arg in args {
            let table = match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => {
                    values.push(self.expr(arg, scope)?);
                    continue;
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => Vec::new(),
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(name)) => {
                    name.0.iter().filter_map(|part| part.as_ident()).cloned().collect()
                }
                other => return Err(unsupported(format!("the argument {}", quoted(other)))),
            };
            match scope.call {
                Some(call) => values.extend(call.args.clone()),
                None => values.extend(self.star(&table, scope)?.into_iter().map(|c| c.value)),
            }
        }
        Ok(values)
    }

    /// `struct(a, b + 1 AS c)`, or a row in parentheses.
    pub(super) fn structure(&self, values: &[ast::Expr], scope: &Scope) -> Result<Value> {
        let fields = values.iter().enumerate().map(|(at, value)| {
            let name = naming::own_name(value).unwrap_or_else(|| format!("col{}", at + 1));
            let value = if let ast::Expr::Named { expr, .. } = value { expr } else { value };
            Ok((name, self.expr(value, scope)?))
        });
        self.named_struct(fields.collect::<Result<_>>()?)
    }

    pub(crate) fn named_struct(&self, fields: Vec<(String, Value)>) -> Result<Value> {
        if fields.is_empty() {
            return Err(unsupported("a struct without fields"));
        }
        let field =
            |(name, value): &(String, Value)| Field::new(name, value.data_type.clone(), true);
        let returns = DataType::Struct(fields.iter().map(field).collect());
        let args = fields.into_iter().map(|(_, value)| value).collect();
        Ok(self.rules.kernel(Op::Struct, args, returns))
    }
}
