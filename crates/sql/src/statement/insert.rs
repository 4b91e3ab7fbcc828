//! `INSERT INTO` and `INSERT OVERWRITE`.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Fields, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{ScalarValue, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType, lit};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::sql::sqlparser::ast::{self, Query, SelectItem, SetExpr, With};
use lakeway_core::{Catalog, Error, Overwrite, PartitionValues, ResultExt, Table, Transform};

use crate::intercept::{Run, StatementKind};
use crate::names::Name;
use crate::planner::{Loaded, Planner, tree};
use crate::settings;
use crate::store::{Store, find_field, keep_digits};
use crate::syntax::{PartitionSpec, Syntax};

pub(super) struct Insert {
    target: Name,
    overwrite: bool,
    partition: PartitionSpec,
    columns: Vec<String>,
    by_name: bool,
    query: Box<Query>,
}

impl Insert {
    pub(super) fn parse(syntax: &mut Syntax, with: Option<With>) -> Result<Self> {
        let overwrite = syntax.eat("INSERT OVERWRITE");
        syntax.eat("INSERT INTO");
        if overwrite {
            syntax.refuse(&["LOCAL DIRECTORY", "DIRECTORY"], "INSERT OVERWRITE")?;
            syntax.eat("INTO");
        }
        syntax.eat_before_name(&["TABLE"]);
        let target = syntax.relation()?;
        let partition = syntax.partition_spec()?;
        syntax.refuse(&["IF NOT EXISTS", "REPLACE WHERE"], "INSERT")?;
        let has_columns = syntax.at("(")
            && !["( SELECT", "( WITH", "( VALUES", "( ("].iter().any(|q| syntax.at(q));
        let columns = if has_columns { syntax.list(Syntax::identifier)? } else { Vec::new() };
        let by_name = !has_columns && syntax.eat("BY NAME");
        let query = tree::prefixed(with, syntax.query()?)?;
        Ok(Self { target, overwrite, partition, columns, by_name, query })
    }

    pub(super) fn kind(&self) -> StatementKind {
        if self.overwrite { StatementKind::Overwrite } else { StatementKind::Insert }
    }

    pub(super) async fn plan(self, run: &Run<'_>) -> Result<LogicalPlan> {
        let mut planner = Planner::new(run);
        let target = planner.target(&self.target, Some(&self.query)).await?;
        let context = |error| Error::from(error).context(format!("table `{}`", target.relation));
        let store = planner.store(self.by_name);
        let schema = target.provider.schema();
        let fields = schema.fields();
        let fixed = self.fixed_values(&target, &store).await.map_err(context)?;
        let mut positions = positions(fields, &self.columns, &fixed).map_err(context)?;

        let mut query = self.query;
        if !self.by_name {
            let wanted = positions.iter().map(|&at| Arc::clone(&fields[at])).collect();
            prepare(&mut query.body, &wanted, &store, &mut planner).map_err(context)?;
        }
        let source = planner.query(query).await?;
        if self.by_name {
            let names: Vec<_> = source.schema().fields().iter().map(|f| f.name().clone()).collect();
            positions = self::positions(fields, &names, &fixed).map_err(context)?;
        }
        let rows =
            table_rows(source, &positions, &fixed, &*target.provider, &store).map_err(context)?;

        let name = &target.relation.table;
        let name = TableReference::full(&*name.catalog.name, &*name.name.schema, &*name.name.table);
        let sink = match target.lake {
            Some(table) if self.overwrite => {
                let dynamic = settings::overwrites_dynamically(run.ctx);
                let scope = Overwrite { partition: fixed, dynamic };
                Arc::new(Overwriting { name: target.relation.to_string(), table, scope })
            }
            _ => target.provider,
        };
        let operation = if self.overwrite { InsertOp::Overwrite } else { InsertOp::Append };
        LogicalPlanBuilder::insert_into(rows, name, provider_as_source(sink), operation)?.build()
    }

    /// The values that `PARTITION` gives, with the names and types of their columns.
    async fn fixed_values(&self, target: &Loaded, store: &Store) -> Result<PartitionValues> {
        let partitioning = match target.relation.table.in_lake() {
            Some(table) if !self.partition.is_empty() => {
                table.catalog.describe_table(&table.name).await?.partitioning
            }
            _ => Vec::new(),
        };
        let schema = target.provider.schema();
        let mut fixed = Vec::new();
        for (name, value) in &self.partition {
            let field = find_field(schema.fields(), name).map(|at| schema.field(at));
            let field = field.filter(|field| {
                let mut by_value =
                    partitioning.iter().filter(|p| p.transform == Transform::Identity);
                by_value.any(|p| p.column.to_lowercase() == field.name().to_lowercase())
            });
            let field = field
                .ok_or_else(|| Error::invalid(format!("`{name}` is not a partition column")))?;
            if let Some(value) = value {
                let value = store.scalar(value, field.data_type());
                fixed.push((field.name().clone(), value.context(|| format!("column `{name}`"))?));
            }
        }
        Ok(fixed)
    }
}

/// The table's column for each of the query's.
fn positions(fields: &Fields, names: &[String], fixed: &PartitionValues) -> Result<Vec<usize>> {
    let is_free = |at: &usize| fixed.iter().all(|(name, _)| name != fields[*at].name());
    if names.is_empty() {
        return Ok((0..fields.len()).filter(is_free).collect());
    }
    let mut positions = Vec::new();
    for name in names {
        match find_field(fields, name) {
            Some(at) if is_free(&at) && !positions.contains(&at) => positions.push(at),
            Some(_) => Err(Error::invalid(format!("column `{name}` is given twice")))?,
            None => Err(Error::invalid(format!("it has no column `{name}`")))?,
        }
    }
    Ok(positions)
}

fn check_width(given: usize, wanted: usize) -> Result<()> {
    if given != wanted {
        Err(Error::invalid(format!("the INSERT needs {wanted} columns, but gives {given}")))?;
    }
    Ok(())
}

/// Fits each value of a `VALUES` to its column, since they need have no common type; and names the
/// repeated items of a `SELECT`, which DataFusion would refuse.
fn prepare(
    body: &mut SetExpr,
    wanted: &Fields,
    store: &Store,
    planner: &mut Planner,
) -> Result<()> {
    match body {
        SetExpr::Query(query) => prepare(&mut query.body, wanted, store, planner)?,
        SetExpr::Values(values) => {
            values.rows.iter().try_for_each(|row| check_width(row.content.len(), wanted.len()))?;
            for (at, field) in wanted.iter().enumerate() {
                let function = format!("__lakeway_store_{at}");
                planner.bind_function(store.function(&function, field))?;
                for row in &mut values.rows {
                    let cell = &mut row.content[at];
                    keep_digits(cell, field.data_type());
                    let value = std::mem::replace(cell, ast::Expr::value(ast::Value::Null));
                    *cell = tree::call(&function, value);
                }
            }
        }
        other => name_repeats(other),
    }
    Ok(())
}

fn name_repeats(body: &mut SetExpr) {
    match body {
        SetExpr::SetOperation { left, right, .. } => {
            [left, right].into_iter().for_each(|side| name_repeats(side))
        }
        SetExpr::Select(select) => {
            let mut seen = HashSet::new();
            for (at, item) in select.projection.iter_mut().enumerate() {
                let SelectItem::UnnamedExpr(expr) = item else { continue };
                // DataFusion leaves a cast out of a column's name.
                let mut named = &*expr;
                while let ast::Expr::Cast { expr, .. } | ast::Expr::Nested(expr) = named {
                    named = expr;
                }
                if !seen.insert(named.to_string().to_lowercase()) {
                    let alias = tree::column_name(at);
                    *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
                }
            }
        }
        _ => {}
    }
}

/// Every column of `table`, from the query, `PARTITION`, or the column's default.
fn table_rows(
    source: LogicalPlan,
    positions: &[usize],
    fixed: &PartitionValues,
    table: &dyn TableProvider,
    store: &Store,
) -> Result<LogicalPlan> {
    let given = source.schema().columns();
    check_width(given.len(), positions.len())?;
    let mut values = Vec::new();
    for (at, field) in table.schema().fields().iter().enumerate() {
        let name = field.name();
        let value = if let Some(from) = positions.iter().position(|position| *position == at) {
            Expr::from(given[from].clone())
        } else if let Some((_, value)) = fixed.iter().find(|(column, _)| column == name) {
            lit(value.clone())
        } else if let Some(default) = table.get_column_default(name) {
            default.clone()
        } else if field.is_nullable() {
            lit(ScalarValue::try_new_null(field.data_type())?)
        } else {
            Err(Error::invalid(format!("column `{name}` is NOT NULL, and needs a value")))?
        };
        values.push(store.expr(value, source.schema(), field)?.alias(name));
    }
    LogicalPlanBuilder::from(source).project(values)?.build()
}

/// A table as the target of one overwrite. DataFusion's own has no place for the scope.
#[derive(Debug)]
struct Overwriting {
    name: String,
    table: Arc<dyn Table>,
    scope: Overwrite,
}

#[async_trait]
impl TableProvider for Overwriting {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn table_type(&self) -> TableType {
        self.table.table_type()
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.table.scan(session, projection, filters, limit).await
    }

    async fn insert_into(
        &self,
        _session: &dyn Session,
        rows: Arc<dyn ExecutionPlan>,
        _operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let write = self.table.overwrite(rows, self.scope.clone()).await;
        Ok(write.context(|| format!("table `{}`", self.name))?)
    }
}
