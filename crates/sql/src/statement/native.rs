//! The statements that DataFusion parses and plans: queries, and its own DDL and DML.

use datafusion::common::TableReference;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::error::Result;
use datafusion::logical_expr::{DdlStatement, LogicalPlan, Statement as PlanStatement, WriteOp};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use lakeway_core::{Action, Error, TableName};

use crate::checks::unsupported;
use crate::intercept::{ObjectName, Run, StatementKind};
use crate::names::Scope;
use crate::planner::Planner;
use crate::session::Session;
use crate::{optimizer, output};

pub(crate) struct Native(pub(super) Statement);

impl Native {
    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        run.set_kind(kind_by_syntax(&self.0));
        let mut planner = Planner::new(run);
        let plan = planner.statement(self.0).await?;
        let (mut writes, mut kind) = (false, None);
        plan.apply(|node| {
            writes |= matches!(node, LogicalPlan::Dml(_) | LogicalPlan::Copy(_));
            kind = kind.or(note(run, node)?);
            check(ctx, node, planner.uses_lake()).map(|()| TreeNodeRecursion::Continue)
        })?;
        let is_deferred = matches!(plan, LogicalPlan::Explain(_) | LogicalPlan::Statement(_));
        kind.filter(|kind| !is_deferred || *kind == StatementKind::Configure)
            .into_iter()
            .for_each(|kind| run.set_kind(kind));
        run.admit().await?;
        check_stores(ctx, &plan)?;
        let (state, plan) = ctx.execute_logical_plan(plan).await?.into_parts();
        let frame = DataFrame::new(optimizer::for_plan(state, &plan)?, plan);
        if writes && !is_deferred { output::written(run, frame).await } else { Ok(frame) }
    }
}

/// The kind of a statement that changes nothing, or that cannot be planned.
fn kind_by_syntax(statement: &Statement) -> StatementKind {
    use ast::Statement as Sql;
    match statement {
        Statement::Explain(_) => StatementKind::Explain,
        Statement::CopyTo(_) => StatementKind::Copy,
        Statement::CreateExternalTable(_) => StatementKind::CreateTable,
        Statement::CreateExternalCatalog(_) | Statement::Reset(_) => StatementKind::Configure,
        Statement::Statement(statement) => match **statement {
            Sql::Query(_) | Sql::Execute { .. } => StatementKind::Query,
            Sql::Explain { .. } => StatementKind::Explain,
            Sql::ShowVariable { .. } | Sql::ShowFunctions { .. } => StatementKind::Show,
            _ => StatementKind::Other,
        },
    }
}

/// Notes what `node` changes, and gives its kind if it changes anything.
fn note(run: &Run, node: &LogicalPlan) -> Result<Option<StatementKind>> {
    use {DdlStatement as Ddl, StatementKind as Kind};
    let (ctx, scope) = (run.ctx, || Scope::current(run.ctx));
    // DataFusion runs these, so short names have its meaning.
    let table = |kind, action, name: &TableReference| {
        let Scope { catalog, schema } = scope();
        let name = name.clone().resolve(&catalog, &schema);
        run.note(
            action,
            ObjectName::table(&name.catalog, &TableName::new(&*name.schema, &*name.table)),
        );
        kind
    };
    let schema = |kind, action, name: &str| {
        let current = scope().catalog;
        let (catalog, schema) = name.split_once('.').unwrap_or((&current, name));
        run.note(action, ObjectName::schema(catalog, schema));
        kind
    };
    let create = |kind, name, replaces: bool| {
        table(kind, Action::Create, name);
        if replaces { table(kind, Action::Modify, name) } else { kind }
    };
    Ok(Some(match node {
        LogicalPlan::Copy(copy) => {
            run.note_path(&copy.output_url);
            Kind::Copy
        }
        LogicalPlan::Dml(write) => {
            // The planner found this table, by Lakeway's rules.
            run.note(Action::Modify, scope().table(ctx, &write.table_name.to_vec())?.full_name());
            match write.op {
                WriteOp::Delete => Kind::Delete,
                WriteOp::Update => Kind::Update,
                WriteOp::Truncate => Kind::Truncate,
                WriteOp::Insert(_) | WriteOp::Ctas => Kind::Insert,
                _ => Kind::Merge,
            }
        }
        LogicalPlan::Ddl(ddl) => match ddl {
            Ddl::CreateExternalTable(new) => {
                new.locations.iter().for_each(|path| run.note_path(path));
                create(Kind::CreateTable, &new.name, new.or_replace)
            }
            Ddl::CreateMemoryTable(new) => create(Kind::CreateTable, &new.name, new.or_replace),
            Ddl::CreateView(new) => create(Kind::CreateView, &new.name, new.or_replace),
            Ddl::DropTable(old) => table(Kind::DropTable, Action::Drop, &old.name),
            Ddl::DropView(old) => table(Kind::DropView, Action::Drop, &old.name),
            Ddl::CreateCatalogSchema(new) => {
                schema(Kind::CreateSchema, Action::Create, &new.schema_name)
            }
            Ddl::DropCatalogSchema(old) => {
                schema(Kind::DropSchema, Action::Drop, &old.name.to_string())
            }
            _ => Kind::Configure,
        },
        LogicalPlan::Statement(PlanStatement::SetVariable(_) | PlanStatement::ResetVariable(_)) => {
            Kind::Configure
        }
        _ => return Ok(None),
    }))
}

/// DataFusion would call a URL that it has no store for a bug of its own.
fn check_stores(ctx: &SessionContext, plan: &LogicalPlan) -> Result<()> {
    let is_file = |format| ctx.state_ref().read().get_file_format_factory(format).is_some();
    let paths = match plan {
        LogicalPlan::Copy(copy) => std::slice::from_ref(&copy.output_url),
        LogicalPlan::Ddl(DdlStatement::CreateExternalTable(new)) if is_file(&new.file_type) => {
            &new.locations
        }
        _ => &[],
    };
    for url in paths.iter().filter_map(|path| ListingTableUrl::parse(path).ok()) {
        if ctx.runtime_env().object_store(&url).is_err() {
            Err(Error::unsupported(format!(
                "the session has no store for this `{}` URL: only a lake table's files are \
                 reached with a catalog's credentials",
                url.scheme()
            )))?;
        }
    }
    Ok(())
}

/// Refuses what DataFusion would get wrong on a lake table.
fn check(ctx: &SessionContext, node: &LogicalPlan, uses_lake: bool) -> Result<()> {
    let refuse_on_lake = |name: &TableReference, what: &str| -> Result<()> {
        let table = Scope::current(ctx).table(ctx, &name.to_vec())?;
        match table.catalog.lake() {
            Some(_) => Err(unsupported(what).context(format!("`{table}`")).into()),
            None => Ok(()),
        }
    };
    let refuse_stale = |what: &str| -> Result<()> {
        if uses_lake {
            Err(Error::unsupported(format!(
                "{what} would keep reading lake tables as they are now; use CREATE TEMPORARY VIEW"
            )))?;
        }
        Ok(())
    };
    match node {
        LogicalPlan::Dml(write) => {
            Session::of(ctx).refuse_view(&write.table_name.to_vec())?;
            let what = format!("this form of {}", write.op.name().to_uppercase());
            refuse_on_lake(&write.table_name, &what)
        }
        LogicalPlan::Ddl(DdlStatement::CreateView(view)) => {
            refuse_on_lake(&view.name, "this way of creating a view")?;
            refuse_stale("this view")
        }
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => {
            refuse_on_lake(&table.name, "this way of creating a table")
        }
        LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table)) => {
            refuse_on_lake(&table.name, "this way of creating a table")
        }
        LogicalPlan::Statement(PlanStatement::Prepare(_)) => refuse_stale("a prepared statement"),
        _ => Ok(()),
    }
}
