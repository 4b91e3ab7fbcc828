//! Spark's rules for types and operators.

mod arithmetic;
pub(crate) mod cast;
mod logic;
pub(crate) mod types;

use std::str::FromStr;
use std::sync::Arc;

use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::logical_expr::{Case, Expr, Operator, binary_expr};
use lakeway_core::types::UTC;
use lakeway_core::{Error, Result};
use serde::{Deserialize, Serialize};

use self::types::{is_fractional, is_text, mismatch};
use crate::Flavor;
use crate::value::Value;

/// What becomes of overflow, division by zero and malformed text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Mode {
    /// Integers wrap, and the rest is NULL.
    Legacy,
    /// An error.
    Ansi,
    /// NULL, wherever ANSI mode has an error.
    Try,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Rules {
    pub(crate) mode: Mode,
    pub(crate) zone: Arc<str>,
}

impl Rules {
    pub(crate) fn new(flavor: &Flavor, session_zone: Option<&str>) -> Result<Self> {
        let zone = match flavor.time_zone.as_deref().or(session_zone) {
            None | Some("UTC" | "Etc/UTC" | "GMT" | "Z") => UTC,
            Some(zone) => zone.strip_prefix("GMT").or(zone.strip_prefix("UTC")).unwrap_or(zone),
        };
        Tz::from_str(zone)
            .map_err(|_| Error::unsupported(format!("unknown time zone `{zone}`")))?;
        Ok(Self { mode: if flavor.ansi { Mode::Ansi } else { Mode::Legacy }, zone: zone.into() })
    }

    pub(crate) fn with_mode(&self, mode: Mode) -> Self {
        Self { mode, zone: Arc::clone(&self.zone) }
    }

    pub(crate) fn is_legacy(&self) -> bool {
        self.mode == Mode::Legacy
    }

    /// The type of `TIMESTAMP`.
    pub(crate) fn instant(&self) -> DataType {
        DataType::Timestamp(TimeUnit::Microsecond, Some(Arc::clone(&self.zone)))
    }

    /// Brings `values` to their common type.
    pub(crate) fn unify(&self, what: &str, values: Vec<Value>) -> Result<Vec<Value>> {
        let common = self.common_type(what, values.iter().map(|value| &value.data_type))?;
        values.into_iter().map(|value| self.cast(value, &common)).collect()
    }

    pub(crate) fn condition(&self, value: Value) -> Result<Expr> {
        match &value.data_type {
            DataType::Boolean | DataType::Null => Ok(self.cast(value, &DataType::Boolean)?.expr),
            text if is_text(text) && !self.is_legacy() => {
                Ok(self.cast(value, &DataType::Boolean)?.expr)
            }
            other => Err(mismatch("a condition", [other])),
        }
    }

    pub(crate) fn case(
        &self,
        branches: Vec<(Value, Value)>,
        otherwise: Option<Value>,
    ) -> Result<Value> {
        let (conditions, mut results): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
        results.extend(otherwise);
        let results = self.unify("CASE", results)?;
        let data_type = results.first().map_or(DataType::Null, |first| first.data_type.clone());
        let mut results = results.into_iter().map(|result| Box::new(result.expr));
        let branches = conditions.into_iter().zip(&mut results);
        let branches = branches.map(|(when, then)| Ok((Box::new(self.condition(when)?), then)));
        let branches = branches.collect::<Result<_>>()?;
        Ok(Value::new(Expr::Case(Case::new(None, branches, results.next())), data_type))
    }

    pub(crate) fn compare(&self, left: Value, op: Operator, right: Value) -> Result<Value> {
        let (left, right) = self.comparable(left, right)?;
        Ok(Value::boolean(binary_expr(left.expr, op, right.expr)))
    }

    /// Both sides of a comparison, in one type.
    pub(crate) fn comparable(&self, left: Value, right: Value) -> Result<(Value, Value)> {
        let (left, right) = self.narrow_literals(left, right)?;
        let common = match (&left.data_type, &right.data_type) {
            (text, other) | (other, text)
                if self.is_legacy()
                    && is_text(text)
                    && !is_text(other)
                    && !other.is_null()
                    && !other.is_nested() =>
            {
                if other.is_decimal() {
                    DataType::Float64
                } else {
                    other.clone()
                }
            }
            // The literal gives way, so that the column reaches the scan as it is.
            (a, b) if is_text(a) && is_text(b) && right.as_literal().is_some() => a.clone(),
            (DataType::Boolean, number) | (number, DataType::Boolean)
                if self.is_legacy() && number.is_numeric() && !is_fractional(number) =>
            {
                number.clone()
            }
            (DataType::Map(..), _) => return Err(mismatch("a comparison", [&left.data_type])),
            (a, b) => self.common_type("a comparison", [a, b])?,
        };
        Ok((self.cast(left, &common)?, self.cast(right, &common)?))
    }

    /// Beside a decimal, an integer literal is a decimal of just its own digits.
    fn narrow_literals(&self, left: Value, right: Value) -> Result<(Value, Value)> {
        let has_decimal = left.data_type.is_decimal() || right.data_type.is_decimal();
        let narrow = |value: Value| match value.as_integer().filter(|_| has_decimal) {
            Some(integer) if value.data_type != DataType::Int8 => {
                let digits = integer.unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
                self.cast(value, &DataType::Decimal128(digits as u8, 0))
            }
            _ => Ok(value),
        };
        Ok((narrow(left)?, narrow(right)?))
    }
}
