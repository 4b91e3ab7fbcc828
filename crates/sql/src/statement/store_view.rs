//! `CREATE VIEW` in a lake catalog, and `ALTER VIEW ... AS`.

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::sqlparser::ast::Query;
use lakeway_core::{Catalog, Column, Error, ResultExt, TableSpec, View};

use super::create_table::Mode;
use crate::intercept::{Run, StatementKind};
use crate::language::Language;
use crate::names::{LakeTable, Scope};
use crate::output;
use crate::planner::Planner;
use crate::syntax::{Syntax, once};

pub(crate) struct StoreView {
    view: LakeTable,
    mode: Mode,
    /// Names and comments for the query's columns, or none.
    columns: Vec<(String, Option<String>)>,
    spec: TableSpec,
    text: String,
    query: Box<Query>,
}

impl StoreView {
    /// What follows `CREATE VIEW` in `sql`.
    pub(super) fn parse(
        ctx: &SessionContext,
        syntax: &mut Syntax,
        sql: &str,
        mode: Mode,
    ) -> Result<Option<Self>> {
        let mode = mode.or_if_not_exists(syntax)?;
        let view = Scope::current(ctx).table(ctx, &syntax.name()?)?;
        let Some(view) = view.in_lake() else { return Ok(None) };
        let column = |syntax: &mut Syntax| {
            Ok((syntax.identifier()?, syntax.eat("COMMENT").then(|| syntax.string()).transpose()?))
        };
        let columns = if syntax.at("(") { syntax.list(column)? } else { Vec::new() };
        let (mut comment, mut properties) = (None, None);
        while !syntax.eat("AS") {
            syntax.refuse(&["WITH SCHEMA", "PARTITIONED ON"], "CREATE VIEW")?;
            if syntax.eat("COMMENT") {
                once(&mut comment, "COMMENT", syntax.string()?)?;
            } else if syntax.eat("TBLPROPERTIES") {
                once(&mut properties, "TBLPROPERTIES", syntax.properties()?)?;
            } else {
                return syntax.expected("COMMENT, TBLPROPERTIES or AS");
            }
        }
        let properties = properties.unwrap_or_default();
        let spec = TableSpec { comment, properties, ..TableSpec::default() };
        Ok(Some(Self { columns, spec, mode, ..Self::redefine(view, syntax, sql)? }))
    }

    /// What follows `ALTER VIEW name AS` in `sql`.
    pub(super) fn redefine(view: LakeTable, syntax: &mut Syntax, sql: &str) -> Result<Self> {
        let (text, query) = (syntax.rest_of(sql).to_owned(), syntax.query()?);
        let (columns, spec) = Default::default();
        Ok(Self { view, mode: Mode::Replace, columns, spec, text, query })
    }

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        let Self { view, mode, columns, mut spec, text, query } = self;
        run.set_kind(StatementKind::CreateView);
        run.note(mode.action(), view.full_name());
        if mode == Mode::Replace {
            super::expect_kind(&view, true, "ALTER").await?;
            let old = view.catalog.describe_table(&view.name).await?;
            (spec.comment, spec.properties) = (old.comment, old.properties);
        } else if mode == Mode::CreateOrReplace {
            super::expect_kind(&view, true, "REPLACE").await.if_found()?;
        }
        let context = || format!("view `{view}`");
        let plan = Planner::new(run).query_to_store(&view, query).await.context(context)?;
        let fields = plan.schema().fields().iter();
        spec.columns =
            fields.map(|f| Column::holding(f)).collect::<Result<_, _>>().context(context)?;
        let query_columns = spec.columns.iter().map(|column| column.name.clone()).collect();
        name_columns(&mut spec, columns).context(context)?;

        let Scope { catalog, schema } = Scope::current(ctx);
        // Other sessions may know the view's own catalog by another name.
        let default_catalog = Some(catalog).filter(|name| name != view.catalog.name());
        let default_schema = Some(schema);
        let stored = View {
            sql: text,
            default_catalog,
            default_schema,
            query_columns,
            ..Language::for_view(ctx)
        };
        spec.view = Some(stored);
        mode.create(run, &view, spec, None).await?;
        output::nothing(ctx)
    }
}

fn name_columns(spec: &mut TableSpec, names: Vec<(String, Option<String>)>) -> Result<(), Error> {
    let (named, given) = (names.len(), spec.columns.len());
    if named != 0 && named != given {
        return Err(Error::invalid(format!(
            "it names {named} columns, but its query gives {given}"
        )));
    }
    for (column, (name, comment)) in spec.columns.iter_mut().zip(names) {
        (column.name, column.comment) = (name, comment);
    }
    spec.arrow_schema().map(drop)
}
