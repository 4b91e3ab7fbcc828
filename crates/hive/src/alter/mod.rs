//! `ALTER TABLE`. The caller holds the table's lock.

mod definition;
mod partitions;
mod rename;
mod repair;

use std::mem::discriminant;

use lakeway_core::{Result, TableChange, TableName};

pub(crate) use self::definition::is_translated;
pub(crate) use self::rename::rename;
use crate::catalog::Backend;
use crate::{format, view};

pub(crate) async fn alter(
    backend: &Backend,
    name: &TableName,
    changes: Vec<TableChange>,
) -> Result<()> {
    for alike in changes.chunk_by(go_together) {
        apply(backend, name, alike).await?;
    }
    Ok(())
}

fn go_together(one: &TableChange, next: &TableChange) -> bool {
    use TableChange::{AddPartition, DropPartition, Rename, RepairPartitions};
    match (one, next) {
        (Rename(_) | RepairPartitions { .. }, _) | (_, Rename(_) | RepairPartitions { .. }) => {
            false
        }
        (AddPartition { .. } | DropPartition { .. }, _)
        | (_, AddPartition { .. } | DropPartition { .. }) => {
            discriminant(one) == discriminant(next)
        }
        _ => true,
    }
}

async fn apply(backend: &Backend, name: &TableName, changes: &[TableChange]) -> Result<()> {
    let mut record = backend.metastore.get_table(name).await?;
    let context = |error: lakeway_core::Error| error.context(format!("table `{name}`"));
    if !view::is_view(&record) {
        format::check_is_hive_table(&record).map_err(context)?;
    }
    let applied = async {
        match changes {
            [TableChange::Rename(to)] => rename(backend, record, to).await,
            [TableChange::AddPartition { .. }, ..] => {
                partitions::add(&backend.table(record).await?, changes).await
            }
            [TableChange::DropPartition { .. }, ..] => {
                partitions::drop(&backend.table(record).await?, changes).await
            }
            [TableChange::RepairPartitions { add, drop }] => {
                repair::repair(backend.table(record).await?, *add, *drop).await
            }
            _ => {
                changes.iter().try_for_each(|change| definition::change(&mut record, change))?;
                backend.metastore.alter_table(record, None).await
            }
        }
    };
    applied.await.map_err(context)
}
