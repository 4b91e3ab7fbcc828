//! `DESCRIBE` of a table or a schema, with Spark's columns.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StringArray};
use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::types::type_name;
use lakeway_core::{Action, Catalog, Column, SchemaSpec, TableSpec, Transform};

use super::SCHEMA_WORDS;
use crate::checks::unsupported;
use crate::intercept::{Run, StatementKind};
use crate::names::{Name, Relation, SchemaRef, Scope, TableRef};
use crate::output;
use crate::planner::{Planner, is_out_of_sight};
use crate::session::Session;
use crate::syntax::Syntax;

pub(crate) enum Describe {
    Schema { schema: SchemaRef, extended: bool },
    Table { name: Name, extended: bool },
}

impl Describe {
    pub(super) fn parse(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Option<Self>> {
        if ["SELECT", "WITH", "VALUES", "("].iter().any(|start| syntax.at(start)) {
            return Ok(None);
        }
        for kind in ["QUERY", "FUNCTION"] {
            if syntax.eat_before_name(&[kind]) {
                Err(unsupported(&format!("DESCRIBE {kind}")))?;
            }
        }
        let is_schema = syntax.eat_before_name(&SCHEMA_WORDS);
        if !is_schema {
            syntax.eat_before_name(&["TABLE"]);
        }
        let extended = syntax.eat_before_name(&["EXTENDED", "FORMATTED"]);
        let name = syntax.relation()?;
        syntax.refuse(&["PARTITION", "AS JSON"], "DESCRIBE")?;
        if !is_schema && syntax.at_name() {
            Err(unsupported("DESCRIBE of a column"))?;
        }
        Ok(Some(if is_schema {
            Self::Schema { schema: Scope::current(ctx).schema(ctx, &name.parts)?, extended }
        } else {
            Self::Table { name, extended }
        }))
    }

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        run.set_kind(StatementKind::Describe);
        match self {
            Self::Schema { schema, extended } => {
                run.note(Action::Select, schema.full_name());
                run.admit().await?;
                describe_schema(ctx, &schema, extended).await
            }
            Self::Table { name, extended } => {
                let table = Described::admitted(run, &name).await?;
                let mut rows: Vec<Row> = table.spec.columns.iter().map(column_row).collect();
                rows.extend(partition_rows(&table.spec));
                if extended {
                    rows.extend(table.detail_rows());
                }
                let column = |at: usize| -> ArrayRef {
                    Arc::new(rows.iter().map(|row| row[at].as_deref()).collect::<StringArray>())
                };
                output::columns(
                    ctx,
                    [("col_name", column(0)), ("data_type", column(1)), ("comment", column(2))],
                )
            }
        }
    }
}

type Row = [Option<String>; 3];

/// What is known of a table or a temporary view.
pub(super) struct Described {
    /// `None` for a temporary view, or a part of a table.
    table: Option<TableRef>,
    pub(super) spec: TableSpec,
}

impl Described {
    /// Finds it for a statement that reads nothing else, and has that statement admitted.
    pub(super) async fn admitted(run: &Run<'_>, name: &Name) -> Result<Self> {
        let described = Self::find(run, name).await?;
        run.admit().await?;
        Ok(described)
    }

    pub(super) async fn find(run: &Run<'_>, name: &Name) -> Result<Self> {
        let (ctx, mut described) = (run.ctx, None);
        if Session::of(ctx).view(&name.parts).is_none()
            && let (Relation { table, part: None }, otherwise) =
                Scope::current(ctx).relation(ctx, name)?
        {
            match table.catalog.lake() {
                Some(lake) => match lake.describe_table(&table.name).await {
                    Err(error) if otherwise.is_some() && is_out_of_sight(&error) => {}
                    spec => {
                        run.note(Action::Select, table.full_name());
                        return Ok(Self { spec: spec?, table: Some(table) });
                    }
                },
                None => described = Some(table),
            }
        }
        let schema = Planner::new(run).table(name).await?.schema();
        let columns = schema.fields().iter().map(|field| {
            let arrow = field.data_type();
            Column::new(field.name(), type_name(arrow).unwrap_or_else(|_| arrow.to_string()))
        });
        Ok(Self { table: described, spec: TableSpec::new(columns.collect()) })
    }

    fn detail_rows(&self) -> Vec<Row> {
        let Self { table: Some(table), spec } = self else { return Vec::new() };
        let properties = format!("[{}]", listed(&spec.properties));
        let kind = match spec {
            TableSpec { view: Some(_), .. } => "VIEW",
            TableSpec { external: true, .. } => "EXTERNAL",
            _ => "MANAGED",
        };
        let details = [
            ("", Some("")),
            ("# Detailed Table Information", Some("")),
            ("Catalog", Some(&*table.catalog.name)),
            ("Database", Some(&*table.name.schema)),
            ("Table", Some(&*table.name.table)),
            ("Type", Some(kind)),
            ("View Text", spec.view.as_ref().map(|view| &*view.sql)),
            ("Provider", spec.provider.as_deref()),
            ("Stored As", spec.stored_as.as_deref()),
            ("Comment", spec.comment.as_deref()),
            ("Location", spec.location.as_deref()),
            ("Table Properties", Some(&*properties)),
        ];
        details
            .into_iter()
            .filter_map(|(label, value)| Some(text_row([label, value?, ""])))
            .collect()
    }
}

fn text_row(cells: [&str; 3]) -> Row {
    cells.map(|cell| Some(cell.to_owned()))
}

fn column_row(column: &Column) -> Row {
    [Some(column.name.clone()), Some(column.type_name.clone()), column.comment.clone()]
}

fn partition_rows(spec: &TableSpec) -> Vec<Row> {
    let fields = &spec.partitioning;
    let mut rows = Vec::new();
    if fields.iter().any(|field| field.transform != Transform::Identity) {
        rows.extend([text_row(["", "", ""]), text_row(["# Partitioning", "", ""])]);
        for (at, field) in fields.iter().enumerate() {
            rows.push(text_row([&format!("Part {at}"), &field.to_string(), ""]));
        }
    } else if !fields.is_empty() {
        rows.push(text_row(["# Partition Information", "", ""]));
        rows.push(text_row(["# col_name", "data_type", "comment"]));
        for field in fields {
            // A table that another engine made can be partitioned by a field of a struct.
            let column = spec.columns.iter().find(|column| column.name == field.column);
            rows.push(column.map_or_else(|| text_row([&field.column, "", ""]), column_row));
        }
    }
    rows
}

fn listed(properties: &BTreeMap<String, String>) -> String {
    let shown =
        properties.iter().map(|(key, value)| format!("{key}={}", output::shown(key, value)));
    shown.collect::<Vec<_>>().join(", ")
}

async fn describe_schema(
    ctx: &SessionContext,
    schema: &SchemaRef,
    extended: bool,
) -> Result<DataFrame> {
    let spec = match schema.catalog.lake() {
        Some(lake) => lake.describe_schema(&schema.name).await?,
        None => schema.provider().map(|_| SchemaSpec::default())?,
    };
    let properties = extended.then(|| format!("[{}]", listed(&spec.properties)));
    let rows = [
        ("Catalog Name", Some(&*schema.catalog.name)),
        ("Namespace Name", Some(&*schema.name)),
        ("Comment", spec.comment.as_deref()),
        ("Location", spec.location.as_deref()),
        ("Properties", properties.as_deref()),
    ];
    let rows = rows.into_iter().filter_map(|(label, value)| Some((label, value?)));
    output::pairs(ctx, ["info_name", "info_value"], rows)
}
