//! Changing columns, and the fields inside them.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::TableUpdate;
use iceberg::spec::{
    ListType, Literal, MapType, NestedField, NestedFieldRef, PrimitiveType, Schema, StructType,
    Type,
};
use lakeway_core::{Column, ColumnChange, Error, ErrorKind, Position, Result, ResultExt};

use super::LAST_ADDED;
use crate::error::invalid;
use crate::schema::{iceberg_field, inner_fields, spark_type_name};
use crate::state::TableState;

/// Properties that end in a column's name, and follow it.
const COLUMN_PROPERTIES: [&str; 3] = [
    "write.metadata.metrics.column.",
    "write.parquet.bloom-filter-enabled.column.",
    "write.parquet.bloom-filter-fpp.column.",
];

type Fields = Vec<NestedFieldRef>;

pub(super) fn add(
    state: &TableState,
    parent: &[String],
    column: &Column,
    position: Option<&Position>,
) -> Result<Vec<TableUpdate>> {
    let add = |fields: &mut Fields, in_struct: bool| {
        if !in_struct {
            return Err(Error::invalid("only a struct can get a field"));
        } else if !column.nullable {
            return Err(Error::invalid(
                "it cannot be NOT NULL, since the rows so far have no value",
            ));
        }
        check_is_free(fields, &column.name)?;
        let field = iceberg_field(&column.field()?, &mut state.metadata.last_column_id())?;
        insert(fields, NestedField { doc: column.comment.clone(), ..field }, position)
    };
    let name =
        || format!("column `{}`", [parent, std::slice::from_ref(&column.name)].concat().join("."));
    edit(state, parent, add).map_err(|error| error.with_kind(ErrorKind::Invalid)).context(name)
}

pub(super) fn change(
    state: &TableState,
    path: &[String],
    change: &ColumnChange,
) -> Result<Vec<TableUpdate>> {
    let (name, parent) = path.split_last().ok_or_else(|| Error::invalid("no column is named"))?;
    let apply = |fields: &mut Fields, in_struct: bool| {
        let at = find(fields, name)?;
        let mut field = Arc::unwrap_or_clone(fields.remove(at));
        let needs_struct =
            !matches!(change, ColumnChange::SetType(_) | ColumnChange::SetNullable(_));
        if !in_struct && (needs_struct || field.name == "key") {
            return Err(Error::invalid("this part of a list or a map cannot be changed so"));
        }
        match change {
            ColumnChange::Drop { .. } if fields.is_empty() => {
                return Err(Error::invalid("it is the last one left"));
            }
            ColumnChange::Drop { .. } => return Ok(()),
            ColumnChange::Move(position) => return insert(fields, field, Some(position)),
            ColumnChange::Rename(to) => {
                check_is_free(fields, to)?;
                field.name.clone_from(to);
            }
            ColumnChange::SetType(type_name) => widen(&mut field, type_name)?,
            ColumnChange::SetComment(comment) => field.doc = Some(comment.clone()),
            ColumnChange::SetNullable(false) if !field.required => {
                return Err(Error::invalid(
                    "it cannot become NOT NULL, since the rows so far may hold NULL",
                ));
            }
            ColumnChange::SetNullable(nullable) => field.required = !nullable,
        }
        fields.insert(at, Arc::new(field));
        Ok(())
    };
    match edit(state, parent, apply) {
        Err(error) if error.kind() == ErrorKind::NotFound => match change {
            ColumnChange::Drop { if_exists: true } => Ok(Vec::new()),
            // `NotFound` would mean that the table is missing.
            _ => Err(Error::invalid(error)),
        },
        outcome => outcome.context(|| format!("column `{}`", path.join("."))),
    }
}

/// The updates for `apply` on the fields inside `parent`. It is told whether that is a struct.
fn edit(
    state: &TableState,
    parent: &[String],
    apply: impl FnOnce(&mut Fields, bool) -> Result<()>,
) -> Result<Vec<TableUpdate>> {
    let old = state.metadata.current_schema();
    let mut fields = old.as_struct().fields().to_vec();
    descend(&mut fields, true, parent, apply)?;
    let schema =
        Schema::builder().with_fields(fields).with_identifier_field_ids(old.identifier_field_ids());
    let schema = schema.build().map_err(invalid)?;
    let is_gone = |id: i32| schema.field_by_id(id).is_none();
    if state.metadata.default_partition_spec().fields().iter().any(|field| is_gone(field.source_id))
    {
        return Err(Error::invalid("the table is partitioned by it"));
    } else if state
        .metadata
        .default_sort_order()
        .fields
        .iter()
        .any(|field| is_gone(field.source_id))
    {
        return Err(Error::invalid("the table's write order uses it"));
    }

    let (mut removals, mut renamed) = (Vec::new(), HashMap::new());
    for (key, value) in state.metadata.properties() {
        let column =
            COLUMN_PROPERTIES.iter().find_map(|prefix| Some((prefix, key.strip_prefix(prefix)?)));
        let Some((prefix, name, id)) =
            column.and_then(|(p, name)| Some((p, name, old.field_id_by_name(name)?)))
        else {
            continue;
        };
        let now = schema.name_by_field_id(id);
        if now != Some(name) {
            removals.push(key.clone());
            renamed.extend(now.map(|now| (format!("{prefix}{now}"), value.clone())));
        }
    }
    Ok(vec![
        TableUpdate::AddSchema { schema },
        TableUpdate::SetCurrentSchema { schema_id: LAST_ADDED },
        TableUpdate::RemoveProperties { removals },
        TableUpdate::SetProperties { updates: renamed },
    ])
}

fn descend(
    fields: &mut Fields,
    in_struct: bool,
    path: &[String],
    apply: impl FnOnce(&mut Fields, bool) -> Result<()>,
) -> Result<()> {
    let Some((name, rest)) = path.split_first() else { return apply(fields, in_struct) };
    let at = find(fields, name)?;
    if !in_struct && fields[at].name == "key" {
        return Err(Error::invalid("a map's keys cannot be changed"));
    }
    let mut inner: Fields = inner_fields(&fields[at].field_type).into_iter().cloned().collect();
    descend(&mut inner, fields[at].field_type.is_struct(), rest, apply)?;
    fields[at] = Arc::new(with_inner_fields(&fields[at], inner));
    Ok(())
}

/// `field` with other fields inside it, given as [`inner_fields`] gives them.
pub(crate) fn with_inner_fields(field: &NestedField, inner: Fields) -> NestedField {
    let field_type = match (&*field.field_type, inner.as_slice()) {
        (Type::Struct(_), _) => Type::Struct(StructType::new(inner)),
        (Type::List(_), [element]) => Type::List(ListType::new(Arc::clone(element))),
        (Type::Map(_), [key, value]) => Type::Map(MapType::new(Arc::clone(key), Arc::clone(value))),
        (other, _) => other.clone(),
    };
    NestedField { field_type: Box::new(field_type), ..field.clone() }
}

fn find(fields: &Fields, name: &str) -> Result<usize> {
    let exact = fields.iter().position(|field| field.name == name);
    let alike = || fields.iter().position(|field| field.name.to_lowercase() == name.to_lowercase());
    exact
        .or_else(alike)
        .ok_or_else(|| Error::not_found(format!("there is no column or field `{name}`")))
}

fn check_is_free(fields: &Fields, name: &str) -> Result<()> {
    match find(fields, name) {
        Ok(at) => Err(Error::invalid(format!("there already is one called `{}`", fields[at].name))),
        Err(_) => Ok(()),
    }
}

fn insert(fields: &mut Fields, field: NestedField, position: Option<&Position>) -> Result<()> {
    let at = match position {
        None => fields.len(),
        Some(Position::First) => 0,
        Some(Position::After(other)) => find(fields, other).map_err(Error::invalid)? + 1,
    };
    fields.insert(at, Arc::new(field));
    Ok(())
}

fn widen(field: &mut NestedField, type_name: &str) -> Result<()> {
    use PrimitiveType::{Decimal, Double, Float, Int, Long};
    let wanted = iceberg_field(&Column::new(&field.name, type_name).field()?, &mut 0)?.field_type;
    let is_wider = match (field.field_type.as_primitive_type(), wanted.as_primitive_type()) {
        (Some(Int), Some(Long)) | (Some(Float), Some(Double)) => true,
        (Some(Decimal { precision, scale }), Some(Decimal { precision: wider, scale: same })) => {
            precision <= wider && scale == same
        }
        (from, to) => from.is_some() && from == to,
    };
    if !is_wider {
        return Err(Error::invalid(format!(
            "{} cannot become {type_name}: only int to bigint, float to double, and a decimal to more digits",
            spark_type_name(field)
        )));
    }
    for default in [&mut field.initial_default, &mut field.write_default] {
        // A literal holds its type, which the round trip through JSON changes.
        let json = default.take().map(|value| value.try_into_json(&field.field_type)).transpose();
        let value = json
            .and_then(|json| json.map(|json| Literal::try_from_json(json, &wanted)).transpose());
        *default = value.map_err(invalid)?.flatten();
    }
    field.field_type = wanted;
    Ok(())
}
