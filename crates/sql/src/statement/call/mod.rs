//! `CALL catalog.system.procedure(...)`.

mod arguments;

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::{Action, Catalog, Error, Procedure, ResultExt, Source, TableName, unknown_key};

use self::arguments::{Arguments, Written};
use crate::intercept::{ObjectName, Run, StatementKind};
use crate::language::Grammar;
use crate::names::{CatalogRef, LakeTable, Scope};
use crate::output;
use crate::settings::SESSION_CATALOG;
use crate::syntax::Syntax;
use crate::table_grammar::sort_field;

/// Each procedure, and Spark's parameters for it in their order.
const PROCEDURES: [(&str, &str); 8] = [
    ("add_files", "table source_table partition_filter check_duplicate_files parallelism"),
    (
        "expire_snapshots",
        "table older_than retain_last max_concurrent_deletes stream_results snapshot_ids \
         clean_expired_metadata",
    ),
    ("migrate", "table properties drop_backup backup_table_name parallelism"),
    ("register_table", "table metadata_file"),
    (
        "remove_orphan_files",
        "table older_than location dry_run max_concurrent_deletes file_list_view equal_schemes \
         equal_authorities prefix_mismatch_mode prefix_listing stream_results",
    ),
    ("rewrite_data_files", "table strategy sort_order options where branch"),
    ("rollback_to_snapshot", "table snapshot_id"),
    ("snapshot", "source_table table location properties parallelism"),
];

pub(crate) struct Call {
    catalog: CatalogRef,
    procedure: &'static str,
    arguments: Written,
}

impl Call {
    pub(super) fn parse(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Self> {
        let name = syntax.name()?;
        let is_system = |schema: &String| schema.eq_ignore_ascii_case("system");
        let (catalog, procedure) = match name.as_slice() {
            [schema, procedure] if is_system(schema) => {
                (Scope::current(ctx).catalog(ctx)?, procedure)
            }
            [catalog, schema, procedure] if is_system(schema) => {
                (CatalogRef::get(ctx, catalog)?, procedure)
            }
            _ => Err(Error::invalid("a procedure's name is [catalog.]system.name"))?,
        };
        let known = PROCEDURES.iter().find(|(known, _)| known.eq_ignore_ascii_case(procedure));
        let (procedure, parameters) = known
            .ok_or_else(|| unknown_key("procedure", procedure, PROCEDURES.map(|(name, _)| name)))?;
        let parameters: Vec<_> = parameters.split_whitespace().collect();
        let arguments =
            Written::parse(syntax, &parameters).context(|| format!("procedure `{procedure}`"))?;
        Ok(Self { catalog, procedure, arguments })
    }

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        run.set_kind(StatementKind::Call);
        let name = self.procedure;
        let (table, procedure) =
            self.resolve(run).await.context(|| format!("procedure `{name}`"))?;
        let LakeTable { catalog, name: TableName { schema, .. } } = &table;
        if let Procedure::Migrate { backup_table_name: Some(backup), .. } = &procedure {
            run.note(
                Action::Create,
                ObjectName::table(catalog.name(), &TableName::new(schema, backup)),
            );
        }
        let admitted = run.admit_with(|it| it.procedure = Some(procedure)).await?;
        let Some(procedure) = admitted.procedure else { return output::nothing(ctx) };
        ctx.read_batch(table.catalog.call(&table.name, procedure, &ctx.state()).await?)
    }

    async fn resolve(self, run: &Run<'_>) -> Result<(LakeTable, Procedure)> {
        let ctx = run.ctx;
        let mut given = self.arguments.evaluate(run).await?;
        let table = table_argument(ctx, &mut given, "table", &self.catalog)?;
        if self.catalog.lake().is_none_or(|own| own.name() != table.catalog.name()) {
            let catalog = &self.catalog.name;
            Err(Error::invalid(format!("table `{table}` is not in catalog `{catalog}`")))?;
        }
        let creates = matches!(self.procedure, "register_table" | "snapshot");
        run.note(if creates { Action::Create } else { Action::Modify }, table.full_name());
        let procedure = match self.procedure {
            "add_files" => Procedure::AddFiles {
                source: source(run, &mut given, CatalogRef::find(ctx, SESSION_CATALOG)?).await?,
                partition_filter: given.map("partition_filter")?,
                check_duplicate_files: given.optional("check_duplicate_files")?.unwrap_or(true),
            },
            "expire_snapshots" => Procedure::ExpireSnapshots {
                older_than: given.time("older_than")?,
                retain_last: given.optional("retain_last")?,
                snapshot_ids: given.array("snapshot_ids")?,
            },
            "migrate" => Procedure::Migrate {
                properties: given.map("properties")?,
                drop_backup: given.optional("drop_backup")?.unwrap_or(false),
                backup_table_name: given.optional("backup_table_name")?,
            },
            "register_table" => {
                Procedure::RegisterTable { metadata_file: given.required("metadata_file")? }
            }
            "remove_orphan_files" => Procedure::RemoveOrphanFiles {
                older_than: given.time("older_than")?,
                location: given.optional("location")?,
                dry_run: given.optional("dry_run")?.unwrap_or(false),
            },
            "rewrite_data_files" => Procedure::RewriteDataFiles {
                strategy: given.optional("strategy")?,
                sort_order: match given.optional::<String>("sort_order")? {
                    Some(order) => Grammar::of(ctx)?.read(&order, |syntax| {
                        syntax.refuse(&["zorder ("], "`sort_order`")?;
                        syntax.loose_list(sort_field)
                    })?,
                    None => Vec::new(),
                },
                options: given.map("options")?,
                filter: match given.optional::<String>("where")? {
                    Some(filter) => Some(Grammar::of(ctx)?.condition(filter)?),
                    None => None,
                },
            },
            "rollback_to_snapshot" => {
                Procedure::RollbackToSnapshot { snapshot_id: given.required("snapshot_id")? }
            }
            _ => Procedure::Snapshot {
                source: source(run, &mut given, None).await?,
                location: given.optional("location")?,
                properties: given.map("properties")?,
            },
        };
        given.refuse_the_rest()?;
        Ok((table, procedure))
    }
}

/// The table that an argument names. A short name is looked up in `catalog`.
fn table_argument(
    ctx: &SessionContext,
    given: &mut Arguments,
    parameter: &str,
    catalog: &CatalogRef,
) -> Result<LakeTable> {
    let text: String = given.required(parameter)?;
    let name = Grammar::of(ctx)?.read(&text, |syntax| syntax.name());
    let name = name.context(|| format!("argument `{parameter}`"))?;
    if let [format, path] = name.as_slice()
        && path.contains('/')
    {
        Err(Error::unsupported(format!(
            "`{parameter}` cannot be a folder of {format} files; create an external table on it"
        )))?;
    }
    let mut scope = Scope::current(ctx);
    if scope.catalog != catalog.name {
        scope = Scope { catalog: catalog.name.clone(), schema: catalog.default_schema().into() };
    }
    let table = scope.table(ctx, &name)?;
    Ok(table.in_lake().ok_or_else(|| Error::invalid(format!("`{table}` is not a lake table")))?)
}

async fn source(
    run: &Run<'_>,
    given: &mut Arguments<'_>,
    catalog: Option<CatalogRef>,
) -> Result<Source> {
    let ctx = run.ctx;
    let catalog = catalog.map_or_else(|| Scope::current(ctx).catalog(ctx), Ok)?;
    let LakeTable { catalog, name } = table_argument(ctx, given, "source_table", &catalog)?;
    run.note(Action::Select, ObjectName::table(catalog.name(), &name));
    Ok(Source {
        spec: catalog.describe_table(&name).await?,
        table: catalog.load_table(&name).await?,
    })
}
