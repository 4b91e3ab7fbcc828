//! Functions of numbers.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use lakeway_core::{Error, Result};

use super::Body::{Bind, Kernel, Sql};
use super::Definition;
use crate::bind::Call;
use crate::kernel::{Input, Op};
use crate::rules::types::{MAX_PRECISION, decimal, digits};
use crate::value::Value;

#[rustfmt::skip]
pub(super) const ALL: &[Definition] = &[
    ("positive", "numeric", Sql("$1")),
    ("negative", "numeric", Sql("-$1")),
    ("abs", "integral!", Kernel("$1", |input| input.exact(|row| Ok(Some(row.decimal(0).0.abs()))))),
    ("abs", "numeric", Sql("datafusion.abs($1)")),
    ("mod", "any any", Sql("$1 % $2")),
    ("pmod", "integral! integral!", Bind(|call| call.with(call.binder.rules.unify("`pmod`", call.args.clone())?).sql("_pmod(*)"))),
    ("_pmod", "any any", Kernel("$1", whole_positive_remainder)),
    ("pmod", "any any", Bind(positive_remainder)),
    ("round", "numeric int=0", Bind(|call| rounded(call, Op::Round))),
    ("bround", "numeric int=0", Bind(|call| rounded(call, Op::RoundToEven))),
    ("ceil ceiling", "decimal", Bind(|call| whole(call, Op::Ceil))),
    ("ceil ceiling", "integral!", Sql("bigint($1)")),
    ("ceil ceiling", "double", Kernel("bigint", |input| input.map(|row| row.double(0).ceil() as i64))),
    ("floor", "decimal", Bind(|call| whole(call, Op::Floor))),
    ("floor", "integral!", Sql("bigint($1)")),
    ("floor", "double", Kernel("bigint", |input| input.map(|row| row.double(0).floor() as i64))),
    ("rint", "double", Kernel("double", |input| unary(input, f64::round_ties_even))),
    ("sign signum", "double", Kernel("double", |input| unary(input, |x| if x == 0.0 { x } else { x.signum() }))),
    ("sqrt", "double", Kernel("double", |input| unary(input, f64::sqrt))),
    ("cbrt", "double", Kernel("double", |input| unary(input, f64::cbrt))),
    ("exp", "double", Kernel("double", |input| unary(input, f64::exp))),
    ("expm1", "double", Kernel("double", |input| unary(input, f64::exp_m1))),
    ("ln log", "double", Kernel("double", |input| logarithm(input, 0.0, f64::ln))),
    ("log10", "double", Kernel("double", |input| logarithm(input, 0.0, f64::log10))),
    ("log1p", "double", Kernel("double", |input| logarithm(input, -1.0, f64::ln_1p))),
    ("log2", "double", Sql("log(2, $1)")),
    ("log", "double double", Sql("_quotient(ln($2), ln($1))")),
    ("_quotient", "double double", Kernel("double", |input| binary(input, |x, y| x / y))),
    ("pow power", "double double", Kernel("double", |input| binary(input, f64::powf))),
    ("hypot", "double double", Kernel("double", |input| binary(input, f64::hypot))),
    ("atan2", "double double", Kernel("double", |input| binary(input, |y, x| (y + 0.0).atan2(x + 0.0)))),
    ("sin", "double", Kernel("double", |input| unary(input, f64::sin))),
    ("cos", "double", Kernel("double", |input| unary(input, f64::cos))),
    ("tan", "double", Kernel("double", |input| unary(input, f64::tan))),
    ("asin", "double", Kernel("double", |input| unary(input, f64::asin))),
    ("acos", "double", Kernel("double", |input| unary(input, f64::acos))),
    ("atan", "double", Kernel("double", |input| unary(input, f64::atan))),
    ("sinh", "double", Kernel("double", |input| unary(input, f64::sinh))),
    ("cosh", "double", Kernel("double", |input| unary(input, f64::cosh))),
    ("tanh", "double", Kernel("double", |input| unary(input, f64::tanh))),
    ("cot", "double", Sql("_quotient(1, tan($1))")),
    ("degrees", "double", Kernel("double", |input| unary(input, f64::to_degrees))),
    ("radians", "double", Kernel("double", |input| unary(input, f64::to_radians))),
    ("pi", "", Bind(|_| Ok(Value::literal(std::f64::consts::PI)))),
    ("e", "", Bind(|_| Ok(Value::literal(std::f64::consts::E)))),
    ("rand random", "", Sql("datafusion.random()")),
    ("isnan", "double", Sql("datafusion.isnan($1) IS TRUE")),
    ("nanvl", "double double", Sql("if(isnan($1), $2, $1)")),
    ("factorial", "int", Sql("spark.factorial($1)")),
    ("bin", "bigint", Kernel("string", |input| input.map(|row| format!("{:b}", row.integer(0))))),
    ("bit_count", "integral", Sql("spark.bit_count($1)")),
    ("shiftleft", "bigint! int", Sql("spark.shiftleft(*)")),
    ("shiftleft", "int int", Sql("spark.shiftleft(*)")),
    ("shiftright", "bigint! int", Sql("spark.shiftright(*)")),
    ("shiftright", "int int", Sql("spark.shiftright(*)")),
    ("shiftrightunsigned", "bigint! int", Sql("spark.shiftrightunsigned(*)")),
    ("shiftrightunsigned", "int int", Sql("spark.shiftrightunsigned(*)")),
    ("width_bucket", "double double double bigint", Sql("bigint(spark.width_bucket(*))")),
];

fn unary(input: &Input, compute: fn(f64) -> f64) -> Result<ArrayRef> {
    input.map(|row| compute(row.double(0)))
}

fn binary(input: &Input, compute: fn(f64, f64) -> f64) -> Result<ArrayRef> {
    input.map(|row| compute(row.double(0), row.double(1)))
}

fn logarithm(input: &Input, bound: f64, compute: fn(f64) -> f64) -> Result<ArrayRef> {
    input.each(|row| Ok(Some(row.double(0)).filter(|x| *x > bound || x.is_nan()).map(compute)))
}

fn whole_positive_remainder(input: &Input) -> Result<ArrayRef> {
    input.exact(|row| {
        let (number, divisor) = (row.decimal(0).0, row.decimal(1).0);
        let positive = |rest: i128| if rest < 0 { (rest + divisor) % divisor } else { rest };
        input.or_fail(number.checked_rem(divisor).map(positive), || "division by zero".into())
    })
}

fn positive_remainder(call: &Call) -> Result<Value> {
    let remainder = call.sql("$1 % $2")?;
    let of = remainder.data_type.clone();
    let result =
        call.with(vec![remainder, call.args[1].clone()]).sql("if($1 < 0, ($1 + $2) % $2, $1)")?;
    call.binder.rules.cast(result, &of)
}

fn rounded(call: &Call, op: Op) -> Result<Value> {
    let (number, places) = (call.args[0].clone(), call.binder.constant(call.args[1].clone())?);
    let returns = match (&number.data_type, digits(&number.data_type)) {
        (DataType::Decimal128(..), Some((precision, scale))) => {
            let places =
                places.as_integer().ok_or_else(|| Error::invalid("cannot round to NULL places"))?;
            let (places, whole) = (places.clamp(-99, 99) as i32, precision - scale + 1);
            let kept = places.clamp(0, scale);
            decimal((whole.max(1 - places) + kept).min(MAX_PRECISION), kept)
        }
        (other, _) => other.clone(),
    };
    Ok(call.binder.rules.kernel(op, vec![number, places], returns))
}

fn whole(call: &Call, op: Op) -> Result<Value> {
    match call.args[0].data_type {
        DataType::Decimal128(_, 0) => Ok(call.args[0].clone()),
        _ => rounded(&call.with(vec![call.args[0].clone(), Value::literal(0)]), op),
    }
}
