//! JSON, read as leniently as Spark reads it, with keys in their order and numbers as written.

use std::fmt;

use datafusion::arrow::array::ArrayRef;
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::{Input, display};

/// Deeper nesting would take too much stack.
const MAX_DEPTH: usize = 200;

pub(super) enum Json<'a> {
    Null,
    Boolean(bool),
    Number(&'a str),
    Text(String),
    Array(Vec<Json<'a>>),
    Object(Vec<(String, Json<'a>)>),
}

impl<'a> Json<'a> {
    /// The value that `text` starts with.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        Reader { rest: text }.value(0)
    }

    /// A string without its quotes, and anything else as JSON.
    pub(super) fn unquoted(&self) -> String {
        if let Self::Text(text) = self { text.clone() } else { self.to_string() }
    }
}

pub(super) fn quote(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' | '\r' | '\t' => c.escape_default().to_string(),
        '\x08' => "\\b".into(),
        '\x0c' => "\\f".into(),
        ..' ' => format!("\\u{:04X}", c as u32),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).format(""))
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Boolean(truth) => write!(f, "{truth}"),
            Self::Number(digits) => match digits.parse::<f64>() {
                Ok(number) if digits.contains(['.', 'e', 'E']) => {
                    f.write_str(&display::float(number))
                }
                _ => f.write_str(if *digits == "-0" { "0" } else { digits }),
            },
            Self::Text(text) => f.write_str(&quote(text)),
            Self::Array(items) => write!(f, "[{}]", items.iter().format(",")),
            Self::Object(fields) => {
                let fields = fields.iter().map(|(key, value)| format!("{}:{value}", quote(key)));
                write!(f, "{{{}}}", fields.format(","))
            }
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn list<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            (items.is_empty() || self.eat(",")).then_some(())?;
            items.push(item(self)?);
        }
        Some(items)
    }

    fn value(&mut self, depth: usize) -> Option<Json<'a>> {
        (depth < MAX_DEPTH).then_some(())?;
        Some(if self.eat("[") {
            Json::Array(self.list("]", |reader| reader.value(depth + 1))?)
        } else if self.eat("{") {
            Json::Object(self.list("}", |reader| {
                let key = reader.text()?;
                reader.eat(":").then_some(())?;
                Some((key, reader.value(depth + 1)?))
            })?)
        } else if self.rest.starts_with(['"', '\'']) {
            Json::Text(self.text()?)
        } else {
            let end = self.rest.find(|c: char| !c.is_alphanumeric() && !"+-.".contains(c));
            let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
            self.rest = rest;
            match word {
                "null" => Json::Null,
                "true" | "false" => Json::Boolean(word == "true"),
                _ => is_number(word).then_some(Json::Number(word))?,
            }
        })
    }

    fn text(&mut self) -> Option<String> {
        let quote = if self.eat("\"") { '"' } else { self.eat("'").then_some('\'')? };
        let mut text = String::new();
        loop {
            let (plain, rest) = self.rest.split_at(self.rest.find([quote, '\\'])?);
            text.push_str(plain);
            self.rest = rest;
            if let Some(rest) = rest.strip_prefix(quote) {
                self.rest = rest;
                return Some(text);
            }
            let mut units = Vec::new();
            while let Some(rest) = self.rest.strip_prefix('\\') {
                let (code, rest) =
                    rest.split_at_checked(if rest.starts_with('u') { 5 } else { 1 })?;
                self.rest = rest;
                units.push(match code.strip_prefix('u') {
                    Some(digits) => u16::from_str_radix(digits, 16).ok()?,
                    None => b"\"'\\/\x08\x0c\n\r\t"["\"'\\/bfnrt".find(code)?].into(),
                });
            }
            text.push_str(&String::from_utf16_lossy(&units));
        }
    }
}

fn is_number(word: &str) -> bool {
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    let whole = unsigned.bytes().take_while(u8::is_ascii_digit).count();
    let has_bare_point =
        word.split('.').nth(1).is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
    (whole == 1 || (whole > 1 && !unsigned.starts_with('0')))
        && !has_bare_point
        && word.parse::<f64>().is_ok()
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
    Each,
}

/// `None` if it is malformed, which in Spark matches nothing.
fn steps(path: &str) -> Option<Vec<Step<'_>>> {
    let (mut rest, mut steps) = (path.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() {
        let step;
        (step, rest) = if let Some(rest) = rest.strip_prefix("[*]") {
            (Step::Each, rest)
        } else if let Some(rest) = rest.strip_prefix("['") {
            rest.split_once("']").map(|(key, rest)| (Step::Key(key), rest))?
        } else if let Some(rest) = rest.strip_prefix('[') {
            let (index, rest) = rest.split_once(']')?;
            (Step::Index(index.parse().ok()?), rest)
        } else {
            let rest = rest.strip_prefix('.')?;
            let (key, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            (!key.is_empty() && key != "*").then_some((Step::Key(key), rest))?
        };
        steps.push(step);
    }
    Some(steps)
}

fn follow<'j, 'a>(json: &'j Json<'a>, steps: &[Step]) -> Vec<&'j Json<'a>> {
    let Some((step, rest)) = steps.split_first() else { return vec![json] };
    match (step, json) {
        (Step::Key(key), Json::Object(fields)) => {
            let named =
                fields.iter().filter(|(name, value)| name == key && !matches!(value, Json::Null));
            named
                .map(|(_, value)| follow(value, rest))
                .find(|found| !found.is_empty())
                .unwrap_or_default()
        }
        (Step::Index(at), Json::Array(items)) => {
            items.get(*at).map(|item| follow(item, rest)).unwrap_or_default()
        }
        (Step::Each, Json::Array(items)) => {
            items.iter().flat_map(|item| follow(item, rest)).collect()
        }
        _ => Vec::new(),
    }
}

pub(crate) fn get_object(input: &Input) -> Result<ArrayRef> {
    input.each(|row| {
        let Some(steps) = steps(row.text(1)) else { return Ok(None) };
        let wildcards = steps.iter().positions(|step| matches!(step, Step::Each)).collect_vec();
        let Some(json) = Json::parse(row.text(0)) else { return Ok(None) };
        let follows_index = |at: usize| matches!(steps[..at].last(), Some(Step::Index(_)));
        Ok(match (&wildcards[..], &follow(&json, &steps)[..]) {
            ([_, _, ..], _) => {
                Err(Error::unsupported("a JSON path with two wildcards is not supported"))?
            }
            (_, []) => None,
            ([], [only]) => Some(only.unquoted()),
            ([at], [only]) if !follows_index(*at) => Some(only.to_string()),
            (_, all) => Some(format!("[{}]", all.iter().format(","))),
        })
    })
}

/// One column of `json_tuple`.
pub(crate) fn field(input: &Input) -> Result<ArrayRef> {
    input.each(|row| {
        let Some(Json::Object(fields)) = Json::parse(row.text(0)) else { return Ok(None) };
        let found =
            fields.iter().rfind(|(key, value)| key == row.text(1) && !matches!(value, Json::Null));
        Ok(found.map(|(_, value)| value.unquoted()))
    })
}
