//! Spark's lexical rules, applied to sqlparser's tokens.

use datafusion::error::Result;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::SparkDialect;

const NUMBER_SUFFIXES: [&str; 5] = ["Y", "S", "F", "D", "BD"];

/// Splits `sql` into tokens for a parser with [`SparkDialect`]. Every string comes out
/// single-quoted with its escapes resolved, and a number keeps its type suffix.
pub fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>> {
    let mut tokenizer = Tokenizer::new(&SparkDialect, sql).with_unescape(false);
    let mut tokens: Vec<TokenWithSpan> = Vec::new();
    for mut next in tokenizer.tokenize_with_location().map_err(ParserError::from)? {
        if let Some(last) = tokens.last_mut()
            && let Some(joined) = join(&last.token, &next.token)
        {
            *last = TokenWithSpan::new(joined, last.span.union(&next.span));
            continue;
        }
        next.token = match next.token {
            Token::SingleQuotedString(text) => Token::SingleQuotedString(unescape(&text, '\'')),
            Token::DoubleQuotedString(text) => Token::SingleQuotedString(unescape(&text, '"')),
            Token::Word(word) if word.quote_style.is_some() => {
                Token::make_word(&word.value.replace("``", "`"), word.quote_style)
            }
            other => other,
        };
        tokens.push(next);
    }
    Ok(tokens)
}

/// The one token that Spark sees in two with nothing between them.
fn join(first: &Token, second: &Token) -> Option<Token> {
    match (first, second) {
        (Token::Number(digits, long), Token::Word(word)) if word.quote_style.is_none() => {
            let suffix = word.value.to_uppercase();
            if !long && NUMBER_SUFFIXES.contains(&suffix.as_str()) {
                return Some(Token::Number(format!("{digits}{suffix}"), false));
            }
            let name = format!("{first}{}", word.value);
            (!digits.contains('.')).then(|| Token::make_word(&name, None))
        }
        (Token::Word(word), Token::SingleQuotedString(raw) | Token::DoubleQuotedString(raw))
            if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("r") =>
        {
            Some(Token::SingleQuotedString(raw.clone()))
        }
        _ => None,
    }
}

fn unescape(text: &str, quote: char) -> String {
    // Java's units, since two `\u` escapes may make one character.
    let mut units: Vec<u16> = Vec::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(mut c) = chars.next() {
        if c == quote {
            chars.next();
        } else if c == '\\' {
            if let Some((code, rest)) = numeric_escape(chars.as_str()) {
                match char::from_u32(code) {
                    Some(c) => units.extend(c.encode_utf16(&mut [0; 2]).iter()),
                    None => units.push(code as u16),
                }
                chars = rest.chars();
                continue;
            }
            c = match chars.next().unwrap_or(c) {
                '0' => '\0',
                'b' => '\u{8}',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'Z' => '\u{1a}',
                wildcard @ ('%' | '_') => {
                    units.push(b'\\'.into());
                    wildcard
                }
                other => other,
            };
        }
        units.extend(c.encode_utf16(&mut [0; 2]).iter());
    }
    String::from_utf16_lossy(&units)
}

/// The code that `text` starts with, after a backslash, and the text that follows it.
fn numeric_escape(text: &str) -> Option<(u32, &str)> {
    let (start, end, radix) = match text.as_bytes().first()? {
        b'u' => (1, 5, 16),
        b'U' => (1, 9, 16),
        b'0' | b'1' => (0, 3, 8),
        _ => return None,
    };
    let digits = text.get(start..end).filter(|digits| !digits.starts_with('+'))?;
    Some((u32::from_str_radix(digits, radix).ok()?, &text[end..]))
}
