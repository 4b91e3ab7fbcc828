//! The text that Spark reads as a number, a date or a time.

use std::str::FromStr;

use chrono::{NaiveDate, NaiveTime};
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::datatypes::{DataType, i256};
use lakeway_core::{Error, Result};

use super::Input;
use super::time::instant;

/// More than any decimal keeps, and few enough for 256 bits.
const KEPT_DIGITS: usize = 70;

fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c <= ' ' || c == '\x7f')
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    match trim(text).to_ascii_lowercase().as_str() {
        "t" | "true" | "y" | "yes" | "1" => Some(true),
        "f" | "false" | "n" | "no" | "0" => Some(false),
        _ => None,
    }
}

pub(crate) fn integer(text: &str, may_have_fraction: bool) -> Option<i64> {
    match trim(text).split_once('.') {
        None => trim(text).parse().ok(),
        Some((_, fraction)) if !may_have_fraction || !is_digits(fraction) => None,
        Some(("" | "-" | "+", _)) => Some(0),
        Some((whole, _)) => whole.parse().ok(),
    }
}

pub(crate) fn float<T: FromStr>(text: &str) -> Option<T> {
    let text = trim(text);
    let unsuffixed = text.strip_suffix(['d', 'D', 'f', 'F']);
    match unsuffixed.filter(|rest| rest.ends_with(|c: char| c.is_ascii_digit() || c == '.')) {
        Some(number) => number.parse().ok(),
        None => text.parse().ok(),
    }
}

/// The digits and the scale.
pub(crate) fn decimal(text: &str) -> Option<(i256, i32)> {
    let (is_negative, text) = split_sign(trim(text));
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{fraction}");
    if all.is_empty() || !is_digits(&all) {
        return None;
    }
    let all = all.trim_start_matches('0');
    let (kept, dropped) = all.split_at(all.len().min(KEPT_DIGITS));
    let number = if kept.is_empty() { i256::ZERO } else { i256::from_string(kept)? };
    let scale =
        (fraction.len() as i32 - dropped.len() as i32).checked_sub(exponent.parse().ok()?)?;
    Some((if is_negative { -number } else { number }, scale))
}

/// A field of one or two digits.
fn small(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| text.len() <= 2 && is_digits(text))
}

/// The date that `text` starts with, and what follows the space or the `T` after it.
fn leading_date(text: &str) -> Option<(NaiveDate, Option<&str>)> {
    let (is_negative, text) = split_sign(trim(text));
    let (date, rest) = text.split_once([' ', 'T']).map_or((text, None), |(a, b)| (a, Some(b)));
    let mut parts = date.splitn(3, '-');
    let year = parts.next().filter(|year| (4..=7).contains(&year.len()) && is_digits(year))?;
    let (year, month, day) = (year.parse::<i32>().ok()?, parts.next(), parts.next());
    if rest.is_some() && day.is_none() {
        return None;
    }
    let (month, day) = (month.map_or(Some(1), small)?, day.map_or(Some(1), small)?);
    Some((NaiveDate::from_ymd_opt(if is_negative { -year } else { year }, month, day)?, rest))
}

pub(crate) fn date(text: &str) -> Option<NaiveDate> {
    leading_date(text).map(|(date, _)| date)
}

/// The time that `text` starts with, and the zone after it.
fn leading_time(text: &str) -> Option<(NaiveTime, &str)> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.');
    let (time, zone) = text.split_at(end.unwrap_or(text.len()));
    let (clock, fraction) = time.split_once('.').unwrap_or((time, ""));
    let fields: Vec<u32> = clock.split(':').map(small).collect::<Option<_>>()?;
    let micros = format!("{fraction:0<6}")[..6].parse().ok().filter(|_| is_digits(fraction))?;
    let time = match fields[..] {
        [hour, minute, second] => NaiveTime::from_hms_micro_opt(hour, minute, second, micros),
        [hour, minute] if clock == text => NaiveTime::from_hms_opt(hour, minute, 0),
        [hour] if clock == text => NaiveTime::from_hms_opt(hour, 0, 0),
        _ => None,
    };
    Some((time?, zone.trim()))
}

/// Microseconds, as the result's type counts them.
pub(crate) fn timestamp(input: &Input, text: &str) -> Result<Option<i64>> {
    let is_instant = matches!(input.returns, DataType::Timestamp(_, Some(_)));
    let Some((date, rest)) = leading_date(text) else {
        let clock = trim(text).strip_prefix('T').or(text.contains(':').then_some(trim(text)));
        return match clock.and_then(leading_time).filter(|_| is_instant) {
            Some(_) => Err(Error::unsupported(format!("'{text}' is a timestamp without a date"))),
            None => Ok(None),
        };
    };
    Ok(rest.map_or(Some((NaiveTime::MIN, "")), leading_time).and_then(|(time, name)| {
        let zone = if name.is_empty() { input.zone } else { zone(name)? };
        let time = date.and_time(time);
        if is_instant { instant(time, &zone) } else { input.result(time) }
    }))
}

/// A zone as Java names it.
pub(crate) fn zone(name: &str) -> Option<Tz> {
    let name = match name {
        "Z" | "UT" => "UTC",
        "PST" => "America/Los_Angeles",
        "CST" => "America/Chicago",
        "EST" => "-05:00",
        "MST" => "-07:00",
        "JST" => "Asia/Tokyo",
        "CTT" => "Asia/Shanghai",
        "IST" => "Asia/Kolkata",
        other => other,
    };
    let offset = ["UTC", "GMT", "UT", ""].iter().find_map(|start| name.strip_prefix(start));
    match offset.filter(|offset| offset.starts_with(['+', '-'])).map(|offset| offset.split_at(1)) {
        Some((sign, digits)) if digits.len() == 4 && is_digits(digits) => {
            format!("{sign}{digits}").parse().ok()
        }
        Some((sign, digits)) => {
            let (hours, minutes) = digits.split_once(':').unwrap_or((digits, "0"));
            format!("{sign}{:02}:{:02}", small(hours)?, small(minutes)?).parse().ok()
        }
        None => name.parse().ok(),
    }
}

/// An odd digit in front is a byte of its own.
pub(crate) fn hex(text: &str) -> Option<Vec<u8>> {
    let digits: Vec<u32> = text.chars().map(|c| c.to_digit(16)).collect::<Option<_>>()?;
    let bytes = digits.rchunks(2).rev().map(|pair| pair.iter().fold(0, |n, digit| n * 16 + digit));
    Some(bytes.map(|byte| byte as u8).collect())
}
