//! What `INSERT`, `DELETE`, `UPDATE` and `MERGE` share: a leading `WITH`, and `EXPLAIN`.

use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::ResultExt;

use super::edit::Edit;
use super::insert::Insert;
use crate::checks::unsupported;
use crate::output;
use crate::syntax::Syntax;

pub(crate) struct Write {
    explain: Option<Explain>,
    kind: Kind,
}

enum Kind {
    Insert(Box<Insert>),
    Edit(Box<Edit>),
}

#[derive(Clone, Copy)]
struct Explain {
    analyze: bool,
    verbose: bool,
}

impl Write {
    pub(super) fn parse(ctx: &SessionContext, syntax: &mut Syntax) -> Result<Option<Self>> {
        let explain = syntax
            .eat("EXPLAIN")
            .then(|| Explain { analyze: syntax.eat("ANALYZE"), verbose: syntax.eat("VERBOSE") });
        let verbs = ["SELECT", "INSERT", "DELETE", "UPDATE", "MERGE"];
        if syntax.at("WITH") && syntax.first_after_parentheses(&verbs).is_none_or(|v| v == "SELECT")
        {
            return Ok(None);
        }
        let with = syntax.with()?;
        let kind = if syntax.at("INSERT INTO") || syntax.at("INSERT OVERWRITE") {
            Some(Kind::Insert(Box::new(Insert::parse(syntax, with)?)))
        } else {
            Edit::parse(ctx, syntax, with)?.map(Box::new).map(Kind::Edit)
        };
        if matches!(kind, Some(Kind::Edit(_))) && explain.is_some_and(|explain| explain.analyze) {
            Err(unsupported("EXPLAIN ANALYZE of DELETE, UPDATE or MERGE"))?;
        }
        Ok(kind.map(|kind| Self { explain, kind }))
    }

    pub(super) async fn run(self, ctx: &SessionContext) -> Result<DataFrame> {
        let frame = |plan: LogicalPlan| -> Result<DataFrame> {
            let plan = match self.explain {
                Some(Explain { analyze, verbose }) => {
                    LogicalPlanBuilder::from(plan).explain(verbose, analyze)?.build()?
                }
                None => plan,
            };
            Ok(DataFrame::new(ctx.state(), plan))
        };
        match (self.kind, self.explain) {
            (Kind::Insert(insert), None | Some(Explain { analyze: true, .. })) => {
                ctx.read_batches(frame(insert.plan(ctx).await?)?.collect().await?)
            }
            (Kind::Insert(insert), Some(_)) => frame(insert.plan(ctx).await?),
            (Kind::Edit(edit), Some(_)) => frame(edit.plan(ctx).await?.changes),
            (Kind::Edit(edit), None) => {
                let planned = edit.plan(ctx).await?;
                let applied = planned.target.apply(&ctx.state(), planned.changes).await;
                output::count(ctx, applied.context(|| format!("table `{}`", planned.relation))?)
            }
        }
    }
}
