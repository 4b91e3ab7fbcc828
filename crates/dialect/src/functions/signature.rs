//! A function's parameters, and the casts that Spark makes to fit arguments to them.
//!
//! Parameters are separated by spaces. Each is a type's name, or `any`, `array`, `map`, `decimal`,
//! `integral`, `numeric`, `datetime`, or `T`: all the `T`s are brought to their common type. `!` after
//! one allows no cast, `*` after the last repeats it any number of times, and `=` gives a default.

use datafusion::arrow::datatypes::DataType::{self, *};
use lakeway_core::Result;

use crate::rules::Rules;
use crate::rules::types::{STRING, array_of, is_bytes, is_datetime, is_interval, is_text};
use crate::value::Value;

pub(super) fn named_type(rules: &Rules, name: &str) -> Result<DataType> {
    Ok(match name {
        "string" => STRING,
        "array<string>" => array_of(STRING),
        _ => rules.parse_type(name)?,
    })
}

/// `args` in the types of `parameters`, or `None` if they do not fit.
pub(super) fn fit(
    rules: &Rules,
    name: &str,
    parameters: &str,
    args: &[Value],
) -> Result<Option<Vec<Value>>> {
    let (mut args, mut fitted, mut alike) = (args.iter().cloned(), Vec::new(), Vec::new());
    for parameter in parameters.split_whitespace() {
        let (parameter, default) =
            parameter.split_once('=').map_or((parameter, None), |(a, b)| (a, Some(b)));
        let given: Vec<Value> = match (parameter.ends_with('*'), default) {
            (true, _) => args.by_ref().collect(),
            (_, Some(default)) => vec![args.next().unwrap_or_else(|| literal(default))],
            _ => match args.next() {
                Some(arg) => vec![arg],
                None => return Ok(None),
            },
        };
        for arg in given {
            alike.extend(parameter.starts_with('T').then_some(fitted.len()));
            let Some(to) = target(rules, parameter.trim_end_matches('*'), &arg.data_type)? else {
                return Ok(None);
            };
            fitted.push(rules.cast(arg, &to)?);
        }
    }
    if args.next().is_some() {
        return Ok(None);
    }
    let common =
        rules.common_type(&format!("`{name}`"), alike.iter().map(|at| &fitted[*at].data_type))?;
    for at in alike {
        fitted[at] = rules.cast(fitted[at].clone(), &common)?;
    }
    Ok(Some(fitted))
}

fn literal(text: &str) -> Value {
    let number = text.parse::<i32>().map(Value::literal).ok();
    number.or(text.parse::<bool>().map(Value::literal).ok()).unwrap_or(Value::literal(text))
}

fn target(rules: &Rules, parameter: &str, from: &DataType) -> Result<Option<DataType>> {
    let (kind, may_cast) =
        parameter.strip_suffix('!').map_or((parameter, true), |kind| (kind, false));
    let (fits, otherwise) = match kind {
        "any" | "T" => (true, None),
        "array" => (matches!(from, List(_)), from.is_null().then(|| array_of(Null))),
        "map" => (matches!(from, Map(..)), None),
        "decimal" => (from.is_decimal(), None),
        "integral" => (from.is_integer(), (from.is_null() || is_text(from)).then_some(Int64)),
        "numeric" => (from.is_numeric(), (from.is_null() || is_text(from)).then_some(Float64)),
        "datetime" => {
            (is_datetime(from), (from.is_null() || is_text(from)).then(|| rules.instant()))
        }
        "string" => (is_text(from), (!from.is_nested() && !is_interval(from)).then_some(STRING)),
        "binary" => (is_bytes(from), (from.is_null() || is_text(from)).then_some(Binary)),
        _ => {
            let to = named_type(rules, kind)?;
            let is_akin =
                (from.is_numeric() && to.is_numeric()) || (is_datetime(from) && is_datetime(&to));
            (*from == to, (is_akin || from.is_null() || is_text(from)).then_some(to))
        }
    };
    Ok(if fits { Some(from.clone()) } else { otherwise.filter(|_| may_cast) })
}
