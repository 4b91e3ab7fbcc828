//! The computations in which Spark differs from Arrow and DataFusion.

pub(crate) mod arithmetic;
pub(crate) mod cast;
pub(crate) mod collection;
pub(crate) mod display;
pub(crate) mod hash;
pub(crate) mod json;
pub(crate) mod json_columns;
pub(crate) mod parse;
pub(crate) mod pattern;
pub(crate) mod regex;
mod rows;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod url;

use std::hash::{Hash, Hasher};
use std::str::FromStr;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use lakeway_core::{Error, Result};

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
    /// A call of `run`. One `name` always goes with the same `run`.
    pub(crate) fn kernel(
        &self,
        name: &str,
        run: Run,
        args: Vec<Value>,
        returns: DataType,
    ) -> Value {
        let kernel = Kernel {
            name: format!("spark_{name}"),
            run,
            returns: returns.clone(),
            rules: self.clone(),
            signature: Signature::variadic_any(Volatility::Immutable),
        };
        let args = args.into_iter().map(|arg| arg.expr).collect();
        Value::new(ScalarUDF::from(kernel).call(args), returns)
    }
}

/// Whether `expr` is a kernel that some values make fail.
pub(crate) fn can_fail(expr: &Expr) -> bool {
    let Expr::ScalarFunction(call) = expr else { return false };
    call.func.inner().downcast_ref::<Kernel>().is_some_and(|kernel| kernel.rules.mode == Mode::Ansi)
}

#[derive(Debug)]
struct Kernel {
    name: String,
    run: Run,
    returns: DataType,
    rules: Rules,
    signature: Signature,
}

impl Kernel {
    fn identity(&self) -> (&str, &DataType, &Rules) {
        (&self.name, &self.returns, &self.rules)
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let args = call.args.into_iter().map(|arg| arg.into_array(call.number_rows));
        let input = Input {
            args: args.collect::<DataFusionResult<_>>()?,
            returns: self.returns.clone(),
            mode: self.rules.mode,
            zone: Tz::from_str(&self.rules.zone)?,
        };
        Ok(ColumnarValue::Array((self.run)(&input)?))
    }
}
