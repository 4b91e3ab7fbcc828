//! Dates and timestamps from their text.

use chrono::NaiveDate;

use super::scalar::{Dialect, trim};
use crate::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, Zone};

/// Days since 1970. Spark ignores a time after the date; Hive does not allow one.
pub(super) fn date(text: &[u8], dialect: Dialect) -> Option<i64> {
    let mut rest = if dialect == Dialect::Hive { text } else { trim(text) };
    let day = day(&mut rest, dialect)?;
    let may_follow = dialect != Dialect::Hive && matches!(rest, [b' ' | b'T', ..]);
    (rest.is_empty() || may_follow).then_some(day)
}

/// Microseconds since 1970.
pub(super) fn timestamp(text: &[u8], is_instant: bool, dialect: Dialect) -> Option<i64> {
    let mut rest = trim(text);
    let midnight = day(&mut rest, dialect)?.checked_mul(MICROS_PER_DAY)?;
    let Dialect::Spark(default_zone) = dialect else {
        let time = eat(&mut rest, b' ').then(|| time_of_day(&mut rest, dialect))??;
        return rest.is_empty().then_some(midnight + time);
    };
    let has_time = eat(&mut rest, b' ') || eat(&mut rest, b'T');
    let local = midnight + if has_time { time_of_day(&mut rest, dialect)? } else { 0 };
    let zone = match trim(rest) {
        [] => default_zone,
        name if has_time => Zone::parse(str::from_utf8(name).ok()?).ok()?,
        _ => return None,
    };
    let offset =
        if is_instant { zone.local_offset(local.div_euclid(MICROS_PER_SECOND)) } else { 0 };
    Some(local - offset * MICROS_PER_SECOND)
}

fn day(rest: &mut &[u8], dialect: Dialect) -> Option<i64> {
    if dialect == Dialect::Hive {
        let year = number(rest, 4, 4)?;
        let mut part = || eat(rest, b'-').then(|| number(rest, 1, 2))?;
        let (month, day) = (part()?, part().filter(|day| (1..=31).contains(day))?);
        // The 30th of February runs on into March.
        let first = NaiveDate::from_ymd_opt(year as i32, month, 1)?;
        return Some(i64::from(first.to_epoch_days()) + i64::from(day) - 1);
    }
    let is_negative = !eat(rest, b'+') && eat(rest, b'-');
    let year = number(rest, 4, 6)? as i32 * if is_negative { -1 } else { 1 };
    let mut part =
        || if eat(rest, b'-') { number(rest, 1, 2) } else { rest.is_empty().then_some(1) };
    Some(NaiveDate::from_ymd_opt(year, part()?, part()?)?.to_epoch_days().into())
}

/// Spark lets the minutes and seconds be left out. Hive lets each part run over.
fn time_of_day(rest: &mut &[u8], dialect: Dialect) -> Option<i64> {
    let is_hive = dialect == Dialect::Hive;
    let hour = number(rest, 1, 2)?;
    let mut part = || if eat(rest, b':') { number(rest, 1, 2) } else { (!is_hive).then_some(0) };
    let (minute, second) = (part()?, part()?);
    let mut micros = i64::from(hour * 3600 + minute * 60 + second) * MICROS_PER_SECOND;
    if eat(rest, b'.') {
        let digits = digits(rest);
        if is_hive && !(1..=9).contains(&digits.len()) {
            return None;
        }
        let weights = [100_000, 10_000, 1000, 100, 10, 1];
        micros += digits.iter().zip(weights).map(|(d, w)| i64::from(d - b'0') * w).sum::<i64>();
    }
    (is_hive || (hour < 24 && minute < 60 && second < 60)).then_some(micros)
}

fn eat(rest: &mut &[u8], byte: u8) -> bool {
    rest.strip_prefix(&[byte]).map(|after| *rest = after).is_some()
}

fn digits<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    rest.split_off(..count).unwrap_or_default()
}

fn number(rest: &mut &[u8], fewest: usize, most: usize) -> Option<u32> {
    let digits = Some(digits(rest)).filter(|digits| (fewest..=most).contains(&digits.len()))?;
    Some(digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0')))
}
