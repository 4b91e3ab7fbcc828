//! Evaluates the expressions that a statement needs before it can be planned.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::collect;
use datafusion::sql::sqlparser::ast::{self, Expr, TypedString, Value};
use lakeway_core::types::UTC;
use lakeway_core::{AsOf, Error, ResultExt};

use super::{Planner, Within, tree};
use crate::time_travel::Moment;

impl Planner<'_> {
    pub(crate) async fn constant(&mut self, value: Expr) -> Result<ScalarValue> {
        let within = Within::session(self.ctx);
        self.constant_within(value, &within).await
    }

    /// A time in the session's zone, as milliseconds since 1970.
    pub(crate) fn millis(&self, time: &ScalarValue) -> Result<i64, Error> {
        let instant = DataType::Timestamp(TimeUnit::Millisecond, Some(UTC.into()));
        match self.store(false).scalar(time, &instant)? {
            ScalarValue::TimestampMillisecond(Some(millis), _) => Ok(millis),
            _ => Err(Error::invalid("it is NULL")),
        }
    }

    pub(super) async fn as_of(&mut self, moment: Moment, within: &Within) -> Result<AsOf> {
        let value = self.constant_within(moment.value, within).await?;
        if moment.is_version {
            return match value.is_null() {
                true => Err(Error::invalid("VERSION AS OF: it is NULL").into()),
                false => Ok(AsOf::Version(value.to_string())),
            };
        }
        let millis = if value.data_type().is_numeric() {
            // As in Spark, a number counts seconds.
            let seconds = value.cast_to(&DataType::Float64)?;
            let millis = seconds.mul(ScalarValue::from(1000.0))?.cast_to(&DataType::Int64)?;
            i64::try_from(millis).map_err(|_| Error::invalid("it is NULL"))
        } else {
            self.millis(&value)
        };
        Ok(AsOf::Timestamp(millis.context(|| "TIMESTAMP AS OF")?))
    }

    async fn constant_within(&mut self, value: Expr, within: &Within) -> Result<ScalarValue> {
        // DataFusion's own timestamps end in the year 2262, so their text is kept.
        if let Expr::Value(literal)
        | Expr::TypedString(TypedString {
            data_type: ast::DataType::Timestamp(..),
            value: literal,
            ..
        }) = &value
            && let Value::SingleQuotedString(text) = &literal.value
        {
            return Ok(text.as_str().into());
        }
        let plan = self.query_within(tree::select(vec![value], Vec::new(), None)?, within).await?;
        if reads_table(&plan)? {
            self.run.preview().await?;
        }
        let plan = self.state.create_physical_plan(&plan).await?;
        let mut batches = collect(plan, self.state.task_ctx()).await?;
        batches.retain(|batch| batch.num_rows() > 0);
        match batches.as_slice() {
            [only] if only.num_rows() == 1 => ScalarValue::try_from_array(only.column(1), 0),
            _ => Err(Error::invalid("expected one value").into()),
        }
    }
}

fn reads_table(plan: &LogicalPlan) -> Result<bool> {
    let walk = plan.apply_with_subqueries(|node| match node {
        LogicalPlan::TableScan(_) => Ok(TreeNodeRecursion::Stop),
        _ => Ok(TreeNodeRecursion::Continue),
    });
    Ok(walk? == TreeNodeRecursion::Stop)
}
