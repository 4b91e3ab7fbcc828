//! Spark's functions. One that is not listed is refused, even if DataFusion has one of that name.

mod aggregate;
mod collection;
mod general;
pub(crate) mod library;
mod number;
mod signature;
mod text;
mod time;

use std::collections::HashMap;
use std::sync::LazyLock;

use datafusion::execution::SessionState;
use itertools::Itertools;
use lakeway_core::{Error, Result};

pub(crate) use self::aggregate::can_ignore_nulls;
use crate::bind::{Call, unsupported};
use crate::kernel::{Op, Run};
use crate::rules::types::{array_of, child, mismatch};
use crate::value::Value;

/// One form of a function: its names, its [parameters](signature), and what it computes.
type Definition = (&'static str, &'static str, Body);

enum Body {
    /// An expression, as [`Call::sql`] reads it.
    Sql(&'static str),
    /// The type of the result, and a kernel. `$1` is the type of the first argument, and `$1.0`
    /// the first type inside that.
    Kernel(&'static str, Run),
    Bind(fn(&Call) -> Result<Value>),
}

static ALL: LazyLock<Vec<&Definition>> = LazyLock::new(|| {
    let groups = [general::ALL, number::ALL, text::ALL, time::ALL, collection::ALL, aggregate::ALL];
    groups.into_iter().flatten().collect()
});

/// The places of the forms of each name, in the order in which they are tried.
static FORMS: LazyLock<HashMap<&str, Vec<usize>>> = LazyLock::new(|| {
    let forms = ALL.iter().enumerate();
    forms.flat_map(|(at, form)| form.0.split(' ').map(move |name| (name, at))).into_group_map()
});

pub(crate) fn kernel_of_form(place: usize) -> (&'static str, Run) {
    match ALL.get(place) {
        Some((names, _, Body::Kernel(_, run))) => {
            (names.split(' ').next().unwrap_or(names).trim_start_matches('_'), *run)
        }
        _ => ("unknown", |_| Err(Error::invalid("the plan is from another version of Lakeway"))),
    }
}

/// The names of the functions that a query can call, in order.
pub fn function_names() -> Vec<&'static str> {
    FORMS.keys().copied().filter(|name| !name.starts_with('_')).sorted().collect()
}

pub(crate) fn unknown(name: &str) -> Error {
    unsupported(format!("the function `{name}`"))
}

pub(crate) fn check_known(state: &SessionState, name: &str) -> Result<()> {
    let is_known = FORMS.contains_key(name) || library::registered(state, name).is_some();
    if is_known { Ok(()) } else { Err(unknown(name)) }
}

/// Whether it is an aggregate or a window function.
pub(crate) fn is_aggregate(state: &SessionState, name: &str) -> bool {
    aggregate::ALL.iter().any(|form| form.0.split(' ').contains(&name))
        || library::registered(state, name).is_some_and(|function| function.scalar.is_none())
}

pub(crate) fn apply(name: &str, call: Call) -> Result<Value> {
    let rules = &call.binder.rules;
    let Some(forms) = FORMS.get(name) else {
        return call
            .native(&library::registered(call.binder.state, name).ok_or_else(|| unknown(name))?);
    };
    for &place in forms {
        let (_, parameters, body) = ALL[place];
        let Some(args) = signature::fit(rules, name, parameters, &call.args)? else { continue };
        return match body {
            Body::Sql(definition) => call.with(args).sql(definition),
            Body::Bind(bind) => bind(&call.with(args)),
            Body::Kernel(returns, _) => {
                let first = &args[0].data_type;
                let returns = match *returns {
                    "$1" => first.clone(),
                    "$1.0" => child(first, 0),
                    "$1.1" => child(first, 1),
                    "array<$1>" => array_of(first.clone()),
                    name => signature::named_type(rules, name)?,
                };
                Ok(rules.kernel(Op::Form(place), args, returns))
            }
        };
    }
    Err(mismatch(&format!("`{name}`"), call.args.iter().map(|arg| &arg.data_type)))
}
