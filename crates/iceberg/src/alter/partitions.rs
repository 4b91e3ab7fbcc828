//! Changing how new files are partitioned.

use iceberg::TableUpdate;
use iceberg::spec::{FormatVersion, Transform, UnboundPartitionField, UnboundPartitionSpec};
use lakeway_core::{Error, PartitionField, Result};

use super::LAST_ADDED;
use crate::definition::partition_field;
use crate::error::invalid;
use crate::state::TableState;

fn current_fields(state: &TableState) -> Vec<UnboundPartitionField> {
    let fields = state.metadata.default_partition_spec().fields().iter();
    fields.filter(|field| field.transform != Transform::Void).cloned().map(Into::into).collect()
}

fn is_same(a: &UnboundPartitionField, source_id: i32, transform: Transform) -> bool {
    (a.source_id, a.transform) == (source_id, transform)
}

pub(super) fn add(
    state: &TableState,
    field: &PartitionField,
    name: Option<&str>,
) -> Result<Vec<TableUpdate>> {
    let mut new = partition_field(state.metadata.current_schema(), field, name)?;
    // Java names a field with its size when it is added later, and without when the table is created.
    if let (None, Transform::Bucket(size) | Transform::Truncate(size)) = (name, new.transform) {
        new.name = format!("{}_{size}", new.name);
    }
    let mut fields = current_fields(state);
    if fields.iter().any(|old| is_same(old, new.source_id, new.transform)) {
        return Err(Error::invalid(format!("it is already partitioned by {field}")));
    }
    fields.push(new);
    new_spec(state, fields)
}

pub(super) fn drop(state: &TableState, field: &PartitionField) -> Result<Vec<TableUpdate>> {
    let mut fields = current_fields(state);
    let term = partition_field(state.metadata.current_schema(), field, None).ok();
    let by_term = fields
        .iter()
        .position(|old| term.as_ref().is_some_and(|t| is_same(old, t.source_id, t.transform)));
    let by_name =
        || fields.iter().position(|old| old.name.eq_ignore_ascii_case(&field.to_string()));
    let at = by_term
        .or_else(by_name)
        .ok_or_else(|| Error::invalid(format!("it is not partitioned by {field}")))?;
    fields.remove(at);
    new_spec(state, fields)
}

/// The updates that partition the table by `fields`.
pub(crate) fn new_spec(
    state: &TableState,
    mut fields: Vec<UnboundPartitionField>,
) -> Result<Vec<TableUpdate>> {
    let metadata = &state.metadata;
    let is_v1 = metadata.format_version() == FormatVersion::V1;
    let mut all = Vec::new();
    if is_v1 {
        // A field's id is its position there, so one that goes leaves a gap.
        for old in metadata.default_partition_spec().fields() {
            let kept = fields.iter().position(|new| is_same(new, old.source_id, old.transform));
            let is_name_taken = fields.iter().any(|new| new.name == old.name);
            let name = match kept {
                Some(at) => fields.remove(at).name,
                None if is_name_taken || old.transform == Transform::Identity => {
                    format!("{}_{}", old.name, old.field_id)
                }
                None => old.name.clone(),
            };
            let transform = kept.map_or(Transform::Void, |_| old.transform);
            all.push(UnboundPartitionField { name, transform, ..old.clone().into() });
        }
    }
    let mut last_id = metadata.last_partition_id();
    for mut field in fields {
        let mut earlier = metadata.partition_specs_iter().flat_map(|spec| spec.fields());
        let earlier = earlier.find(|old| !is_v1 && is_same(&field, old.source_id, old.transform));
        last_id += i32::from(earlier.is_none());
        field.field_id = Some(earlier.map_or(last_id, |old| old.field_id));
        all.push(field);
    }
    let spec = UnboundPartitionSpec::builder().add_partition_fields(all).map_err(invalid)?.build();
    // Java's REST server needs an id, though it assigns its own.
    let spec = spec.with_spec_id(
        metadata.partition_specs_iter().map(|spec| spec.spec_id() + 1).max().unwrap_or(0),
    );
    Ok(vec![TableUpdate::AddSpec { spec }, TableUpdate::SetDefaultSpec { spec_id: LAST_ADDED }])
}
