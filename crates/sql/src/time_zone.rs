//! Makes the session's time zone hold for the instants in lake tables.
//!
//! DataFusion reads a literal, and takes a date or an hour, in the zone on the column's type, and
//! tables put UTC there. So a statement sees its tables with the session's zone on their instants.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::catalog::TableProvider;
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast};
use lakeway_core::types::UTC;

/// `table` with `zone` on its instants: the same table, if that changes nothing.
pub(crate) fn in_zone(
    name: &str,
    table: &Arc<dyn TableProvider>,
    zone: Option<&str>,
) -> Result<Arc<dyn TableProvider>> {
    let schema = table.schema();
    let zoned = zone.filter(|zone| ![UTC, "UTC", "Etc/UTC"].contains(zone)).map(|zone| {
        Schema::new(schema.fields().iter().map(|field| rezone(field, zone)).collect::<Vec<_>>())
    });
    let Some(zoned) = zoned.filter(|zoned| zoned.fields() != schema.fields()) else {
        return Ok(Arc::clone(table));
    };
    let name = datafusion::common::TableReference::bare(name);
    let scan = LogicalPlanBuilder::scan(name, provider_as_source(Arc::clone(table)), None)?;
    Ok(Arc::new(ViewTable::new(cast_to(scan.build()?, &zoned)?, None)))
}

fn cast_to(plan: LogicalPlan, schema: &Schema) -> Result<LogicalPlan> {
    let columns = plan.schema().iter().zip(schema.fields()).map(|((table, from), to)| {
        let column = Expr::from((table, from));
        if from.data_type() == to.data_type() {
            column
        } else {
            cast(column, to.data_type().clone()).alias(to.name())
        }
    });
    let columns: Vec<Expr> = columns.collect();
    LogicalPlanBuilder::from(plan).project(columns)?.build()
}

fn rezone(field: &FieldRef, zone: &str) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some(zone.into())),
        DataType::List(element) => DataType::List(rezone(element, zone)),
        DataType::Map(entry, sorted) => DataType::Map(rezone(entry, zone), *sorted),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| rezone(field, zone)).collect())
        }
        _ => return Arc::clone(field),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
