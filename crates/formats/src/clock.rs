//! Text, ORC's `timestamp` and partitions' names hold what a clock showed, and name no zone.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType};
use datafusion::common::config::ConfigOptions;
use lakeway_core::Result;
use lakeway_core::portable::Portable;

use crate::calendar::{MICROS_PER_SECOND, Zone};
use crate::map_leaves;

/// The clock of one time zone; by default, of UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Clock(pub(crate) Zone);

impl Default for Clock {
    fn default() -> Self {
        Self(Zone::UTC)
    }
}

impl Clock {
    /// By the name of its zone, which is also how it prints.
    pub fn parse(zone: &str) -> Result<Self> {
        Zone::parse(zone).map(Self)
    }

    /// In a session's time zone.
    pub fn of_session(options: &ConfigOptions) -> Result<Self> {
        options
            .execution
            .time_zone
            .as_ref()
            .map(|zone| zone.as_str())
            .map_or(Ok(Self::default()), Self::parse)
    }

    /// The instants at which it showed the `times`, which are at any depth and typed as instants.
    pub fn instants(self, times: &ArrayRef) -> Result<ArrayRef> {
        self.shift(times, |second| -self.0.local_offset(second))
    }

    /// The reverse.
    pub fn times(self, instants: &ArrayRef) -> Result<ArrayRef> {
        self.shift(instants, |second| self.0.offset(second))
    }

    fn shift(self, values: &ArrayRef, offset: impl Fn(i64) -> i64) -> Result<ArrayRef> {
        if self == Self::default() {
            return Ok(Arc::clone(values));
        }
        let shift = |micros: i64| {
            micros.saturating_add(offset(micros.div_euclid(MICROS_PER_SECOND)) * MICROS_PER_SECOND)
        };
        map_leaves(values, values.data_type(), &mut |leaf, _| {
            let DataType::Timestamp(TimeUnit::Microsecond, label @ Some(_)) = leaf.data_type()
            else {
                return Ok(Arc::clone(leaf));
            };
            let times = leaf.as_primitive::<TimestampMicrosecondType>();
            let shifted = times.unary::<_, TimestampMicrosecondType>(shift);
            Ok(Arc::new(shifted.with_timezone_opt(label.clone())))
        })
    }
}

impl std::fmt::Display for Clock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            Zone::Named(zone) => f.write_str(zone.name()),
            Zone::Fixed(offset) => {
                let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
                write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
            }
        }
    }
}

impl Portable for Clock {
    type Form = String;

    fn to_form(&self) -> Result<String> {
        Ok(self.to_string())
    }

    fn from_form(zone: String) -> Result<Self> {
        Self::parse(&zone)
    }
}
