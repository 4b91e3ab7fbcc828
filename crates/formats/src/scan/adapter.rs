//! Rewrites expressions on a table's columns into expressions on one file's.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::Result as DataFusionResult;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column, lit};
use datafusion::physical_expr_adapter::{PhysicalExprAdapter, PhysicalExprAdapterFactory};
use lakeway_core::{Error, Result, ResultExt};

use super::footer::Footer;
use super::{ScanFile, calendar};
use crate::calendar::Julian;
use crate::convert::{Conversion, FieldMatch, field_id, retyped};

type Expr = Arc<dyn PhysicalExpr>;

#[derive(Debug, Clone)]
pub(super) struct FileAdapter(Arc<Fitted>);

#[derive(Debug)]
struct Fitted {
    table: SchemaRef,
    /// The types in which the file's columns are decoded.
    file: SchemaRef,
    /// For each column of the table. One that cannot be read fails only the queries that use it.
    columns: Vec<Result<Expr>>,
}

impl FileAdapter {
    pub(super) fn new(
        table: &SchemaRef,
        matches: &[FieldMatch],
        file: &ScanFile,
        footer: Arc<Footer>,
    ) -> Result<Self> {
        let stored = footer.schema.fields();
        check_matchable(stored, matches)?;
        let mut decoded = stored.to_vec();
        let mut fit = |position: usize, target: &Field, matcher: &FieldMatch| -> Result<Expr> {
            if let Some((_, value)) = file.constants.iter().find(|(at, _)| *at == position) {
                return Ok(lit(value.cast_to(target.data_type())?));
            }
            let Some(index) = matcher.find(stored)? else {
                return Ok(lit(matcher.absent_value(target)?));
            };
            let (source, to) = (&stored[index], target.data_type());
            let mut conversion = Conversion::reading(source.data_type(), to, matcher)?;
            let is_direct =
                conversion == Conversion::Cast && decodes_straight_to(source.data_type(), to);
            if conversion == Conversion::Same || is_direct {
                decoded[index] = retyped(source, to.clone());
                conversion = Conversion::Same;
            }
            let column = Arc::new(Column::new(source.name(), index));
            let julian = julian_values(&footer, matcher, index)?;
            Ok(convert(column, conversion, to, julian))
        };
        let columns = (table.fields().iter().zip(matches).enumerate())
            .map(|(position, (target, matcher))| {
                fit(position, target, matcher).context(|| format!("column `{}`", target.name()))
            })
            .collect();
        // DataFusion skips the adapter when the two schemas are equal; the mark rules that out.
        let mark = [("lakeway.file".to_owned(), String::new())];
        let file = Arc::new(Schema::new_with_metadata(decoded, mark));
        Ok(Self(Arc::new(Fitted { table: Arc::clone(table), file, columns })))
    }

    pub(super) fn file_schema(&self) -> SchemaRef {
        Arc::clone(&self.0.file)
    }
}

pub(super) fn check_matchable(stored: &[FieldRef], matches: &[FieldMatch]) -> Result<()> {
    let has_ids = stored.iter().any(|field| field_id(field).is_some());
    if !has_ids && !matches.is_empty() && matches.iter().all(|matcher| matcher.names.is_empty()) {
        return Err(Error::unsupported(
            "the file has no field ids, and the table has no name mapping",
        ));
    }
    Ok(())
}

/// Iceberg, whose fields have ids, has only ever used the Gregorian calendar.
fn julian_values(footer: &Footer, matcher: &FieldMatch, index: usize) -> Result<Julian> {
    let written_by_iceberg = matcher.id.is_some() && field_id(footer.schema.field(index)).is_some();
    if written_by_iceberg { Ok(Julian::default()) } else { calendar::julian_values(footer, index) }
}

fn decodes_straight_to(from: &DataType, to: &DataType) -> bool {
    use DataType::{Binary, BinaryView, Timestamp, Utf8, Utf8View};
    match (from, to) {
        (Utf8, Utf8View) | (Binary, BinaryView) => true,
        (Timestamp(from_unit, _), Timestamp(to_unit, _)) => from_unit == to_unit,
        _ => false,
    }
}

/// A plain column or cast where possible, since DataFusion can prune through those.
fn convert(input: Expr, conversion: Conversion, to: &DataType, julian: Julian) -> Expr {
    match (&conversion, julian != Julian::default()) {
        (Conversion::Same, false) => input,
        (Conversion::Cast, false) => Arc::new(CastExpr::new(input, to.clone(), None)),
        _ => Arc::new(ConvertExpr { input, step: Step { conversion, to: to.clone(), julian } }),
    }
}

impl PhysicalExprAdapterFactory for FileAdapter {
    fn create(&self, _: SchemaRef, _: SchemaRef) -> DataFusionResult<Arc<dyn PhysicalExprAdapter>> {
        Ok(Arc::new(self.clone()))
    }
}

impl PhysicalExprAdapter for FileAdapter {
    fn rewrite(&self, expr: Expr) -> DataFusionResult<Expr> {
        let Fitted { table, file, columns } = &*self.0;
        expr.transform_up(|expr| {
            let Some(column) = expr.downcast_ref::<Column>() else {
                return Ok(Transformed::no(expr));
            };
            Ok(Transformed::yes(match table.index_of(column.name()).map(|at| &columns[at]) {
                Ok(Ok(fitted)) => Arc::clone(fitted),
                Ok(Err(error)) => return Err(Error::new(error.kind(), error).into()),
                // The row number, which the reader puts after the file's columns.
                Err(_) => Arc::new(Column::new(column.name(), file.fields().len())),
            }))
        })
        .data()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Step {
    conversion: Conversion,
    to: DataType,
    julian: Julian,
}

#[derive(Debug, Eq)]
struct ConvertExpr {
    input: Expr,
    step: Step,
}

// Derives cannot see through `Arc<dyn PhysicalExpr>`.
impl PartialEq for ConvertExpr {
    fn eq(&self, other: &Self) -> bool {
        self.input.eq(&other.input) && self.step == other.step
    }
}

impl std::hash::Hash for ConvertExpr {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (&self.input, &self.step).hash(state);
    }
}

impl fmt::Display for ConvertExpr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "convert({})", self.input)
    }
}

impl PhysicalExpr for ConvertExpr {
    fn return_field(&self, schema: &Schema) -> DataFusionResult<FieldRef> {
        Ok(retyped(&*self.input.return_field(schema)?, self.step.to.clone()))
    }

    fn evaluate(&self, batch: &RecordBatch) -> DataFusionResult<ColumnarValue> {
        let values = self.input.evaluate(batch)?.into_array(batch.num_rows())?;
        let values = self.step.conversion.apply(&values, &self.step.to)?;
        Ok(ColumnarValue::Array(self.step.julian.convert(&values)?))
    }

    fn children(&self) -> Vec<&Expr> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Expr>) -> DataFusionResult<Expr> {
        Ok(Arc::new(Self { input: children.remove(0), step: self.step.clone() }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
