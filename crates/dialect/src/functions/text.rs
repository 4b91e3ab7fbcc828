//! Functions of strings and bytes.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Operator, binary_expr};
use itertools::Itertools;
use lakeway_core::Result;

use super::Body::{Bind, Kernel, Sql};
use super::Definition;
use crate::bind::{Call, unsupported};
use crate::kernel::{Op, json, parse, regex, text, url};
use crate::rules::types::{STRING, array_of, is_text, name_of};
use crate::value::Value;

#[rustfmt::skip]
pub(super) const ALL: &[Definition] = &[
    ("upper ucase", "string", Sql("datafusion.upper($1)")),
    ("lower lcase", "string", Sql("datafusion.lower($1)")),
    ("initcap", "string", Kernel("string", text::initcap)),
    ("length len char_length character_length octet_length", "binary!", Kernel("int", |input| input.map(|row| row.bytes(0).len() as i64))),
    ("length len char_length character_length", "string", Sql("int(datafusion.character_length($1))")),
    ("octet_length", "string", Sql("int(datafusion.octet_length($1))")),
    ("bit_length", "any", Sql("octet_length($1) * 8")),
    ("trim btrim", "string", Sql("datafusion.btrim($1)")),
    ("ltrim", "string", Sql("datafusion.ltrim($1)")),
    ("rtrim", "string", Sql("datafusion.rtrim($1)")),
    ("btrim", "string string", Sql("datafusion.btrim($1, $2)")),
    ("trim", "string string", Sql("datafusion.btrim($2, $1)")),
    ("ltrim", "string string", Sql("datafusion.ltrim($2, $1)")),
    ("rtrim", "string string", Sql("datafusion.rtrim($2, $1)")),
    ("substring substr", "binary! int int=2147483647", Kernel("binary", text::subbytes)),
    ("substring substr", "string int int=2147483647", Bind(substring)),
    ("left", "any int", Sql("substring($1, 1, $2)")),
    ("right", "string int", Sql("substring($1, -$2, $2)")),
    ("overlay", "string string int int=-1", Sql("left($1, $3 - 1) || $2 || substring($1, $3 + if($4 >= 0, $4, if($4 < 0, length($2), NULL)))")),
    ("lpad rpad", "binary! any any*", Bind(|_| Err(unsupported("padding bytes")))),
    ("lpad", "string int", Sql("lpad($1, $2, ' ')")),
    ("rpad", "string int", Sql("rpad($1, $2, ' ')")),
    ("lpad", "string int string", Kernel("string", |input| text::pad(input, true))),
    ("rpad", "string int string", Kernel("string", |input| text::pad(input, false))),
    ("repeat", "string int", Kernel("string", text::repeat)),
    ("space", "int", Sql("repeat(' ', $1)")),
    ("reverse", "string", Sql("datafusion.reverse($1)")),
    ("concat", "binary! binary!*", Kernel("binary", |input| input.map(|row| (0..input.args.len()).flat_map(|at| row.bytes(at)).copied().collect_vec()))),
    ("concat", "string*", Bind(concat)),
    ("concat_ws", "string any*", Bind(concat_ws)),
    ("locate position", "string string", Sql("_locate($1, $2, 1)")),
    ("locate position", "string string int", Sql("if($3 IS NULL, 0, _locate(*))")),
    ("_locate", "string string int", Kernel("int", text::locate)),
    ("instr", "string string", Sql("locate($2, $1)")),
    ("find_in_set", "string string", Sql("if(contains($1, ',') AND $2 IS NOT NULL, 0, int(array_position(split($2, ','), $1)))")),
    ("contains", "string string", Sql("datafusion.contains(*)")),
    ("startswith", "string string", Sql("datafusion.starts_with(*)")),
    ("endswith", "string string", Sql("datafusion.ends_with(*)")),
    ("like", "string string", Sql("$1 LIKE $2")),
    ("ilike", "string string", Sql("$1 ILIKE $2")),
    ("replace", "string string string=", Kernel("string", text::replace)),
    ("translate", "string string string", Sql("datafusion.translate(*)")),
    ("substring_index", "string string int", Sql("datafusion.substr_index(*)")),
    ("split_part", "string string int", Kernel("string", text::split_part)),
    ("levenshtein", "string string", Sql("int(datafusion.levenshtein(*))")),
    ("soundex", "string", Sql("spark.soundex($1)")),
    ("ascii", "string", Sql("datafusion.ascii($1)")),
    ("chr char", "bigint", Sql("spark.char($1)")),
    ("elt", "int string string*", Bind(elt)),
    ("hex", "binary", Kernel("string", |input| input.map(|row| format!("{:02X}", row.bytes(0).iter().format(""))))),
    ("hex", "bigint", Sql("_hex_number($1)")),
    ("_hex_number", "bigint", Kernel("string", |input| input.map(|row| format!("{:X}", row.integer(0))))),
    ("unhex", "string", Kernel("binary", |input| input.each(|row| Ok(parse::hex(row.text(0)))))),
    ("base64", "binary", Kernel("string", text::base64)),
    ("unbase64", "string", Kernel("binary", text::unbase64)),
    ("conv", "string int int", Kernel("string", text::convert_base)),
    ("format_number", "numeric integral!", Kernel("string", text::format_number)),
    ("format_string printf", "string any*", Bind(format_string)),
    ("parse_url", "string string", Kernel("string", url::part)),
    ("parse_url", "string string string", Sql("get(regexp_extract_all(if($2 = 'QUERY', parse_url($1, $2), NULL), '(?:&|^)' || $3 || '=([^&]*)'), 0)")),
    ("url_encode", "string", Sql("spark.url_encode($1)")),
    ("url_decode", "string", Sql("spark.url_decode($1)")),
    ("rlike regexp regexp_like", "string string", Kernel("boolean", regex::is_match)),
    ("regexp_extract", "string string int=1", Kernel("string", regex::extract)),
    ("regexp_extract_all", "string string int=1", Kernel("array<string>", regex::extract_all)),
    ("regexp_replace", "string string string", Kernel("string", regex::replace)),
    ("regexp_substr", "string string", Sql("nullif(regexp_extract($1, $2, 0), '')")),
    ("regexp_count", "string string", Sql("array_size(regexp_extract_all($1, $2, 0))")),
    ("split", "string string int=-1", Kernel("array<string>", regex::split)),
    ("get_json_object", "string string", Kernel("string", json::get_object)),
    ("_json_field", "string string", Kernel("string", json::field)),
];

fn substring(call: &Call) -> Result<Value> {
    match (call.args[1].as_integer(), call.args[2].as_integer()) {
        // DataFusion's copies nothing.
        (Some(1..), Some(0..)) => call.sql("datafusion.`substr`(*)"),
        _ => Ok(call.binder.rules.kernel(Op::Substring, call.args.clone(), STRING)),
    }
}

/// `datafusion-spark` prints fractions and times otherwise than Java does.
fn format_string(call: &Call) -> Result<Value> {
    let mut types = call.args.iter().map(|arg| &arg.data_type);
    match types.find(|of| !(of.is_null() || of.is_integer() || is_text(of))) {
        Some(other) => Err(unsupported(format!("`format_string` of {}", name_of(other)))),
        None => call.sql("spark.format_string(*)"),
    }
}

fn concat(call: &Call) -> Result<Value> {
    let parts = call.binder.rules.unify("`concat`", call.args.clone())?;
    let data_type = parts.first().map_or(DataType::Utf8, |first| first.data_type.clone());
    let join = |a, b| binary_expr(a, Operator::StringConcat, b);
    let joined = parts.into_iter().map(|part| part.expr).reduce(join);
    Ok(joined.map_or(Value::literal(""), |joined| Value::new(joined, data_type)))
}

fn concat_ws(call: &Call) -> Result<Value> {
    let parts = call.args[1..].iter().map(|part| match part.data_type {
        DataType::List(_) => {
            let items = call.binder.rules.cast(part.clone(), &array_of(STRING))?;
            let joined = "if(size(array_compact($2)) > 0, array_join($2, $1), NULL)";
            call.with(vec![call.args[0].clone(), items]).sql(joined)
        }
        _ => call.binder.rules.cast(part.clone(), &STRING),
    });
    let separator = call.binder.rules.cast(call.args[0].clone(), &STRING);
    let args = [separator, Value::null(&STRING)].into_iter().chain(parts);
    call.with(args.try_collect()?).sql("datafusion.concat_ws(*)")
}

fn elt(call: &Call) -> Result<Value> {
    let choices = call.with(call.args[1..].to_vec()).sql("array(*)")?;
    call.with(vec![choices, call.args[0].clone()]).sql("($1)[$2 - 1]")
}
