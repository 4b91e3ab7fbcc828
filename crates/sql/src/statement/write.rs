//! What `INSERT`, `DELETE`, `UPDATE` and `MERGE` share: a leading `WITH`, and `EXPLAIN`.

use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::ResultExt;

use super::edit::Edit;
use super::insert::Insert;
use crate::checks::unsupported;
use crate::intercept::{Run, StatementKind};
use crate::syntax::Syntax;
use crate::{optimizer, output};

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

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        let frame = |plan: LogicalPlan| -> Result<DataFrame> {
            let plan = match self.explain {
                Some(Explain { analyze, verbose }) => {
                    LogicalPlanBuilder::from(plan).explain(verbose, analyze)?.build()?
                }
                None => plan,
            };
            Ok(DataFrame::new(optimizer::for_plan(ctx.state(), &plan)?, plan))
        };
        let runs = self.explain.is_none_or(|explain| explain.analyze);
        run.set_kind(match &self.kind {
            _ if !runs => StatementKind::Explain,
            Kind::Insert(insert) => insert.kind(),
            Kind::Edit(edit) => edit.kind().1,
        });
        match self.kind {
            Kind::Insert(insert) => {
                let frame = frame(insert.plan(run).await?)?;
                run.admit().await?;
                if runs { output::written(run, frame).await } else { Ok(frame) }
            }
            Kind::Edit(edit) => {
                let planned = edit.plan(run).await?;
                run.admit().await?;
                if !runs {
                    return frame(planned.changes);
                }
                let state = optimizer::for_plan(ctx.state(), &planned.changes)?;
                let applied = planned.target.apply(&state, planned.changes).await;
                output::count(run, applied.context(|| format!("table `{}`", planned.relation))?)
            }
        }
    }
}
