//! The pieces of Spark's grammar that several statements share.

use std::collections::BTreeMap;

use datafusion::error::Result;
use datafusion::sql::sqlparser::ast::Query;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, Word};
use lakeway_core::Error;
use lakeway_core::types::parse_type;

/// sqlparser's parser, with words matched by text: it lacks keywords for some of Spark's.
pub(crate) struct Syntax<'a> {
    parser: Parser<'a>,
    lowercase_names: bool,
}

impl<'a> Syntax<'a> {
    pub(crate) fn new(parser: Parser<'a>, lowercase_names: bool) -> Self {
        Self { parser, lowercase_names }
    }

    /// Whether the next tokens are `phrase`: words in any case and symbols, with spaces between.
    pub(crate) fn at(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, wanted)| {
            self.parser.peek_nth_token_ref(ahead).token.to_string().eq_ignore_ascii_case(wanted)
        })
    }

    /// Consumes `phrase` if it is next.
    pub(crate) fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            phrase.split(' ').for_each(|_| self.parser.advance_token());
        }
        found
    }

    pub(crate) fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// Consumes one of `words` when a name follows it, so that it can also be a name itself.
    pub(crate) fn eat_before_name(&mut self, words: &[&str]) -> bool {
        matches!(self.parser.peek_nth_token_ref(1).token, Token::Word(_)) && self.eat_any(words)
    }

    pub(crate) fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.eat(phrase) { Ok(()) } else { self.expected(phrase) }
    }

    pub(crate) fn expected<T>(&self, what: &str) -> Result<T> {
        Ok(self.parser.expected_ref(what, self.parser.peek_token_ref())?)
    }

    pub(crate) fn at_end(&self) -> bool {
        self.parser.peek_token_ref().token == Token::EOF
    }

    /// A name, in lower case unless it is quoted, as a query would look for it.
    pub(crate) fn identifier(&mut self) -> Result<String> {
        let name = match &self.parser.peek_token_ref().token {
            Token::Word(word) if !word.value.is_empty() => self.normalize(word),
            _ => return self.expected("a name"),
        };
        self.parser.advance_token();
        Ok(name)
    }

    fn normalize(&self, word: &Word) -> String {
        match word.quote_style {
            None if self.lowercase_names => word.value.to_ascii_lowercase(),
            _ => word.value.clone(),
        }
    }

    /// The parts of a dotted name.
    pub(crate) fn name(&mut self) -> Result<Vec<String>> {
        let mut parts = vec![self.identifier()?];
        while self.eat(".") {
            parts.push(self.identifier()?);
        }
        Ok(parts)
    }

    pub(crate) fn at_number(&self) -> bool {
        matches!(self.parser.peek_token_ref().token, Token::Number(..))
    }

    pub(crate) fn number(&mut self) -> Result<u64> {
        Ok(self.parser.parse_literal_uint()?)
    }

    /// A string in single or double quotes, with Spark's backslash escapes, if one is next.
    pub(crate) fn eat_string(&mut self) -> Result<Option<String>> {
        let text = match &self.parser.peek_token_ref().token {
            Token::SingleQuotedString(text)
            | Token::DoubleQuotedString(text)
            | Token::Word(Word { value: text, quote_style: Some('"'), .. }) => unescape(text)?,
            _ => return Ok(None),
        };
        self.parser.advance_token();
        Ok(Some(text))
    }

    pub(crate) fn string(&mut self) -> Result<String> {
        self.eat_string()?.map_or_else(|| self.expected("a quoted string"), Ok)
    }

    /// The path after `LOCATION`.
    pub(crate) fn location(&mut self) -> Result<String> {
        let location = self.string()?;
        if location.trim().is_empty() {
            return Err(Error::invalid("LOCATION is empty").into());
        }
        Ok(location)
    }

    /// `(item, ...)`.
    pub(crate) fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        self.expect(")")?;
        Ok(items)
    }

    /// A property's key: a string, or dotted words in their own case.
    pub(crate) fn property_key(&mut self) -> Result<String> {
        if let Some(key) = self.eat_string()? {
            return Ok(key);
        }
        let mut parts = vec![self.parser.parse_identifier()?.value];
        while self.eat(".") {
            parts.push(self.parser.parse_identifier()?.value);
        }
        Ok(parts.join("."))
    }

    /// `('key' = 'value', ...)`.
    pub(crate) fn properties(&mut self) -> Result<BTreeMap<String, String>> {
        let pairs = self.list(|syntax| {
            let key = syntax.property_key()?;
            syntax.eat("=");
            let value = match syntax.eat_string()? {
                Some(text) => text,
                None if syntax.at_number() || syntax.at("true") || syntax.at("false") => {
                    syntax.parser.next_token().to_string().to_lowercase()
                }
                // The token found may be a secret, so it is not shown.
                None => Err(Error::invalid(format!("property `{key}` needs a quoted value")))?,
            };
            Ok((key, value))
        })?;
        let mut properties = BTreeMap::new();
        for (key, value) in pairs {
            if properties.insert(key.clone(), value).is_some() {
                return Err(Error::invalid(format!("property `{key}` is given twice")).into());
            }
        }
        Ok(properties)
    }

    /// The text of a column's type. Only its extent is found here; `parse_type` judges it.
    pub(crate) fn type_name(&mut self, column: &str) -> Result<String> {
        if !matches!(self.parser.peek_token_ref().token, Token::Word(_)) {
            return self.expected(&format!("the type of column `{column}`"));
        }
        let mut text = String::new();
        let mut depth = 0_usize;
        let mut after_word = false;
        while text.is_empty() || (depth > 0 && !self.at_end()) || self.at("<") || self.at("(") {
            let token = self.parser.next_token().token;
            let is_word = matches!(token, Token::Word(_));
            if is_word && after_word {
                text.push(' ');
            }
            after_word = is_word;
            match token {
                Token::Word(word) if word.quote_style.is_none() => text += &self.normalize(&word),
                Token::Word(word) => text += &format!("`{}`", word.value.replace('`', "``")),
                symbol => {
                    let symbol = symbol.to_string();
                    depth += symbol.matches(['<', '(']).count();
                    depth = depth.saturating_sub(symbol.matches(['>', ')']).count());
                    text += &symbol;
                }
            }
        }
        parse_type(&text).map_err(|error| error.context(format!("column `{column}`")))?;
        Ok(text)
    }

    pub(crate) fn query(&mut self) -> Result<Box<Query>> {
        Ok(self.parser.parse_query()?)
    }
}

/// Fills `slot` from a clause that may be given once.
pub(crate) fn once<T>(slot: &mut Option<T>, clause: &str, value: T) -> Result<()> {
    match slot.replace(value) {
        Some(_) => Err(Error::invalid(format!("{clause} is given twice")).into()),
        None => Ok(()),
    }
}

fn unescape(text: &str) -> Result<String> {
    let mut plain = String::new();
    let mut rest = text;
    while let Some((before, escape)) = rest.split_once('\\') {
        let code = |digits: std::ops::Range<usize>, radix| {
            let code = u32::from_str_radix(escape.get(digits.clone())?, radix).ok()?;
            Some((char::from_u32(code)?, digits.end))
        };
        let (character, length) = match escape.chars().next() {
            Some('n') => ('\n', 1),
            Some('r') => ('\r', 1),
            Some('t') => ('\t', 1),
            Some('u') => code(1..5, 16).unwrap_or(('u', 1)),
            Some('0') => code(0..3, 8).unwrap_or(('\0', 1)),
            Some('1') => code(0..3, 8).unwrap_or(('1', 1)),
            Some(other) => (other, other.len_utf8()),
            None => Err(Error::invalid("a string ends in a backslash; write a quote as ''"))?,
        };
        plain.push_str(before);
        plain.push(character);
        rest = &escape[length..];
    }
    Ok(plain + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_mean_what_they_do_in_spark() {
        assert_eq!(unescape(r"a\tb\\c\001\u4e2d\é").unwrap(), "a\tb\\c\u{1}中é");
        assert!(unescape(r"it\").is_err());
    }
}
