//! The statements. Each has a file with its parser and its runner.

mod create_schema;
mod create_table;
mod create_view;
mod describe;
mod drop;
mod native;
mod set;
mod show;
mod use_schema;

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::sqlparser::dialect::dialect_from_str;
use datafusion::sql::sqlparser::parser::Parser;
use lakeway_core::{Error, LakeCatalog};

pub use self::set::changed_key;
use crate::names::Scope;
use crate::syntax::Syntax;

const SCHEMA_WORDS: [&str; 3] = ["SCHEMA", "DATABASE", "NAMESPACE"];

/// A statement, with the name of the object that it is about resolved.
pub(crate) enum Statement {
    CreateSchema(create_schema::CreateSchema),
    CreateTable(Box<create_table::CreateTable>),
    CreateView(create_view::CreateView),
    Describe(describe::Describe),
    Drop(drop::DropObject),
    Set(set::Set),
    Show(show::Show),
    Use(use_schema::Use),
    Native(Box<native::Native>),
}

impl Statement {
    pub(crate) fn parse(ctx: &SessionContext, sql: &str) -> Result<Self> {
        if let Some(set) = set::Set::parse(sql)? {
            return Ok(Self::Set(set));
        }
        let options = ctx.state_ref().read().config_options().sql_parser.clone();
        let dialect = dialect_from_str(options.dialect)
            .ok_or_else(|| Error::unsupported(format!("unknown dialect `{}`", options.dialect)))?;
        let parser = Parser::new(dialect.as_ref())
            .with_recursion_limit(options.recursion_limit.get())
            .try_with_sql(sql)?;
        let mut syntax = Syntax::new(parser, options.enable_ident_normalization);
        match Self::parse_own(ctx, &mut syntax)? {
            Some(statement) if syntax.at_end() => Ok(statement),
            Some(_) => syntax.expected("the end of the statement"),
            None => {
                Ok(Self::Native(Box::new(native::Native::parse(sql, dialect.as_ref(), &options)?)))
            }
        }
    }

    /// `None` leaves the statement to DataFusion. The catalog of the object named decides which
    /// grammar the rest of a `CREATE` or `DROP` follows, so that name is resolved on the way.
    fn parse_own(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Option<Self>> {
        Ok(if syntax.eat("CREATE") {
            let replace = syntax.eat("OR REPLACE");
            if syntax.eat_any(&["TEMPORARY VIEW", "TEMP VIEW"]) {
                Some(Self::CreateView(create_view::CreateView::parse(syntax, replace)?))
            } else if !replace && syntax.eat_any(&SCHEMA_WORDS) {
                create_schema::CreateSchema::parse(ctx, syntax)?.map(Self::CreateSchema)
            } else {
                let create = create_table::CreateTable::parse(ctx, syntax, replace)?;
                create.map(|create| Self::CreateTable(Box::new(create)))
            }
        } else if syntax.eat("DROP") {
            drop::DropObject::parse(ctx, syntax)?.map(Self::Drop)
        } else if syntax.eat("SHOW") {
            show::Show::parse(ctx, syntax)?.map(Self::Show)
        } else if syntax.eat_any(&["DESCRIBE", "DESC"]) {
            describe::Describe::parse(ctx, syntax)?.map(Self::Describe)
        } else if syntax.eat("USE") {
            Some(Self::Use(use_schema::Use::parse(ctx, syntax)?))
        } else {
            None
        })
    }

    pub(crate) async fn run(self, ctx: &SessionContext) -> Result<DataFrame> {
        match self {
            Self::CreateSchema(statement) => statement.run(ctx).await,
            Self::CreateTable(statement) => statement.run(ctx).await,
            Self::CreateView(statement) => statement.run(ctx).await,
            Self::Describe(statement) => statement.run(ctx).await,
            Self::Drop(statement) => statement.run(ctx).await,
            Self::Set(statement) => statement.run(ctx).await,
            Self::Show(statement) => statement.run(ctx).await,
            Self::Use(statement) => statement.run(ctx).await,
            Self::Native(statement) => statement.run(ctx).await,
        }
    }
}

/// Reads the name of a schema to create or drop; `None` if it is not in a lake catalog.
fn lake_schema(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Option<(LakeCatalog, String)>> {
    let name = syntax.name()?;
    let schema = Scope::current(ctx).schema(ctx, &name)?;
    let Some(lake) = schema.catalog.lake() else { return Ok(None) };
    if let [only] = name.as_slice()
        && *only != schema.name
    {
        Err(Error::invalid(format!("`{only}` is a catalog; name a schema as catalog.schema")))?;
    }
    Ok(Some((lake.clone(), schema.name)))
}
