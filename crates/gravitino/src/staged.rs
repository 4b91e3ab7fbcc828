//! New tables that appear whole and are their creator's.
//!
//! Gravitino gives an owner only to a table that it has created, and cannot create one with rows, or
//! with all that a backend can express. So it creates one under a passing name, which is completed
//! on the backend and then renamed.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{Schema, UInt64Type};
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_expr::expressions::{Column as ColumnExpr, cast};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, collect};
use lakeway_core::{Catalog, Error, ErrorKind, Result, ResultExt, Rows, TableName, TableSpec, io};
use serde_json::{Value, json};

use crate::ddl::{self, Format};
use crate::remote::Remote;

/// Gravitino's names have at most 64 characters.
const MAX_STEM: usize = 48;

/// Where a new table is made.
#[derive(Clone)]
pub(crate) struct Site {
    pub(crate) remote: Remote,
    pub(crate) backend: Arc<dyn Catalog>,
    pub(crate) format: Format,
}

impl Site {
    /// The server creates the table from `request`, and `rows` are inserted.
    pub(crate) async fn create_and_insert(
        &self,
        name: &TableName,
        spec: &TableSpec,
        mut request: Value,
        rows: Rows,
    ) -> Result<u64> {
        let passing = self.passing_name(name).await?;
        if self.format == Format::Hive
            && let Some(folder) = self.backend.describe_schema(&name.schema).await?.location
        {
            // A metastore moves a folder that has its table's name, which on S3 copies every file.
            let folder = format!("{}/{}_data", folder.trim_end_matches('/'), passing.table);
            request["properties"]["location"] = json!(folder);
        }
        let staged = self.stage(passing, request).await?;
        let written = self.insert(&staged.name, spec, rows).await;
        staged.finish(name, written).await
    }

    /// The backend creates the table in the place of one that the server has just created. Only for
    /// a table whose files stay where they are when it is renamed.
    pub(crate) async fn create_on_backend(
        &self,
        name: &TableName,
        mut spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        let staged = self.stage(self.passing_name(name).await?, ddl::placeholder()).await?;
        let create = async {
            let mut placeholder = self.backend.describe_table(&staged.name).await?;
            spec.properties.extend(placeholder.properties.remove_entry(ddl::IDENTIFIER));
            self.backend.drop_table(&staged.name, true).await?;
            self.backend.create_table(&staged.name, spec, rows).await
        };
        let written = create.await;
        staged.finish(name, written).await
    }

    /// Fails if `name` is taken, so that no row is computed in vain.
    async fn passing_name(&self, name: &TableName) -> Result<TableName> {
        self.remote.may_use_schema(&name.schema).await?;
        if self.backend.describe_table(name).await.if_found()?.is_some() {
            self.remote.may_create(name).await?;
            return Err(Error::already_exists(format!("table `{name}` already exists")));
        }
        let stem: String = name.table.chars().take(MAX_STEM).collect();
        let (random, _) = uuid::Uuid::new_v4().as_u64_pair();
        Ok(TableName::new(&name.schema, format!("{stem}_{:012x}", random >> 16)))
    }

    /// Goes on when the statement is dropped, so that the cleanup comes after it.
    async fn stage(&self, name: TableName, mut request: Value) -> Result<Staged> {
        request["name"] = json!(name.table);
        let site = self.clone();
        io::run_to_end(async move {
            site.remote.create_table(&name, request).await?;
            Ok(Staged { site, name, is_abandoned: true })
        })
        .await
    }

    async fn insert(&self, name: &TableName, spec: &TableSpec, rows: Rows) -> Result<u64> {
        let table = self.backend.load_table(name).await?;
        let session = SessionStateBuilder::new()
            .with_config(rows.context.session_config().clone())
            .with_runtime_env(rows.context.runtime_env())
            .build();
        let input = as_stored(rows.plan, spec, &table.schema())?;
        let insert = table.insert_into(&session, input, InsertOp::Append).await?;
        let counts = collect(insert, rows.context).await?;
        let counts =
            counts.iter().filter_map(|batch| batch.column(0).as_primitive_opt::<UInt64Type>());
        Ok(counts.flatten().flatten().sum())
    }
}

/// `rows`, which have the columns of `spec`, in the order and the types of `stored`.
fn as_stored(
    rows: Arc<dyn ExecutionPlan>,
    spec: &TableSpec,
    stored: &Schema,
) -> Result<Arc<dyn ExecutionPlan>> {
    let given = rows.schema();
    let mut columns = Vec::new();
    for field in stored.fields() {
        let index = spec.column_index(field.name())?;
        let column = Arc::new(ColumnExpr::new(given.field(index).name(), index));
        columns.push((cast(column, &given, field.data_type().clone())?, field.name().clone()));
    }
    Ok(Arc::new(ProjectionExec::try_new(columns, rows)?))
}

/// A table under its passing name. Dropping this drops the table.
struct Staged {
    site: Site,
    name: TableName,
    is_abandoned: bool,
}

impl Staged {
    /// Gives the table its name if it was `written`, and drops it if not.
    async fn finish(mut self, to: &TableName, written: Result<u64>) -> Result<u64> {
        let to = to.clone();
        io::run_to_end(async move {
            self.is_abandoned = false;
            let outcome = match written {
                Ok(count) => self.rename(&to).await.map(|()| count),
                Err(error) => Err(error.context(format!("creating table `{to}`"))),
            };
            if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::CommitUnknown) {
                self.discard().await;
            }
            outcome
        })
        .await
    }

    async fn rename(&self, to: &TableName) -> Result<()> {
        let renamed = self.site.remote.alter_table(&self.name, vec![ddl::rename(&self.name, to)]);
        renamed.await.map_err(|error| match error.kind() {
            ErrorKind::Unreachable | ErrorKind::Failed => {
                let places = format!("the new table is either `{to}` or `{}`", self.name);
                error.with_kind(ErrorKind::CommitUnknown).context(places)
            }
            _ => error,
        })
    }

    /// Only the backend can remove the files of every kind of table; only the server, its own entry.
    async fn discard(&self) {
        let Site { remote, backend, format } = &self.site;
        let discard = async {
            if *format != Format::Other {
                backend.drop_table(&self.name, true).await.if_found()?;
            }
            remote.drop_table(&self.name, false).await.if_found()
        };
        if let Err(error) = discard.await {
            tracing::warn!("the unfinished table `{}` is left behind: {error}", self.name);
        }
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if self.is_abandoned {
            let this =
                Self { site: self.site.clone(), name: self.name.clone(), is_abandoned: false };
            _ = io::spawn_to_end(async move { this.discard().await });
        }
    }
}
