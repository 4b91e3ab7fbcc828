//! `ALTER TABLE`: changes to a table's definition as metadata updates.

mod columns;
mod partitions;
mod refs;

use std::collections::HashMap;

use iceberg::TableUpdate;
use iceberg::spec::SortOrder;
use lakeway_core::{Error, Result, ResultExt, TableChange, io};

pub(crate) use self::columns::with_inner_fields;
pub(crate) use self::partitions::new_spec;
use crate::commit::Committer;
use crate::definition::{FORMAT_VERSION, format_version, sort_order};
use crate::state::TableState;

/// The id that stands for the schema, spec or order that the same commit added.
pub(crate) const LAST_ADDED: i32 = -1;

impl Committer {
    /// Another writer's commit in between is no conflict: the changes are worked out again by name.
    pub(crate) async fn alter(self, changes: Vec<TableChange>) -> Result<()> {
        let (seen, table) = (self.backend.load(&self.name).await?, self.context());
        let alter = async move {
            let change = |base: &TableState| all_updates(base, &changes);
            self.commit(&seen, &change).await.map(drop)
        };
        io::run_to_end(alter).await.context(|| table)
    }
}

fn all_updates(base: &TableState, changes: &[TableChange]) -> Result<Vec<TableUpdate>> {
    let (mut state, mut all) = (base.clone(), Vec::new());
    for change in changes {
        let updates = updates(&state, change)?;
        state = state.updated(updates.clone())?;
        all.extend(updates);
    }
    Ok(all)
}

fn updates(state: &TableState, change: &TableChange) -> Result<Vec<TableUpdate>> {
    match change {
        TableChange::SetProperties(properties) => {
            let mut updates: HashMap<_, _> = properties.clone().into_iter().collect();
            let version =
                updates.remove(FORMAT_VERSION).as_deref().map(format_version).transpose()?;
            let upgrade =
                version.map(|format_version| TableUpdate::UpgradeFormatVersion { format_version });
            Ok(upgrade.into_iter().chain([TableUpdate::SetProperties { updates }]).collect())
        }
        TableChange::RemoveProperties(keys) => {
            Ok(vec![TableUpdate::RemoveProperties { removals: keys.clone() }])
        }
        TableChange::AddColumn { parent, column, position } => {
            columns::add(state, parent, column, position.as_ref())
        }
        TableChange::Column(path, change) => columns::change(state, path, change),
        TableChange::AddPartitionField(field, name) => {
            partitions::add(state, field, name.as_deref())
        }
        TableChange::DropPartitionField(field) => partitions::drop(state, field),
        TableChange::SetWriteOrder(order) => {
            Ok(new_order(sort_order(state.metadata.current_schema(), order)?))
        }
        TableChange::SetRef(spec) => refs::set(state, spec),
        TableChange::DropRef { kind, name, if_exists } => {
            refs::drop(state, *kind, name, *if_exists)
        }
        TableChange::Rename(_) => Err(Error::invalid("it cannot be renamed and altered at once")),
        TableChange::AddPartition { .. }
        | TableChange::DropPartition { .. }
        | TableChange::RepairPartitions { .. } => Err(Error::unsupported(
            "an Iceberg table's partitions come and go with its rows; use DELETE",
        )),
    }
}

/// The updates that make `sort_order` the table's.
pub(crate) fn new_order(sort_order: SortOrder) -> Vec<TableUpdate> {
    vec![
        TableUpdate::AddSortOrder { sort_order },
        TableUpdate::SetDefaultSortOrder { sort_order_id: LAST_ADDED.into() },
    ]
}
