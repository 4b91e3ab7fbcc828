//! Resolves the names in a statement, loads each table once, and has DataFusion plan it.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::pin::Pin;
use std::sync::Arc;

use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
    MemorySchemaProvider, SchemaProvider, TableProvider,
};
use datafusion::common::TableReference;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::ViewTable;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Query};
use lakeway_core::{Catalog, Error, TableName};

use crate::checks::check_clauses;
use crate::names::{Scope, TableRef};
use crate::session::{Session, TemporaryView};
use crate::time_zone;

const MAX_VIEW_DEPTH: usize = 32;
const INFORMATION_SCHEMA: &str = "information_schema";

type Table = Arc<dyn TableProvider>;
type Planning<'a> = Pin<Box<dyn Future<Output = Result<LogicalPlan>> + Send + 'a>>;

/// Plans one statement.
pub(crate) struct Planner<'a> {
    ctx: &'a SessionContext,
    state: SessionState,
    session: Arc<Session>,
    /// The lake tables loaded so far, by catalog and name.
    loaded: HashMap<(String, TableName), Table>,
    /// The views being planned, outermost first.
    open_views: Vec<String>,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(ctx: &'a SessionContext) -> Self {
        let session = Session::of(ctx);
        Self { ctx, state: ctx.state(), session, loaded: HashMap::new(), open_views: Vec::new() }
    }

    /// Whether the plan so far holds the present state of a lake table.
    pub(crate) fn uses_lake(&self) -> bool {
        !self.loaded.is_empty()
    }

    pub(crate) async fn statement(&mut self, statement: Statement) -> Result<LogicalPlan> {
        self.plan(statement, None).await
    }

    pub(crate) async fn query(&mut self, query: Box<Query>) -> Result<LogicalPlan> {
        self.statement(query_statement(query)).await
    }

    /// Plans the view called `name` on its tables as they are now.
    pub(crate) fn view<'b>(&'b mut self, name: &str, view: &'b TemporaryView) -> Planning<'b> {
        let name = name.to_lowercase();
        Box::pin(async move {
            if self.open_views.contains(&name) {
                let path = self.open_views.join(" -> ");
                Err(Error::invalid(format!("view `{name}` refers to itself: {path} -> {name}")))?;
            }
            if self.open_views.len() == MAX_VIEW_DEPTH {
                Err(Error::unsupported(format!("views nest more than {MAX_VIEW_DEPTH} deep")))?;
            }
            self.open_views.push(name.clone());
            let plan = self.plan(query_statement(view.query.clone()), Some(view)).await;
            self.open_views.pop();
            // Only coercion settles the types of a UNION's columns.
            let plan = TypeCoercion::new().analyze(plan?, self.state.config_options())?;
            name_columns(&name, plan, &view.columns)
        })
    }

    /// The table or temporary view that the statement itself calls `name`.
    pub(crate) async fn table(&mut self, name: &[String]) -> Result<Table> {
        self.resolve(name, None).await
    }

    async fn plan(
        &mut self,
        statement: Statement,
        within: Option<&TemporaryView>,
    ) -> Result<LogicalPlan> {
        let functions = check_clauses(&statement)?;
        let created = self.created_table(&statement)?;
        let mut tables = Vec::new();
        for reference in self.state.resolve_table_references(&statement)? {
            if !functions.contains(&reference.table().to_lowercase()) {
                match self.resolve(&reference.to_vec(), within).await {
                    Ok(table) => tables.push((reference, table)),
                    Err(_) if created.as_ref() == Some(&reference) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        let plan = self.state_with_only(tables)?.statement_to_plan(statement).await?;
        Ok(plan.transform_up(|node| self.aim_write(node))?.data)
    }

    /// The name that one of DataFusion's own `CREATE` statements is about to define.
    fn created_table(&self, statement: &Statement) -> Result<Option<TableReference>> {
        let name = match statement {
            Statement::Explain(explain) => return self.created_table(&explain.statement),
            Statement::CreateExternalTable(create) => &create.name,
            Statement::Statement(statement) => match statement.as_ref() {
                ast::Statement::CreateTable(create) => &create.name,
                ast::Statement::CreateView(create) => &create.name,
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let lowercase = self.state.config_options().sql_parser.enable_ident_normalization;
        datafusion::sql::planner::object_name_to_table_reference(name.clone(), lowercase).map(Some)
    }

    async fn resolve(&mut self, name: &[String], within: Option<&TemporaryView>) -> Result<Table> {
        if let [only] = name {
            let view = self.session.view(name);
            let is_view = within
                .map_or(view.is_some(), |outer| outer.visible_views.contains(&only.to_lowercase()));
            if is_view {
                let dropped = || Error::not_found(format!("temporary view `{only}` was dropped"));
                let view = view.ok_or_else(dropped)?;
                return Ok(Arc::new(ViewTable::new(self.view(only, &view).await?, None)));
            }
        }
        if let [.., schema, table] = name
            && schema == INFORMATION_SCHEMA
            && self.state.config().information_schema()
        {
            let reference = TableReference::partial(INFORMATION_SCHEMA, table.as_str());
            return self.ctx.table_provider(reference).await;
        }
        let scope = within.map_or_else(|| Scope::current(self.ctx), |view| view.scope.clone());
        self.load(scope.table(self.ctx, name)?).await
    }

    async fn load(&mut self, table: TableRef) -> Result<Table> {
        let TableRef { catalog, name } = &table;
        let Some(lake) = catalog.lake() else {
            let full = TableReference::full(&*catalog.name, &*name.schema, &*name.table);
            let found = match self.state.schema_for_ref(full) {
                Ok(schema) => schema.table(&name.table).await?,
                Err(_) => None,
            };
            return Ok(
                found.ok_or_else(|| Error::not_found(format!("table `{table}` does not exist")))?
            );
        };
        let loaded = match self.loaded.entry((catalog.name.clone(), name.clone())) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(lake.load_table(name).await?),
        };
        let zone = self.state.config_options().execution.time_zone.as_deref();
        time_zone::in_zone(&name.table, loaded, zone)
    }

    fn aim_write(&self, node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::Dml(write) = node else { return Ok(Transformed::no(node)) };
        let name = write.table_name.to_vec();
        if self.session.view(&name).is_some() {
            let view = &write.table_name;
            Err(Error::invalid(format!("`{view}` is a temporary view, and cannot be written to")))?;
        }
        let target = Scope::current(self.ctx).table(self.ctx, &name)?;
        match self.loaded.get(&(target.catalog.name, target.name)) {
            Some(table) if table.schema() != write.target.schema() => {
                time_zone::write_to(write, table).map(Transformed::yes)
            }
            _ => Ok(Transformed::no(LogicalPlan::Dml(write))),
        }
    }

    /// A state in which each name, exactly as written, stands for its table. Its default catalog
    /// and schema are blank, so that the view `t` and the table `default.t` stay apart.
    fn state_with_only(&self, tables: Vec<(TableReference, Table)>) -> Result<SessionState> {
        let mut catalogs: HashMap<&str, HashMap<&str, Arc<MemorySchemaProvider>>> = HashMap::new();
        for (name, table) in &tables {
            let schemas = catalogs.entry(name.catalog().unwrap_or_default()).or_default();
            let schema = schemas.entry(name.schema().unwrap_or_default()).or_default();
            schema.register_table(name.table().to_owned(), Arc::clone(table))?;
        }
        let list = MemoryCatalogProviderList::new();
        for (name, schemas) in catalogs {
            let catalog = MemoryCatalogProvider::new();
            for (name, schema) in schemas {
                catalog.register_schema(name, schema)?;
            }
            list.register_catalog(name.to_owned(), Arc::new(catalog));
        }
        let mut state = self.state.clone();
        state.register_catalog_list(Arc::new(list));
        let options = &mut state.config_mut().options_mut().catalog;
        options.default_catalog.clear();
        options.default_schema.clear();
        options.information_schema = false;
        Ok(state)
    }
}

fn query_statement(query: Box<Query>) -> Statement {
    Statement::Statement(Box::new(ast::Statement::Query(query)))
}

fn name_columns(view: &str, mut plan: LogicalPlan, names: &[String]) -> Result<LogicalPlan> {
    let columns = plan.schema().columns();
    if !names.is_empty() {
        if names.len() != columns.len() {
            let (named, given) = (names.len(), columns.len());
            Err(Error::invalid(format!(
                "view `{view}` names {named} columns, but its query gives {given}"
            )))?;
        }
        let renamed = columns.into_iter().zip(names).map(|(old, new)| Expr::from(old).alias(new));
        plan = LogicalPlanBuilder::from(plan).project(renamed)?.build()?;
    }
    let mut seen = HashSet::new();
    if let Some(twin) = plan.schema().fields().iter().find(|field| !seen.insert(field.name())) {
        Err(Error::invalid(format!("view `{view}` has two columns called `{}`", twin.name())))?;
    }
    Ok(plan)
}
