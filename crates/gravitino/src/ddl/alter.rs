//! `ALTER TABLE` as Gravitino's updates.

use lakeway_core::{ColumnChange, Position, TableChange, TableName, TableSpec};
use serde_json::{Value, json};

use super::types::gravitino_type;
use super::{Format, remove_property, set_property};

/// The updates for all of `changes` to the table `name`, which `spec` describes.
pub(crate) fn table_updates(
    format: Format,
    name: &TableName,
    spec: &TableSpec,
    changes: &[TableChange],
) -> Option<Vec<Value>> {
    // The server knows nothing of what Spark and Iceberg keep in a Hive table's parameters.
    let is_foreign = format == Format::Hive && spec.provider.as_deref() != Some("hive");
    if is_foreign || spec.view.is_some() {
        return None;
    }
    let settable = |key: &str| !format.reserves(key) && key != "format-version";
    let mut updates = Vec::new();
    for change in changes {
        match change {
            TableChange::Rename(to) => updates.push(rename(name, to)),
            TableChange::SetProperties(properties) => {
                for (key, value) in properties {
                    updates.push(match key.as_str() {
                        _ if value.trim().is_empty() => return None,
                        "comment" => json!({ "@type": "updateComment", "newComment": value }),
                        _ => settable(key).then(|| set_property(key, value))?,
                    });
                }
            }
            TableChange::RemoveProperties(keys) => {
                for key in keys {
                    updates.push(settable(key).then(|| remove_property(key))?);
                }
            }
            // It would leave Spark's copy of the columns behind, and allow changes that make the
            // files that are there mean something else.
            _ if format == Format::Hive => return None,
            _ => updates.push(column_update(format, spec, change)?),
        }
    }
    Some(updates).filter(|updates| !updates.is_empty())
}

pub(crate) fn rename(from: &TableName, to: &TableName) -> Value {
    let mut update = json!({ "@type": "rename", "newName": to.table });
    if to.schema != from.schema {
        update["newSchemaName"] = json!(to.schema);
    }
    update
}

fn column_update(format: Format, spec: &TableSpec, change: &TableChange) -> Option<Value> {
    // The server matches names with case.
    let exact = |name: &str| spec.column_index(name).ok().map(|at| &spec.columns[at].name);
    let place = |position: &Position| match position {
        Position::First => Some(json!("first")),
        Position::After(name) => Some(json!({ "after": exact(name)? })),
    };
    let (field, change) = match change {
        TableChange::AddColumn { parent, column, position } => {
            (parent.is_empty() && column.nullable && exact(&column.name).is_none()).then_some(())?;
            return Some(json!({
                "@type": "addColumn",
                "fieldName": [column.name],
                "type": gravitino_type(format, &column.type_name)?,
                "comment": column.comment,
                "position": position.as_ref().map_or(Some(json!("default")), place)?,
                "nullable": true,
            }));
        }
        TableChange::Column(path, change) if path.len() == 1 => ([exact(&path[0])?], change),
        _ => return None,
    };
    let update = |kind: &str, key: &str, value: Value| {
        Some(json!({ "@type": kind, "fieldName": field, key: value }))
    };
    match change {
        ColumnChange::Drop { if_exists } => update("deleteColumn", "ifExists", json!(if_exists)),
        ColumnChange::Rename(to) if exact(to).is_none() => {
            Some(json!({ "@type": "renameColumn", "oldFieldName": field, "newFieldName": to }))
        }
        ColumnChange::SetType(to) => {
            update("updateColumnType", "newType", gravitino_type(format, to)?)
        }
        ColumnChange::SetComment(to) if !to.trim().is_empty() => {
            update("updateColumnComment", "newComment", json!(to))
        }
        ColumnChange::SetNullable(to) if *to || format == Format::Other => {
            update("updateColumnNullability", "nullable", json!(to))
        }
        ColumnChange::Move(to) => update("updateColumnPosition", "newPosition", place(to)?),
        _ => None,
    }
}
