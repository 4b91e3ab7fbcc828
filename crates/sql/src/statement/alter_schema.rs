//! `ALTER SCHEMA` and `COMMENT ON SCHEMA`.

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::{Action, Catalog, LakeCatalog, SchemaChange};

use crate::intercept::{ObjectName, Run, StatementKind};
use crate::output;
use crate::syntax::Syntax;

pub(crate) struct AlterSchema {
    catalog: LakeCatalog,
    name: String,
    change: SchemaChange,
}

impl AlterSchema {
    pub(super) fn parse(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Option<Self>> {
        let Some((catalog, name)) = super::lake_schema(ctx, syntax)? else { return Ok(None) };
        syntax.refuse(&["SET LOCATION", "SET OWNER"], "ALTER SCHEMA")?;
        let change = if syntax.eat_any(&["SET DBPROPERTIES", "SET PROPERTIES"]) {
            SchemaChange::SetProperties(syntax.properties()?)
        } else if syntax.eat_any(&["UNSET DBPROPERTIES", "UNSET PROPERTIES"]) {
            SchemaChange::RemoveProperties(syntax.list(Syntax::property_key)?)
        } else {
            return syntax.expected("SET PROPERTIES or UNSET PROPERTIES");
        };
        Ok(Some(Self { catalog, name, change }))
    }

    pub(super) fn parse_comment(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Option<Self>> {
        let Some((catalog, name)) = super::lake_schema(ctx, syntax)? else { return Ok(None) };
        let change = match syntax.comment()? {
            Some(text) => SchemaChange::SetProperties([("comment".into(), text)].into()),
            None => SchemaChange::RemoveProperties(vec!["comment".into()]),
        };
        Ok(Some(Self { catalog, name, change }))
    }

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        run.set_kind(StatementKind::AlterSchema);
        run.note(Action::Modify, ObjectName::schema(self.catalog.name(), &self.name));
        if let Some(change) =
            run.admit_with(|it| it.schema_change = Some(self.change)).await?.schema_change
        {
            self.catalog.alter_schema(&self.name, change).await?;
        }
        output::nothing(ctx)
    }
}
