//! Dates and times, in the query's zone.

use chrono::{
    DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone,
    Timelike,
};
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::datatypes::DataType;
use lakeway_core::{Error, Result};

use super::{Input, Row, parse};

pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const DAY: i64 = 86_400 * SECOND;

fn out_of_range() -> Error {
    Error::invalid("a date, a time or an interval is out of range")
}

fn in_range(result: Option<i64>) -> Result<Option<i64>> {
    result.map(Some).ok_or_else(out_of_range)
}

/// As in Java, a time that occurs twice is the earlier, and one that a clock change skips is read
/// with the offset from before the change.
pub(crate) fn instant(time: NaiveDateTime, zone: &Tz) -> Option<i64> {
    let offset = match zone.offset_from_local_datetime(&time).earliest() {
        Some(offset) => offset,
        None => zone.offset_from_utc_datetime(&time.checked_sub_signed(TimeDelta::days(1))?),
    };
    Some(time.checked_sub_offset(offset.fix())?.and_utc().timestamp_micros())
}

fn wall_clock(micros: i64, zone: Option<&Tz>) -> Result<NaiveDateTime> {
    let utc = DateTime::from_timestamp_micros(micros).map(|time| time.naive_utc());
    let local = utc.and_then(|utc| match zone {
        Some(zone) => utc.checked_add_offset(zone.offset_from_utc_datetime(&utc).fix()),
        None => Some(utc),
    });
    local.ok_or_else(out_of_range)
}

impl Input {
    /// What the calendar and the clock show at a date or a timestamp.
    pub(crate) fn local(&self, row: Row, arg: usize) -> Result<NaiveDateTime> {
        match self.args[arg].data_type() {
            DataType::Date32 => wall_clock(row.integer(arg).saturating_mul(DAY), None),
            DataType::Timestamp(_, Some(_)) => wall_clock(row.integer(arg), Some(&self.zone)),
            _ => wall_clock(row.integer(arg), None),
        }
    }

    /// The reverse, in the type of the result.
    pub(crate) fn result(&self, time: NaiveDateTime) -> Option<i64> {
        match self.returns {
            DataType::Date32 => Some(time.and_utc().timestamp_micros().div_euclid(DAY)),
            DataType::Timestamp(_, Some(_)) => instant(time, &self.zone),
            _ => Some(time.and_utc().timestamp_micros()),
        }
    }

    /// Like [`result`](Self::result), but keeps the first argument's offset where the clock shows
    /// `time` twice.
    fn moved_to(&self, row: Row, time: NaiveDateTime) -> Result<Option<i64>> {
        if let DataType::Timestamp(_, Some(_)) = self.returns {
            let change = (time - self.local(row, 0)?).num_microseconds();
            let same_offset = change.and_then(|change| row.integer(0).checked_add(change));
            if same_offset.is_some_and(|at| wall_clock(at, Some(&self.zone)).ok() == Some(time)) {
                return Ok(same_offset);
            }
        }
        in_range(self.result(time))
    }

    pub(crate) fn field(&self, of: fn(NaiveDateTime) -> i64) -> Result<ArrayRef> {
        self.each(|row| Ok(Some(of(self.local(row, 0)?))))
    }
}

pub(crate) fn add_days(input: &Input) -> Result<ArrayRef> {
    input.map(|row| row.integer(0) + row.integer(1))
}

fn plus_months(time: NaiveDateTime, months: i64) -> Result<NaiveDateTime> {
    let size = u32::try_from(months.unsigned_abs()).ok().map(Months::new);
    let add = if months < 0 {
        NaiveDateTime::checked_sub_months
    } else {
        NaiveDateTime::checked_add_months
    };
    size.and_then(|size| add(time, size)).ok_or_else(out_of_range)
}

pub(crate) fn add_months(input: &Input) -> Result<ArrayRef> {
    input.each(|row| input.moved_to(row, plus_months(input.local(row, 0)?, row.integer(1))?))
}

/// Whole days move the calendar, and the rest is time that passes.
pub(crate) fn add_micros(input: &Input) -> Result<ArrayRef> {
    input.each(|row| {
        let (days, rest) = (TimeDelta::days(row.integer(1) / DAY), row.integer(1) % DAY);
        let day = input.local(row, 0)?.checked_add_signed(days).ok_or_else(out_of_range)?;
        in_range(input.moved_to(row, day)?.and_then(|day| day.checked_add(rest)))
    })
}

pub(crate) fn add_intervals(input: &Input) -> Result<ArrayRef> {
    input.each(|row| in_range(row.integer(0).checked_add(row.integer(1))))
}

pub(crate) fn multiply_interval(input: &Input) -> Result<ArrayRef> {
    input.each(|row| in_range(row.integer(0).checked_mul(row.integer(1))))
}

pub(crate) fn subtract(input: &Input) -> Result<ArrayRef> {
    input.each(|row| in_range((input.local(row, 0)? - input.local(row, 1)?).num_microseconds()))
}

/// To the unit that the second argument names.
pub(crate) fn truncate(input: &Input) -> Result<ArrayRef> {
    input.each(|row| {
        let time = input.local(row, 0)?;
        let start = |month| NaiveDate::from_ymd_opt(time.year(), month, 1);
        let unit = row.text(1).to_ascii_lowercase();
        let date = match unit.as_str() {
            "year" | "yyyy" | "yy" => start(1),
            "quarter" => start(time.month0() / 3 * 3 + 1),
            "month" | "mm" | "mon" => start(time.month()),
            "week" => time.date().week(chrono::Weekday::Mon).checked_first_day(),
            _ if input.returns == DataType::Date32 => None,
            "day" | "dd" => Some(time.date()),
            _ => {
                let size = match unit.as_str() {
                    "hour" => 3600 * SECOND,
                    "minute" => 60 * SECOND,
                    "second" => SECOND,
                    "millisecond" => 1000,
                    "microsecond" => 1,
                    _ => return Ok(None),
                };
                let excess = time.and_utc().timestamp_micros().rem_euclid(size);
                return input.moved_to(row, time - TimeDelta::microseconds(excess));
            }
        };
        Ok(date.and_then(|date| input.result(date.and_time(NaiveTime::MIN))))
    })
}

pub(crate) fn months_between(input: &Input) -> Result<ArrayRef> {
    input.each(|row| {
        let (end, start) = (input.local(row, 0)?, input.local(row, 1)?);
        let months =
            f64::from((end.year() - start.year()) * 12 + end.month() as i32 - start.month() as i32);
        let is_last = |time: NaiveDateTime| time.day() == u32::from(time.num_days_in_month());
        if end.day() == start.day() || (is_last(end) && is_last(start)) {
            return Ok(Some(months));
        }
        let seconds =
            |time: NaiveDateTime| f64::from(time.day() * 86_400 + time.num_seconds_from_midnight());
        let exact = months + (seconds(end) - seconds(start)) / (31.0 * 86_400.0);
        Ok(Some(if row.integer(2) == 0 { exact } else { (exact * 1e8 + 0.5).floor() / 1e8 }))
    })
}

pub(crate) fn make_date(input: &Input) -> Result<ArrayRef> {
    input.each(|row| {
        let [year, month, day] = [0, 1, 2].map(|arg| row.integer(arg));
        let date = NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32);
        let days = date.and_then(|date| input.result(date.and_time(NaiveTime::MIN)));
        input.or_fail(days, || format!("there is no date {year}-{month}-{day}"))
    })
}

pub(crate) fn next_day(input: &Input) -> Result<ArrayRef> {
    // Day 0 was a Thursday.
    const NAMES: [&str; 7] =
        ["thursday", "friday", "saturday", "sunday", "monday", "tuesday", "wednesday"];
    input.each(|row| {
        let (start, name) = (row.integer(0), row.text(1).to_ascii_lowercase());
        let wanted = NAMES.iter().position(|day| [&day[..2], &day[..3], day].contains(&&*name));
        let next = wanted.map(|wanted| start + 1 + (wanted as i64 - 1 - start).rem_euclid(7));
        input.or_fail(next, || format!("'{name}' is not a day of the week"))
    })
}

fn named_zone(name: &str) -> Result<Tz> {
    parse::zone(name).ok_or_else(|| Error::invalid(format!("unknown time zone '{name}'")))
}

pub(crate) fn from_utc(input: &Input) -> Result<ArrayRef> {
    input.each(|row| {
        let time = wall_clock(row.integer(0), Some(&named_zone(row.text(1))?))?;
        Ok(Some(time.and_utc().timestamp_micros()))
    })
}

pub(crate) fn to_utc(input: &Input) -> Result<ArrayRef> {
    input
        .each(|row| in_range(instant(wall_clock(row.integer(0), None)?, &named_zone(row.text(1))?)))
}

/// From the first argument to the second.
pub(crate) fn whole_months(input: &Input) -> Result<ArrayRef> {
    input.each(|row| {
        let (start, mut end) = (input.local(row, 0)?, input.local(row, 1)?);
        // As in Java, a last day that is not complete does not count.
        let forward = i64::from(end.date() > start.date() && end.time() < start.time());
        let backward = i64::from(end.date() < start.date() && end.time() > start.time());
        end -= TimeDelta::days(forward - backward);
        let packed = |time: NaiveDateTime| {
            (i64::from(time.year()) * 12 + i64::from(time.month0())) * 32 + i64::from(time.day())
        };
        Ok(Some((packed(end) - packed(start)) / 32))
    })
}
