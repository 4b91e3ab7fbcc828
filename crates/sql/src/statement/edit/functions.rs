//! The functions that an edit's query calls.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StructArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use lakeway_core::Error;
use serde::{Deserialize, Serialize};

/// `parent` with `value` at `path`. As in Spark, a NULL struct on the way becomes one of NULLs.
pub(super) fn with_field(parent: Expr, path: Vec<usize>, value: Expr) -> Expr {
    call(EditFunction::WithField(path), parent, value)
}

/// `value`, or an error where `repeated` is true.
pub(super) fn matched_once(value: Expr, repeated: Expr) -> Expr {
    call(EditFunction::MatchedOnce, value, repeated)
}

fn call(kind: EditFunction, first: Expr, second: Expr) -> Expr {
    ScalarUDF::from(kind).call(vec![first, second])
}

impl EditFunction {
    pub(crate) fn of(function: &ScalarUDF) -> Option<Self> {
        function.inner().downcast_ref::<Function>().map(|function| function.kind.clone())
    }
}

impl From<EditFunction> for ScalarUDF {
    fn from(kind: EditFunction) -> Self {
        Self::from(Function { kind, signature: Signature::any(2, Volatility::Immutable) })
    }
}

/// Takes two arguments, and has the type of the first.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Function {
    kind: EditFunction,
    signature: Signature,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum EditFunction {
    WithField(Vec<usize>),
    MatchedOnce,
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        match self.kind {
            EditFunction::WithField(_) => "with_field",
            EditFunction::MatchedOnce => "matched_once",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let first = call.args[0].to_array(call.number_rows)?;
        let second = call.args[1].to_array(call.number_rows)?;
        match &self.kind {
            EditFunction::WithField(path) => Ok(replace(&first, path, second)?.into()),
            EditFunction::MatchedOnce if second.as_boolean().true_count() == 0 => Ok(first.into()),
            EditFunction::MatchedOnce => Err(Error::invalid(
                "MERGE matched one row of the target with more than one row of the source",
            )
            .into()),
        }
    }
}

fn replace(parent: &ArrayRef, path: &[usize], value: ArrayRef) -> Result<ArrayRef> {
    let Some((&at, rest)) = path.split_first() else { return Ok(value) };
    let parent = parent.as_struct();
    let (_, mut columns) = parent.flatten();
    columns[at] = replace(&columns[at], rest, value)?;
    Ok(Arc::new(StructArray::try_new(parent.fields().clone(), columns, None)?))
}
