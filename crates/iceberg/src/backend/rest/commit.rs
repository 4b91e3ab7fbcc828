//! A commit as the requirements and updates that a server takes.

use iceberg::spec::{Schema, SortOrder, TableMetadata};
use iceberg::{TableRequirement, TableUpdate};
use serde_json::{Value, json};

use crate::alter::LAST_ADDED;
use crate::backend::outcome::has_new_snapshot;
use crate::state::TableState;

/// The request that takes the table from `base` to `next`, which `updates` make of it.
pub(super) fn request(base: &TableState, next: &TableState, updates: Vec<TableUpdate>) -> Value {
    let before = base.metadata_file.as_ref().map(|_| &*base.metadata);
    let mut all = definition(before, &next.metadata);
    all.extend(updates.into_iter().filter(|update| !is_definition(update)));
    json!({ "requirements": requirements(base, next), "updates": all })
}

/// The updates were worked out and checked against all of `base`, so none of it may have changed.
fn requirements(base: &TableState, next: &TableState) -> Vec<TableRequirement> {
    use TableRequirement::*;
    if base.metadata_file.is_none() {
        return vec![NotExist];
    }
    let table = &base.metadata;
    let new_refs = next.refs.keys().filter(|name| !base.refs.contains_key(*name));
    let refs = base.refs.keys().chain(new_refs).map(|name| RefSnapshotIdMatch {
        r#ref: name.clone(),
        snapshot_id: base.refs.get(name).map(|reference| reference.snapshot_id),
    });
    let definition = [
        UuidMatch { uuid: table.uuid() },
        CurrentSchemaIdMatch { current_schema_id: table.current_schema_id() },
        LastAssignedFieldIdMatch { last_assigned_field_id: table.last_column_id() },
        DefaultSpecIdMatch { default_spec_id: table.default_partition_spec_id() },
        LastAssignedPartitionIdMatch { last_assigned_partition_id: table.last_partition_id() },
        DefaultSortOrderIdMatch { default_sort_order_id: table.default_sort_order_id() },
    ];
    definition.into_iter().chain(refs).collect()
}

fn is_definition(update: &TableUpdate) -> bool {
    use TableUpdate::*;
    matches!(
        update,
        UpgradeFormatVersion { .. }
            | AddSchema { .. }
            | SetCurrentSchema { .. }
            | AddSpec { .. }
            | SetDefaultSpec { .. }
            | AddSortOrder { .. }
            | SetDefaultSortOrder { .. }
    )
}

/// Java refuses "the last one added" for a schema, spec or order that the table had before, and
/// wants every id filled in. So these updates are made anew, from the difference.
fn definition(before: Option<&TableMetadata>, after: &TableMetadata) -> Vec<TableUpdate> {
    use TableUpdate::*;
    let mut updates = Vec::new();
    if before.is_none() {
        updates.push(AssignUuid { uuid: after.uuid() });
    }
    if before.is_none_or(|before| before.format_version() != after.format_version()) {
        updates.push(UpgradeFormatVersion { format_version: after.format_version() });
    }
    let schema_id = after.current_schema_id();
    if before.and_then(|before| before.schema_by_id(schema_id)).is_none() {
        let schema = Schema::clone(after.current_schema());
        updates.extend([AddSchema { schema }, SetCurrentSchema { schema_id: LAST_ADDED }]);
    } else {
        updates.push(SetCurrentSchema { schema_id });
    }
    let spec_id = after.default_partition_spec_id();
    if before.and_then(|before| before.partition_spec_by_id(spec_id)).is_none() {
        let spec = after.default_partition_spec().as_ref().clone().into_unbound();
        updates.extend([AddSpec { spec }, SetDefaultSpec { spec_id: LAST_ADDED }]);
    } else {
        updates.push(SetDefaultSpec { spec_id });
    }
    let sort_order_id = after.default_sort_order_id();
    if before.and_then(|before| before.sort_order_by_id(sort_order_id)).is_none() {
        updates.extend(crate::alter::new_order(SortOrder::clone(after.default_sort_order())));
    } else {
        updates.push(SetDefaultSortOrder { sort_order_id });
    }
    match before {
        Some(before) => updates.retain(|update| !is_as_before(update, before)),
        None => updates.extend([
            SetLocation { location: after.location().to_owned() },
            SetProperties { updates: after.properties().clone() },
        ]),
    }
    updates
}

/// A server may ask for more rights to change a table's definition than to add rows.
fn is_as_before(update: &TableUpdate, before: &TableMetadata) -> bool {
    match *update {
        TableUpdate::SetCurrentSchema { schema_id } => schema_id == before.current_schema_id(),
        TableUpdate::SetDefaultSpec { spec_id } => spec_id == before.default_partition_spec_id(),
        TableUpdate::SetDefaultSortOrder { sort_order_id } => {
            sort_order_id == before.default_sort_order_id()
        }
        _ => false,
    }
}

/// Whether `current` shows the commit from `base` to `next`. The server names the metadata files, so
/// one that adds no snapshot can only be told by its effect.
pub(super) fn is_shown(current: &TableState, base: &TableState, next: &TableState) -> bool {
    let (now, wanted) = (&current.metadata, &next.metadata);
    if now.uuid() != wanted.uuid() {
        return false;
    } else if base.metadata_file.is_none() {
        return true;
    } else if has_new_snapshot(next, base, next) {
        return has_new_snapshot(current, base, next);
    }
    now.format_version() == wanted.format_version()
        && now.location() == wanted.location()
        && now.properties() == wanted.properties()
        && now.current_schema().as_struct() == wanted.current_schema().as_struct()
        && now.default_partition_spec().fields() == wanted.default_partition_spec().fields()
        && now.default_sort_order().fields == wanted.default_sort_order().fields
        && current.refs == next.refs
        && now.snapshots().all(|snapshot| next.snapshot(snapshot.snapshot_id()).is_some())
}
