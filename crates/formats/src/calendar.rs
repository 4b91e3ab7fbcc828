//! Hive and Spark 2 count days before 1582-10-15 in the Julian calendar, and know no local mean time.
//! Converting keeps what the writer saw: the year, month, day and time of day.

use std::sync::Arc;

use chrono::{DateTime, NaiveDateTime, Offset, TimeZone};
use chrono_tz::{OffsetComponents, Tz};
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Date32Type, TimeUnit, TimestampMicrosecondType};
use lakeway_core::{Error, Result};

use crate::convert::map_leaves;

/// 1582-10-15, in days since 1970.
pub(crate) const FIRST_GREGORIAN_DAY: i64 = -141_427;

/// 1900-01-01, in seconds since 1970. Java's old time zones know nothing earlier.
const FIRST_ZONED_SECOND: i64 = -2_208_988_800;

/// 2025-01-01: when a zone's standard offset is looked up.
const RECENT_SECOND: i64 = 1_735_689_600;

pub(crate) const MICROS_PER_SECOND: i64 = 1_000_000;
pub(crate) const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

/// A time zone, by one of Java's names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Zone {
    /// Seconds ahead of UTC.
    Fixed(i64),
    Named(Tz),
}

impl Zone {
    pub(crate) const UTC: Self = Self::Fixed(0);

    pub(crate) fn parse(name: &str) -> Result<Self> {
        let offset = name.trim_start_matches("GMT").trim_start_matches("UTC");
        let fixed = || {
            let (sign, digits) = offset.split_at_checked(1)?;
            let (hours, minutes) = (digits.split_once(':'))
                .or_else(|| digits.split_at_checked(2).filter(|_| digits.len() == 4))
                .unwrap_or((digits, "0"));
            let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
            let seconds = i64::from(hours) * 3600 + i64::from(minutes) * 60;
            let is_valid = hours <= 18 && minutes < 60 && matches!(sign, "+" | "-");
            is_valid.then_some(Self::Fixed(if sign == "-" { -seconds } else { seconds }))
        };
        if matches!(name, "Z" | "UTC" | "GMT" | "Etc/UTC") {
            return Ok(Self::UTC);
        }
        let zone = fixed().or_else(|| name.parse().ok().map(Self::Named));
        zone.ok_or_else(|| Error::unsupported(format!("the time zone `{name}` is unknown")))
    }

    /// Seconds ahead of UTC at an instant.
    pub(crate) fn offset(self, second: i64) -> i64 {
        match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) => {
                zone.offset_from_utc_datetime(&naive(second)).fix().local_minus_utc().into()
            }
        }
    }

    /// The same, as `java.util.TimeZone` has it.
    pub(crate) fn legacy_offset(self, second: i64) -> i64 {
        match self {
            Self::Named(zone) if second < FIRST_ZONED_SECOND => {
                zone.offset_from_utc_datetime(&naive(RECENT_SECOND)).base_utc_offset().num_seconds()
            }
            _ => self.offset(second),
        }
    }

    /// Seconds ahead of UTC when clocks show `second`. Around a change, the offset before it.
    pub(crate) fn local_offset(self, second: i64) -> i64 {
        match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) => {
                let day_before = || zone.offset_from_utc_datetime(&naive(second - 86_400));
                let offset = zone.offset_from_local_datetime(&naive(second)).earliest();
                offset.unwrap_or_else(day_before).fix().local_minus_utc().into()
            }
        }
    }
}

fn naive(second: i64) -> NaiveDateTime {
    const LIMIT: i64 = 1 << 42;
    DateTime::from_timestamp(second.clamp(-LIMIT, LIMIT), 0).unwrap_or_default().naive_utc()
}

/// Which of a file's values are in the Julian calendar.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Julian {
    pub(crate) dates: bool,
    /// Instants, with the zone that the writer was in. Other timestamps are never Julian.
    pub(crate) times: Option<Zone>,
}

impl Julian {
    pub(crate) const ALL: Self = Self { dates: true, times: Some(Zone::UTC) };

    /// `values` in the Gregorian calendar, at any depth.
    pub(crate) fn convert(self, values: &ArrayRef) -> Result<ArrayRef> {
        if self == Self::default() {
            return Ok(Arc::clone(values));
        }
        map_leaves(values, values.data_type(), &mut |leaf, _| {
            Ok(match (leaf.data_type(), self.times) {
                (DataType::Date32, _) if self.dates => {
                    let days = leaf.as_primitive::<Date32Type>();
                    Arc::new(days.unary::<_, Date32Type>(|day| gregorian_day(day.into()) as i32))
                }
                (DataType::Timestamp(TimeUnit::Microsecond, label @ Some(_)), Some(zone)) => {
                    let times = leaf.as_primitive::<TimestampMicrosecondType>();
                    let times = times
                        .unary::<_, TimestampMicrosecondType>(|time| gregorian_time(time, zone));
                    Arc::new(times.with_timezone_opt(label.clone()))
                }
                _ => Arc::clone(leaf),
            })
        })
    }
}

/// How far the Gregorian day of the same name is from a Julian one.
fn drift(julian_day: i64) -> i64 {
    // Years that start in March, from 4801 BC.
    let year = (4 * (julian_day + 2_472_670) + 3).div_euclid(1461);
    38 - year.div_euclid(100) + year.div_euclid(400)
}

fn gregorian_day(day: i64) -> i64 {
    if day >= FIRST_GREGORIAN_DAY { day } else { day + drift(day) }
}

/// The reverse. The ten days before 1582-10-15 have none.
pub(crate) fn julian_day(day: i64) -> Option<i64> {
    if day >= FIRST_GREGORIAN_DAY {
        return Some(day);
    }
    let near = day - drift(day - drift(day));
    [near + 1, near, near - 1].into_iter().find(|&julian| gregorian_day(julian) == day)
}

fn gregorian_time(micros: i64, zone: Zone) -> i64 {
    if micros >= FIRST_ZONED_SECOND * MICROS_PER_SECOND {
        return micros;
    }
    let offset = zone.legacy_offset(micros.div_euclid(MICROS_PER_SECOND));
    let local = micros.saturating_add(offset * MICROS_PER_SECOND);
    let day = local.div_euclid(MICROS_PER_DAY);
    let local = local.saturating_add((gregorian_day(day) - day) * MICROS_PER_DAY);
    local.saturating_sub(zone.local_offset(local.div_euclid(MICROS_PER_SECOND)) * MICROS_PER_SECOND)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_keep_their_names_both_ways() {
        // 0001-01-01 and 1582-10-04, in each calendar.
        assert_eq!(gregorian_day(-719_164), -719_162);
        assert_eq!(gregorian_day(-141_428), -141_438);
        for day in -719_162..-141_400 {
            let is_skipped = (-141_437..FIRST_GREGORIAN_DAY).contains(&day);
            assert_eq!(julian_day(day).map(gregorian_day), (!is_skipped).then_some(day));
        }
    }

    #[test]
    fn zones_have_javas_names() {
        assert_eq!(Zone::parse("GMT+05:30").unwrap(), Zone::Fixed(19_800));
        assert_eq!(Zone::parse("-0800").unwrap(), Zone::Fixed(-28_800));
        assert_eq!(Zone::parse("Asia/Shanghai").unwrap().legacy_offset(-5_000_000_000), 28_800);
        assert!(Zone::parse("Mars/Olympus").is_err());
    }
}
