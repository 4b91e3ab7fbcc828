//! `AND` and `OR`, whose left side protects the right in Spark: `n <> 0 AND total / n > 1`.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{Expr, Operator, binary_expr, when};
use lakeway_core::Result;

use super::Rules;
use crate::kernel::can_fail;
use crate::value::Value;

impl Rules {
    /// DataFusion computes both sides for all rows. So whatever can fail on the right is skipped
    /// where a test of its own columns has settled the answer.
    pub(crate) fn logic(&self, left: Value, op: Operator, right: Value) -> Result<Value> {
        let (left, right) = (self.condition(left)?, self.condition(right)?);
        let undecided = if op == Operator::And { Expr::is_not_false } else { Expr::is_not_true };
        let right = right.transform_down(|part| {
            if !can_fail(&part) {
                return Ok(Transformed::no(part));
            }
            let columns = part.column_refs();
            let tests = split_binary(&left, op).into_iter().filter(|test| {
                let is_costly = test.exists(|e| {
                    Ok(matches!(e, Expr::Exists(_) | Expr::InSubquery(_) | Expr::ScalarSubquery(_)))
                });
                let is_cheap = !test.is_volatile() && !is_costly.unwrap_or(true);
                is_cheap && test.any_column_refs() && test.column_refs().is_subset(&columns)
            });
            let Some(guard) = tests.cloned().map(undecided).reduce(Expr::and) else {
                return Ok(Transformed::no(part));
            };
            Ok(Transformed::new(when(guard, part).end()?, true, TreeNodeRecursion::Jump))
        })?;
        Ok(Value::boolean(binary_expr(left, op, right.data)))
    }
}
