//! Partition transforms on Arrow arrays, forwards and backwards.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, make_array, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Int32Type, Int64Type, TimeUnit};
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array_58::ffi as ffi_58;
use chrono::NaiveDate;
use iceberg::spec::{PrimitiveType, Transform, Type};
use iceberg::transform::create_transform_function;
use lakeway_core::{Error, Result, portable};
use serde::{Deserialize, Serialize};

use crate::error::invalid;
use crate::schema::arrow_primitive;

const SECONDS_PER_HOUR: i64 = 3600;
const SECONDS_PER_DAY: i64 = 24 * SECONDS_PER_HOUR;

/// A partition field's transform, bound to the type of its source column.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct BoundTransform {
    pub(crate) transform: Transform,
    pub(crate) result: PrimitiveType,
    #[serde(with = "portable")]
    source_type: DataType,
    #[serde(with = "portable")]
    pub(crate) result_type: DataType,
}

impl BoundTransform {
    pub(crate) fn new(transform: Transform, source: &Type) -> Result<Self> {
        if matches!(transform, Transform::Bucket(0) | Transform::Truncate(0)) {
            return Err(Error::invalid(format!("`{transform}` needs a size above 0")));
        }
        let result = transform.result_type(source).map_err(invalid)?;
        let (Type::Primitive(source), Type::Primitive(result)) = (source, result) else {
            return Err(Error::invalid(format!("cannot partition by a {source}")));
        };
        let (source_type, result_type) = (arrow_primitive(source)?, arrow_primitive(&result)?);
        Ok(Self { transform, result, source_type, result_type })
    }

    /// The partition value of each of `values`.
    pub(crate) fn apply(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let values = cast(values, &self.source_type)?;
        match (self.transform, self.ticks_per_second()) {
            (Transform::Identity, _) => Ok(values),
            (Transform::Void, _) => Ok(new_null_array(&self.result_type, values.len())),
            // `iceberg` puts the last second of a day before 1970 into the next day.
            (Transform::Day, Some(per_second)) => {
                let ticks = cast(&values, &DataType::Int64)?;
                let day = |ticks: i64| ticks.div_euclid(per_second * SECONDS_PER_DAY) as i32;
                Ok(Arc::new(ticks.as_primitive::<Int64Type>().unary::<_, Date32Type>(day)))
            }
            (transform, _) => {
                let function = create_transform_function(&transform).map_err(invalid)?;
                from_arrow_58(&function.transform(to_arrow_58(&values)?).map_err(invalid)?)
            }
        }
    }

    /// A value of the source column that is no greater than any in each of these partitions.
    pub(crate) fn least_source(&self, partitions: &ArrayRef) -> Option<ArrayRef> {
        match self.transform {
            Transform::Identity | Transform::Truncate(_) => Some(Arc::clone(partitions)),
            // Iceberg's Java library before 0.11 rounded times before 1970 up.
            _ => self.period_edge(
                partitions,
                |period| if period > 0 { period } else { period - 1 },
                0,
            ),
        }
    }

    /// A value of the source column that is no less than any in each of these partitions.
    pub(crate) fn greatest_source(&self, partitions: &ArrayRef) -> Option<ArrayRef> {
        match (self.transform, &self.source_type) {
            (Transform::Identity, _) => Some(Arc::clone(partitions)),
            (Transform::Truncate(width), DataType::Int32 | DataType::Int64) => {
                let starts = cast(partitions, &DataType::Int64).ok()?;
                let last = |start: i64| start.checked_add(i64::from(width) - 1);
                let ends: Int64Array = starts.as_primitive::<Int64Type>().unary_opt(last);
                cast(&ends, &self.source_type).ok()
            }
            _ => self.period_edge(partitions, |period| period + 1, -1),
        }
    }

    /// The start of the period that `pick` gives for each partition, plus `offset` days or ticks.
    fn period_edge(
        &self,
        partitions: &ArrayRef,
        pick: fn(i64) -> i64,
        offset: i64,
    ) -> Option<ArrayRef> {
        let start_second: fn(i64) -> Option<i64> = match self.transform {
            Transform::Year => |year| month_start(year * 12),
            Transform::Month => month_start,
            Transform::Day => |day| Some(day * SECONDS_PER_DAY),
            Transform::Hour => |hour| Some(hour * SECONDS_PER_HOUR),
            _ => return None,
        };
        let periods = cast(partitions, &DataType::Int32).ok()?;
        let periods = periods.as_primitive::<Int32Type>();
        let start = |period: i32| start_second(pick(period.into()));
        let edges: ArrayRef = match self.ticks_per_second() {
            Some(ticks) => {
                let edge = |period| start(period)?.checked_mul(ticks)?.checked_add(offset);
                Arc::new(periods.unary_opt::<_, Int64Type>(edge))
            }
            None => {
                let edge = |period| (start(period)? / SECONDS_PER_DAY + offset).try_into().ok();
                Arc::new(periods.unary_opt::<_, Int32Type>(edge))
            }
        };
        cast(&edges, &self.source_type).ok()
    }

    fn ticks_per_second(&self) -> Option<i64> {
        match self.source_type {
            DataType::Timestamp(TimeUnit::Microsecond, _) => Some(1_000_000),
            DataType::Timestamp(TimeUnit::Nanosecond, _) => Some(1_000_000_000),
            _ => None,
        }
    }
}

/// In seconds since 1970, for a count of months since then.
fn month_start(months: i64) -> Option<i64> {
    let year = (1970 + months.div_euclid(12)).try_into().ok()?;
    let first_day = NaiveDate::from_ymd_opt(year, months.rem_euclid(12) as u32 + 1, 1)?;
    Some(first_day.and_hms_opt(0, 0, 0)?.and_utc().timestamp())
}

// `iceberg` is built on an older Arrow. These two pass arrays across without a copy.

#[expect(unsafe_code)]
fn to_arrow_58(values: &ArrayRef) -> Result<arrow_array_58::ArrayRef> {
    let exported = arrow::ffi::to_ffi(&values.to_data())?;
    // SAFETY: both versions' structs are those of the Arrow C data interface, and were just made
    // from a valid array.
    let data = unsafe {
        let array: ffi_58::FFI_ArrowArray = std::mem::transmute::<FFI_ArrowArray, _>(exported.0);
        let schema: ffi_58::FFI_ArrowSchema = std::mem::transmute::<FFI_ArrowSchema, _>(exported.1);
        ffi_58::from_ffi(array, &schema)
    };
    Ok(arrow_array_58::make_array(data.map_err(Error::failed)?))
}

#[expect(unsafe_code)]
fn from_arrow_58(values: &arrow_array_58::ArrayRef) -> Result<ArrayRef> {
    let exported = ffi_58::to_ffi(&values.to_data()).map_err(Error::failed)?;
    // SAFETY: as above.
    let data = unsafe {
        let array: FFI_ArrowArray = std::mem::transmute::<ffi_58::FFI_ArrowArray, _>(exported.0);
        let schema: FFI_ArrowSchema = std::mem::transmute::<ffi_58::FFI_ArrowSchema, _>(exported.1);
        arrow::ffi::from_ffi(array, &schema)
    };
    Ok(make_array(data?))
}

#[cfg(test)]
mod tests {
    use arrow::array::TimestampMicrosecondArray;
    use arrow::compute::kernels::cmp::lt_eq;

    use super::*;

    #[test]
    fn every_time_lies_within_the_range_of_its_partition() {
        let day = SECONDS_PER_DAY * 1_000_000;
        let edges = [-365, -31, -2, -1, 0, 1, 31, 59, 365, 19_782].map(|days| days * day);
        let times = edges.iter().flat_map(|edge| [-500_000, -1, 0, 1].map(|step| edge + step));
        let times: ArrayRef = Arc::new(TimestampMicrosecondArray::from_iter_values(times));
        for transform in [Transform::Year, Transform::Month, Transform::Day, Transform::Hour] {
            let bound = BoundTransform::new(transform, &PrimitiveType::Timestamp.into()).unwrap();
            let partitions = bound.apply(&times).unwrap();
            let least = bound.least_source(&partitions).unwrap();
            let greatest = bound.greatest_source(&partitions).unwrap();
            assert_eq!(lt_eq(&least, &times).unwrap().true_count(), times.len(), "{transform}");
            assert_eq!(lt_eq(&times, &greatest).unwrap().true_count(), times.len(), "{transform}");
        }
    }

    #[test]
    fn the_last_second_of_a_day_before_1970_stays_in_it() {
        let time: ArrayRef = Arc::new(TimestampMicrosecondArray::from(vec![-86_400_500_000]));
        let bound = BoundTransform::new(Transform::Day, &PrimitiveType::Timestamp.into()).unwrap();
        assert_eq!(bound.apply(&time).unwrap().as_primitive::<Date32Type>().value(0), -2);
    }
}
