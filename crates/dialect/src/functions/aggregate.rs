//! Aggregates and window functions.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::grouping::grouping_udaf;
use datafusion::logical_expr::Expr;
use lakeway_core::Result;

use super::Body::{Bind, Sql};
use super::Definition;
use crate::bind::{Call, unsupported};
use crate::kernel::Op;
use crate::rules::Mode;
use crate::rules::types::{decimal, digits};
use crate::value::Value;

#[rustfmt::skip]
pub(super) const ALL: &[Definition] = &[
    ("count", "any", Sql("datafusion.count($1)")),
    ("count", "any any any*", Bind(count_rows)),
    ("count_if", "boolean", Sql("count(nullif($1, false))")),
    ("sum", "numeric", Bind(|call| sum(call, call.binder.rules.mode))),
    ("try_sum", "numeric", Bind(|call| sum(call, Mode::Try))),
    ("avg mean", "decimal", Bind(decimal_average)),
    ("avg mean", "double", Sql("datafusion.avg($1)")),
    ("min", "any", Bind(|call| extreme(call, "datafusion.min($1)"))),
    ("max", "any", Bind(|call| extreme(call, "datafusion.max($1)"))),
    ("min_by", "any any", Sql("min(if($2 IS NULL, NULL, named_struct('by', $2, 'it', $1))).it")),
    ("max_by", "any any", Sql("max(if($2 IS NULL, NULL, named_struct('by', $2, 'it', $1))).it")),
    ("first first_value any_value", "any boolean=false", Bind(|call| edge(call, "first_value"))),
    ("last last_value", "any boolean=false", Bind(|call| edge(call, "last_value"))),
    ("bool_and every", "boolean", Sql("min($1)")),
    ("bool_or any some", "boolean", Sql("max($1)")),
    ("bit_and", "integral", Sql("datafusion.bit_and($1)")),
    ("bit_or", "integral", Sql("datafusion.bit_or($1)")),
    ("bit_xor", "integral", Sql("datafusion.bit_xor($1)")),
    ("collect_list array_agg", "any", Sql("nvl(array_compact(datafusion.array_agg($1)), array())")),
    ("collect_set", "any", Bind(collect_set)),
    ("stddev stddev_samp std", "double", Sql("datafusion.stddev($1)")),
    ("stddev_pop", "double", Sql("datafusion.stddev_pop($1)")),
    ("variance var_samp", "double", Sql("datafusion.var($1)")),
    ("var_pop", "double", Sql("datafusion.var_pop($1)")),
    ("covar_samp", "double double", Sql("datafusion.covar_samp(*)")),
    ("covar_pop", "double double", Sql("datafusion.covar_pop(*)")),
    ("corr", "double double", Sql("datafusion.corr(*)")),
    ("median", "double", Sql("percentile($1, 0.5)")),
    ("percentile", "double double", Bind(percentile)),
    ("grouping", "any", Bind(|call| Ok(grouping(call).retyped(&DataType::Int8)))),
    ("grouping_id", "any*", Bind(|call| Ok(grouping(call)))),
    ("row_number", "", Bind(|call| rank(call, "row_number"))),
    ("rank", "", Bind(|call| rank(call, "rank"))),
    ("dense_rank", "", Bind(|call| rank(call, "dense_rank"))),
    ("ntile", "int", Bind(|call| rank(call, "ntile"))),
    ("percent_rank", "", Sql("datafusion.percent_rank()")),
    ("cume_dist", "", Sql("datafusion.cume_dist()")),
    ("nth_value", "any int", Sql("datafusion.nth_value(*)")),
    ("lag", "any int=1 any*", Bind(|call| neighbor(call, "lag"))),
    ("lead", "any int=1 any*", Bind(|call| neighbor(call, "lead"))),
];

pub(crate) fn can_ignore_nulls(name: &str) -> bool {
    ["first", "first_value", "any_value", "last", "last_value", "nth_value", "lag", "lead"]
        .contains(&name)
}

fn count_rows(call: &Call) -> Result<Value> {
    let are_present =
        call.args.iter().map(|arg| arg.expr.clone().is_not_null()).reduce(|a, b| a.and(b));
    let row = call.sql("struct(*)")?.only_if(are_present.unwrap_or_default());
    call.with(vec![row]).sql("count($1)")
}

/// DataFusion's sums wrap around, so they are taken in a wider type and then checked.
fn sum(call: &Call, mode: Mode) -> Result<Value> {
    let (rules, values) = (call.binder.rules.with_mode(mode), call.args[0].clone());
    let (taken_in, returns) = match (&values.data_type, digits(&values.data_type)) {
        (DataType::Int64, _) if mode != Mode::Legacy => (decimal(20, 0), DataType::Int64),
        (DataType::Decimal128(..), Some((precision, scale))) if precision > SAFE_PRECISION => {
            (DataType::Decimal256(precision as u8, scale as i8), decimal(precision + 10, scale))
        }
        (of @ DataType::Decimal128(..), Some((precision, scale))) => {
            (of.clone(), decimal(precision + 10, scale))
        }
        (_, Some(_)) => (DataType::Int64, DataType::Int64),
        _ => (DataType::Float64, DataType::Float64),
    };
    let total = call.with(vec![values.retyped(&taken_in)]).sql("datafusion.sum($1)")?;
    Ok(match total.data_type == returns {
        true => total,
        false => rules.kernel(Op::CheckedSum, vec![total], returns),
    })
}

/// Ten billion decimals of this many digits have a sum that fits in 38.
const SAFE_PRECISION: i32 = 28;

fn decimal_average(call: &Call) -> Result<Value> {
    let (precision, scale) = digits(&call.args[0].data_type).unwrap_or_default();
    let args = vec![call.sql("sum($1)")?, call.sql("count($1)")?];
    Ok(call.binder.rules.kernel(Op::Divide, args, decimal(precision + 4, scale + 4)))
}

/// In groups, DataFusion loses NaN and the infinities. So floats are compared as integers that are
/// in the same order.
fn extreme(call: &Call, definition: &str) -> Result<Value> {
    let (rules, of) = (&call.binder.rules, call.args[0].data_type.clone());
    if !of.is_floating() {
        return call.sql(definition);
    }
    let ranks = rules.kernel(Op::FloatRank, call.args.clone(), DataType::Int64);
    Ok(rules.kernel(Op::RankedFloat, vec![call.with(vec![ranks]).sql(definition)?], of))
}

fn edge(call: &Call, function: &str) -> Result<Value> {
    let mut values = call.with(vec![call.args[0].clone()]);
    let asks_to_ignore = call.binder.constant(call.args[1].clone())?;
    values.modifiers.ignores_nulls |= asks_to_ignore.as_literal() == Some(&ScalarValue::from(true));
    values.sql(&format!("datafusion.{function}($1)"))
}

fn collect_set(call: &Call) -> Result<Value> {
    if call.modifiers.window.is_some() {
        return call.sql("array_distinct(collect_list($1))");
    }
    let mut distinct = call.clone();
    distinct.modifiers.distinct = true;
    distinct.sql("collect_list($1)")
}

fn percentile(call: &Call) -> Result<Value> {
    let args = vec![call.args[0].clone(), call.binder.constant(call.args[1].clone())?];
    call.with(args).sql("datafusion.percentile_cont(*)")
}

/// A mark that the grouping replaces.
fn grouping(call: &Call) -> Value {
    let keys = call.args.iter().map(|key| key.expr.clone()).collect();
    Value::new(grouping_udaf().call(keys), DataType::Int64)
}

fn rank(call: &Call, function: &str) -> Result<Value> {
    let mut value = call.sql(&format!("datafusion.{function}(*)"))?;
    // Straight from DataFusion's unsigned type, and not by way of a decimal.
    if let Expr::Cast(cast) = value.expr {
        value.expr = *cast.expr;
    }
    Ok(value.retyped(&DataType::Int32))
}

fn neighbor(call: &Call, function: &str) -> Result<Value> {
    let (values, offset) = (call.args[0].clone(), call.binder.constant(call.args[1].clone())?);
    let args = match &call.args[2..] {
        [] => vec![values, offset],
        [default] if !default.expr.any_column_refs() => {
            let default = call
                .binder
                .constant(call.binder.rules.cast(default.clone(), &values.data_type)?)?;
            vec![values, offset, default]
        }
        [default] if !call.modifiers.ignores_nulls => {
            let default = call.binder.rules.cast(default.clone(), &values.data_type)?;
            let exists_or = format!("if({function}(true, $2) IS NULL, $3, {function}($1, $2))");
            return call.with(vec![values, offset, default]).sql(&exists_or);
        }
        _ => return Err(unsupported(format!("this form of `{function}`"))),
    };
    call.with(args).sql(&format!("datafusion.{function}(*)"))
}
