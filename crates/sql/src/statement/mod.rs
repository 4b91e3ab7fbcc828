//! The statements. Each has a file with its parser and its runner.

mod alter_schema;
mod alter_table;
mod call;
mod create_schema;
mod create_table;
mod create_view;
mod describe;
mod drop;
mod edit;
mod foreign;
mod insert;
mod maintain;
mod native;
mod set;
mod show;
mod show_create;
mod store_view;
mod use_schema;
mod write;

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::{Catalog, Error, ErrorKind, LakeCatalog};

use self::create_table::Mode;
pub(crate) use self::edit::functions::EditFunction;
pub use self::set::changed_key;
pub use self::show::matches_wildcards;
pub use self::show_create::{quote_name, quote_string};
use crate::intercept::Run;
use crate::language::Grammar;
use crate::limits;
use crate::names::{LakeTable, Scope};
use crate::session::Session;
use crate::syntax::Syntax;

const SCHEMA_WORDS: [&str; 3] = ["SCHEMA", "DATABASE", "NAMESPACE"];

/// A statement, with the name of the object that it is about resolved.
pub(crate) enum Statement {
    AlterSchema(alter_schema::AlterSchema),
    AlterTable(alter_table::AlterTable),
    Call(call::Call),
    CreateSchema(create_schema::CreateSchema),
    CreateTable(Box<create_table::CreateTable>),
    CreateView(create_view::CreateView),
    Describe(describe::Describe),
    Drop(drop::DropObject),
    Maintain(maintain::Maintain),
    Set(set::Set),
    Show(show::Show),
    StoreView(Box<store_view::StoreView>),
    Use(use_schema::Use),
    Write(Box<write::Write>),
    Native(Box<native::Native>),
}

impl Statement {
    /// The statement, and its [depth](limits::depth).
    pub(crate) fn parse(ctx: &SessionContext, sql: &str) -> Result<(Self, usize)> {
        if let Some(set) = set::Set::parse(sql)? {
            return Ok((Self::Set(set), 0));
        }
        let grammar = Grammar::of(ctx)?;
        let tokens = foreign::without_explain_mode(grammar.tokenize(sql)?);
        let depth = limits::depth(&tokens);
        let mut syntax = grammar.syntax(tokens);
        let parsed = limits::with_stack(depth, || match Self::parse_own(ctx, &mut syntax, sql)? {
            Some(statement) if syntax.at_end() => Ok(statement),
            Some(_) => syntax.expected("the end of the statement"),
            None => {
                Ok(Self::Native(Box::new(native::Native(grammar.native(syntax.into_tokens())?))))
            }
        });
        let explain = |error| limits::explain_nesting(error, grammar.recursion_limit());
        Ok((parsed.map_err(explain)?, depth))
    }

    /// `None` leaves the statement to DataFusion. The catalog of the object named decides which
    /// grammar the rest of a `CREATE` or `DROP` follows, so that name is resolved on the way.
    fn parse_own(ctx: &SessionContext, syntax: &mut Syntax, sql: &str) -> Result<Option<Self>> {
        foreign::refuse(syntax)?;
        Ok(if syntax.eat("CREATE") {
            let replace = syntax.eat("OR REPLACE");
            let mode = if replace { Mode::CreateOrReplace } else { Mode::Create };
            if syntax.eat_any(&["TEMPORARY VIEW", "TEMP VIEW"]) {
                Some(Self::CreateView(create_view::CreateView::parse(syntax, replace)?))
            } else if !replace && syntax.eat_any(&SCHEMA_WORDS) {
                create_schema::CreateSchema::parse(ctx, syntax)?.map(Self::CreateSchema)
            } else if syntax.eat("VIEW") {
                store_view::StoreView::parse(ctx, syntax, sql, mode)?
                    .map(Box::new)
                    .map(Self::StoreView)
            } else {
                create_table::CreateTable::parse(ctx, syntax, mode)?
                    .map(Box::new)
                    .map(Self::CreateTable)
            }
        } else if syntax.at("REPLACE TABLE") && syntax.eat("REPLACE") {
            create_table::CreateTable::parse(ctx, syntax, Mode::Replace)?
                .map(Box::new)
                .map(Self::CreateTable)
        } else if SCHEMA_WORDS.iter().any(|word| syntax.eat(&format!("ALTER {word}"))) {
            alter_schema::AlterSchema::parse(ctx, syntax)?.map(Self::AlterSchema)
        } else if SCHEMA_WORDS.iter().any(|word| syntax.eat(&format!("COMMENT ON {word}"))) {
            alter_schema::AlterSchema::parse_comment(ctx, syntax)?.map(Self::AlterSchema)
        } else if ["ALTER", "COMMENT ON", "MSCK", "REPAIR"].iter().any(|start| syntax.at(start)) {
            alter_table::AlterTable::parse(ctx, syntax, sql)?
        } else if ["TRUNCATE", "ANALYZE", "REFRESH TABLE"].iter().any(|start| syntax.at(start)) {
            maintain::Maintain::parse(ctx, syntax)?.map(Self::Maintain)
        } else if syntax.eat("CALL") {
            Some(Self::Call(call::Call::parse(ctx, syntax)?))
        } else if syntax.eat("DROP") {
            drop::DropObject::parse(ctx, syntax)?.map(Self::Drop)
        } else if syntax.eat("SHOW") {
            show::Show::parse(ctx, syntax)?.map(Self::Show)
        } else if syntax.eat_any(&["DESCRIBE", "DESC"]) {
            describe::Describe::parse(ctx, syntax)?.map(Self::Describe)
        } else if syntax.eat("USE") {
            Some(Self::Use(use_schema::Use::parse(ctx, syntax)?))
        } else {
            write::Write::parse(ctx, syntax)?.map(Box::new).map(Self::Write)
        })
    }

    pub(crate) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        match self {
            Self::AlterSchema(statement) => statement.run(run).await,
            Self::AlterTable(statement) => statement.run(run).await,
            Self::Call(statement) => statement.run(run).await,
            Self::CreateSchema(statement) => statement.run(run).await,
            Self::CreateTable(statement) => statement.run(run).await,
            Self::CreateView(statement) => statement.run(run).await,
            Self::Describe(statement) => statement.run(run).await,
            Self::Drop(statement) => statement.run(run).await,
            Self::Maintain(statement) => statement.run(run).await,
            Self::Set(statement) => statement.run(run).await,
            Self::Show(statement) => statement.run(run).await,
            Self::StoreView(statement) => statement.run(run).await,
            Self::Use(statement) => statement.run(run).await,
            Self::Write(statement) => statement.run(run).await,
            Self::Native(statement) => statement.run(run).await,
        }
    }
}

/// Reads the name of a table or a stored view; `None` if it is not in a lake catalog.
fn lake_table(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Option<LakeTable>> {
    named_lake_table(ctx, &syntax.name()?)
}

fn named_lake_table(ctx: &SessionContext, name: &[String]) -> Result<Option<LakeTable>> {
    Session::of(ctx).refuse_view(name)?;
    Ok(Scope::current(ctx).table(ctx, name)?.in_lake())
}

/// Fails if `table` is a view where `verb` is for a table, or the reverse.
async fn expect_kind(table: &LakeTable, wants_view: bool, verb: &str) -> Result<(), Error> {
    let LakeTable { catalog, name } = table;
    let is_view = match catalog.describe_table(name).await {
        Ok(spec) if spec.view.is_some() || !wants_view => spec.view.is_some(),
        Err(error) if matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Denied) => {
            return Err(error);
        }
        // What cannot be described, such as a table that lost its metadata, can still be dropped.
        described => {
            let views = catalog.list_views(&name.schema).await?;
            let is_view = views.iter().any(|view| view.eq_ignore_ascii_case(&name.table));
            if wants_view && !is_view {
                described?;
            }
            is_view
        }
    };
    match (is_view, wants_view) {
        (true, false) => Err(Error::invalid(format!("`{table}` is a view: use {verb} VIEW"))),
        (false, true) => Err(Error::invalid(format!("`{table}` is a table: use {verb} TABLE"))),
        _ => Ok(()),
    }
}

/// Reads the name of a schema to create, alter or drop; `None` if it is not in a lake catalog.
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
