//! Functions of arrays, maps and structs.

use datafusion::arrow::array::new_empty_array;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use datafusion::common::utils::SingleRowListArrayBuilder;
use itertools::Itertools;
use lakeway_core::types::map_of;
use lakeway_core::{Error, Result};

use super::Body::{Bind, Kernel, Sql};
use super::Definition;
use crate::bind::{Call, unsupported};
use crate::kernel::{Op, collection, json_columns};
use crate::rules::Mode;
use crate::rules::types::{STRING, array_of, child, name_of, with_children};
use crate::value::Value;

#[rustfmt::skip]
pub(super) const ALL: &[Definition] = &[
    ("array", "", Bind(empty_array)),
    ("array", "T T*", Kernel("array<$1>", collection::make_array)),
    ("map", "any*", Bind(map)),
    ("map_from_arrays", "array array", Bind(map_from_arrays)),
    ("map_from_entries", "array", Sql("map_from_arrays(_field($1, 0), _field($1, 1))")),
    ("struct", "any*", Bind(|call| call.binder.named_struct((1..).map(|at| format!("col{at}")).zip(call.args.clone()).collect()))),
    ("named_struct", "any*", Bind(named_struct)),
    ("array_size", "array", Kernel("int", collection::size)),
    ("size cardinality", "array", Bind(size)),
    ("size cardinality", "map", Bind(size)),
    ("_subscript", "array integral", Kernel("$1.0", |input| collection::element(input, false))),
    ("_subscript element_at try_element_at", "map any", Bind(lookup)),
    ("element_at", "array integral", Kernel("$1.0", |input| collection::element(input, true))),
    ("try_element_at", "array integral", Bind(|call| lenient(call, Op::ElementAt))),
    ("get", "array integral", Bind(|call| lenient(call, Op::Subscript))),
    ("array_contains", "array any", Bind(|call| with_element(call)?.sql("_array_contains(*)"))),
    ("array_position", "array any", Bind(|call| with_element(call)?.sql("_array_position(*)"))),
    ("array_remove", "array any", Bind(|call| with_element(call)?.sql("_array_remove(*)"))),
    ("_array_contains", "array any", Kernel("boolean", collection::contains)),
    ("_array_position", "array any", Kernel("bigint", collection::position)),
    ("_array_remove", "array any", Kernel("$1", collection::remove)),
    ("slice", "array int int", Kernel("$1", collection::slice)),
    ("sort_array", "array boolean=true", Kernel("$1", |input| collection::sort(input, true))),
    ("array_sort", "array", Sql("_array_sort($1, true)")),
    ("_array_sort", "array boolean", Kernel("$1", |input| collection::sort(input, false))),
    ("reverse", "array!", Sql("datafusion.array_reverse($1)")),
    ("concat", "array! array*", Sql("flatten(array(*))")),
    ("flatten", "array", Kernel("$1.0", collection::flatten)),
    ("array_append", "array any", Sql("concat($1, array($2))")),
    ("array_prepend", "array any", Sql("concat(array($2), $1)")),
    ("_keep", "array array", Kernel("$1", collection::keep)),
    ("array_compact", "array", Kernel("$1", collection::without_nulls)),
    ("array_distinct", "array", Sql("array_intersect($1, $1)")),
    ("array_union", "array array", Sql("array_distinct(concat($1, $2))")),
    ("array_intersect", "array array", Bind(|call| sets(call, Op::ArrayIntersect))),
    ("array_except", "array array", Bind(|call| sets(call, Op::ArrayExcept))),
    ("arrays_overlap", "array array", Sql("size(array_compact(array_intersect($1, $2))) > 0 OR if(least(array_size($1), array_size($2)) = 0 AND $1 IS NOT NULL AND $2 IS NOT NULL OR array_size(array_compact(concat($1, $2))) = array_size(concat($1, $2)), false, NULL)")),
    ("array_max", "array", Sql("get(sort_array($1, false), 0)")),
    ("array_min", "array", Sql("get(array_sort($1), 0)")),
    ("array_join", "array string", Bind(join)),
    ("array_join", "array string string", Bind(join)),
    ("array_repeat", "any int", Sql("spark.array_repeat(*)")),
    ("sequence", "integral! integral! integral!*", Bind(sequence)),
    ("sequence", "date! date!", Bind(sequence)),
    ("map_keys", "map", Sql("_field($1, 0)")),
    ("map_values", "map", Sql("_field($1, 1)")),
    ("_field", "any int", Bind(field_of_each)),
    ("map_entries", "map", Sql("datafusion.map_entries($1)")),
    ("map_contains_key", "map any", Sql("array_contains(map_keys($1), $2)")),
    ("map_concat", "map map", Sql("map_from_arrays(map_keys($1) || map_keys($2), map_values($1) || map_values($2))")),
    ("from_json", "string string", Bind(from_json)),
    ("to_json", "any", Bind(to_json)),
    ("str_to_map", "string string=, string=:", Bind(str_to_map)),
];

fn empty_array(_: &Call) -> Result<Value> {
    let list = SingleRowListArrayBuilder::new(new_empty_array(&DataType::Null)).build_list_array();
    Ok(Value::literal(ScalarValue::List(list.into())))
}

fn pairs(call: &Call) -> Result<Vec<(Value, Value)>> {
    match call.args.len() % 2 {
        0 => Ok(call.args.iter().cloned().tuples().collect()),
        _ => Err(Error::invalid("each name or key needs a value")),
    }
}

fn map(call: &Call) -> Result<Value> {
    let (keys, values) = pairs(call)?.into_iter().unzip();
    map_from_arrays(
        &call.with(vec![call.with(keys).sql("array(*)")?, call.with(values).sql("array(*)")?]),
    )
}

fn map_from_arrays(call: &Call) -> Result<Value> {
    let [key, value] = [0, 1].map(|at| Field::new("", child(&call.args[at].data_type, 0), true));
    Ok(call.binder.rules.kernel(Op::Map, call.args.clone(), map_of(key, value)))
}

fn named_struct(call: &Call) -> Result<Value> {
    let field = |(name, value): (Value, Value)| match call.binder.constant(name)?.as_text() {
        Some(name) => Ok((name.to_owned(), value)),
        None => Err(Error::invalid("the name of a struct's field is a string")),
    };
    call.binder.named_struct(pairs(call)?.into_iter().map(field).try_collect()?)
}

fn size(call: &Call) -> Result<Value> {
    let rules = &call.binder.rules;
    let size = rules.kernel(Op::ArraySize, call.args.clone(), DataType::Int32);
    if rules.is_legacy() { call.with(vec![size]).sql("nvl($1, -1)") } else { Ok(size) }
}

/// The collection and the value, with one type for the value and the elements or keys.
fn with_element<'a>(call: &Call<'a>) -> Result<Call<'a>> {
    let (rules, collection) = (&call.binder.rules, &call.args[0].data_type);
    let common = rules.common_type("a search", [&child(collection, 0), &call.args[1].data_type])?;
    let widened = match common == child(collection, 0) {
        true => collection.clone(),
        false => with_children(collection, vec![common.clone(), child(collection, 1)]),
    };
    Ok(call.with(vec![
        rules.cast(call.args[0].clone(), &widened)?,
        rules.cast(call.args[1].clone(), &common)?,
    ]))
}

fn lookup(call: &Call) -> Result<Value> {
    let returns = child(&call.args[0].data_type, 1);
    Ok(call.binder.rules.kernel(Op::Lookup, with_element(call)?.args, returns))
}

fn lenient(call: &Call, op: Op) -> Result<Value> {
    let returns = child(&call.args[0].data_type, 0);
    Ok(call.binder.rules.with_mode(Mode::Try).kernel(op, call.args.clone(), returns))
}

fn sets(call: &Call, op: Op) -> Result<Value> {
    let args = call.binder.rules.unify(op.definition().0, call.args.clone())?;
    let returns = args[0].data_type.clone();
    Ok(call.binder.rules.kernel(op, args, returns))
}

fn join(call: &Call) -> Result<Value> {
    let mut args = call.args.clone();
    args[0] = call.binder.rules.cast(args[0].clone(), &array_of(STRING))?;
    Ok(call.binder.rules.kernel(Op::ArrayJoin, args, STRING))
}

fn sequence(call: &Call) -> Result<Value> {
    let args = call.binder.rules.unify("`sequence`", call.args.clone())?;
    let returns = array_of(args[0].data_type.clone());
    Ok(call.binder.rules.kernel(Op::Sequence, args, returns))
}

fn field_of_each(call: &Call) -> Result<Value> {
    let entry = match &call.args[0].data_type {
        DataType::Map(entry, _) | DataType::List(entry) => entry.data_type(),
        other => other,
    };
    if !matches!(entry, DataType::Struct(fields) if fields.len() == 2) {
        return Err(Error::invalid("a map's entries are structs of two fields"));
    }
    let returns = array_of(child(entry, call.args[1].as_integer().unwrap_or(0) as usize));
    Ok(call.binder.rules.kernel(Op::FieldOfEach, call.args.clone(), returns))
}

fn str_to_map(call: &Call) -> Result<Value> {
    let args = vec![call.sql("split($1, $2)")?, call.args[2].clone()];
    let side = |op| call.binder.rules.kernel(op, args.clone(), array_of(STRING));
    map_from_arrays(&call.with(vec![side(Op::PairKeys), side(Op::PairValues)]))
}

fn from_json(call: &Call) -> Result<Value> {
    let (rules, schema) = (&call.binder.rules, call.binder.constant(call.args[1].clone())?);
    let schema = schema.as_text().unwrap_or_default();
    let returns =
        rules.parse_type(schema).or_else(|_| rules.parse_type(&format!("struct<{schema}>")))?;
    if !returns.is_nested() || !json_columns::can_read(&returns) {
        return Err(unsupported(format!("`from_json` to {}", name_of(&returns))));
    }
    Ok(rules.kernel(Op::FromJson, vec![call.args[0].clone()], returns))
}

fn to_json(call: &Call) -> Result<Value> {
    let of = &call.args[0].data_type;
    if !of.is_nested() || !json_columns::can_write(of) {
        return Err(unsupported(format!("`to_json` of {}", name_of(of))));
    }
    Ok(call.binder.rules.kernel(Op::ToJson, call.args.clone(), STRING))
}
