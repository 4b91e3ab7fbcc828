//! `CREATE TABLE`, with columns or from a query.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::sqlparser::ast::Query;
use lakeway_core::{
    Catalog, Column, Error, ErrorKind, LakeCatalog, PartitionField, Rows, TableName, TableSpec,
    Transform, unknown_key,
};

use crate::checks::unsupported;
use crate::names::Scope;
use crate::output;
use crate::planner::Planner;
use crate::syntax::{Syntax, once};

const UNSUPPORTED_CLAUSES: [&str; 9] = [
    "CLUSTER BY",
    "CLUSTERED BY",
    "LIFECYCLE",
    "LIKE",
    "OPTIONS",
    "ROW FORMAT",
    "SKEWED BY",
    "STORED AS INPUTFORMAT",
    "STORED BY",
];

pub(crate) struct CreateTable {
    catalog: LakeCatalog,
    name: TableName,
    spec: TableSpec,
    query: Option<Box<Query>>,
    if_not_exists: bool,
}

impl CreateTable {
    pub(super) fn parse(
        ctx: &SessionContext,
        syntax: &mut Syntax,
        replace: bool,
    ) -> Result<Option<Self>> {
        let external = syntax.eat("EXTERNAL");
        if !syntax.eat("TABLE") {
            return Ok(None);
        }
        let if_not_exists = syntax.eat("IF NOT EXISTS");
        let table = Scope::current(ctx).table(ctx, &syntax.name()?)?;
        let Some(catalog) = table.catalog.lake().cloned() else { return Ok(None) };
        if replace {
            Err(unsupported("CREATE OR REPLACE TABLE").context(format!("table `{table}`")))?;
        }
        let columns = if syntax.at("(") { syntax.list(column)? } else { Vec::new() };
        let mut spec = TableSpec { external, ..TableSpec::new(columns) };
        clauses(syntax, &mut spec)?;
        let has_query = !syntax.at_end();
        syntax.eat("AS");
        let query = has_query.then(|| syntax.query()).transpose()?;
        if has_query && !spec.columns.is_empty() {
            Err(Error::invalid(format!(
                "table `{table}` takes its columns from the query: give no column list, and no \
                 types in PARTITIONED BY"
            )))?;
        }
        Ok(Some(Self { catalog, name: table.name, spec, query, if_not_exists }))
    }

    pub(super) async fn run(self, ctx: &SessionContext) -> Result<DataFrame> {
        let Self { catalog, name, mut spec, query, if_not_exists } = self;
        let rows = match query {
            Some(query) => Some(plan_rows(ctx, query).await?),
            None => None,
        };
        let is_write = rows.is_some();
        complete(&mut spec, rows.as_ref())
            .map_err(|error| error.context(format!("table `{}.{name}`", catalog.name())))?;
        let written = match catalog.create_table(&name, spec, rows).await {
            Err(error) if if_not_exists && error.kind() == ErrorKind::AlreadyExists => 0,
            other => other?,
        };
        if is_write { output::count(ctx, written) } else { output::nothing(ctx) }
    }
}

async fn plan_rows(ctx: &SessionContext, query: Box<Query>) -> Result<Rows> {
    let plan = Planner::new(ctx).query(query).await?;
    let state = ctx.state();
    Ok(Rows { plan: state.create_physical_plan(&plan).await?, context: Arc::new((&state).into()) })
}

/// Takes the columns from `rows`, checks them, and spells partition columns as the table does.
fn complete(spec: &mut TableSpec, rows: Option<&Rows>) -> Result<(), Error> {
    if let Some(rows) = rows {
        let schema = rows.plan.schema();
        spec.columns =
            schema.fields().iter().map(|f| Column::holding(f)).collect::<Result<_, _>>()?;
    }
    spec.arrow_schema()?;
    for mut field in std::mem::take(&mut spec.partitioning) {
        field.column = spec.columns[spec.column_index(&field.column)?].name.clone();
        if spec.partitioning.contains(&field) {
            return Err(Error::invalid(format!("PARTITIONED BY names `{field}` twice")));
        }
        spec.partitioning.push(field);
    }
    Ok(())
}

/// Reads the clauses, in any order, up to the query or the end.
fn clauses(syntax: &mut Syntax, spec: &mut TableSpec) -> Result<()> {
    let (mut partitioning, mut properties) = (None, None);
    while !syntax.at_end() && !["AS", "SELECT", "WITH"].iter().any(|word| syntax.at(word)) {
        if let Some(clause) = UNSUPPORTED_CLAUSES.iter().find(|clause| syntax.at(clause)) {
            Err(unsupported(&format!("{clause} in CREATE TABLE")))?;
        } else if syntax.eat("USING") {
            once(&mut spec.provider, "USING", syntax.name()?.join(".").to_lowercase())?;
        } else if syntax.eat("STORED AS") {
            once(&mut spec.stored_as, "STORED AS", syntax.identifier()?.to_lowercase())?;
        } else if syntax.eat("COMMENT") {
            once(&mut spec.comment, "COMMENT", syntax.string()?)?;
        } else if syntax.eat("LOCATION") {
            once(&mut spec.location, "LOCATION", syntax.location()?)?;
        } else if syntax.eat("TBLPROPERTIES") {
            once(&mut properties, "TBLPROPERTIES", syntax.properties()?)?;
        } else if syntax.eat("PARTITIONED BY") {
            once(&mut partitioning, "PARTITIONED BY", syntax.list(partition)?)?;
        } else {
            return syntax.expected(
                "USING, STORED AS, COMMENT, PARTITIONED BY, LOCATION, TBLPROPERTIES or AS",
            );
        }
    }
    if spec.stored_as.is_some() && spec.provider.get_or_insert_with(|| "hive".into()) != "hive" {
        Err(Error::invalid("STORED AS makes a Hive table: give it or USING, not both"))?;
    }
    spec.properties = properties.unwrap_or_default();
    for (field, new_column) in partitioning.unwrap_or_default() {
        spec.partitioning.push(field);
        spec.columns.extend(new_column);
    }
    Ok(())
}

fn column(syntax: &mut Syntax) -> Result<Column> {
    let name = syntax.identifier()?;
    column_after_name(syntax, name)
}

fn column_after_name(syntax: &mut Syntax, name: String) -> Result<Column> {
    let type_name = syntax.type_name(&name)?;
    let mut column = Column::new(name, type_name);
    while !syntax.at(",") && !syntax.at(")") {
        if syntax.eat("NOT NULL") {
            column.nullable = false;
        } else if syntax.eat("COMMENT") {
            once(&mut column.comment, "a column's COMMENT", syntax.string()?)?;
        } else {
            let name = &column.name;
            return syntax
                .expected(&format!("NOT NULL, COMMENT, `,` or `)` after column `{name}`"));
        }
    }
    Ok(column)
}

/// A column's name, a transform, or Hive's form, which also adds the column to the table.
fn partition(syntax: &mut Syntax) -> Result<(PartitionField, Option<Column>)> {
    let name = syntax.identifier()?;
    if syntax.eat("(") {
        Ok((transform(syntax, &name.to_lowercase())?, None))
    } else if syntax.at(",") || syntax.at(")") {
        Ok((PartitionField::identity(name), None))
    } else {
        Ok((PartitionField::identity(&name), Some(column_after_name(syntax, name)?)))
    }
}

/// Spark takes the size before or after the column.
fn transform(syntax: &mut Syntax, name: &str) -> Result<PartitionField> {
    let mut size = None;
    if syntax.at_number() {
        size = Some(syntax.number()?);
        syntax.expect(",")?;
    }
    let column = syntax.identifier()?;
    if size.is_none() && syntax.eat(",") {
        size = Some(syntax.number()?);
    }
    syntax.expect(")")?;
    let sized = || {
        let valid = size.and_then(|size| i32::try_from(size).ok()).filter(|size| *size > 0);
        valid.map(i32::unsigned_abs).ok_or_else(|| {
            Error::invalid(format!(
                "`{name}` needs a size from 1 to {}: {name}(16, {column})",
                i32::MAX
            ))
        })
    };
    let transform = match name {
        "identity" => Transform::Identity,
        "year" | "years" => Transform::Year,
        "month" | "months" => Transform::Month,
        "day" | "days" | "date" => Transform::Day,
        "hour" | "hours" | "date_hour" => Transform::Hour,
        "bucket" => Transform::Bucket(sized()?),
        "truncate" => Transform::Truncate(sized()?),
        _ => {
            let known = ["years", "months", "days", "hours", "bucket", "truncate"];
            return Err(unknown_key("partition transform", name, known).into());
        }
    };
    if size.is_some() && !matches!(transform, Transform::Bucket(_) | Transform::Truncate(_)) {
        Err(Error::invalid(format!("`{name}` takes only a column")))?;
    }
    Ok(PartitionField { column, transform })
}
