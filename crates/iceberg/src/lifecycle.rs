//! Creating, replacing and purging a table.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::TableUpdate;
use iceberg::spec::{FormatVersion, MAIN_BRANCH, NestedField, Schema, Type};
use lakeway_core::{Error, Result, ResultExt, Rows, TableSpec, io};

use crate::alter::{LAST_ADDED, new_order, new_spec, with_inner_fields};
use crate::commit::{Committer, NewSnapshot};
use crate::definition::{Definition, partition_field, sort_order};
use crate::error::invalid;
use crate::reachable;
use crate::schema::inner_fields;
use crate::state::TableState;

impl Committer {
    pub(crate) fn context(&self) -> String {
        format!("table `{}`", self.name)
    }

    pub(crate) async fn create(self, spec: TableSpec, rows: Option<Rows>) -> Result<u64> {
        let definition = Definition::new(spec).context(|| self.context())?;
        let target = self.main(self.backend.stage(&self.name, definition).await?);
        let Some(Rows { plan, context }) = rows else {
            let create = async move { target.commit(NewSnapshot::default()).await };
            return io::run_to_end(create).await.map(|()| 0).context(|| self.context());
        };
        Arc::new(target.append().context(|| self.context())?).run(plan, context).await
    }

    /// As in Java, the table keeps its history, its properties and the ids of columns that stay.
    pub(crate) async fn replace(self, spec: TableSpec, rows: Option<Rows>) -> Result<u64> {
        let Some(state) = self.backend.load(&self.name).await.if_found()? else {
            return self.create(spec, rows).await;
        };
        let prelude = redefinition(&state, spec).context(|| self.context())?;
        let replaced = state.updated(prelude.clone()).context(|| self.context())?;
        let target = self.main(state);
        let snapshot =
            move |added| NewSnapshot { added, prelude: prelude.clone(), ..NewSnapshot::default() };
        let Some(Rows { plan, context }) = rows else {
            let replace = async move { target.commit(snapshot(Vec::new())).await };
            return io::run_to_end(replace).await.map(|()| 0).context(|| self.context());
        };
        Arc::new(target.write(&replaced, snapshot).context(|| self.context())?)
            .run(plan, context)
            .await
    }

    pub(crate) async fn purge(self) -> Result<()> {
        let state = self.backend.load(&self.name).await?;
        reachable::check_owns_files(&state)
            .context(|| format!("{}: drop it without PURGE", self.context()))?;
        let files = reachable::of_table(&state).await.context(|| self.context())?;
        self.backend.drop_table(&self.name).await?;
        let deleted = state.storage.delete(files.into_keys().collect()).await;
        deleted.context(|| format!("{} is dropped, but", self.context()))
    }
}

/// The updates that make `state` an empty table of `spec`.
fn redefinition(state: &TableState, spec: TableSpec) -> Result<Vec<TableUpdate>> {
    let (partitioning, order) = (spec.partitioning.clone(), spec.write_order.clone());
    let given: Vec<String> = spec.properties.keys().cloned().collect();
    let new = Definition::new(spec)?;
    let mut last_id = state.metadata.last_column_id();
    let old = state.metadata.current_schema().as_struct().fields().iter().collect();
    let fields = keep_ids(new.schema.as_struct().fields().iter().collect(), old, &mut last_id);
    let schema = Schema::builder().with_fields(fields).build().map_err(invalid)?;
    let old_fields = state.metadata.default_partition_spec().fields();
    if state.metadata.format_version() == FormatVersion::V1
        && let Some(lost) = old_fields.iter().find(|f| schema.field_by_id(f.source_id).is_none())
    {
        return Err(Error::unsupported(format!(
            "format version 1 must keep the column of partition field `{}`, with its type; set \
             `format-version` to 2 first",
            lost.name
        )));
    }
    let partitioning = partitioning.iter().map(|field| partition_field(&schema, field, None));

    let mut properties: HashMap<_, _> = new.properties;
    properties
        .retain(|key, _| given.contains(key) || key == "comment" || state.text(key).is_none());
    let mut updates = vec![TableUpdate::RemoveSnapshotRef { ref_name: MAIN_BRANCH.into() }];
    if given.iter().any(|key| key == "format-version") {
        updates.push(TableUpdate::UpgradeFormatVersion { format_version: new.version });
    }
    let (spec, order) = (
        new_spec(state, partitioning.collect::<Result<_>>()?)?,
        new_order(sort_order(&schema, &order)?),
    );
    updates.push(TableUpdate::AddSchema { schema });
    updates.push(TableUpdate::SetCurrentSchema { schema_id: LAST_ADDED });
    updates.extend([spec, order].concat());
    updates.push(TableUpdate::SetProperties { updates: properties });
    updates.extend(
        new.location.map(|location| TableUpdate::SetLocation { location: location.to_string() }),
    );
    Ok(updates)
}

/// `new` with the ids of the `old` fields of the same name and type, and fresh ones otherwise.
fn keep_ids(
    new: Vec<&Arc<NestedField>>,
    old: Vec<&Arc<NestedField>>,
    last_id: &mut i32,
) -> Vec<Arc<NestedField>> {
    let is_alike = |a: &Type, b: &Type| {
        a == b || (a.is_nested() && std::mem::discriminant(a) == std::mem::discriminant(b))
    };
    let renumber = |field: &Arc<NestedField>| {
        let twin = old
            .iter()
            .find(|old| old.name == field.name && is_alike(&old.field_type, &field.field_type));
        let id = twin.map_or_else(
            || {
                *last_id += 1;
                *last_id
            },
            |twin| twin.id,
        );
        let earlier = twin.map(|twin| inner_fields(&twin.field_type)).unwrap_or_default();
        let inner = keep_ids(inner_fields(&field.field_type), earlier, last_id);
        Arc::new(NestedField { id, ..with_inner_fields(field, inner) })
    };
    new.into_iter().map(renumber).collect()
}
