//! A catalog as it is defined at one time: its backend, and which changes go through the server.

use std::sync::Arc;

use lakeway_core::{
    Catalog, Error, ErrorKind, GuardedCatalog, Result, ResultExt, Rows, TableChange, TableName,
    TableSpec,
};

use crate::access::Access;
use crate::api::CatalogInfo;
use crate::ddl::{self, Format};
use crate::remote::Remote;
use crate::staged::Site;

pub(crate) struct Opened {
    /// What it was opened from.
    pub(crate) info: CatalogInfo,
    pub(crate) remote: Remote,
    /// Unguarded, and perhaps shared with other users.
    pub(crate) backend: Arc<Arc<dyn Catalog>>,
    pub(crate) guarded: GuardedCatalog,
    format: Format,
    is_hybrid: bool,
    /// Whether the backend keeps every name in lower case.
    folds_case: bool,
}

impl Opened {
    pub(crate) fn new(
        info: CatalogInfo,
        remote: Remote,
        backend: Arc<Arc<dyn Catalog>>,
        is_hybrid: bool,
    ) -> Self {
        let is =
            |key, value| info.properties.get(key).is_some_and(|v| v.eq_ignore_ascii_case(value));
        let (format, folds_case) = match info.provider().as_str() {
            "hive" => (Format::Hive, true),
            "lakehouse-iceberg" => (Format::Iceberg, is("catalog-backend", "hive")),
            _ => (Format::Other, false),
        };
        let access = Access {
            remote: remote.clone(),
            backend: Arc::clone(&*backend),
            has_unlisted_tables: is_hybrid && !is("list-all-tables", "true"),
        };
        let guarded = GuardedCatalog::new(Arc::clone(&*backend), Arc::new(access));
        Self { info, remote, backend, guarded, format, is_hybrid, folds_case }
    }

    /// The name that a new schema or table would be stored under.
    pub(crate) fn fold(&self, name: &str) -> String {
        if self.folds_case { name.to_lowercase() } else { name.to_owned() }
    }

    /// The stored spelling of a table of `schema`, or of a schema. Grants hold for that one only,
    /// so the server and the backend must both be given it.
    async fn spelling(&self, schema: Option<&str>, name: &str) -> Result<String> {
        if self.folds_case {
            return Ok(self.fold(name));
        }
        let mut alike = self.remote.list(schema).await?;
        alike.retain(|other| other.to_lowercase() == name.to_lowercase());
        Ok(if alike.len() == 1 { alike.remove(0) } else { name.to_owned() })
    }

    pub(crate) async fn schema(&self, schema: &str) -> Result<String> {
        self.spelling(None, schema).await
    }

    pub(crate) async fn table(&self, name: &TableName) -> Result<TableName> {
        if !self.folds_case {
            // Most names are exact, and listings can be long.
            match self.remote.may_select(name).await {
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Denied) => {}
                answer => return answer.map(|()| name.clone()),
            }
        }
        let schema = self.schema(&name.schema).await?;
        let table = self.spelling(Some(&schema), &name.table).await?;
        Ok(TableName::new(schema, table))
    }

    pub(crate) async fn create_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        // Only a hybrid backend knows which of its two formats a table without `STORED AS` gets.
        let provider = spec.provider.as_deref();
        let is_hives =
            spec.stored_as.is_some() || spec.row_format.serde.is_some() || provider == Some("hive");
        let keeps_its_folder = match self.format {
            _ if spec.view.is_some() => false,
            Format::Iceberg => true,
            Format::Hive if spec.location.is_some() => true,
            Format::Hive => {
                self.is_hybrid && !is_hives && matches!(provider, None | Some("iceberg"))
            }
            Format::Other => false,
        };
        let backend = Arc::clone(&*self.backend);
        let site = Site { remote: self.remote.clone(), backend, format: self.format };
        let request = ddl::new_table(self.format, &name.table, &spec);
        match (request.filter(|_| is_hives || !self.is_hybrid), rows) {
            (Some(request), None) => self.remote.create_table(name, request).await.map(|()| 0),
            (_, rows) if keeps_its_folder => site.create_on_backend(name, spec, rows).await,
            (Some(request), Some(rows)) => site.create_and_insert(name, &spec, request, rows).await,
            (_, rows) => {
                let is_table = spec.view.is_none();
                let written = self.guarded.create_table(name, spec, rows).await?;
                if is_table {
                    self.claim(name).await;
                }
                Ok(written)
            }
        }
    }

    pub(crate) async fn replace_table(
        &self,
        name: &TableName,
        mut spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        self.remote.may_use_schema(&name.schema).await?;
        let Some(mut old) = self.backend.describe_table(name).await.if_found()? else {
            return self.create_table(name, spec, rows).await;
        };
        spec.properties.extend(old.properties.remove_entry(ddl::IDENTIFIER));
        self.guarded.replace_table(name, spec, rows).await
    }

    pub(crate) async fn alter_table(
        &self,
        name: &TableName,
        mut changes: Vec<TableChange>,
    ) -> Result<()> {
        let mut new_name = None;
        for change in &mut changes {
            match change {
                TableChange::Rename(to) => {
                    *to = TableName::new(self.schema(&to.schema).await?, self.fold(&to.table));
                    new_name = Some(to.clone());
                }
                TableChange::SetProperties(properties) => ddl::check_properties(properties.keys())?,
                TableChange::RemoveProperties(keys) => ddl::check_properties(&*keys)?,
                _ => {}
            }
        }
        let spec = self.guarded.describe_table(name).await?;
        if let Some(updates) = ddl::table_updates(self.format, name, &spec, &changes) {
            return self.remote.alter_table(name, updates).await;
        }
        self.guarded.alter_table(name, changes).await?;
        if let Some(new_name) = new_name.filter(|_| spec.view.is_none()) {
            // Owning it is not the user's due; the server only has to learn of it.
            if let Err(error) = self.remote.may_select(&new_name).await {
                tracing::warn!("Gravitino does not show the renamed table: {error}");
            }
        }
        Ok(())
    }

    pub(crate) async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        self.remote.may_use_schema(&name.schema).await?;
        let spec = match self.guarded.describe_table(name).await {
            Ok(spec) => spec,
            // One that is too broken to describe can still go, if no file goes with it.
            Err(error) if self.format == Format::Iceberg && error.kind() != ErrorKind::Denied => {
                TableSpec::default()
            }
            Err(error) => return Err(error),
        };
        if spec.view.is_some() {
            return self.guarded.drop_table(name, purge).await;
        }
        let is_iceberg = spec.provider.as_deref() == Some("iceberg");
        if self.format == Format::Hive && is_iceberg && (purge || !self.is_hybrid) {
            return Err(Error::unsupported(format!(
                "table `{name}` is an Iceberg table: drop it through an Iceberg catalog"
            )));
        }
        // The server refuses to purge what Hive would simply leave, or a database always removes.
        let has_trash = self.format == Format::Hive && !spec.external;
        self.remote.drop_table(name, purge && (has_trash || self.format == Format::Iceberg)).await
    }

    /// The table is there whatever comes of this, so a failure is no error.
    pub(crate) async fn claim(&self, name: &TableName) {
        if let Err(error) = self.remote.claim(name).await {
            tracing::warn!("table `{name}` was created, but has no owner in Gravitino: {error}");
        }
    }
}
