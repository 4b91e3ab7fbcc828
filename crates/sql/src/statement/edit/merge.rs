//! `MERGE`: joins source and target, picks each row's clause, and computes what that clause writes.

use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::functions_window::expr_fn::lag;
use datafusion::logical_expr::{
    Case, Expr, ExprFunctionExt, JoinType, LogicalPlan, LogicalPlanBuilder, col, lit,
};
use datafusion::sql::sqlparser::ast::TableFactor;
use lakeway_core::Error;

use super::functions::matched_once;
use super::target::Target;
use super::{Action, Clause, Merge, When};
use crate::store::find_field;

/// Is NULL in the joined rows that have no source row.
const IN_SOURCE: &str = "__lakeway_in_source";
const PREVIOUS_POSITION: &str = "__lakeway_previous";
/// The number of the clause that acts on a row.
const CLAUSE: &str = "__lakeway_clause";

struct PlannedClause {
    when: When,
    condition: Option<Expr>,
    /// What it writes; `None` for `DELETE`.
    row: Option<Vec<Expr>>,
}

impl Merge {
    pub(super) async fn plan(self, target: &mut Target<'_>) -> Result<LogicalPlan> {
        let Self { source, on, clauses: parsed } = self;
        let (source_rows, _) = target.select(Vec::new(), vec![source.clone()], None).await?;
        let (target_rows, _) = target.select(Vec::new(), vec![target.factor()?], None).await?;
        let (_, on) = target.select(vec![on], vec![source.clone(), target.factor()?], None).await?;
        let mut clauses = Vec::new();
        for clause in parsed {
            clauses.push(plan_clause(clause, &source, source_rows.schema(), target).await?);
        }
        let shape = Shape::of(&clauses);

        let mut rows = LogicalPlanBuilder::from(source_rows);
        if matches!(shape.join, JoinType::Right | JoinType::Full) {
            rows = with_column(rows, lit(true).alias(IN_SOURCE))?;
        }
        // The optimizer pushes the parts of ON to each side whose unmatched rows are not kept.
        rows = rows.join_on(target_rows, shape.join, on)?;
        let identity = match shape.join {
            JoinType::LeftAnti => target.no_identity()?,
            _ => target.identity(),
        };
        let mut chosen = choose_clause(&clauses, shape.join, &identity[1]);
        if shape.repeats != Repeats::NeedNoCheck {
            let [file, position] = identity.clone();
            let previous = lag(position.clone(), Some(1), None)
                .partition_by(vec![file])
                .order_by(vec![position.clone().sort(true, false)])
                .build()?;
            rows = rows.window([previous.alias(PREVIOUS_POSITION)])?;
            let repeated = position.eq(col(PREVIOUS_POSITION));
            match shape.repeats {
                Repeats::Skip => rows = rows.filter(repeated.is_not_true())?,
                _ => chosen = matched_once(chosen, repeated),
            }
        }
        rows = with_column(rows, chosen.alias(CLAUSE))?.filter(col(CLAUSE).is_not_null())?;
        target.changes(rows.build()?, identity, added_row(&clauses))
    }
}

/// Plans a clause on the sides that it can see.
async fn plan_clause(
    Clause { when, condition, action }: Clause,
    source: &TableFactor,
    source_schema: &DFSchema,
    target: &mut Target<'_>,
) -> Result<PlannedClause> {
    let (deletes, copies) =
        (matches!(action, Action::Delete), matches!(action, Action::CopySource));
    let (places, mut values) = match action {
        Action::Delete => (Vec::new(), Vec::new()),
        Action::CopySource => (target.whole_columns(), Vec::new()),
        Action::Assign(assignments) => target.places(assignments)?,
        Action::Values(values) if values.len() == target.fields.len() => {
            (target.whole_columns(), values)
        }
        Action::Values(values) => {
            let (wanted, given) = (target.fields.len(), values.len());
            Err(Error::invalid(format!("INSERT needs {wanted} values, but gives {given}")))?
        }
    };
    let (sides, row) = match when {
        When::Matched => (vec![source.clone(), target.factor()?], target.old_row()),
        When::NotMatched => (vec![source.clone()], target.default_row()?),
        When::NotMatchedBySource => (vec![target.factor()?], target.old_row()),
    };
    let has_condition = condition.is_some();
    values.extend(condition);
    let (rows, mut values) = target.select(values, sides, None).await?;
    let condition = values.pop_if(|_| has_condition);
    if copies {
        let names = target.fields.iter().map(|field| field.name());
        values = names.map(|name| source_column(source_schema, name)).collect::<Result<_>>()?;
    }
    let row = (!deletes).then(|| target.assign(row, &places, values, rows.schema())).transpose()?;
    Ok(PlannedClause { when, condition, row })
}

fn source_column(source: &DFSchema, name: &str) -> Result<Expr> {
    let at = find_field(source.fields(), name)
        .ok_or_else(|| Error::invalid(format!("`*` needs a column `{name}` in MERGE's source")))?;
    Ok(Column::from(source.qualified_field(at)).into())
}

/// What to do about a target row that several source rows match.
#[derive(PartialEq, Eq)]
enum Repeats {
    /// The join gives none, or the table will see each and refuse it.
    NeedNoCheck,
    /// As in Spark, they are allowed when the only `WHEN MATCHED` is a plain `DELETE`.
    Skip,
    /// Otherwise Spark fails, even if no clause acts on them.
    Refuse,
}

/// The cheapest way to the rows that the clauses need. The source is the join's left side.
struct Shape {
    join: JoinType,
    repeats: Repeats,
}

impl Shape {
    fn of(clauses: &[PlannedClause]) -> Self {
        let has = |when| clauses.iter().any(|clause| clause.when == when);
        let matched: Vec<_> = clauses.iter().filter(|c| c.when == When::Matched).collect();
        let just_deletes =
            matches!(matched[..], [PlannedClause { condition: None, row: None, .. }]);
        let join = match (has(When::Matched), has(When::NotMatched), has(When::NotMatchedBySource))
        {
            (true, false, false) if just_deletes => JoinType::RightSemi,
            (_, false, false) => JoinType::Inner,
            (false, true, false) => JoinType::LeftAnti,
            (true, true, false) => JoinType::Left,
            (false, false, true) => JoinType::RightAnti,
            (true, false, true) => JoinType::Right,
            (_, true, true) => JoinType::Full,
        };
        let adds = clauses.iter().any(|clause| clause.row.is_some());
        let repeats = match matched.last() {
            None => Repeats::NeedNoCheck,
            Some(_) if join == JoinType::RightSemi => Repeats::NeedNoCheck,
            Some(_) if just_deletes => Repeats::Skip,
            Some(last) if adds && last.condition.is_none() => Repeats::NeedNoCheck,
            Some(_) => Repeats::Refuse,
        };
        Self { join, repeats }
    }
}

fn with_column(rows: LogicalPlanBuilder, column: Expr) -> Result<LogicalPlanBuilder> {
    let columns = rows.schema().columns().into_iter().map(Expr::from);
    rows.project(columns.chain([column]))
}

/// `CASE WHEN ... END`, where a branch without a condition is the `ELSE`.
fn first_of(branches: impl IntoIterator<Item = (Option<Expr>, Expr)>) -> Option<Expr> {
    let (mut cases, mut otherwise) = (Vec::new(), None);
    for (condition, value) in branches {
        match condition {
            Some(condition) => cases.push((Box::new(condition), Box::new(value))),
            None => otherwise = Some(value),
        }
    }
    if cases.is_empty() {
        return otherwise;
    }
    Some(Expr::Case(Case::new(None, cases, otherwise.map(Box::new))))
}

fn number(clause: usize) -> Expr {
    lit(clause as u32)
}

/// The number of the first clause that holds for a row, or NULL. A condition is evaluated only on
/// the rows of its own kind, since it could fail on others.
fn choose_clause(clauses: &[PlannedClause], join: JoinType, position: &Expr) -> Expr {
    let none = || lit(ScalarValue::UInt32(None));
    let among = |when| {
        let numbered = clauses.iter().enumerate().filter(|(_, clause)| clause.when == when);
        first_of(numbered.map(|(at, clause)| (clause.condition.clone(), number(at))))
            .unwrap_or_else(none)
    };
    let mut kinds = Vec::new();
    if matches!(join, JoinType::Left | JoinType::Full) {
        kinds.push((Some(position.clone().is_null()), among(When::NotMatched)));
    }
    if matches!(join, JoinType::Right | JoinType::Full) {
        kinds.push((Some(col(IN_SOURCE).is_null()), among(When::NotMatchedBySource)));
    }
    let rest = match join {
        JoinType::LeftAnti => When::NotMatched,
        JoinType::RightAnti => When::NotMatchedBySource,
        _ => When::Matched,
    };
    kinds.push((None, among(rest)));
    first_of(kinds).unwrap_or_else(none)
}

/// Whether the chosen clause adds a row, and that row; `None` if no clause does.
fn added_row(clauses: &[PlannedClause]) -> Option<(Expr, Vec<Expr>)> {
    let numbered = clauses.iter().enumerate();
    let rows: Vec<_> = numbered.filter_map(|(at, c)| Some((number(at), c.row.as_ref()?))).collect();
    let (_, first) = rows.first()?;
    let all_add = rows.len() == clauses.len();
    let column = |(at, value): (usize, &Expr)| {
        let is_shared = rows.iter().all(|(_, row)| row[at] == *value);
        if is_shared && (all_add || matches!(value, Expr::Column(_))) {
            return value.clone();
        }
        let cases =
            rows.iter().map(|(clause, row)| (clause.clone().into(), row[at].clone().into()));
        Expr::Case(Case::new(Some(col(CLAUSE).into()), cases.collect(), None))
    };
    let adds = match all_add {
        true => lit(true),
        false => {
            col(CLAUSE).in_list(rows.iter().map(|(clause, _)| clause.clone()).collect(), false)
        }
    };
    Some((adds, first.iter().enumerate().map(column).collect()))
}
