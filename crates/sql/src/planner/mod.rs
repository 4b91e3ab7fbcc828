//! Resolves the names in a statement, loads each table once, and has DataFusion plan it.

mod constant;
mod denials;
mod fetch;
mod references;
mod spark;
pub(crate) mod tree;
mod views;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::pin::Pin;
use std::sync::Arc;

use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, DynamicFileCatalog, MemoryCatalogProvider,
    MemoryCatalogProviderList, MemorySchemaProvider, SchemaProvider, TableProvider,
};
use datafusion::common::TableReference;
use datafusion::datasource::ViewTable;
use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{LogicalPlan, ScalarUDF};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Query};
use lakeway_core::types::UTC;
use lakeway_core::{Action, AsOf, Catalog, Error, ErrorKind, ResultExt, Table, TableName};

use self::denials::Denials;
pub(crate) use self::denials::is_out_of_sight;
pub(crate) use self::views::Within;
use crate::checks::check_clauses;
use crate::intercept::Run;
use crate::language::Language;
use crate::names::{LakeTable, Name, Relation, Scope};
use crate::session::Session;
use crate::store::Store;
use crate::{limits, time_zone};

const INFORMATION_SCHEMA: &str = "information_schema";

/// The table functions that are known to reach no file.
const HARMLESS_FUNCTIONS: [&str; 2] = ["generate_series", "range"];

type Provider = Arc<dyn TableProvider>;
type Planning<'a> = Pin<Box<dyn Future<Output = Result<LogicalPlan>> + Send + 'a>>;

/// A table or a part of one, as it is now.
pub(crate) struct Loaded {
    pub(crate) relation: Relation,
    pub(crate) provider: Provider,
    /// The same, if its catalog is Lakeway's.
    pub(crate) lake: Option<Arc<dyn Table>>,
}

impl Loaded {
    pub(crate) fn in_lake(&self) -> Result<&Arc<dyn Table>, Error> {
        let other = || Error::unsupported(format!("`{}` is not a lake table", self.relation));
        self.lake.as_ref().ok_or_else(other)
    }
}

/// A table that is in no catalog.
enum InSession<'a> {
    Bound(Provider),
    TemporaryView(&'a str),
    InformationSchema(&'a str),
}

/// Plans one statement.
pub(crate) struct Planner<'a> {
    run: &'a Run<'a>,
    ctx: &'a SessionContext,
    state: SessionState,
    session: Arc<Session>,
    /// The lake tables loaded so far, by catalog and name.
    loaded: HashMap<(String, TableName), Arc<dyn Table>>,
    /// Those that were asked for ahead of their turn.
    fetched: HashMap<(String, TableName), Result<Arc<dyn Table>, Error>>,
    /// What a rewritten statement reads under names of its own making.
    bound: HashMap<String, Provider>,
    /// The views being planned, outermost first.
    open_views: Vec<String>,
    /// The stored view that the statement defines, in lower case.
    storing: Option<String>,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(run: &'a Run<'a>) -> Self {
        let ctx = run.ctx;
        Self {
            run,
            ctx,
            state: ctx.state(),
            session: Session::of(ctx),
            loaded: HashMap::new(),
            fetched: HashMap::new(),
            bound: HashMap::new(),
            open_views: Vec::new(),
            storing: None,
        }
    }

    /// Whether the plan so far holds the present state of a lake table.
    pub(crate) fn uses_lake(&self) -> bool {
        !self.loaded.is_empty()
    }

    pub(crate) async fn statement(&mut self, statement: Statement) -> Result<LogicalPlan> {
        let within = Within::session(self.ctx);
        self.plan(statement, &within).await
    }

    /// Plans `query`, and settles the types of its columns.
    pub(crate) async fn query(&mut self, query: Box<Query>) -> Result<LogicalPlan> {
        let within = Within::session(self.ctx);
        self.query_within(query, &within).await
    }

    /// Plans the query of `view`, which other sessions will read too.
    pub(crate) async fn query_to_store(
        &mut self,
        view: &LakeTable,
        query: Box<Query>,
    ) -> Result<LogicalPlan> {
        self.storing = Some(view.to_string().to_lowercase());
        self.query(query).await
    }

    /// The table or view that the statement itself calls `name`, to read.
    pub(crate) async fn table(&mut self, name: &Name) -> Result<Provider> {
        let within = Within::session(self.ctx);
        self.resolve(name, None, &within).await
    }

    /// The table that the statement writes to. If it is denied, the error also names what is denied
    /// in `source`.
    pub(crate) async fn target(&mut self, name: &Name, source: Option<&Query>) -> Result<Loaded> {
        self.session.refuse_view(&name.parts)?;
        let target =
            match (self.find(name, &Scope::current(self.ctx), Action::Modify).await, source) {
                (Err(denial), Some(source)) if denial.kind() == ErrorKind::Denied => {
                    let mut denials = Denials::from(denial);
                    _ = denials.hold(self.query(source.clone().into()).await);
                    return Err(denials.error().into());
                }
                (found, _) => found?,
            };
        if target.lake.as_ref().is_some_and(|table| table.view().is_some()) {
            let view = &target.relation;
            Err(Error::invalid(format!("`{view}` is a view, and cannot be written to")))?;
        }
        Ok(target)
    }

    /// Lets the statement read `table` as `name`.
    pub(crate) fn bind(&mut self, name: &str, table: Provider) -> Result<()> {
        self.bound.insert(name.to_owned(), self.in_zone(name, &table)?);
        Ok(())
    }

    /// Lets the statement call `function`.
    pub(crate) fn bind_function(&mut self, function: ScalarUDF) -> Result<()> {
        self.state.register_udf(Arc::new(function)).map(drop)
    }

    pub(crate) fn store(&self, by_name: bool) -> Store {
        Store { zone: self.zone().unwrap_or(UTC).into(), by_name }
    }

    fn zone(&self) -> Option<&str> {
        self.state.config_options().execution.time_zone.as_ref().map(|zone| zone.as_str())
    }

    fn in_zone(&self, name: &str, table: &Provider) -> Result<Provider> {
        time_zone::in_zone(name, table, self.zone())
    }

    fn query_within<'b>(&'b mut self, query: Box<Query>, within: &'b Within) -> Planning<'b> {
        Box::pin(async move {
            let statement = Statement::Statement(Box::new(ast::Statement::Query(query)));
            let depth = if self.open_views.is_empty() { 0 } else { limits::VIEW_DEPTH };
            let plan =
                limits::poll_with_stack(depth, Box::pin(self.plan(statement, within))).await?;
            // Only coercion settles the types of a UNION's columns.
            TypeCoercion::new().analyze(plan, self.state.config_options())
        })
    }

    async fn plan(&mut self, mut statement: Statement, within: &Within) -> Result<LogicalPlan> {
        let lowercase = self.state.config_options().sql_parser.enable_ident_normalization;
        let mut renamed = references::rename_unplannable(&mut statement, lowercase)?;
        let from = check_clauses(&statement, &within.language)?;
        self.preview_functions(&from.functions).await?;
        let created = self.created_table(&statement)?;
        let (mut tables, mut denials) = (Vec::new(), Denials::default());
        let mut references = self.state.resolve_table_references(&statement)?;
        references.retain(|reference| !from.is_only_called(reference.table()));
        let plain = (references.iter()).filter(|&reference| {
            !renamed.contains_key(reference) && created.as_ref() != Some(reference)
        });
        self.fetch_together(plain.map(|it| Name::new(it.to_vec())).collect(), within).await;
        for reference in references {
            let (name, moment) =
                renamed.remove(&reference).unwrap_or_else(|| (Name::new(reference.to_vec()), None));
            let when = match moment {
                Some(moment) => Some(self.as_of(moment, within).await?),
                None => None,
            };
            match self.resolve(&name, when, within).await {
                Ok(table) => tables.push((reference, table)),
                Err(_) if created.as_ref() == Some(&reference) => {}
                failure => denials.hold(failure)?,
            }
        }
        denials.check()?;
        match &within.language {
            Language::DataFusion => {
                self.state_with_only(tables)?.statement_to_plan(statement).await
            }
            Language::Spark(flavor) => self.plan_as_spark(statement, tables, flavor).await,
        }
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

    async fn resolve(
        &mut self,
        name: &Name,
        when: Option<AsOf>,
        within: &Within,
    ) -> Result<Provider> {
        let no_history = || Error::invalid(format!("`{name}` keeps no earlier versions"));
        if let Some(table) = self.in_session(name, within) {
            let table = self.open(table).await?;
            return if when.is_some() { Err(no_history().into()) } else { Ok(table) };
        }
        let Loaded { relation, provider, lake } =
            self.find(name, &within.scope, Action::Select).await?;
        let table = match (lake, when) {
            (Some(table), Some(when)) => {
                table.as_of(&when).await.context(|| format!("table `{relation}`"))?
            }
            (Some(table), None) => table,
            (None, Some(_)) => return Err(no_history().into()),
            (None, None) => return Ok(provider),
        };
        if let Some(view) = table.view() {
            let plan = self.stored_view(&relation, view, &table.schema()).await;
            let plan = plan.context(|| format!("view `{relation}`"))?;
            return self
                .in_zone(&relation.table.name.table, &(Arc::new(ViewTable::new(plan, None)) as _));
        }
        self.in_zone(&relation.table.name.table, &(table as _))
    }

    /// What `name` stands for, if that is in no catalog.
    fn in_session<'n>(&self, name: &'n Name, within: &Within) -> Option<InSession<'n>> {
        match name.parts.as_slice() {
            [only] if self.bound.contains_key(only) => {
                self.bound.get(only).cloned().map(InSession::Bound)
            }
            [only] if within.temporary_views.contains(&only.to_lowercase()) => {
                Some(InSession::TemporaryView(only))
            }
            [.., schema, table]
                if schema == INFORMATION_SCHEMA && self.state.config().information_schema() =>
            {
                Some(InSession::InformationSchema(table))
            }
            _ => None,
        }
    }

    async fn open(&mut self, table: InSession<'_>) -> Result<Provider> {
        match table {
            InSession::Bound(table) => Ok(table),
            InSession::TemporaryView(name) => {
                if self.storing.is_some() {
                    Err(Error::invalid(format!("it cannot read the temporary view `{name}`")))?;
                }
                let dropped = || Error::not_found(format!("temporary view `{name}` was dropped"));
                let view = self.session.view(&[name.to_owned()]).ok_or_else(dropped)?;
                let plan = Box::pin(self.temporary_view(name, &view));
                let plan = limits::poll_with_stack(limits::VIEW_DEPTH, plan).await?;
                Ok(Arc::new(ViewTable::new(plan, None)))
            }
            InSession::InformationSchema(table) => {
                self.ctx.table_provider(TableReference::partial(INFORMATION_SCHEMA, table)).await
            }
        }
    }

    /// A table function runs while it is planned.
    async fn preview_functions(&self, called: &HashSet<String>) -> Result<(), Error> {
        for function in self.state.table_functions().keys() {
            if !HARMLESS_FUNCTIONS.contains(&&**function)
                && called.contains(&function.to_lowercase())
            {
                self.run.note_path(&format!("{function}()"));
                self.run.preview().await?;
            }
        }
        Ok(())
    }

    /// Loads a table that the statement is about to use for `action`, and notes that.
    async fn find(&mut self, name: &Name, scope: &Scope, action: Action) -> Result<Loaded, Error> {
        let (relation, otherwise) = scope.relation(self.ctx, name)?;
        let mut used = relation.table.full_name();
        let found = match (self.load(relation).await, otherwise) {
            (Err(first), Some(part)) if is_out_of_sight(&first) => {
                let table = part.table.full_name();
                match self.load(part).await {
                    Err(error) if error.kind() == ErrorKind::NotFound => {
                        Err(Error::new(first.kind(), format!("{first}; {error}")))
                    }
                    found => {
                        used = table;
                        found
                    }
                }
            }
            (found, _) => found,
        };
        if !found.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            self.run.note(action, used);
        }
        found
    }

    /// Every table that a query or a write uses passes here, with its name resolved.
    async fn load(&mut self, relation: Relation) -> Result<Loaded, Error> {
        let (catalog, name) = (&relation.table.catalog, &relation.table.name);
        let Some(lake) = catalog.lake() else {
            let full = TableReference::full(&*catalog.name, &*name.schema, &*name.table);
            let found = match self.state.schema_for_ref(full) {
                Ok(schema) => {
                    if self.state.catalog_list().is::<DynamicFileCatalog>()
                        && !schema.table_exist(&name.table)
                    {
                        self.run.note_path(&name.table);
                        self.run.preview().await?;
                    }
                    schema.table(&name.table).await?
                }
                Err(_) => None,
            };
            let absent = || Error::not_found(format!("table `{relation}` does not exist"));
            return Ok(Loaded { provider: found.ok_or_else(absent)?, relation, lake: None });
        };
        let is_itself = |view| format!("{}.{name}", lake.name()).to_lowercase() == view;
        if self.storing.as_deref().is_some_and(is_itself) {
            return Err(Error::invalid("it would refer to itself"));
        }
        let mut table = match self.loaded.entry((catalog.name.clone(), name.clone())) {
            Entry::Occupied(entry) => Arc::clone(entry.get()),
            Entry::Vacant(entry) => {
                let table = match self.fetched.remove(entry.key()) {
                    Some(outcome) => outcome?,
                    None => lake.load_table(name).await?,
                };
                Arc::clone(entry.insert(table))
            }
        };
        if let Some(part) = &relation.part {
            table = table.part(part).await.context(|| format!("table `{}`", relation.table))?;
        }
        Ok(Loaded { relation, provider: Arc::clone(&table) as _, lake: Some(table) })
    }

    /// A state in which each name, exactly as written, stands for its table. Its default catalog
    /// and schema are blank, so that the view `t` and the table `default.t` stay apart.
    fn state_with_only(&self, tables: Vec<(TableReference, Provider)>) -> Result<SessionState> {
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
