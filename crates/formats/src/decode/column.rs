//! Gathering decoded values into Arrow arrays of any table type.

use std::borrow::Cow;
use std::mem::take;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float32Array, Float64Array, Int8Array,
    Int16Array, Int32Array, Int64Array, NullArray, NullBufferBuilder, StringArray,
};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use lakeway_core::types::children;
use lakeway_core::{Error, Result};

use crate::convert::nest;

/// A value that is not nested. Booleans, dates and times are integers.
#[derive(Debug, PartialEq)]
pub(super) enum Scalar<'a> {
    Integer(i64),
    Float(f64),
    Decimal(i128),
    Bytes(Cow<'a, [u8]>),
}

/// The values of one column so far. Only the vectors that its type needs are used.
pub(super) struct Column {
    pub(super) data_type: DataType,
    pub(super) children: Vec<Column>,
    valid: NullBufferBuilder,
    integers: Vec<i64>,
    floats: Vec<f64>,
    decimals: Vec<i128>,
    bytes: Vec<u8>,
    /// Where each string, list or map ends.
    ends: Vec<usize>,
}

impl Column {
    pub(super) fn new(data_type: &DataType) -> Self {
        Self {
            data_type: data_type.clone(),
            children: children(data_type).iter().map(|f| Self::new(f.data_type())).collect(),
            valid: NullBufferBuilder::new(0),
            integers: Vec::new(),
            floats: Vec::new(),
            decimals: Vec::new(),
            bytes: Vec::new(),
            ends: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn push(&mut self, value: Option<Scalar<'_>>) {
        match value {
            None => return self.push_null(),
            Some(Scalar::Integer(value)) => self.integers.push(value),
            Some(Scalar::Float(value)) => self.floats.push(value),
            Some(Scalar::Decimal(value)) => self.decimals.push(value),
            Some(Scalar::Bytes(value)) => {
                self.bytes.extend_from_slice(&value);
                self.ends.push(self.bytes.len());
            }
        }
        self.valid.append_non_null();
    }

    pub(super) fn push_null(&mut self) {
        match &self.data_type {
            DataType::Float32 | DataType::Float64 => self.floats.push(0.0),
            DataType::Decimal128(..) => self.decimals.push(0),
            DataType::Struct(_) => self.children.iter_mut().for_each(Self::push_null),
            other if other.is_nested() || other.is_string() || other.is_binary() => {
                self.ends.push(self.ends.last().copied().unwrap_or_default());
            }
            _ => self.integers.push(0),
        }
        self.valid.append_null();
    }

    /// Adds the struct, list or map whose parts were just pushed to `children`.
    pub(super) fn push_nested(&mut self) {
        if !matches!(self.data_type, DataType::Struct(_)) {
            self.ends.push(self.children[0].valid.len());
        }
        self.valid.append_non_null();
    }

    /// Takes the values out.
    pub(super) fn finish(&mut self) -> Result<ArrayRef> {
        let (length, nulls, to) = (self.valid.len(), self.valid.finish(), &self.data_type);
        let ends = take(&mut self.ends);
        match to {
            DataType::Float32 | DataType::Float64 => Ok(floats(take(&mut self.floats), nulls, to)),
            DataType::Decimal128(..) => Ok(decimals(take(&mut self.decimals), nulls, to)),
            _ if to.is_string() || to.is_binary() => {
                strings(offsets(&ends)?, take(&mut self.bytes), nulls, to)
            }
            _ if to.is_nested() => {
                let parts = self.children.iter_mut().map(Self::finish).collect::<Result<_>>()?;
                nest(to, parts, offsets(&ends)?, nulls, length)
            }
            _ => integers(take(&mut self.integers), nulls, to),
        }
    }
}

/// Arrow's offsets, from where each value ends.
pub(super) fn offsets(ends: &[usize]) -> Result<OffsetBuffer<i32>> {
    if ends.last().is_some_and(|&end| end > i32::MAX as usize) {
        return Err(Error::corrupt("one batch of a column is over 2 GiB, or the file is damaged"));
    }
    Ok(OffsetBuffer::new(std::iter::once(0).chain(ends.iter().map(|&end| end as i32)).collect()))
}

pub(super) fn integers(
    values: Vec<i64>,
    nulls: Option<NullBuffer>,
    to: &DataType,
) -> Result<ArrayRef> {
    let each = values.iter();
    let plain: ArrayRef = match to {
        DataType::Null => Arc::new(NullArray::new(values.len())),
        DataType::Boolean => {
            let bits = BooleanBuffer::collect_bool(values.len(), |at| values[at] != 0);
            Arc::new(BooleanArray::new(bits, nulls))
        }
        DataType::Int8 => Arc::new(Int8Array::new(each.map(|&v| v as i8).collect(), nulls)),
        DataType::Int16 => Arc::new(Int16Array::new(each.map(|&v| v as i16).collect(), nulls)),
        DataType::Int32 | DataType::Date32 => {
            Arc::new(Int32Array::new(each.map(|&v| v as i32).collect(), nulls))
        }
        _ => Arc::new(Int64Array::new(values.into(), nulls)),
    };
    Ok(cast(&plain, to)?)
}

fn floats(values: Vec<f64>, nulls: Option<NullBuffer>, to: &DataType) -> ArrayRef {
    match to {
        DataType::Float32 => {
            Arc::new(Float32Array::new(values.iter().map(|&v| v as f32).collect(), nulls))
        }
        _ => Arc::new(Float64Array::new(values.into(), nulls)),
    }
}

pub(super) fn decimals(values: Vec<i128>, nulls: Option<NullBuffer>, to: &DataType) -> ArrayRef {
    Arc::new(Decimal128Array::new(values.into(), nulls).with_data_type(to.clone()))
}

/// Strings or bytes. What is not UTF-8 in a string becomes U+FFFD, as in Java.
pub(super) fn strings(
    bounds: OffsetBuffer<i32>,
    bytes: Vec<u8>,
    nulls: Option<NullBuffer>,
    to: &DataType,
) -> Result<ArrayRef> {
    let binary = BinaryArray::try_new(bounds, bytes.into(), nulls)?;
    if to.is_binary() {
        return Ok(cast(&binary, to)?);
    }
    let text = StringArray::try_from_binary(binary.clone())
        .unwrap_or_else(|_| binary.iter().map(|v| v.map(String::from_utf8_lossy)).collect());
    Ok(cast(&text, to)?)
}
