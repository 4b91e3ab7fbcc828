//! Choosing partitions by a query's filters. They are evaluated here, on the partitions' values,
//! since the metastore's own filters mishandle NULL, quotes and most types.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::DFSchema;
use datafusion::common::cast::as_boolean_array;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, TableProviderFilterPushDown};
use lakeway_core::Result;
use lakeway_formats::Clock;

use crate::partition;

/// How far pruning by `keys` applies `filter`.
pub(crate) fn pushdown(keys: &Schema, filter: &Expr) -> TableProviderFilterPushDown {
    match implied(keys, filter) {
        Some(implied) if implied == *filter => TableProviderFilterPushDown::Exact,
        Some(_) => TableProviderFilterPushDown::Inexact,
        None => TableProviderFilterPushDown::Unsupported,
    }
}

/// Those of `candidates` whose values can pass every filter.
pub(super) fn prune<T>(
    session: &dyn Session,
    keys: &SchemaRef,
    filters: &[Expr],
    mut candidates: Vec<(Vec<String>, T)>,
) -> Result<Vec<(Vec<String>, T)>> {
    let texts: Vec<&[String]> = candidates.iter().map(|(values, _)| values.as_slice()).collect();
    let clock = Clock::of_session(session.config_options())?;
    let mut values: RecordBatch = partition::parse_in(clock, keys, &texts)?;
    let schema = DFSchema::try_from(keys.clone())?;
    for filter in filters.iter().filter_map(|filter| implied(keys, filter)) {
        let filter = session.create_physical_expr(unnormalize_col(filter), &schema)?;
        let verdicts = filter.evaluate(&values)?.into_array(values.num_rows())?;
        let verdicts = as_boolean_array(&verdicts)?;
        values = filter_record_batch(&values, verdicts)?;
        let mut verdicts = verdicts.iter();
        candidates.retain(|_| verdicts.next().flatten() == Some(true));
    }
    Ok(candidates)
}

/// A condition on `keys` alone that holds for every row that passes `filter`.
fn implied(keys: &Schema, filter: &Expr) -> Option<Expr> {
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            [implied(keys, left), implied(keys, right)].into_iter().flatten().reduce(Expr::and)
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Some(implied(keys, left)?.or(implied(keys, right)?))
        }
        _ => depends_only_on(keys, filter).then(|| filter.clone()),
    }
}

fn depends_only_on(keys: &Schema, filter: &Expr) -> bool {
    let needs_more = filter.exists(|expr| {
        Ok(match expr {
            Expr::Column(column) => keys.column_with_name(&column.name).is_none(),
            Expr::ScalarFunction(call) => call.func.as_async().is_some(),
            Expr::ScalarSubquery(_)
            | Expr::InSubquery(_)
            | Expr::Exists(_)
            | Expr::SetComparison(_)
            | Expr::OuterReferenceColumn(..) => true,
            _ => false,
        })
    });
    filter.any_column_refs() && !filter.is_volatile() && matches!(needs_more, Ok(false))
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::datatypes::{DataType, Field};
    use datafusion::functions::math::expr_fn::random;
    use datafusion::prelude::{col, lit};

    use super::*;

    #[test]
    fn only_what_the_keys_decide_is_used() {
        let keys = Schema::new(vec![Field::new("p", DataType::Int32, true)]);
        let (p, x) = (|n: i32| col("p").eq(lit(n)), col("x").eq(lit(0)));
        let either = p(1).and(x.clone()).or(p(2));

        assert_eq!(implied(&keys, &either), Some(p(1).or(p(2))));
        assert_eq!(pushdown(&keys, &either), TableProviderFilterPushDown::Inexact);
        assert_eq!(pushdown(&keys, &p(1).or(p(2))), TableProviderFilterPushDown::Exact);
        for filter in [p(1).or(x.clone()), !p(1).and(x), col("p").gt(random())] {
            assert_eq!(implied(&keys, &filter), None, "{filter}");
        }
    }
}
