//! `DROP SCHEMA`, `DROP TABLE` and `DROP VIEW`.

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::{Catalog, Error, ErrorKind, LakeCatalog, ResultExt, TableName};

use super::SCHEMA_WORDS;
use crate::names::Scope;
use crate::output;
use crate::session::Session;
use crate::syntax::Syntax;

pub(crate) struct DropObject {
    object: Object,
    if_exists: bool,
}

enum Object {
    Schema { catalog: LakeCatalog, name: String, cascade: bool },
    Table { catalog: LakeCatalog, name: TableName, purge: bool },
    View { catalog: LakeCatalog, name: TableName },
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

    pub(super) async fn run(self, ctx: &SessionContext) -> Result<DataFrame> {
        let dropped = match self.object {
            Object::Schema { catalog, name, cascade } => {
                drop_schema(&catalog, &name, cascade).await
            }
            Object::Table { catalog, name, purge } => catalog.drop_table(&name, purge).await,
            Object::View { catalog, name } => catalog.describe_table(&name).await.and_then(|_| {
                Err(Error::unsupported(format!(
                    "`{}.{name}` is not a temporary view, and DROP VIEW drops only those",
                    catalog.name()
                )))
            }),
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
    let table = Scope::current(ctx).table(ctx, &name)?;
    let Some(catalog) = table.catalog.lake().cloned() else { return Ok(None) };
    Ok(Some(if is_view {
        Object::View { catalog, name: table.name }
    } else {
        Object::Table { catalog, name: table.name, purge: syntax.eat("PURGE") }
    }))
}

async fn drop_schema(catalog: &LakeCatalog, schema: &str, cascade: bool) -> Result<(), Error> {
    if cascade {
        // A metastore would refuse it too, but only after its tables had gone.
        if schema.eq_ignore_ascii_case("default") {
            let catalog = catalog.name();
            return Err(Error::invalid(format!("schema `{catalog}.default` cannot be dropped")));
        }
        for table in catalog.list_tables(schema).await? {
            catalog.drop_table(&TableName::new(schema, table), false).await.if_found()?;
        }
    }
    catalog.drop_schema(schema).await
}
