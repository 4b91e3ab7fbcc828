//! Java's regular expressions, as far as the `regex` crate can mean the same.

use datafusion::arrow::array::{ArrayRef, AsArray};
use itertools::Itertools;
use lakeway_core::{Error, Result};
use regex::{Captures, Regex};

use super::{Input, Row};

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// Java's classes that hold only ASCII.
const POSIX: [&str; 13] = [
    "Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct",
    "Space", "Upper", "XDigit",
];

struct Compiled {
    pattern: String,
    regex: Regex,
    /// If the pattern has a `$`: the form in which that also matches before a line's end.
    before_line_end: Option<Regex>,
}

fn refuse(pattern: &str, why: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("the regular expression '{pattern}' is not supported: {why}"))
}

impl Compiled {
    fn new(pattern: &str) -> Result<Self> {
        let build = |text: &str| {
            let last_line =
                |error: regex::Error| error.to_string().lines().last().map(str::to_owned);
            Regex::new(text).map_err(|error| refuse(pattern, last_line(error).unwrap_or_default()))
        };
        let (plain, other) = (translate(pattern, "$")?, translate(pattern, "(?mR:$)")?);
        let before_line_end = (other != plain).then(|| build(&other)).transpose()?;
        Ok(Self { pattern: pattern.to_owned(), regex: build(&plain)?, before_line_end })
    }

    fn reuse<'a>(last: &'a mut Option<Self>, pattern: &str) -> Result<&'a Self> {
        let same = last.take().filter(|last| last.pattern == pattern);
        Ok(last.insert(same.map_or_else(|| Self::new(pattern), Ok)?))
    }

    /// Java's `$` also matches before a line break that ends the text.
    fn for_text(&self, text: &str) -> Result<&Regex> {
        let body = text.strip_suffix("\r\n").or(text.strip_suffix(['\n', '\r']));
        match (&self.before_line_end, body) {
            (Some(_), Some(body)) if body.contains(LINE_ENDS) => {
                Err(refuse(&self.pattern, "`$` on text of several lines that ends in a line break"))
            }
            (Some(regex), Some(_)) => Ok(regex),
            _ => Ok(&self.regex),
        }
    }
}

fn translate(pattern: &str, dollar: &str) -> Result<String> {
    let flags = pattern.split("(?").skip(1);
    let flags: String =
        flags.flat_map(|rest| rest.chars().take_while(char::is_ascii_alphabetic)).collect();
    let (mut out, mut chars) = (String::new(), pattern.chars().peekable());
    let (mut class_depth, mut after_quantifier) = (0_u32, false);
    if flags.contains('U') {
        return Err(refuse(pattern, "the flag U"));
    }
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next().ok_or_else(|| refuse(pattern, "it ends in a backslash"))? {
                'd' => out.push_str("[0-9]"),
                'D' => out.push_str("[^0-9]"),
                'w' => out.push_str("[[:word:]]"),
                'W' => out.push_str("[[:^word:]]"),
                's' => out.push_str("[[:space:]]"),
                'S' => out.push_str("[[:^space:]]"),
                'v' => return Err(refuse(pattern, "\\v")),
                'Q' => {
                    let rest: String = chars.clone().collect();
                    let quoted = rest.split("\\E").next().unwrap_or_default();
                    out.push_str(&regex::escape(quoted));
                    chars.nth(quoted.chars().count() + 1);
                }
                kind @ ('p' | 'P') if chars.next_if_eq(&'{').is_some() => {
                    let name: String = chars.by_ref().take_while(|c| *c != '}').collect();
                    let not = if kind == 'P' { "^" } else { "" };
                    out.push_str(&match POSIX.contains(&name.as_str()) {
                        true => format!("[[:{not}{}:]]", name.to_lowercase()),
                        false => format!("\\{kind}{{{name}}}"),
                    });
                }
                letter if letter.is_ascii_alphanumeric() => out.extend(['\\', letter]),
                other => out.push_str(&regex::escape(other.encode_utf8(&mut [0; 4]))),
            },
            '[' => {
                class_depth += 1;
                out.push_str(if chars.next_if_eq(&':').is_some() { "[\\x3a" } else { "[" });
            }
            ']' if class_depth > 0 && !opens_class(&out) => {
                class_depth -= 1;
                out.push(c);
            }
            '~' if class_depth > 0 => out.push_str("\\~"),
            '-' if class_depth > 0 && chars.peek() == Some(&'-') => Err(refuse(pattern, "`--`"))?,
            _ if class_depth > 0 => out.push(c),
            '+' if after_quantifier => return Err(refuse(pattern, "a possessive quantifier")),
            '.' if !flags.contains('s') => {
                out.push_str(&format!("[^{}]", LINE_ENDS.iter().join("")))
            }
            '$' if !flags.contains('m') => out.push_str(dollar),
            _ => out.push(c),
        }
        after_quantifier = "*+?}".contains(c);
    }
    Ok(out)
}

/// Whether `pattern` ends where a `]` would be the first character of a class.
fn opens_class(pattern: &str) -> bool {
    let before = pattern.strip_suffix('^').unwrap_or(pattern).strip_suffix('[');
    before.is_some_and(|before| !before.ends_with('\\'))
}

/// Computes each row with the expression that its second argument has.
fn with_regex<T: super::rows::Output>(
    input: &Input,
    compute: impl Fn(Row, &Regex) -> Result<T>,
) -> Result<ArrayRef> {
    let mut last: Option<Compiled> = None;
    input.each(|row| {
        let compiled = Compiled::reuse(&mut last, row.text(1))?;
        compute(row, compiled.for_text(row.text(0))?).map(Some)
    })
}

/// Unlike the crate's own iterator, Java finds an empty match right after another match.
fn matches<'a>(regex: &'a Regex, text: &'a str) -> impl Iterator<Item = Captures<'a>> {
    let mut start = Some(0);
    std::iter::from_fn(move || {
        let found = regex.captures_at(text, start?)?;
        let end = found.get_match().end();
        start = match found.get_match().is_empty() {
            true => text[end..].chars().next().map(|c| end + c.len_utf8()),
            false => Some(end),
        };
        Some(found)
    })
}

fn group<'a>(found: &Captures<'a>, number: i64) -> Result<&'a str> {
    let at = usize::try_from(number).ok().filter(|at| *at < found.len());
    let at =
        at.ok_or_else(|| Error::invalid(format!("the regular expression has no group {number}")))?;
    Ok(found.get(at).map_or("", |group| group.as_str()))
}

pub(crate) fn is_match(input: &Input) -> Result<ArrayRef> {
    with_regex(input, |row, regex| Ok(regex.is_match(row.text(0))))
}

pub(crate) fn extract(input: &Input) -> Result<ArrayRef> {
    with_regex(input, |row, regex| {
        let found = regex.captures(row.text(0));
        Ok(found.map_or(Ok(""), |found| group(&found, row.integer(2)))?.to_owned())
    })
}

pub(crate) fn extract_all(input: &Input) -> Result<ArrayRef> {
    with_regex(input, |row, regex| {
        let groups = matches(regex, row.text(0)).map(|found| group(&found, row.integer(2)));
        groups.map_ok(str::to_owned).collect::<Result<Vec<_>>>()
    })
}

pub(crate) fn replace(input: &Input) -> Result<ArrayRef> {
    with_regex(input, |row, regex| {
        let (text, mut out, mut done) = (row.text(0), String::new(), 0);
        for found in matches(regex, text) {
            out.push_str(&text[done..found.get_match().start()]);
            expand(&found, row.text(2), &mut out)?;
            done = found.get_match().end();
        }
        Ok(out + &text[done..])
    })
}

fn expand(found: &Captures, replacement: &str, out: &mut String) -> Result<()> {
    let malformed = || Error::invalid(format!("the replacement '{replacement}' is malformed"));
    let mut chars = replacement.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => out.push(chars.next().ok_or_else(malformed)?),
            '$' => {
                let mut number = chars.next().and_then(|c| c.to_digit(10)).ok_or_else(malformed)?;
                while let Some(digit) = chars.peek().and_then(|c| c.to_digit(10))
                    && ((number * 10 + digit) as usize) < found.len()
                {
                    number = number * 10 + digit;
                    chars.next();
                }
                out.push_str(group(found, number.into())?);
            }
            _ => out.push(c),
        }
    }
    Ok(())
}

pub(crate) fn split(input: &Input) -> Result<ArrayRef> {
    with_regex(input, |row, regex| {
        let (text, mut parts, mut done) = (row.text(0), Vec::new(), 0);
        let cuts = matches(regex, text).map(|found| found.get_match());
        let cuts = cuts
            .filter(|cut| cut.end() > 0 && !(row.text(1).is_empty() && cut.end() == text.len()));
        for cut in cuts.take(usize::try_from(row.integer(2) - 1).unwrap_or(usize::MAX)) {
            parts.push(text[done..cut.start()].to_owned());
            done = cut.end();
        }
        parts.push(text[done..].to_owned());
        Ok(parts)
    })
}

/// Of each string in an array, what comes before (0) or after (1) the first match.
pub(crate) fn halves(input: &Input, side: usize) -> Result<ArrayRef> {
    let (offsets, pairs) = super::collection::parts(&input.args[0]);
    let (pairs, mut last) = (pairs.as_string_view(), None);
    input.each(|row| {
        let regex = &Compiled::reuse(&mut last, row.text(1))?.regex;
        let half = |at| regex.splitn(pairs.value(at), 2).nth(side).map(str::to_owned);
        Ok(Some(super::display::span(offsets, row.at).map(half).collect_vec()))
    })
}
