//! `SHOW`, with Spark's columns.

use std::sync::Arc;

use datafusion::arrow::array::BooleanArray;
use datafusion::error::Result;
use datafusion::logical_expr::TableType;
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::{Action, Catalog, Error, PartitionValues, ResultExt};

use super::SCHEMA_WORDS;
use super::describe::Described;
use super::show_create::create_statement;
use crate::intercept::{Run, StatementKind};
use crate::names::{CatalogRef, LakeTable, Name, SchemaRef, Scope};
use crate::output::{self, strings};
use crate::session::Session;
use crate::syntax::Syntax;

const IN: [&str; 2] = ["IN", "FROM"];

pub(crate) enum Show {
    Catalogs(Pattern),
    Current,
    Schemas(CatalogRef, Pattern),
    Tables(SchemaRef, Pattern),
    Views(SchemaRef, Pattern),
    Columns(Name),
    Properties { table: Name, key: Option<String> },
    Partitions(LakeTable, PartitionValues),
    Create(LakeTable),
}

impl Show {
    pub(super) fn parse(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Option<Self>> {
        let scope = Scope::current(ctx);
        let schema = |syntax: &mut Syntax| -> Result<SchemaRef> {
            let name = if syntax.eat_any(&IN) { syntax.name()? } else { Vec::new() };
            Ok(scope.schema(ctx, &name)?)
        };
        Ok(Some(if syntax.eat("CATALOGS") {
            Self::Catalogs(Pattern::parse(syntax)?)
        } else if SCHEMA_WORDS.iter().any(|word| syntax.eat(&format!("CURRENT {word}"))) {
            Self::Current
        } else if syntax.eat_any(&["SCHEMAS", "DATABASES", "NAMESPACES"]) {
            let catalog = if syntax.eat_any(&IN) {
                CatalogRef::get(ctx, &syntax.identifier()?)?
            } else {
                scope.catalog(ctx)?
            };
            Self::Schemas(catalog, Pattern::parse(syntax)?)
        } else if syntax.eat("TABLES") {
            Self::Tables(schema(syntax)?, Pattern::parse(syntax)?)
        } else if syntax.eat("VIEWS") {
            Self::Views(schema(syntax)?, Pattern::parse(syntax)?)
        } else if syntax.eat_any(&["COLUMNS IN", "COLUMNS FROM"]) {
            let table = syntax.name()?;
            let schema = if syntax.eat_any(&IN) { syntax.name()? } else { Vec::new() };
            Self::Columns(Name::new([schema, table].concat()))
        } else if syntax.eat("TBLPROPERTIES") {
            let table = syntax.relation()?;
            let key = syntax.eat("(").then(|| syntax.property_key()).transpose()?;
            if key.is_some() {
                syntax.expect(")")?;
            }
            Self::Properties { table, key }
        } else if syntax.eat("PARTITIONS") {
            let Some(table) = super::lake_table(ctx, syntax)? else { return Ok(None) };
            Self::Partitions(table, syntax.partition_values()?)
        } else if syntax.eat_any(&["CREATE TABLE", "CREATE VIEW"]) {
            let Some(table) = super::lake_table(ctx, syntax)? else { return Ok(None) };
            syntax.eat("AS SERDE");
            Self::Create(table)
        } else {
            return Ok(None);
        }))
    }

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        run.set_kind(StatementKind::Show);
        match &self {
            Self::Tables(schema, _) | Self::Views(schema, _) => {
                run.note(Action::Select, schema.full_name())
            }
            Self::Partitions(table, _) | Self::Create(table) => {
                run.note(Action::Select, table.full_name())
            }
            _ => {}
        }
        if !matches!(self, Self::Columns(_) | Self::Properties { .. }) {
            run.admit().await?;
        }
        let list = |column, names: Vec<String>| {
            output::columns(ctx, [(column, strings(names.iter().map(String::as_str)))])
        };
        match self {
            Self::Catalogs(pattern) => list("catalog", pattern.select(ctx.catalog_names())),
            Self::Current => {
                let Scope { catalog, schema } = Scope::current(ctx);
                output::pairs(ctx, ["catalog", "namespace"], [(&*catalog, &*schema)])
            }
            Self::Schemas(catalog, pattern) => {
                list("namespace", pattern.select(catalog.schema_names().await?))
            }
            Self::Tables(schema, pattern) => with_temporary_views(
                ctx,
                "tableName",
                &schema,
                schema.table_names().await?,
                &pattern,
            ),
            Self::Views(schema, pattern) => {
                with_temporary_views(ctx, "viewName", &schema, view_names(&schema).await?, &pattern)
            }
            Self::Columns(table) => {
                let columns = Described::admitted(run, &table).await?.spec.columns;
                list("col_name", columns.into_iter().map(|column| column.name).collect())
            }
            Self::Partitions(table, values) => {
                let loaded = table.catalog.load_table(&table.name).await?;
                let names = loaded.partition_names(&values).await;
                list("partition", names.context(|| format!("table `{table}`"))?)
            }
            Self::Create(table) => {
                let spec = table.catalog.describe_table(&table.name).await?;
                list("createtab_stmt", vec![create_statement(&table, &spec)])
            }
            Self::Properties { table, key } => {
                let mut properties = Described::admitted(run, &table).await?.spec.properties;
                if let Some(key) = key {
                    properties.retain(|other, _| *other == key);
                    if properties.is_empty() {
                        Err(Error::not_found(format!("table `{table}` has no property `{key}`")))?;
                    }
                }
                output::key_values(ctx, properties.iter().map(|(key, value)| (&**key, &**value)))
            }
        }
    }
}

async fn view_names(schema: &SchemaRef) -> Result<Vec<String>> {
    if let Some(lake) = schema.catalog.lake() {
        return Ok(lake.list_views(&schema.name).await?);
    }
    let provider = schema.provider()?;
    let mut views = Vec::new();
    for name in schema.table_names().await? {
        if provider.table_type(&name).await? == Some(TableType::View) {
            views.push(name);
        }
    }
    Ok(views)
}

fn with_temporary_views(
    ctx: &SessionContext,
    column: &str,
    schema: &SchemaRef,
    stored: Vec<String>,
    pattern: &Pattern,
) -> Result<DataFrame> {
    let stored = pattern.select(stored);
    let temporary = pattern.select(Session::of(ctx).view_names());
    let flags = || stored.iter().map(|_| false).chain(temporary.iter().map(|_| true));
    output::columns(
        ctx,
        [
            (
                "namespace",
                strings(flags().map(|temporary| if temporary { "" } else { &*schema.name })),
            ),
            (column, strings(stored.iter().chain(&temporary).map(String::as_str))),
            ("isTemporary", Arc::new(BooleanArray::from(flags().collect::<Vec<_>>()))),
        ],
    )
}

/// Spark's pattern, without case: `*` is any text, and `|` separates choices.
pub(crate) struct Pattern(String);

impl Pattern {
    fn parse(syntax: &mut Syntax) -> Result<Self> {
        let text = if syntax.eat("LIKE") { Some(syntax.string()?) } else { syntax.eat_string()? };
        Ok(Self(text.map_or_else(|| "*".into(), |text| text.to_lowercase())))
    }

    /// The names that match, in order.
    fn select(&self, names: impl IntoIterator<Item = String>) -> Vec<String> {
        let matches = |name: &String| {
            let name = name.to_lowercase();
            self.0.split('|').any(|choice| matches_wildcards(choice.trim(), &name))
        };
        let mut names: Vec<String> = names.into_iter().filter(matches).collect();
        names.sort();
        names
    }
}

/// Whether `name` is `pattern`, in which `*` stands for any text.
pub fn matches_wildcards(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    let after_all = |between| {
        middle.split('*').try_fold(between, |left: &str, part| Some(left.split_once(part)?.1))
    };
    between.and_then(after_all).is_some()
}
