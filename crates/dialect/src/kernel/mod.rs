//! The computations in which Spark differs from Arrow and DataFusion.

pub(crate) mod arithmetic;
pub(crate) mod cast;
pub(crate) mod collection;
pub(crate) mod display;
pub(crate) mod hash;
pub(crate) mod json;
pub(crate) mod json_columns;
mod op;
pub(crate) mod parse;
pub(crate) mod pattern;
pub(crate) mod regex;
mod rows;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod url;

use std::str::FromStr;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use lakeway_core::{Error, Result, portable};
use serde::{Deserialize, Serialize};

pub(crate) use self::op::Op;
pub(crate) use self::rows::Row;
use crate::rules::{Mode, Rules};
use crate::value::Value;

pub(crate) type Run = fn(&Input) -> Result<ArrayRef>;

/// One batch of a kernel's arguments.
pub(crate) struct Input {
    pub(crate) args: Vec<ArrayRef>,
    pub(crate) returns: DataType,
    pub(crate) mode: Mode,
    pub(crate) zone: Tz,
}

impl Input {
    /// `result`; or, where there is none, ANSI mode's error and otherwise NULL.
    pub(crate) fn or_fail<T>(
        &self,
        result: Option<T>,
        why: impl FnOnce() -> String,
    ) -> Result<Option<T>> {
        match result {
            None if self.mode == Mode::Ansi => Err(Error::invalid(why())),
            _ => Ok(result),
        }
    }

    pub(crate) fn with(&self, args: Vec<ArrayRef>, returns: &DataType) -> Self {
        Self { args, returns: returns.clone(), mode: self.mode, zone: self.zone }
    }
}

impl Rules {
    pub(crate) fn kernel(&self, op: Op, args: Vec<Value>, returns: DataType) -> Value {
        let call = KernelCall { op, returns: returns.clone(), rules: self.clone() };
        let args = args.into_iter().map(|arg| arg.expr).collect();
        Value::new(ScalarUDF::from(call).call(args), returns)
    }
}

/// Whether `expr` is a kernel that some values make fail.
pub(crate) fn can_fail(expr: &Expr) -> bool {
    let Expr::ScalarFunction(call) = expr else { return false };
    KernelCall::of(&call.func).is_some_and(|call| call.rules.mode == Mode::Ansi)
}

/// One of the functions that give a query Spark's meaning, as data.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelCall {
    op: Op,
    #[serde(with = "portable")]
    returns: DataType,
    rules: Rules,
}

impl KernelCall {
    /// `None` if `function` is not one of those.
    pub fn of(function: &ScalarUDF) -> Option<Self> {
        function.inner().downcast_ref::<Kernel>().map(|kernel| kernel.call.clone())
    }
}

impl From<KernelCall> for ScalarUDF {
    fn from(call: KernelCall) -> Self {
        let name = format!("spark_{}", call.op.definition().0);
        Self::from(Kernel { name, call, signature: Signature::variadic_any(Volatility::Immutable) })
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Kernel {
    name: String,
    call: KernelCall,
    signature: Signature,
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.call.returns.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let KernelCall { op, returns, rules } = &self.call;
        let args = call.args.into_iter().map(|arg| arg.into_array(call.number_rows));
        let input = Input {
            args: args.collect::<DataFusionResult<_>>()?,
            returns: returns.clone(),
            mode: rules.mode,
            zone: Tz::from_str(&rules.zone)?,
        };
        Ok(ColumnarValue::Array(op.definition().1(&input)?))
    }
}
