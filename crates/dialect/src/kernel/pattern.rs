//! Spark's datetime patterns, such as `yyyy-MM-dd HH:mm:ss`.

use chrono::format::{Fixed, Item, Parsed};
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::time::SECOND;
use super::{Input, Row};

enum Piece {
    Text(String),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

/// Compiles a pattern once for all the rows that follow each other with it.
#[derive(Default)]
struct Pattern {
    text: String,
    pieces: Vec<Piece>,
}

impl Pattern {
    fn of(&mut self, text: &str) -> Result<&[Piece]> {
        if self.text != text {
            *self = Self { text: text.to_owned(), pieces: compile(text)? };
        }
        Ok(&self.pieces)
    }
}

fn compile(pattern: &str) -> Result<Vec<Piece>> {
    let refuse = |what: String| {
        Error::unsupported(format!("{what} in the datetime pattern '{pattern}' is not supported"))
    };
    let (mut pieces, mut chars) = (Vec::new(), pattern.chars().peekable());
    while let Some(c) = chars.next() {
        if c == '\'' {
            let text: String = chars.peeking_take_while(|c| *c != '\'').collect();
            chars.next().ok_or_else(|| refuse("an open quote".into()))?;
            let is_doubled = text.is_empty() || chars.peek() == Some(&'\'');
            pieces.push(Piece::Text(if is_doubled { text + "'" } else { text }));
        } else if c.is_ascii_alphabetic() || "[]{}#".contains(c) {
            let count = 1 + chars.peeking_take_while(|next| *next == c).count();
            match (c, count) {
                ('y', ..=6) | ('M' | 'L' | 'E', ..=4) | ('D' | 'X' | 'x' | 'Z', ..=3) => {}
                ('d' | 'H' | 'h' | 'k' | 'K' | 'm' | 's' | 'Q' | 'q', ..=2) => {}
                ('S', ..=9) | ('a', 1) => {}
                _ => return Err(refuse(format!("`{}`", c.to_string().repeat(count)))),
            }
            pieces.push(Piece::Field(c, count));
        } else {
            pieces.push(Piece::Text(c.into()));
        }
    }
    Ok(pieces)
}

pub(crate) fn format(input: &Input) -> Result<ArrayRef> {
    let mut pattern = Pattern::default();
    input.each(|row| {
        let time = input.local(row, 0)?;
        let offset = (time.and_utc().timestamp_micros() - row.integer(0)) / SECOND;
        let texts = pattern.of(row.text(1))?.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Field(letter, count) => format_field(time, offset, *letter, *count),
        });
        Ok(Some(texts.collect::<String>()))
    })
}

fn format_field(time: NaiveDateTime, offset: i64, letter: char, count: usize) -> String {
    let named = |code| time.format(code).to_string();
    let number = match (letter, count) {
        ('y', 2) => time.year().rem_euclid(100) as u32,
        ('y', _) => {
            let sign = match time.year() {
                ..0 => "-",
                year if count >= 4 && year >= 10_i32.pow(count as u32) => "+",
                _ => "",
            };
            return format!("{sign}{:0count$}", time.year().abs());
        }
        ('M' | 'L', 3) => return named("%b"),
        ('M' | 'L', 4) => return named("%B"),
        ('E', 4) => return named("%A"),
        ('E', _) => return named("%a"),
        ('a', _) => return named("%p"),
        ('S', _) => return format!("{:09}", time.nanosecond())[..count].to_owned(),
        ('X', _) if offset == 0 => return "Z".into(),
        ('X' | 'x' | 'Z', _) => {
            let sign = if offset < 0 { '-' } else { '+' };
            let (hours, minutes) = (offset.abs() / 3600, offset.abs() / 60 % 60);
            return match count {
                1 if letter != 'Z' && minutes == 0 => format!("{sign}{hours:02}"),
                3 if letter != 'Z' => format!("{sign}{hours:02}:{minutes:02}"),
                _ => format!("{sign}{hours:02}{minutes:02}"),
            };
        }
        ('M' | 'L', _) => time.month(),
        ('Q' | 'q', _) => time.quarter(),
        ('D', _) => time.ordinal(),
        ('d', _) => time.day(),
        ('H', _) => time.hour(),
        ('k', _) => (time.hour() + 23) % 24 + 1,
        ('h', _) => time.hour12().1,
        ('K', _) => time.hour() % 12,
        ('m', _) => time.minute(),
        _ => time.second(),
    };
    format!("{number:0count$}")
}

pub(crate) fn parse(input: &Input) -> Result<ArrayRef> {
    let mut pattern = Pattern::default();
    input.each(|row: Row| {
        let pieces = pattern.of(row.text(1))?;
        if pieces.iter().any(|piece| matches!(piece, Piece::Field('E' | 'Q' | 'q', _))) {
            Err(Error::invalid(format!("the pattern '{}' can only format", row.text(1))))?;
        }
        let micros = read(row.text(0), pieces).and_then(|(time, offset)| match offset {
            Some(offset) if matches!(input.returns, DataType::Timestamp(_, Some(_))) => {
                Some(time.and_utc().timestamp_micros() - i64::from(offset) * SECOND)
            }
            _ => input.result(time),
        });
        input.or_fail(micros, || format!("'{}' does not fit '{}'", row.text(0), row.text(1)))
    })
}

/// The time, and the offset if the text has one.
fn read(mut text: &str, pieces: &[Piece]) -> Option<(NaiveDateTime, Option<i32>)> {
    let mut parsed = Parsed::new();
    for (at, piece) in pieces.iter().enumerate() {
        let mut fixed = |item| {
            chrono::format::parse_and_remainder(&mut parsed, text, [Item::Fixed(item)].iter()).ok()
        };
        text = match *piece {
            Piece::Text(ref wanted) => {
                let (start, rest) = text.split_at_checked(wanted.len())?;
                start.eq_ignore_ascii_case(wanted).then_some(rest)?
            }
            Piece::Field('M' | 'L', 3) => fixed(Fixed::ShortMonthName)?,
            Piece::Field('M' | 'L', 4) => fixed(Fixed::LongMonthName)?,
            Piece::Field('a', _) => fixed(Fixed::UpperAmPm)?,
            Piece::Field(letter @ ('X' | 'x' | 'Z'), count) => {
                read_offset(text, letter, count, &mut parsed)?
            }
            Piece::Field(letter, count) => {
                // A field of no fixed width leaves their digits to the fields right after it.
                let following = pieces[at + 1..].iter().map_while(|piece| match piece {
                    Piece::Field('M' | 'L', 3..) | Piece::Text(_) => None,
                    Piece::Field(letter, count) => (!"aXxZ".contains(*letter)).then_some(*count),
                });
                let available = text.bytes().take_while(u8::is_ascii_digit).count();
                let width = match (letter, count) {
                    ('S', _) => available.min(count),
                    (_, 1) | ('D', 2) | ('y', 3) => {
                        available.checked_sub(following.sum())?.max(count)
                    }
                    _ => count,
                };
                let (digits, rest) = text.split_at_checked(width).filter(|_| width <= available)?;
                set(&mut parsed, letter, count, digits)?;
                rest
            }
        };
    }
    text.is_empty().then_some(())?;
    let year = parsed.year().unwrap_or(1970);
    let date = match parsed.ordinal() {
        Some(ordinal) => NaiveDate::from_yo_opt(year, ordinal)?,
        None => {
            NaiveDate::from_ymd_opt(year, parsed.month().unwrap_or(1), parsed.day().unwrap_or(1))?
        }
    };
    let time = NaiveTime::from_hms_micro_opt(
        parsed.hour_div_12().unwrap_or(0) * 12 + parsed.hour_mod_12().unwrap_or(0),
        parsed.minute().unwrap_or(0),
        parsed.second().unwrap_or(0),
        parsed.nanosecond().unwrap_or(0) / 1000,
    );
    Some((date.and_time(time?), parsed.offset()))
}

fn set(parsed: &mut Parsed, letter: char, count: usize, digits: &str) -> Option<()> {
    let number: i64 = digits.parse().ok()?;
    let outcome = match letter {
        'y' => parsed.set_year(if count == 2 { 2000 + number } else { number }),
        'M' | 'L' => parsed.set_month(number),
        'D' => parsed.set_ordinal(number),
        'd' => parsed.set_day(number),
        'H' => parsed.set_hour(number),
        'k' if (1..=24).contains(&number) => parsed.set_hour(number % 24),
        'h' => parsed.set_hour12(number),
        'K' if number < 12 => parsed.set_hour12((number + 11) % 12 + 1),
        'm' => parsed.set_minute(number),
        's' => parsed.set_second(number),
        'S' => parsed.set_nanosecond(number * 10_i64.pow(9 - digits.len() as u32)),
        _ => return None,
    };
    outcome.ok()
}

fn read_offset<'a>(text: &'a str, letter: char, count: usize, to: &mut Parsed) -> Option<&'a str> {
    if let Some(rest) = text.strip_prefix(['Z', 'z']).filter(|_| letter == 'X') {
        return to.set_offset(0).ok().map(|()| rest);
    }
    let two_digits = |text: &'a str| {
        let (digits, rest) = text.split_at_checked(2)?;
        Some((i64::from(digits.parse::<u8>().ok().filter(|n| *n < 60)?), rest))
    };
    let (hours, rest) = two_digits(text.strip_prefix(['+', '-'])?)?;
    let (minutes, rest) = match count {
        1 if letter != 'Z' => two_digits(rest).unwrap_or((0, rest)),
        3 if letter != 'Z' => two_digits(rest.strip_prefix(':')?)?,
        _ => two_digits(rest)?,
    };
    let seconds = hours * 3600 + minutes * 60;
    to.set_offset(if text.starts_with('-') { -seconds } else { seconds }).ok().map(|()| rest)
}
