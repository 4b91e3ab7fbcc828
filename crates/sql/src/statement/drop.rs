//! `DROP SCHEMA`, `DROP TABLE` and `DROP VIEW`.

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::{Action, Catalog, Error, ErrorKind, LakeCatalog, ResultExt, TableName};

use super::SCHEMA_WORDS;
use crate::intercept::{ObjectName, Run, StatementKind};
use crate::names::{LakeTable, Scope};
use crate::output;
use crate::session::Session;
use crate::syntax::Syntax;

pub(crate) struct DropObject {
    object: Object,
    if_exists: bool,
}

enum Object {
    Schema { catalog: LakeCatalog, name: String, cascade: bool },
    Table { table: LakeTable, purge: bool },
    View(LakeTable),
    TemporaryView(String),
}

impl DropObject {
    pub(super) fn parse(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Option<Self>> {
        let is_schema = syntax.eat_any(&SCHEMA_WORDS);
        let is_view = !is_schema && syntax.eat("VIEW");
        if !is_schema && !is_view && !syntax.eat("TABLE") {
            return Ok(None);
        }
        let if_exists = syntax.eat("IF EXISTS");
        let object = if is_schema { schema(ctx, syntax)? } else { table(ctx, syntax, is_view)? };
        Ok(object.map(|object| Self { object, if_exists }))
    }

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        let (kind, name) = match &self.object {
            Object::Schema { catalog, name, .. } => {
                (StatementKind::DropSchema, Some(ObjectName::schema(catalog.name(), name)))
            }
            Object::Table { table, .. } => (StatementKind::DropTable, Some(table.full_name())),
            Object::View(view) => (StatementKind::DropView, Some(view.full_name())),
            Object::TemporaryView(_) => (StatementKind::DropView, None),
        };
        run.set_kind(kind);
        name.into_iter().for_each(|name| run.note(Action::Drop, name));
        let contents = self.object.contents().await?;
        for table in &contents {
            run.note(Action::Drop, table.full_name());
        }
        run.admit().await?;
        for table in contents {
            table.catalog.drop_table(&table.name, false).await.if_found()?;
        }
        let dropped = match self.object {
            Object::Schema { catalog, name, .. } => catalog.drop_schema(&name).await,
            Object::Table { table, purge } => drop_table(&table, false, purge).await,
            Object::View(table) => drop_table(&table, true, false).await,
            Object::TemporaryView(name) => {
                Session::of(ctx).views.lock().remove(&name);
                Ok(())
            }
        };
        match dropped {
            Err(error) if self.if_exists && error.kind() == ErrorKind::NotFound => {}
            other => other?,
        }
        output::nothing(ctx)
    }
}

fn schema(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Option<Object>> {
    let Some((catalog, name)) = super::lake_schema(ctx, syntax)? else { return Ok(None) };
    let cascade = !syntax.eat("RESTRICT") && syntax.eat("CASCADE");
    Ok(Some(Object::Schema { catalog, name, cascade }))
}

/// As in Spark, `DROP TABLE` drops a temporary view, and not the table that the view hides.
fn table(ctx: &SessionContext, syntax: &mut Syntax, is_view: bool) -> Result<Option<Object>> {
    let name = syntax.name()?;
    if Session::of(ctx).view(&name).is_some() {
        return Ok(Some(Object::TemporaryView(name.concat().to_lowercase())));
    }
    let Some(table) = Scope::current(ctx).table(ctx, &name)?.in_lake() else { return Ok(None) };
    Ok(Some(if is_view {
        Object::View(table)
    } else {
        Object::Table { table, purge: syntax.eat("PURGE") }
    }))
}

async fn drop_table(table: &LakeTable, is_view: bool, purge: bool) -> Result<(), Error> {
    super::expect_kind(table, is_view, "DROP").await?;
    table.catalog.drop_table(&table.name, purge).await
}

impl Object {
    /// The tables that `CASCADE` drops first.
    async fn contents(&self) -> Result<Vec<LakeTable>, Error> {
        let Self::Schema { catalog, name, cascade: true } = self else { return Ok(Vec::new()) };
        // A metastore would refuse it too, but only after its tables had gone.
        if name.eq_ignore_ascii_case("default") {
            let catalog = catalog.name();
            return Err(Error::invalid(format!("schema `{catalog}.default` cannot be dropped")));
        }
        let tables = catalog.list_tables(name).await.if_found()?.unwrap_or_default();
        let table =
            |table| LakeTable { catalog: catalog.clone(), name: TableName::new(name, table) };
        Ok(tables.into_iter().map(table).collect())
    }
}
