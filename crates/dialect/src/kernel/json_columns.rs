//! `from_json` and `to_json`.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray, StructArray};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::datatypes::DataType::{self, *};
use itertools::Itertools;
use lakeway_core::Result;
use lakeway_core::types::children;

use super::collection::assemble;
use super::display::span;
use super::json::{Json, quote};
use super::{Input, cast, pattern};
use crate::rules::Mode;
use crate::rules::types::{STRING, child, is_text};

/// Whether `from_json` reads this type.
pub(crate) fn can_read(of: &DataType) -> bool {
    match of {
        Map(..) if !is_text(&child(of, 0)) => false,
        List(_) | Map(..) | Struct(_) => {
            children(of).iter().all(|field| can_read(field.data_type()))
        }
        _ => *of == Boolean || of.is_numeric() || is_text(of),
    }
}

/// What does not fit its type is NULL; a malformed struct is one of NULLs.
pub(crate) fn from_json(input: &Input) -> Result<ArrayRef> {
    let texts = datafusion::arrow::compute::cast(&input.args[0], &STRING)?;
    let document = |text| match (Json::parse(text), &input.returns) {
        (_, _) if str::trim(text).is_empty() => Json::Null,
        (Some(object @ Json::Object(_)), List(element))
            if matches!(element.data_type(), Struct(_)) =>
        {
            Json::Array(vec![object])
        }
        (Some(object @ Json::Object(_)), _) => object,
        (_, Struct(_)) => Json::Object(Vec::new()),
        (other, _) => other.unwrap_or(Json::Null),
    };
    let documents =
        texts.as_string_view().iter().map(|text| text.map_or(Json::Null, document)).collect_vec();
    let lenient = Input { mode: Mode::Try, ..input.with(Vec::new(), &input.returns) };
    column(&lenient, documents.iter().collect(), &input.returns)
}

fn fits(json: &Json, of: &DataType) -> bool {
    match (json, of) {
        (Json::Null, _) | (Json::Object(_), Struct(_)) | (Json::Boolean(_), Boolean) => true,
        (Json::Array(items), List(element)) => {
            items.iter().all(|item| fits(item, element.data_type()))
        }
        (Json::Object(fields), Map(..)) => {
            fields.iter().all(|(_, value)| fits(value, &child(of, 1)))
        }
        (Json::Number(digits), Int8) => digits.parse::<i8>().is_ok(),
        (Json::Number(digits), Int16) => digits.parse::<i16>().is_ok(),
        (Json::Number(digits), Int32) => digits.parse::<i32>().is_ok(),
        (Json::Number(digits), Int64) => digits.parse::<i64>().is_ok(),
        (Json::Number(_), _) if of.is_numeric() => true,
        (Json::Text(text), Float32 | Float64) => {
            ["NaN", "Infinity", "-Infinity"].contains(&&**text)
        }
        (Json::Text(_), Decimal128(..)) => true,
        _ => is_text(of),
    }
}

fn column(input: &Input, mut values: Vec<&Json>, of: &DataType) -> Result<ArrayRef> {
    static NULL: Json<'static> = Json::Null;
    values.iter_mut().filter(|value| !fits(value, of)).for_each(|value| *value = &NULL);
    let nulls: NullBuffer = values.iter().map(|value| !matches!(value, Json::Null)).collect();
    let objects =
        values.iter().map(|value| if let Json::Object(fields) = value { &fields[..] } else { &[] });
    match of {
        Struct(fields) => {
            let columns = fields.iter().map(|field| {
                let named = objects
                    .clone()
                    .map(|object| object.iter().rfind(|(key, _)| key == field.name()));
                column(
                    input,
                    named.map(|found| found.map_or(&NULL, |(_, value)| value)).collect(),
                    field.data_type(),
                )
            });
            Ok(Arc::new(StructArray::try_new(
                fields.clone(),
                columns.collect::<Result<_>>()?,
                Some(nulls),
            )?))
        }
        Map(..) => {
            let keys =
                StringViewArray::from_iter_values(objects.clone().flatten().map(|(key, _)| key));
            let keys = cast::run(&input.with(vec![Arc::new(keys)], &child(of, 0)))?;
            let items = column(
                input,
                objects.clone().flatten().map(|(_, value)| value).collect(),
                &child(of, 1),
            )?;
            let entries = StructArray::try_from(vec![("key", keys), ("value", items)])?;
            assemble(
                of,
                OffsetBuffer::from_lengths(objects.map(<[_]>::len)),
                Arc::new(entries),
                Some(nulls),
            )
        }
        List(element) => {
            let lists = values
                .iter()
                .map(|value| if let Json::Array(items) = value { &items[..] } else { &[] });
            let items = column(input, lists.clone().flatten().collect(), element.data_type())?;
            assemble(of, OffsetBuffer::from_lengths(lists.map(<[_]>::len)), items, Some(nulls))
        }
        _ => {
            let texts = values.iter().map(|value| match value {
                Json::Null => None,
                Json::Number(digits) if of.is_numeric() => Some((*digits).to_owned()),
                other => Some(other.unquoted()),
            });
            cast::run(&input.with(vec![Arc::new(texts.collect::<StringViewArray>())], of))
        }
    }
}

/// Whether `to_json` writes this type.
pub(crate) fn can_write(of: &DataType) -> bool {
    match of {
        Map(..) if !is_text(&child(of, 0)) && !child(of, 0).is_integer() => false,
        List(_) | Map(..) | Struct(_) => {
            children(of).iter().all(|field| can_write(field.data_type()))
        }
        _ => matches!(of, Null | Date32 | Timestamp(..)) || can_read(of),
    }
}

pub(crate) fn to_json(input: &Input) -> Result<ArrayRef> {
    Ok(Arc::new(StringViewArray::from(written(input, &input.args[0])?)))
}

fn written(input: &Input, values: &ArrayRef) -> Result<Vec<Option<String>>> {
    let input = Input { mode: Mode::Legacy, ..input.with(vec![Arc::clone(values)], &STRING) };
    let or_null = |text: &Option<String>| text.clone().unwrap_or("null".into());
    let texts = match values.data_type() {
        List(_) => {
            let lists = values.as_list::<i32>();
            let items = written(&input, lists.values())?;
            input.map(|row| {
                format!("[{}]", items[span(lists.offsets(), row.at)].iter().map(or_null).join(","))
            })?
        }
        Map(..) => {
            let maps = values.as_map();
            let keys = cast::run(&input.with(vec![Arc::clone(maps.keys())], &STRING))?;
            let items = written(&input, maps.values())?;
            let entry =
                |at| format!("{}:{}", quote(keys.as_string_view().value(at)), or_null(&items[at]));
            input.map(|row| format!("{{{}}}", span(maps.offsets(), row.at).map(entry).join(",")))?
        }
        Struct(fields) => {
            let columns = values.as_struct().columns().iter().map(|column| written(&input, column));
            let columns: Vec<_> = columns.collect::<Result<_>>()?;
            input.map(|row| {
                let present = fields.iter().zip(&columns).filter_map(|(field, column)| {
                    Some(format!("{}:{}", quote(field.name()), column[row.at].as_ref()?))
                });
                format!("{{{}}}", present.format(","))
            })?
        }
        Timestamp(_, zone) => {
            let form =
                format!("yyyy-MM-dd'T'HH:mm:ss.SSS{}", if zone.is_some() { "XXX" } else { "" });
            let forms = StringViewArray::from_iter_values(std::iter::repeat_n(form, values.len()));
            pattern::format(&input.with(vec![Arc::clone(values), Arc::new(forms)], &STRING))?
        }
        _ => cast::run(&input)?,
    };
    let of = values.data_type();
    let is_string = |text: &str| {
        is_text(of) || of.is_temporal() || (of.is_floating() && text.ends_with(['N', 'y']))
    };
    let finished = |text: &str| if is_string(text) { quote(text) } else { text.to_owned() };
    Ok(texts.as_string_view().iter().map(|text| text.map(finished)).collect())
}
