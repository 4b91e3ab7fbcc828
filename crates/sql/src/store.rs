//! Spark's store assignment: how a value is fitted to the column that it is written to.
//!
//! Beyond Spark's rules, text is parsed into any type, since that is how DataFusion's SQL writes
//! dates. A value that does not fit is an error, never NULL.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StringArray, StructArray, new_empty_array,
    new_null_array,
};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, Fields, Float32Type, Float64Type};
use datafusion::arrow::util::display::FormatOptions;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use datafusion::sql::sqlparser::ast;
use lakeway_core::types::{children, type_name};
use lakeway_core::{Error, Result, ResultExt, portable};
use serde::{Deserialize, Serialize};

/// A double holds every decimal of this many digits.
const EXACT_DIGITS: u8 = 15;

/// The rules for one statement.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Store {
    /// The session's time zone.
    pub(crate) zone: Arc<str>,
    /// Whether the fields of structs are matched by name, or else by position.
    pub(crate) by_name: bool,
}

impl Store {
    /// `value`, whose types are already coerced, as a value of `column`.
    pub(crate) fn expr(&self, value: Expr, schema: &DFSchema, column: &Field) -> Result<Expr> {
        if value.get_type(schema)? == *column.data_type() {
            return Ok(value);
        }
        Ok(self.function("store", column).call(vec![value]))
    }

    pub(crate) fn function(&self, name: &str, column: &Field) -> ScalarUDF {
        StoreCall { name: name.to_owned(), store: self.clone(), column: column.clone() }.into()
    }

    pub(crate) fn scalar(&self, value: &ScalarValue, to: &DataType) -> Result<ScalarValue> {
        Ok(ScalarValue::try_from_array(&self.convert(&value.to_array()?, to)?, 0)?)
    }

    fn convert(&self, values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        use DataType::*;
        match (values.data_type(), to) {
            (from, _) if from == to => Ok(Arc::clone(values)),
            (Null, _) => Ok(new_null_array(to, values.len())),
            (Dictionary(_, plain), _) => self.convert(&cast(values, plain)?, to),
            (_, Dictionary(_, plain)) => cast(&self.convert(values, plain)?, to),
            (Struct(_), Struct(fields)) => {
                Ok(Arc::new(self.fields(values.as_struct(), fields, self.by_name)?))
            }
            (Map(..), Map(entry, sorted)) => {
                let map = values.as_map();
                let fields = children(to).iter().cloned().collect();
                let entries = self.fields(map.entries(), &fields, false)?;
                let (offsets, nulls) = (map.offsets().clone(), map.nulls().cloned());
                Ok(Arc::new(MapArray::try_new(
                    Arc::clone(entry),
                    offsets,
                    entries,
                    nulls,
                    *sorted,
                )?))
            }
            (
                List(from) | LargeList(from) | ListView(from) | FixedSizeList(from, _),
                List(element) | LargeList(element) | FixedSizeList(element, _),
            ) => {
                let lists = cast(values, &List(Arc::clone(from)))?;
                let lists = lists.as_list::<i32>();
                let items = self.convert(lists.values(), element.data_type())?;
                let (offsets, nulls) = (lists.offsets().clone(), lists.nulls().cloned());
                cast(&ListArray::try_new(Arc::clone(element), offsets, items, nulls)?, to)
            }
            (from, _) if is_assignable(from, to) => self.primitive(values, to),
            (from, _) => {
                let name = |of: &DataType| type_name(of).unwrap_or_else(|_| of.to_string());
                Err(Error::invalid(format!("{} cannot be stored as {}", name(from), name(to))))
            }
        }
    }

    fn fields(&self, values: &StructArray, to: &Fields, by_name: bool) -> Result<StructArray> {
        let (from, columns) = values.flatten();
        if from.len() != to.len() {
            let (given, wanted) = (from.len(), to.len());
            return Err(Error::invalid(format!("the struct has {given} fields, not {wanted}")));
        }
        let columns = to.iter().enumerate().map(|(position, field)| {
            let source = if by_name { find_field(&from, field.name()) } else { Some(position) };
            let source = source.ok_or_else(|| Error::invalid("the struct lacks it"));
            let converted = source.and_then(|at| self.convert(&columns[at], field.data_type()));
            converted.context(|| format!("field `{}`", field.name()))
        });
        let columns = columns.collect::<Result<_>>()?;
        Ok(StructArray::try_new(to.clone(), columns, values.nulls().cloned())?)
    }

    fn primitive(&self, values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        use DataType::*;
        let zoned = |unit| Timestamp(unit, Some(Arc::clone(&self.zone)));
        match (values.data_type(), to) {
            (_, Timestamp(unit, Some(_))) => cast(&cast(values, &zoned(*unit))?, to),
            (Timestamp(unit, zone), _) if to.is_string() || zone.is_some() => {
                let local = match zone {
                    Some(_) => cast(values, &zoned(*unit))?,
                    None => Arc::clone(values),
                };
                // Arrow drops a zone without moving the clock; text keeps the local time.
                let trim = |text: &str| match text.contains('.') {
                    true => text.trim_end_matches('0').to_owned(),
                    false => text.to_owned(),
                };
                if *to == Date32 { cast(&local, to) } else { through_text(&local, trim, to) }
            }
            // Spark rounds the digits that a float prints, so 1.005 becomes 1.01.
            (Float32 | Float64, Decimal128(_, scale)) => {
                let cut = |mut text: String| {
                    let kept = usize::from(scale.unsigned_abs()) + 2;
                    text.truncate(text.find('.').map_or(text.len(), |point| point + kept));
                    text
                };
                cast(&print_floats(values, |plain, _| cut(plain)), to)
            }
            (Float32 | Float64, _) if to.is_string() => cast(&print_floats(values, as_java), to),
            (Decimal128(precision, _), Float32 | Float64) if *precision > EXACT_DIGITS => {
                cast(&cast(values, &Utf8)?, to)
            }
            _ => cast(values, to),
        }
    }
}

/// The position of the field called `name`; in another case, if none is in this one.
pub(crate) fn find_field(fields: &Fields, name: &str) -> Option<usize> {
    let alike =
        || fields.iter().position(|field| field.name().to_lowercase() == name.to_lowercase());
    fields.find(name).map(|(at, _)| at).or_else(alike)
}

/// Turns a long number that is bound for a decimal into text: DataFusion would read it as a double.
pub(crate) fn keep_digits(value: &mut ast::Expr, to: &DataType) {
    let (sign, literal) = match &*value {
        ast::Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr } => ("-", &**expr),
        other => ("", other),
    };
    if to.is_decimal()
        && let ast::Expr::Value(literal) = literal
        && let ast::Value::Number(digits, _) = &literal.value
        && digits.len() > EXACT_DIGITS.into()
        && digits.chars().all(|c| c.is_ascii_digit() || c == '.')
    {
        *value = ast::Expr::value(ast::Value::SingleQuotedString(format!("{sign}{digits}")));
    }
}

fn is_assignable(from: &DataType, to: &DataType) -> bool {
    let family = |of: &DataType| {
        [of.is_numeric(), of.is_temporal(), *of == DataType::Boolean, of.is_binary()]
    };
    !from.is_nested()
        && !to.is_nested()
        && (from.is_string() || to.is_string() || family(from) == family(to))
}

fn cast(values: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let time = Some("%Y-%m-%d %H:%M:%S%.f");
    let format_options =
        FormatOptions::new().with_timestamp_format(time).with_timestamp_tz_format(time);
    Ok(cast_with_options(values, to, &CastOptions { safe: false, format_options })?)
}

fn through_text(values: &ArrayRef, edit: fn(&str) -> String, to: &DataType) -> Result<ArrayRef> {
    let text = cast(values, &DataType::Utf8)?;
    cast(&text.as_string::<i32>().iter().map(|text| text.map(edit)).collect::<StringArray>(), to)
}

/// `choose` gets each value's shortest digits, without an exponent and with one.
fn print_floats(values: &ArrayRef, choose: impl Fn(String, String) -> String) -> StringArray {
    match values.as_primitive_opt::<Float32Type>() {
        Some(floats) => {
            floats.iter().map(|x| x.map(|x| choose(x.to_string(), format!("{x:E}")))).collect()
        }
        None => {
            let doubles = values.as_primitive::<Float64Type>().iter();
            doubles.map(|x| x.map(|x| choose(x.to_string(), format!("{x:E}")))).collect()
        }
    }
}

fn as_java(plain: String, scientific: String) -> String {
    let pointed =
        |digits: &str| format!("{digits}{}", if digits.contains('.') { "" } else { ".0" });
    match scientific.split_once('E') {
        None => plain.replace("inf", "Infinity"),
        Some((_, power)) if power.parse().is_ok_and(|power| (-3..7).contains(&power)) => {
            pointed(&plain)
        }
        Some((digits, power)) => format!("{}E{power}", pointed(digits)),
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct StoreCall {
    name: String,
    store: Store,
    #[serde(with = "portable")]
    column: Field,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct StoreFunction(StoreCall, Signature);

impl From<StoreCall> for ScalarUDF {
    fn from(call: StoreCall) -> Self {
        Self::from(StoreFunction(call, Signature::any(1, Volatility::Immutable)))
    }
}

impl StoreCall {
    pub(crate) fn of(function: &ScalarUDF) -> Option<Self> {
        function.inner().downcast_ref::<StoreFunction>().map(|function| function.0.clone())
    }

    fn convert(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let converted = self.store.convert(values, self.column.data_type());
        converted.context(|| format!("column `{}`", self.column.name()))
    }
}

impl ScalarUDFImpl for StoreFunction {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    /// Converting no rows finds a wrong type while planning.
    fn return_type(&self, arguments: &[DataType]) -> DataFusionResult<DataType> {
        for from in arguments {
            self.0.convert(&new_empty_array(from))?;
        }
        Ok(self.0.column.data_type().clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        Ok(self.0.convert(&call.args[0].to_array(call.number_rows)?)?.into())
    }
}
