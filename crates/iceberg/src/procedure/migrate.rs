//! `migrate`: an Iceberg table takes the name and the files of a Hive table.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::array::RecordBatch;
use lakeway_core::{
    Catalog, Error, ErrorKind, Procedure, Result, ResultExt, SourceFile, TableChange, TableName, io,
};
use lakeway_storage::Location;

use super::{adopt, numbers};
use crate::IcebergCatalog;
use crate::commit::{NewSnapshot, Target};

/// Hive skips a folder of this name, so the Hive table stays readable whatever happens.
const FOLDER: &str = "_iceberg";

/// With these, neither renaming nor dropping the Hive table touches its files.
const KEEPS_FILES: [(&str, &str); 2] = [("EXTERNAL", "TRUE"), ("external.table.purge", "FALSE")];

impl IcebergCatalog {
    /// Runs [`Procedure::Migrate`] on the table `name` of `hive`, a catalog on the same metastore.
    /// After a failure the Hive table is as it was.
    pub async fn migrate(
        &self,
        name: &TableName,
        hive: Arc<dyn Catalog>,
        procedure: Procedure,
    ) -> Result<RecordBatch> {
        let Procedure::Migrate { mut properties, drop_backup, backup_table_name } = procedure
        else {
            return Err(Error::invalid("the procedure is not `migrate`"));
        };
        let committer = self.committer(name);
        if self.has_table(name).await? {
            return Err(Error::invalid(format!("table `{name}` is an Iceberg table already")));
        }
        let backup = backup_table_name.unwrap_or_else(|| format!("{}_backup_", name.table));
        let backup = TableName::new(&name.schema, backup);
        let (spec, files) =
            (hive.describe_table(name).await?, hive.load_table(name).await?.data_files().await?);
        let folder = spec
            .location
            .as_deref()
            .ok_or_else(|| Error::invalid(format!("table `{name}` has no folder")))?;
        properties.insert("migrated".into(), "true".into());
        let mut source = spec.clone();
        source.properties.retain(|key, _| KEEPS_FILES.iter().all(|(own, _)| own != key));
        let location = Location::parse(folder)?.join(FOLDER)?.to_string();
        let definition = adopt::definition(&source, Some(location), properties)
            .context(|| committer.context())?;
        // The table's own name is taken until the last moment. This also finds the backup's free.
        let target = committer.main(committer.backend.stage(&backup, definition).await?);
        let snapshot =
            adopt::adoption(&target.state, &files).await.context(|| committer.context())?;

        let mut undo =
            BTreeMap::from([("EXTERNAL".to_owned(), spec.external.to_string().to_uppercase())]);
        undo.extend(spec.properties.into_iter().filter(|(key, _)| key == KEEPS_FILES[1].0));
        let count = files.len() as i64;
        let swap = Swap { hive, name: name.clone(), backup, files, undo };
        io::run_to_end(swap.run(target, snapshot, drop_backup))
            .await
            .context(|| committer.context())?;
        numbers([("migrated_files_count", Some(count))])
    }
}

struct Swap {
    hive: Arc<dyn Catalog>,
    name: TableName,
    backup: TableName,
    files: Vec<SourceFile>,
    /// The Hive table's own values of [`KEEPS_FILES`].
    undo: BTreeMap<String, String>,
}

impl Swap {
    async fn run(self, target: Target, snapshot: NewSnapshot, drop_backup: bool) -> Result<()> {
        let backup = &self.backup;
        match self.swap(target, snapshot).await {
            Ok(()) if drop_backup => self
                .hive
                .drop_table(backup, false)
                .await
                .context(|| format!("it is migrated, but `{backup}` is left")),
            Err(error) if error.kind() == ErrorKind::CommitUnknown => {
                Err(error.context(format!("the Hive table is now `{backup}`")))
            }
            Err(error) => match self.restore().await {
                Ok(()) => Err(error),
                Err(other) => Err(error.context(format!(
                    "the Hive table may now be `{backup}`, and external ({other})"
                ))),
            },
            Ok(()) => Ok(()),
        }
    }

    async fn swap(&self, target: Target, snapshot: NewSnapshot) -> Result<()> {
        let keeps_files = KEEPS_FILES.map(|(key, value)| (key.to_owned(), value.to_owned()));
        self.hive
            .alter_table(&self.name, vec![TableChange::SetProperties(keeps_files.into())])
            .await?;
        self.hive.alter_table(&self.name, vec![TableChange::Rename(self.backup.clone())]).await?;
        let now = self.hive.load_table(&self.backup).await?.data_files().await?;
        let identity = |files: &[SourceFile]| {
            files.iter().map(|f| (f.location.clone(), f.size)).collect::<HashSet<_>>()
        };
        if identity(&now) != identity(&self.files) {
            return Err(Error::conflict("it was written to in the meantime; run `migrate` again"));
        }
        target.commit(snapshot).await
    }

    async fn restore(&self) -> Result<()> {
        if self.hive.describe_table(&self.backup).await.if_found()?.is_some() {
            self.hive
                .alter_table(&self.backup, vec![TableChange::Rename(self.name.clone())])
                .await?;
        }
        let purge = TableChange::RemoveProperties(vec![KEEPS_FILES[1].0.into()]);
        self.hive
            .alter_table(&self.name, vec![purge, TableChange::SetProperties(self.undo.clone())])
            .await
    }
}
