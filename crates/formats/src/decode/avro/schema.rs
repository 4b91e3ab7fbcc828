//! An Avro schema: how its values are laid out, and their Arrow types.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::ScalarValue;
use lakeway_core::types::{MAX_DEPTH, UTC, list_of, map_of};
use lakeway_core::{Error, Result};
use serde_json::Value;

use crate::FieldMatch;
use crate::convert::with_field_id;

/// Named types can multiply each other, so a schema's size in full is limited.
const MAX_TYPES: usize = 100_000;

#[derive(Debug, Clone)]
pub(super) enum Layout {
    Null,
    Boolean,
    Varint,
    Float,
    Double,
    /// Of a fixed length, or else after their length.
    Bytes(Option<usize>),
    Decimal(Option<usize>),
    Enum(Arc<[String]>),
    Record(Vec<Layout>),
    /// Blocks of items: a list's element, or a map's key and value.
    Repeated(Vec<Layout>),
    Union(Vec<Layout>),
}

/// The top-level fields of an Avro schema.
#[derive(Debug, Clone)]
pub struct AvroSchema {
    /// Their names and types, with Iceberg's ids. A union of several types is an Arrow union.
    pub fields: Vec<FieldRef>,
    /// How each is found in a file written with an earlier schema: its aliases and default.
    pub matches: Vec<FieldMatch>,
    pub(super) layouts: Vec<Layout>,
}

impl AvroSchema {
    /// Parses a schema's JSON, which must be a record.
    pub fn parse(json: &[u8]) -> Result<Self> {
        let json: Value = serde_json::from_slice(json).map_err(invalid)?;
        let root = Parser::default().parse(&json, "", 0)?;
        match (root.layout, root.data_type) {
            (Layout::Record(layouts), DataType::Struct(fields)) => {
                Ok(Self { fields: fields.to_vec(), matches: root.matches, layouts })
            }
            _ => Err(invalid("it is not a record")),
        }
    }
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::corrupt(format!("its Avro schema cannot be read: {cause}"))
}

#[derive(Clone)]
struct Type {
    layout: Layout,
    data_type: DataType,
    /// Of the fields directly inside it.
    matches: Vec<FieldMatch>,
}

impl Type {
    fn plain(layout: Layout, data_type: DataType) -> Self {
        Self { layout, data_type, matches: Vec::new() }
    }

    /// Its parts, as the field `name` of another type.
    fn into_part(self, name: &str, id: &Value) -> (Layout, Field, FieldMatch) {
        let id = id.as_i64().and_then(|id| id.try_into().ok());
        let field = with_field_id(Field::new(name, self.data_type, true), id);
        let names = vec![name.to_owned()];
        (self.layout, field, FieldMatch { names, children: self.matches, ..FieldMatch::default() })
    }
}

#[derive(Default)]
struct Parser {
    /// By full name, with how many types each holds and how deep they nest.
    named: HashMap<String, (Type, usize, usize)>,
    size: usize,
    deepest: usize,
}

impl Parser {
    fn parse(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<Type> {
        self.grow(1, depth)?;
        let kind = match json {
            Value::Array(branches) => return self.union(branches, namespace, depth),
            Value::Object(_) if !json["type"].is_string() && !json["type"].is_null() => {
                return self.parse(&json["type"], namespace, depth);
            }
            _ => json.as_str().or(json["type"].as_str()).unwrap_or_default(),
        };
        let time = |unit, is_local: bool| {
            let is_local = is_local || json["adjust-to-utc"] == false;
            Type::plain(Layout::Varint, DataType::Timestamp(unit, (!is_local).then(|| UTC.into())))
        };
        let logical = json["logicalType"].as_str().unwrap_or_default();
        let is_local = logical.starts_with("local-");
        Ok(match (kind, logical.trim_start_matches("local-")) {
            ("null", _) => Type::plain(Layout::Null, DataType::Null),
            ("boolean", _) => Type::plain(Layout::Boolean, DataType::Boolean),
            ("int", "date") => Type::plain(Layout::Varint, DataType::Date32),
            ("int", _) => Type::plain(Layout::Varint, DataType::Int32),
            ("long", "timestamp-millis") => time(TimeUnit::Millisecond, is_local),
            ("long", "timestamp-micros") => time(TimeUnit::Microsecond, is_local),
            ("long", "timestamp-nanos") => time(TimeUnit::Nanosecond, is_local),
            ("long", _) => Type::plain(Layout::Varint, DataType::Int64),
            ("float", _) => Type::plain(Layout::Float, DataType::Float32),
            ("double", _) => Type::plain(Layout::Double, DataType::Float64),
            ("string", _) => Type::plain(Layout::Bytes(None), DataType::Utf8),
            ("bytes", _) => bytes(json, None),
            ("array" | "map", _) => self.repeated(json, namespace, depth)?,
            ("record" | "error" | "enum" | "fixed", _) => self.define(json, namespace, depth)?,
            (name, _) => {
                let found = self.named.get(&full_name(name, namespace)).or(self.named.get(name));
                let (found, size, height) = found.cloned().ok_or_else(|| {
                    Error::unsupported(format!("its Avro type `{name}` is recursive or unknown"))
                })?;
                self.grow(size, depth + height)?;
                found
            }
        })
    }

    fn grow(&mut self, types: usize, depth: usize) -> Result<()> {
        self.size += types;
        self.deepest = self.deepest.max(depth);
        if self.size > MAX_TYPES || depth > MAX_DEPTH {
            return Err(Error::unsupported(format!(
                "its Avro schema has over {MAX_TYPES} types, or nests more than {MAX_DEPTH} deep"
            )));
        }
        Ok(())
    }

    fn union(&mut self, branches: &[Value], namespace: &str, depth: usize) -> Result<Type> {
        let branches = branches.iter().map(|branch| self.parse(branch, namespace, depth + 1));
        let branches: Vec<Type> = branches.collect::<Result<_>>()?;
        let layout = Layout::Union(branches.iter().map(|branch| branch.layout.clone()).collect());
        let mut others = branches.into_iter().filter(|branch| branch.data_type != DataType::Null);
        Ok(match (others.next(), others.next()) {
            (None, _) => Type::plain(layout, DataType::Null),
            (Some(only), None) => Type { layout, ..only },
            _ => Type::plain(layout, crate::convert::union_type()),
        })
    }

    fn repeated(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<Type> {
        if json["type"] == "map" {
            let key = Type::plain(Layout::Bytes(None), DataType::Utf8);
            let (key_layout, key, key_match) = key.into_part("key", &json["key-id"]);
            let value = self.parse(&json["values"], namespace, depth + 1)?;
            let (value_layout, value, value_match) = value.into_part("value", &json["value-id"]);
            return Ok(Type {
                layout: Layout::Repeated(vec![key_layout, value_layout]),
                data_type: map_of(key, value),
                matches: vec![key_match, value_match],
            });
        }
        let item = self.parse(&json["items"], namespace, depth + 1)?;
        // Iceberg's maps whose keys are not strings.
        if let (Layout::Record(pair), DataType::Struct(fields)) = (&item.layout, &item.data_type)
            && let (true, [key, value]) = (json["logicalType"] == "map", &fields[..])
        {
            let data_type = map_of(Field::clone(key), Field::clone(value));
            return Ok(Type { layout: Layout::Repeated(pair.clone()), data_type, ..item });
        }
        let (layout, element, matcher) = item.into_part("element", &json["element-id"]);
        let layout = Layout::Repeated(vec![layout]);
        Ok(Type { layout, data_type: list_of(element), matches: vec![matcher] })
    }

    fn define(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<Type> {
        let name = json["name"].as_str().ok_or_else(|| invalid("a type has no name"))?;
        let name = full_name(name, json["namespace"].as_str().unwrap_or(namespace));
        let (size, deepest) = (self.size, std::mem::replace(&mut self.deepest, depth));
        let defined = if json["type"] == "enum" {
            Type::plain(Layout::Enum(texts(&json["symbols"]).collect()), DataType::Utf8)
        } else if json["type"] == "fixed" {
            let length = json["size"].as_u64().ok_or_else(|| invalid("a fixed has no size"))?;
            bytes(json, Some(length as usize))
        } else {
            self.record(json, name.rsplit_once('.').map_or("", |(outer, _)| outer), depth)?
        };
        self.named.insert(name, (defined.clone(), self.size - size, self.deepest - depth));
        self.deepest = self.deepest.max(deepest);
        Ok(defined)
    }

    fn record(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<Type> {
        let (mut layouts, mut fields, mut matches) = (Vec::new(), Vec::new(), Vec::new());
        for part in json["fields"].as_array().ok_or_else(|| invalid("a record has no fields"))? {
            let name = part["name"].as_str().ok_or_else(|| invalid("a field has no name"))?;
            let parsed = self.parse(&part["type"], namespace, depth + 1)?;
            let (layout, field, mut matcher) = parsed.into_part(name, &part["field-id"]);
            matcher.names.extend(texts(&part["aliases"]));
            matcher.default = default(&part["default"], field.data_type());
            layouts.push(layout);
            fields.push(field);
            matches.push(matcher);
        }
        let data_type = DataType::Struct(fields.into());
        Ok(Type { layout: Layout::Record(layouts), data_type, matches })
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

fn texts(list: &Value) -> impl Iterator<Item = String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned)
}

fn bytes(json: &Value, length: Option<usize>) -> Type {
    match (json["precision"].as_u64(), json["scale"].as_u64().unwrap_or_default()) {
        (Some(digits @ 1..=38), scale) if json["logicalType"] == "decimal" && scale <= digits => {
            Type::plain(Layout::Decimal(length), DataType::Decimal128(digits as u8, scale as i8))
        }
        _ => Type::plain(Layout::Bytes(length), DataType::Binary),
    }
}

/// One that is not understood is kept as a value that casts to nothing, so that it is refused if a
/// file needs it.
fn default(json: &Value, data_type: &DataType) -> Option<ScalarValue> {
    let value = match (json, data_type) {
        (Value::Null, _) => return None,
        (Value::Bool(value), _) => Some((*value).into()),
        (Value::Number(n), _) if data_type.is_floating() => n.as_f64().map(Into::into),
        (Value::Number(n), _) => {
            n.as_i64().and_then(|n| ScalarValue::from(n).cast_to(data_type).ok())
        }
        (Value::String(text), DataType::Utf8) => Some(text.as_str().into()),
        (Value::String(text), DataType::Binary) => {
            Some(ScalarValue::Binary(Some(text.chars().map(|c| c as u8).collect())))
        }
        (Value::Array(items), DataType::List(_)) if items.is_empty() => empty(data_type),
        (Value::Object(items), DataType::Map(..)) if items.is_empty() => empty(data_type),
        _ => None,
    };
    Some(value.unwrap_or(ScalarValue::IntervalYearMonth(Some(0))))
}

fn empty(data_type: &DataType) -> Option<ScalarValue> {
    let mut column = crate::decode::column::Column::new(data_type);
    column.push_nested();
    ScalarValue::try_from_array(&column.finish().ok()?, 0).ok()
}
