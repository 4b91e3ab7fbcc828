//! `TRUNCATE TABLE`, `ANALYZE TABLE` and `REFRESH TABLE`.

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::{Action, Catalog, PartitionValues, ResultExt, Table};

use crate::intercept::{Run, StatementKind};
use crate::names::{LakeTable, Name, Scope};
use crate::output;
use crate::planner::Planner;
use crate::syntax::Syntax;

pub(crate) enum Maintain {
    Truncate {
        table: Name,
        partition: PartitionValues,
    },
    Analyze {
        table: LakeTable,
        partition: PartitionValues,
        counts_rows: bool,
    },
    /// No table is cached, so this only finds it.
    Refresh(Name),
}

impl Maintain {
    pub(super) fn parse(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Option<Self>> {
        if syntax.eat("REFRESH TABLE") {
            return Ok(Some(Self::Refresh(syntax.relation()?)));
        }
        if syntax.eat("TRUNCATE") {
            syntax.eat_before_name(&["TABLE"]);
            let table = syntax.relation()?;
            if Scope::current(ctx).relation(ctx, &table)?.0.table.catalog.lake().is_none() {
                return Ok(None);
            }
            return Ok(Some(Self::Truncate { table, partition: syntax.partition_values()? }));
        }
        syntax.expect("ANALYZE TABLE")?;
        let Some(table) = super::lake_table(ctx, syntax)? else { return Ok(None) };
        // A column without a value stands for all of its values.
        let given = syntax.partition_spec()?.into_iter();
        let partition = given.filter_map(|(column, value)| Some((column, value?))).collect();
        syntax.expect("COMPUTE STATISTICS")?;
        syntax.refuse(&["FOR COLUMNS", "FOR ALL COLUMNS"], "ANALYZE TABLE")?;
        Ok(Some(Self::Analyze { table, partition, counts_rows: !syntax.eat("NOSCAN") }))
    }

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        match self {
            Self::Truncate { table, partition } => {
                run.set_kind(StatementKind::Truncate);
                let target = Planner::new(run).target(&table, None).await?;
                run.admit().await?;
                let context = || format!("table `{}`", target.relation);
                Table::truncate(&**target.in_lake()?, &partition).await.context(context)?;
            }
            Self::Refresh(table) => {
                run.set_kind(StatementKind::Other);
                Planner::new(run).table(&table).await?;
                run.admit().await?;
            }
            Self::Analyze { table, partition, counts_rows } => {
                run.set_kind(StatementKind::Analyze);
                run.note(Action::Modify, table.full_name());
                run.admit().await?;
                let session = counts_rows.then(|| ctx.state());
                table.catalog.analyze_table(&table.name, &partition, session.as_ref()).await?;
            }
        }
        output::nothing(ctx)
    }
}
