//! One line of JSON as a flat list of values, which point into the line. Numbers stay text, so
//! that a decimal loses no digit.

use std::borrow::Cow;
use std::ops::Range;

use super::scalar::trim;

const MAX_DEPTH: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    /// Followed by each key and its value.
    Object,
}

pub(super) struct Token {
    pub(super) kind: Kind,
    pub(super) text: Range<usize>,
    /// The first token that is not inside this one.
    pub(super) next: usize,
}

/// Fills `tokens`, unless `line` is not exactly one JSON value.
pub(super) fn tokenize(line: &[u8], tokens: &mut Vec<Token>) -> Option<()> {
    tokens.clear();
    let mut scanner = Scanner { line, at: 0, tokens };
    scanner.value(0)?;
    trim(&line[scanner.at..]).is_empty().then_some(())
}

/// The text of a string token, without its quotes and escapes.
pub(super) fn unquote(quoted: &[u8]) -> Option<Cow<'_, [u8]>> {
    if !quoted.contains(&b'\\') {
        return Some(quoted[1..quoted.len() - 1].into());
    }
    Some(serde_json::from_slice::<String>(quoted).ok()?.into_bytes().into())
}

struct Scanner<'a> {
    line: &'a [u8],
    at: usize,
    tokens: &'a mut Vec<Token>,
}

impl Scanner<'_> {
    fn peek(&mut self) -> Option<u8> {
        while self.line.get(self.at)?.is_ascii_whitespace() {
            self.at += 1;
        }
        Some(self.line[self.at])
    }

    fn eat(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }

    fn value(&mut self, depth: usize) -> Option<Kind> {
        let (first, start, index) = (self.peek()?, self.at, self.tokens.len());
        self.tokens.push(Token { kind: Kind::Null, text: 0..0, next: 0 });
        let kind = match first {
            b'[' | b'{' if depth > MAX_DEPTH => return None,
            b'[' => self.items(b']', depth).map(|()| Kind::Array)?,
            b'{' => self.items(b'}', depth).map(|()| Kind::Object)?,
            b'"' => self.string().map(|()| Kind::String)?,
            _ => self.word()?,
        };
        self.tokens[index] = Token { kind, text: start..self.at, next: self.tokens.len() };
        Some(kind)
    }

    fn items(&mut self, close: u8, depth: usize) -> Option<()> {
        self.at += 1;
        let mut is_first = true;
        while self.eat(close).is_none() {
            if !std::mem::take(&mut is_first) {
                self.eat(b',')?;
            }
            if close == b'}' {
                self.value(depth + 1).filter(|&key| key == Kind::String)?;
                self.eat(b':')?;
            }
            self.value(depth + 1)?;
        }
        Some(())
    }

    fn string(&mut self) -> Option<()> {
        self.at += 1;
        loop {
            self.at += memchr::memchr2(b'"', b'\\', self.line.get(self.at..)?)? + 1;
            if self.line[self.at - 1] == b'"' {
                return Some(());
            }
            self.at += 1;
        }
    }

    fn word(&mut self) -> Option<Kind> {
        let rest = &self.line[self.at..];
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let word = &rest[..rest.iter().take_while(is_part).count()];
        self.at += word.len();
        match word {
            b"null" => Some(Kind::Null),
            b"true" | b"false" => Some(Kind::Boolean),
            b"NaN" | b"Infinity" | b"+Infinity" | b"-Infinity" => Some(Kind::Number),
            [b'-' | b'0'..=b'9', ..] if word.iter().all(|b| b"0123456789+-.eE".contains(b)) => {
                Some(Kind::Number)
            }
            _ => None,
        }
    }
}
