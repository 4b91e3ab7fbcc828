//! `USE`.

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::{Action, Catalog};

use super::SCHEMA_WORDS;
use crate::intercept::{Run, StatementKind};
use crate::names::{CatalogRef, SchemaRef, Scope};
use crate::output;
use crate::syntax::Syntax;

pub(crate) enum Use {
    Catalog(CatalogRef),
    Schema(SchemaRef),
}

impl Use {
    pub(super) fn parse(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Self> {
        if syntax.eat_before_name(&["CATALOG"]) {
            return Ok(Self::Catalog(CatalogRef::get(ctx, &syntax.identifier()?)?));
        }
        let scope = Scope::current(ctx);
        let only_schema = syntax.eat_before_name(&SCHEMA_WORDS);
        let mut name = syntax.name()?;
        if let [only] = name.as_slice() {
            if only_schema {
                name.insert(0, scope.home_of(ctx, only)?.name);
            } else if let Some(catalog) = scope.leading_catalog(ctx, only)? {
                return Ok(Self::Catalog(catalog));
            }
        }
        Ok(Self::Schema(scope.schema(ctx, &name)?))
    }

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        run.set_kind(StatementKind::Use);
        if let Self::Schema(schema) = &self {
            run.note(Action::Select, schema.full_name());
        }
        run.admit().await?;
        let scope = match self {
            Self::Catalog(catalog) => {
                Scope { schema: catalog.default_schema().to_owned(), catalog: catalog.name }
            }
            Self::Schema(schema) => {
                match schema.catalog.lake() {
                    Some(lake) => drop(lake.describe_schema(&schema.name).await?),
                    None => drop(schema.provider()?),
                }
                Scope { catalog: schema.catalog.name, schema: schema.name }
            }
        };
        scope.make_current(ctx);
        output::nothing(ctx)
    }
}
