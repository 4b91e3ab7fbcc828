//! `CREATE SCHEMA`.

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::{Action, Catalog, ErrorKind, LakeCatalog, SchemaSpec};

use crate::intercept::{ObjectName, Run, StatementKind};
use crate::output;
use crate::syntax::{Syntax, once};

pub(crate) struct CreateSchema {
    catalog: LakeCatalog,
    name: String,
    spec: SchemaSpec,
    if_not_exists: bool,
}

impl CreateSchema {
    pub(super) fn parse(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Option<Self>> {
        let if_not_exists = syntax.eat("IF NOT EXISTS");
        let Some((catalog, name)) = super::lake_schema(ctx, syntax)? else { return Ok(None) };
        let (mut comment, mut location, mut properties) = (None, None, None);
        while !syntax.at_end() {
            if syntax.eat("COMMENT") {
                once(&mut comment, "COMMENT", syntax.string()?)?;
            } else if syntax.eat("LOCATION") {
                once(&mut location, "LOCATION", syntax.location()?)?;
            } else if syntax.eat_any(&["WITH DBPROPERTIES", "WITH PROPERTIES"]) {
                once(&mut properties, "WITH PROPERTIES", syntax.properties()?)?;
            } else {
                return syntax.expected("COMMENT, LOCATION or WITH PROPERTIES");
            }
        }
        let spec = SchemaSpec { comment, location, properties: properties.unwrap_or_default() };
        Ok(Some(Self { catalog, name, spec, if_not_exists }))
    }

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        run.set_kind(StatementKind::CreateSchema);
        run.note(Action::Create, ObjectName::schema(self.catalog.name(), &self.name));
        let spec = run.admit_with(|it| it.schema = Some(self.spec)).await?.schema;
        match self.catalog.create_schema(&self.name, spec.unwrap_or_default()).await {
            Err(error) if self.if_not_exists && error.kind() == ErrorKind::AlreadyExists => {}
            other => other?,
        }
        output::nothing(ctx)
    }
}
