//! `CREATE TABLE` and `REPLACE TABLE`: with columns, from a query, or like another table.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::sqlparser::ast::Query;
use lakeway_core::{
    Action, Catalog, Column, Error, ErrorKind, Lifecycle, RowFormat, Rows, TableSpec,
};

use super::describe::Described;
use crate::intercept::{Run, StatementKind};
use crate::names::{LakeTable, Name, Scope};
use crate::output;
use crate::planner::Planner;
use crate::syntax::{Syntax, once};
use crate::table_grammar::{column, partition, row_format};

const UNSUPPORTED_CLAUSES: [&str; 4] = ["CLUSTER BY", "CLUSTERED BY", "SKEWED BY", "STORED BY"];

/// What to do about a table or a view of the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Create,
    IfNotExists,
    CreateOrReplace,
    Replace,
}

impl Mode {
    /// Consumes `IF NOT EXISTS`, if it is next.
    pub(super) fn or_if_not_exists(self, syntax: &mut Syntax) -> Result<Self> {
        match (syntax.eat("IF NOT EXISTS"), self) {
            (false, _) => Ok(self),
            (true, Self::Create) => Ok(Self::IfNotExists),
            (true, _) => Err(Error::invalid("give REPLACE or IF NOT EXISTS, not both").into()),
        }
    }

    pub(super) fn action(self) -> Action {
        if self == Self::Replace { Action::Modify } else { Action::Create }
    }

    /// Creates a table or a view as the interceptors amend it, and returns how many rows it wrote.
    pub(super) async fn create(
        self,
        run: &Run<'_>,
        LakeTable { catalog, name }: &LakeTable,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64, Error> {
        let spec = run.admit_with(|it| it.definition = Some(spec)).await?.definition;
        let spec = spec.unwrap_or_default();
        if self == Self::Replace {
            catalog.describe_table(name).await?;
        }
        if matches!(self, Self::Replace | Self::CreateOrReplace) {
            return catalog.replace_table(name, spec, rows).await;
        }
        match catalog.create_table(name, spec, rows).await {
            Err(error) if self == Self::IfNotExists && error.kind() == ErrorKind::AlreadyExists => {
                Ok(0)
            }
            other => other,
        }
    }
}

pub(crate) struct CreateTable {
    table: LakeTable,
    mode: Mode,
    spec: TableSpec,
    like: Option<Name>,
    query: Option<Box<Query>>,
}

impl CreateTable {
    pub(super) fn parse(
        ctx: &SessionContext,
        syntax: &mut Syntax,
        mode: Mode,
    ) -> Result<Option<Self>> {
        let external = syntax.eat("EXTERNAL");
        if !syntax.eat("TABLE") {
            return Ok(None);
        }
        let mode = mode.or_if_not_exists(syntax)?;
        let table = Scope::current(ctx).table(ctx, &syntax.name()?)?;
        let Some(table) = table.in_lake() else { return Ok(None) };
        let like = syntax.eat("LIKE").then(|| syntax.relation()).transpose()?;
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
        if like.is_some() && (has_query || spec.columns.len() + spec.partitioning.len() > 0) {
            Err(Error::invalid("LIKE takes no column list, no PARTITIONED BY and no query"))?;
        }
        Ok(Some(Self { table, mode, spec, like, query }))
    }

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        let Self { table, mode, mut spec, like, query } = self;
        run.set_kind(if query.is_some() {
            StatementKind::CreateTableAs
        } else {
            StatementKind::CreateTable
        });
        run.note(mode.action(), table.full_name());
        if let Some(like) = like {
            imitate(&mut spec, Described::find(run, &like).await?.spec);
        }
        let rows = match query {
            Some(query) => Some(plan_rows(run, query).await?),
            None => None,
        };
        let is_write = rows.is_some();
        complete(&mut spec, rows.as_ref())
            .map_err(|error| error.context(format!("table `{table}`")))?;
        let written = mode.create(run, &table, spec, rows).await?;
        if is_write { output::count(run, written) } else { output::nothing(ctx) }
    }
}

/// As in Spark, `LIKE` copies no location, comment or property.
fn imitate(spec: &mut TableSpec, model: TableSpec) {
    spec.columns = model.columns;
    spec.partitioning = model.partitioning;
    if spec.provider.is_none() && spec.row_format == RowFormat::default() && model.view.is_none() {
        spec.provider = model.provider;
        spec.stored_as = model.stored_as;
        spec.write_order = model.write_order;
        spec.row_format = model.row_format;
        spec.row_format.properties.retain(|key, _| !key.eq_ignore_ascii_case("path"));
    }
}

async fn plan_rows(run: &Run<'_>, query: Box<Query>) -> Result<Rows> {
    let plan = Planner::new(run).query(query).await?;
    let state = crate::optimizer::for_plan(run.ctx.state(), &plan)?;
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
        match (spec.column_index(&field.column), field.column.split_once('.')) {
            (Ok(at), _) => field.column = spec.columns[at].name.clone(),
            // A field of a struct, which is for the table's format to find.
            (Err(_), Some((column, _))) => drop(spec.column_index(column)?),
            (Err(error), None) => return Err(error),
        }
        if spec.partitioning.contains(&field) {
            return Err(Error::invalid(format!("PARTITIONED BY names `{field}` twice")));
        }
        spec.partitioning.push(field);
    }
    Ok(())
}

/// Reads the clauses, in any order, up to the query or the end.
fn clauses(syntax: &mut Syntax, spec: &mut TableSpec) -> Result<()> {
    let (mut partitioning, mut properties, mut options) = (None, None, None);
    let (mut format, mut classes, mut lifecycle) = (None, None, None);
    while !syntax.at_end() && !["AS", "SELECT", "WITH", "("].iter().any(|word| syntax.at(word)) {
        syntax.refuse(&UNSUPPORTED_CLAUSES, "CREATE TABLE")?;
        if syntax.eat("USING") {
            once(&mut spec.provider, "USING", syntax.name()?.join(".").to_lowercase())?;
        } else if syntax.eat("OPTIONS") {
            once(&mut options, "OPTIONS", syntax.properties()?)?;
        } else if syntax.eat("ROW FORMAT") {
            once(&mut format, "ROW FORMAT", row_format(syntax)?)?;
        } else if syntax.eat("STORED AS INPUTFORMAT") {
            let input = syntax.string()?;
            syntax.expect("OUTPUTFORMAT")?;
            once(&mut classes, "STORED AS", (input, syntax.string()?))?;
        } else if syntax.eat("STORED AS") {
            once(&mut spec.stored_as, "STORED AS", syntax.identifier()?.to_lowercase())?;
        } else if syntax.eat("COMMENT") {
            once(&mut spec.comment, "COMMENT", syntax.string()?)?;
        } else if syntax.eat("LOCATION") {
            once(&mut spec.location, "LOCATION", syntax.location()?)?;
        } else if syntax.eat("LIFECYCLE") {
            once(&mut lifecycle, "LIFECYCLE", syntax.lifecycle()?)?;
        } else if syntax.eat("TBLPROPERTIES") {
            once(&mut properties, "TBLPROPERTIES", syntax.properties()?)?;
        } else if syntax.eat("PARTITIONED BY") {
            once(&mut partitioning, "PARTITIONED BY", syntax.list(partition)?)?;
        } else {
            return syntax.expected(
                "USING, OPTIONS, ROW FORMAT, STORED AS, COMMENT, PARTITIONED BY, LOCATION, \
                 TBLPROPERTIES, LIFECYCLE or AS",
            );
        }
    }
    if spec.stored_as.is_some() && classes.is_some() {
        Err(Error::invalid("STORED AS is given twice"))?;
    }
    let is_hive = spec.stored_as.is_some() || classes.is_some() || format.is_some();
    if is_hive && spec.provider.get_or_insert_with(|| "hive".into()) != "hive" {
        Err(Error::invalid(
            "STORED AS or ROW FORMAT makes a Hive table: give it or USING, not both",
        ))?;
    }
    if let Some(format) = format {
        if format.serde.is_none() && classes.is_none() {
            let stored_as = spec.stored_as.get_or_insert_with(|| "textfile".into());
            if stored_as != "textfile" {
                Err(Error::invalid(format!("ROW FORMAT DELIMITED does not go with {stored_as}")))?;
            }
        }
        spec.row_format = format;
    }
    (spec.row_format.input_format, spec.row_format.output_format) = classes.unzip();
    for (key, value) in options.unwrap_or_default() {
        if key.eq_ignore_ascii_case("path") {
            once(&mut spec.location, "LOCATION, or the option `path`,", value)?;
        } else {
            spec.row_format.properties.insert(key, value);
        }
    }
    spec.properties = properties.unwrap_or_default();
    if lifecycle.and_then(|(key, days)| spec.properties.insert(key, days)).is_some() {
        Err(Error::invalid("give LIFECYCLE or its property, not both"))?;
    }
    Lifecycle::of(&spec.properties)?;
    for (field, new_column) in partitioning.unwrap_or_default() {
        spec.partitioning.push(field);
        spec.columns.extend(new_column);
    }
    Ok(())
}
