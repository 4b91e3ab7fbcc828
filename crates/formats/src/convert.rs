//! Fitting values of one type to another: a file's to its table's, and a query's to a file's.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{
    DataType, Field, FieldRef, Metadata, Schema, UnionFields, UnionMode,
};
use datafusion::common::ScalarValue;
use datafusion::parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use lakeway_core::types::children;
use lakeway_core::{Error, Result, ResultExt, portable};
use serde::{Deserialize, Serialize};

use crate::TextSize;

/// `schema` with its top-level strings and bytes as views, which scan and filter faster.
pub fn with_view_types(schema: &Schema) -> Schema {
    let as_view = |field: &FieldRef| match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 => retyped(field, DataType::Utf8View),
        DataType::Binary | DataType::LargeBinary => retyped(field, DataType::BinaryView),
        _ => Arc::clone(field),
    };
    Schema::new(schema.fields().iter().map(as_view).collect::<Vec<_>>())
}

pub(crate) fn retyped(field: &Field, data_type: DataType) -> FieldRef {
    Arc::new(field.clone().with_data_type(data_type))
}

/// The Iceberg id that a field carries in a file.
pub fn field_id(field: &Field) -> Option<i32> {
    field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok()
}

pub(crate) fn with_field_id(field: Field, id: Option<i32>) -> Field {
    let entry = id.map(|id| (PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string()));
    field.with_metadata(Metadata::from_iter(entry))
}

/// Stands for any union, since none is read.
pub(crate) fn union_type() -> DataType {
    DataType::Union(UnionFields::empty(), UnionMode::Sparse)
}

/// How to find a field of the table in a data file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldMatch {
    /// Its id, which alone decides in a file that has ids.
    pub id: Option<i32>,
    /// Its names in other files. One that differs in case matches if no other does.
    pub names: Vec<String>,
    /// Its value where a file lacks it; NULL if unset.
    #[serde(with = "portable")]
    pub default: Option<ScalarValue>,
    /// The size that a string is fitted to.
    pub size: Option<TextSize>,
    /// The same for a struct's fields, a list's element, or a map's key and value.
    pub children: Vec<FieldMatch>,
}

impl FieldMatch {
    /// Matches `field`, and those inside it, by name.
    pub fn by_name(field: &Field) -> Self {
        let children = children(field.data_type()).iter().map(|child| Self::by_name(child));
        Self { names: vec![field.name().clone()], children: children.collect(), ..Self::default() }
    }

    /// Its position among `fields`.
    pub(crate) fn find(&self, fields: &[FieldRef]) -> Result<Option<usize>> {
        if self.id.is_some() && fields.iter().any(|field| field_id(field).is_some()) {
            return Ok(fields.iter().position(|field| field_id(field) == self.id));
        }
        if let Some(exact) = fields.iter().position(|field| self.names.contains(field.name())) {
            return Ok(Some(exact));
        }
        let names: Vec<String> = self.names.iter().map(|name| name.to_lowercase()).collect();
        let mut alike =
            (0..fields.len()).filter(|&i| names.contains(&fields[i].name().to_lowercase()));
        match (alike.next(), alike.next()) {
            (Some(one), Some(other)) => Err(Error::unsupported(format!(
                "both `{}` and `{}` in the file match it",
                fields[one].name(),
                fields[other].name()
            ))),
            (only, _) => Ok(only),
        }
    }

    /// The value of `field` in a file that lacks it.
    pub(crate) fn absent_value(&self, field: &Field) -> Result<ScalarValue> {
        match &self.default {
            Some(value) => value.cast_to(field.data_type()).context(|| "its default"),
            None if field.is_nullable() => Ok(ScalarValue::try_new_null(field.data_type())?),
            None => Err(Error::corrupt("it is required, but the file lacks it")),
        }
    }
}

/// The steps from one type to another.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Conversion {
    /// The types are equal, but for field metadata.
    Same,
    Cast,
    /// To a string of this size.
    Sized(TextSize),
    /// Where each child of the target comes from.
    Nested(Vec<Child>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Child {
    From(usize, Conversion),
    Constant(ScalarValue),
}

impl Conversion {
    /// From a file's type to its table's. Only casts that keep a value's meaning are allowed.
    pub(crate) fn reading(from: &DataType, to: &DataType, matcher: &FieldMatch) -> Result<Self> {
        if !to.is_nested() || !same_shape(from, to) {
            return match matcher.size {
                _ if from != to && !can_read_as(from, to) => {
                    Err(Error::unsupported(format!("the file has {from}, not {to}")))
                }
                Some(size) => Ok(Self::Sized(size)),
                None => Ok(if from == to { Self::Same } else { Self::Cast }),
            };
        }
        let (sources, targets) = (children(from), children(to));
        let mut same = sources.len() == targets.len() && same_wrapper(from, to);
        let mut steps = Vec::with_capacity(targets.len());
        for (position, (target, matcher)) in targets.iter().zip(&matcher.children).enumerate() {
            let step = || {
                let is_struct = matches!(to, DataType::Struct(_));
                Ok::<_, Error>(
                    match if is_struct { matcher.find(sources)? } else { Some(position) } {
                        Some(i) => Child::From(
                            i,
                            Self::reading(sources[i].data_type(), target.data_type(), matcher)?,
                        ),
                        None => Child::Constant(matcher.absent_value(target)?),
                    },
                )
            };
            let step = step().context(|| format!("field `{}`", target.name()))?;
            same = same
                && step == Child::From(position, Self::Same)
                && sources[position].name() == target.name()
                && sources[position].is_nullable() == target.is_nullable();
            steps.push(step);
        }
        Ok(if same { Self::Same } else { Self::Nested(steps) })
    }

    /// From a query's type to a file's, child by child in order.
    pub(crate) fn writing(from: &DataType, to: &DataType) -> Self {
        let (sources, targets) = (children(from), children(to));
        if from == to {
            Self::Same
        } else if same_shape(from, to) && sources.len() == targets.len() {
            let child = |i: usize| Self::writing(sources[i].data_type(), targets[i].data_type());
            Self::Nested((0..targets.len()).map(|i| Child::From(i, child(i))).collect())
        } else {
            Self::Cast
        }
    }

    pub(crate) fn apply(&self, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        let steps = match self {
            Self::Same if array.data_type() == to => return Ok(Arc::clone(array)),
            Self::Same => return Self::writing(array.data_type(), to).apply(array, to),
            Self::Cast => {
                let strict = CastOptions { safe: false, ..CastOptions::default() };
                return Ok(cast_with_options(array, to, &strict)?);
            }
            Self::Sized(size) => return size.read(array, to),
            Self::Nested(steps) => steps,
        };
        rebuild(array, to, |sources, length| {
            let child = |(step, target): (&Child, &FieldRef)| match step {
                Child::From(i, conversion) => conversion.apply(&sources[*i], target.data_type()),
                Child::Constant(value) => Ok(value.to_array_of_size(length)?),
            };
            steps.iter().zip(children(to)).map(child).collect()
        })
    }
}

/// `array` as the type `to`, which nests in the same way. `convert` gets each array inside it that
/// is not nested, in order, and the type that it is to have.
pub fn map_leaves(
    array: &ArrayRef,
    to: &DataType,
    convert: &mut dyn FnMut(&ArrayRef, &DataType) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    if !same_shape(array.data_type(), to) {
        return convert(array, to);
    }
    rebuild(array, to, |parts, _| {
        let parts = parts.iter().zip(children(to));
        parts.map(|(part, field)| map_leaves(part, field.data_type(), convert)).collect()
    })
}

/// `data_type` with what `change` makes of each type inside it that is not nested, in order.
pub fn map_leaf_types(
    data_type: &DataType,
    change: &mut dyn FnMut(&DataType) -> DataType,
) -> DataType {
    let mut inner = |field: &FieldRef| retyped(field, map_leaf_types(field.data_type(), change));
    match data_type {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect()),
        DataType::List(element) => DataType::List(inner(element)),
        DataType::Map(entry, sorted) => DataType::Map(inner(entry), *sorted),
        leaf => change(leaf),
    }
}

/// A struct, list or map with other arrays inside it, made from the old ones and their length.
fn rebuild(
    array: &ArrayRef,
    to: &DataType,
    convert: impl FnOnce(&[ArrayRef], usize) -> Result<Vec<ArrayRef>>,
) -> Result<ArrayRef> {
    let (parts, length, offsets) = match to {
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            (std::slice::from_ref(list.values()), list.values().len(), list.offsets().clone())
        }
        DataType::Map(..) => {
            let map = array.as_map();
            (map.entries().columns(), map.entries().len(), map.offsets().clone())
        }
        _ => (array.as_struct().columns(), array.len(), OffsetBuffer::new_empty()),
    };
    nest(to, convert(parts, length)?, offsets, array.nulls().cloned(), array.len())
}

/// A struct, list or map of `length` values, from an array for each of its type's children.
pub(crate) fn nest(
    to: &DataType,
    mut parts: Vec<ArrayRef>,
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
    length: usize,
) -> Result<ArrayRef> {
    Ok(match to {
        DataType::List(element) => {
            Arc::new(ListArray::try_new(Arc::clone(element), offsets, parts.remove(0), nulls)?)
        }
        DataType::Map(entry, sorted) => {
            let entries = StructArray::try_new(children(to).into(), parts, None)?;
            Arc::new(MapArray::try_new(Arc::clone(entry), offsets, entries, nulls, *sorted)?)
        }
        _ => Arc::new(StructArray::try_new_with_length(children(to).into(), parts, nulls, length)?),
    })
}

fn same_shape(from: &DataType, to: &DataType) -> bool {
    use DataType::{List, Map, Struct};
    matches!((from, to), (Struct(_), Struct(_)) | (List(_), List(_)) | (Map(..), Map(..)))
}

/// A map's type also holds the name of its entries.
fn same_wrapper(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Map(from, _), DataType::Map(to, _)) => from.name() == to.name(),
        _ => true,
    }
}

fn can_read_as(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    let is_bytes = |t: &DataType| t.is_string() || t.is_binary();
    match (from, to) {
        (Null, _) | (Float32, Float64) => true,
        (Date32 | Timestamp(..), Timestamp(..)) | (Time32(_) | Time64(_), Time64(_)) => true,
        // ORC and Avro keep a time of day in a long, and Hive takes most of Avro's timestamps for one.
        (Int64, Time64(_)) | (Timestamp(..), Int64) => true,
        (Decimal128(_, from_scale), Decimal128(_, to_scale)) => from_scale <= to_scale,
        // An integer in a decimal column is not cast: some writers mean it unscaled.
        (from, to) if from.is_integer() => to.is_integer() || to.is_floating() || to.is_string(),
        (from, to) => is_bytes(from) && is_bytes(to),
    }
}
