//! Conditions, conversions, hashes, and other functions of any type.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::Operator;
use lakeway_core::{Error, Result};

use super::Body::{Bind, Kernel, Sql};
use super::Definition;
use crate::bind::Call;
use crate::kernel::Op;
use crate::rules::Mode;
use crate::rules::types::name_of;
use crate::value::Value;

#[rustfmt::skip]
pub(super) const ALL: &[Definition] = &[
    ("if", "any any any", Sql("CASE WHEN $1 THEN $2 ELSE $3 END")),
    ("coalesce", "T T*", Sql("datafusion.coalesce(*)")),
    ("nvl ifnull", "T T", Sql("datafusion.coalesce(*)")),
    ("nvl2", "any any any", Sql("if($1 IS NULL, $3, $2)")),
    ("nullif", "any any", Sql("if($1 = $2, NULL, $1)")),
    ("nullifzero", "any", Sql("nullif($1, 0)")),
    ("zeroifnull", "any", Sql("nvl($1, 0)")),
    ("isnull", "any", Sql("$1 IS NULL")),
    ("isnotnull", "any", Sql("$1 IS NOT NULL")),
    ("equal_null", "any any", Sql("$1 <=> $2")),
    ("greatest", "T T T*", Sql("datafusion.greatest(*)")),
    ("least", "T T T*", Sql("datafusion.least(*)")),
    ("decode", "any any any any*", Bind(decode)),
    ("typeof", "any", Bind(|call| Ok(Value::literal(name_of(&call.args[0].data_type))))),
    ("raise_error", "string", Kernel("string", |input| input.each::<String>(|row| Err(Error::invalid(row.text(0)))))),
    ("boolean", "any", Sql("CAST($1 AS boolean)")),
    ("tinyint", "any", Sql("CAST($1 AS tinyint)")),
    ("smallint", "any", Sql("CAST($1 AS smallint)")),
    ("int", "any", Sql("CAST($1 AS int)")),
    ("bigint", "any", Sql("CAST($1 AS bigint)")),
    ("float", "any", Sql("CAST($1 AS float)")),
    ("double", "any", Sql("CAST($1 AS double)")),
    ("decimal", "any", Sql("CAST($1 AS decimal)")),
    ("string", "any", Sql("CAST($1 AS string)")),
    ("binary", "any", Sql("CAST($1 AS binary)")),
    ("date", "any", Sql("CAST($1 AS date)")),
    ("timestamp", "any", Sql("CAST($1 AS timestamp)")),
    ("try_add", "any any", Bind(|call| attempt(call, Operator::Plus))),
    ("try_subtract", "any any", Bind(|call| attempt(call, Operator::Minus))),
    ("try_multiply", "any any", Bind(|call| attempt(call, Operator::Multiply))),
    ("try_divide", "any any", Bind(|call| attempt(call, Operator::Divide))),
    ("try_mod", "any any", Bind(|call| attempt(call, Operator::Modulo))),
    ("md5", "binary", Sql("datafusion.md5($1)")),
    ("sha1 sha", "binary", Sql("spark.sha1($1)")),
    ("sha2", "binary int", Sql("spark.sha2(*)")),
    ("crc32", "binary", Sql("spark.crc32($1)")),
    ("xxhash64", "any any*", Sql("spark.xxhash64(*)")),
    ("hash", "any any*", Bind(hash)),
    ("uuid", "", Sql("datafusion.uuid()")),
];

fn attempt(call: &Call, op: Operator) -> Result<Value> {
    let rules = call.binder.rules.with_mode(Mode::Try);
    rules.arithmetic(call.args[0].clone(), op, call.args[1].clone())
}

fn decode(call: &Call) -> Result<Value> {
    let (pairs, otherwise) = call.args[1..].as_chunks();
    let branch = |[wanted, result]: &[Value; 2]| {
        Ok((
            call.with(vec![call.args[0].clone(), wanted.clone()]).sql("$1 <=> $2")?,
            result.clone(),
        ))
    };
    call.binder
        .rules
        .case(pairs.iter().map(branch).collect::<Result<_>>()?, otherwise.first().cloned())
}

fn hash(call: &Call) -> Result<Value> {
    if call.args.iter().any(|arg| arg.data_type.is_nested()) {
        return Err(crate::bind::unsupported("`hash` of an array, a map or a struct"));
    }
    Ok(call.binder.rules.kernel(Op::Hash, call.args.clone(), DataType::Int32))
}
