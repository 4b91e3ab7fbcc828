//! The pieces of Spark's grammar that several statements share.

use std::collections::BTreeMap;

use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, Query, TableFactor, Value, With, helpers::attached_token::AttachedToken,
};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Word};
use lakeway_core::types::parse_type;
use lakeway_core::{Error, Lifecycle, PartitionValues};

use crate::checks::unsupported;
use crate::names::{Name, normalize};

/// `PARTITION (a = 1, b)`: columns, with a value or without.
pub(crate) type PartitionSpec = Vec<(String, Option<ScalarValue>)>;

/// sqlparser's parser, with words matched by text: it lacks keywords for some of Spark's.
pub(crate) struct Syntax<'a> {
    parser: Parser<'a>,
    lowercase_names: bool,
}

impl<'a> Syntax<'a> {
    pub(crate) fn new(parser: Parser<'a>, lowercase_names: bool) -> Self {
        Self { parser, lowercase_names }
    }

    /// All the tokens, those that were read too.
    pub(crate) fn into_tokens(self) -> Vec<TokenWithSpan> {
        self.parser.into_tokens()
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

    /// The text of `sql` from the next token on.
    pub(crate) fn rest_of<'s>(&self, sql: &'s str) -> &'s str {
        let Location { line, column } = self.parser.peek_token_ref().span.start;
        let lines = sql.split_inclusive('\n').take(line.saturating_sub(1) as usize);
        let mut rest = sql[lines.map(str::len).sum()..].chars();
        (1..column).for_each(|_| _ = rest.next());
        rest.as_str()
    }

    /// A name as it is written.
    pub(crate) fn ident(&mut self) -> Result<Ident> {
        match &self.parser.peek_token_ref().token {
            Token::Word(word) if !word.value.is_empty() => Ok(self.parser.parse_identifier()?),
            _ => self.expected("a name"),
        }
    }

    /// A name, in lower case unless it is quoted, as a query would look for it.
    pub(crate) fn identifier(&mut self) -> Result<String> {
        Ok(normalize(&self.ident()?, self.lowercase_names))
    }

    /// The parts of a dotted name.
    pub(crate) fn name(&mut self) -> Result<Vec<String>> {
        self.separated(".", Self::identifier)
    }

    /// A dotted name that may end in a branch or a metadata table.
    pub(crate) fn relation(&mut self) -> Result<Name> {
        Ok(Name::from_idents(&self.separated(".", Self::ident)?, self.lowercase_names))
    }

    /// The first of `words` that stands right after a parenthesis, and inside none.
    pub(crate) fn first_after_parentheses<'w>(&self, words: &[&'w str]) -> Option<&'w str> {
        let tokens = (self.parser.index()..).map(|at| &self.parser.token_at(at).token);
        let (mut depth, mut closed) = (0_usize, false);
        for token in tokens.take_while(|token| **token != Token::EOF) {
            match token {
                Token::Whitespace(_) => continue,
                Token::LParen => depth += 1,
                Token::RParen => depth = depth.saturating_sub(1),
                Token::Word(Word { value, quote_style: None, .. }) if closed => {
                    if let Some(word) = words.iter().find(|w| value.eq_ignore_ascii_case(w)) {
                        return Some(word);
                    }
                }
                _ => {}
            }
            closed = depth == 0 && *token == Token::RParen;
        }
        None
    }

    /// Consumes `name =>`, if that is next.
    pub(crate) fn eat_argument_name(&mut self) -> Result<Option<String>> {
        if self.parser.peek_nth_token_ref(1).token != Token::RArrow {
            return Ok(None);
        }
        let name = self.ident()?.value.to_lowercase();
        self.expect("=>")?;
        Ok(Some(name))
    }

    pub(crate) fn at_name(&self) -> bool {
        matches!(self.parser.peek_token_ref().token, Token::Word(_))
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

    /// The `IS ...` of `COMMENT ON`; `None` for NULL.
    pub(crate) fn comment(&mut self) -> Result<Option<String>> {
        self.expect("IS")?;
        (!self.eat("NULL")).then(|| self.string()).transpose()
    }

    /// The days after `LIFECYCLE`, as the property that holds them.
    pub(crate) fn lifecycle(&mut self) -> Result<(String, String)> {
        let days = Lifecycle::parse(&self.number()?.to_string())?;
        Ok((Lifecycle::PROPERTY.to_owned(), days.to_string()))
    }

    /// The path after `LOCATION`.
    pub(crate) fn location(&mut self) -> Result<String> {
        let location = self.string()?;
        if location.trim().is_empty() {
            return Err(Error::invalid("LOCATION is empty").into());
        }
        Ok(location)
    }

    /// One item or more, with `separator` between them.
    pub(crate) fn separated<T>(
        &mut self,
        separator: &str,
        item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `(item, ...)`.
    pub(crate) fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let items = self.separated(",", item)?;
        self.expect(")")?;
        Ok(items)
    }

    /// `item, ...`, in parentheses or not.
    pub(crate) fn loose_list<T>(
        &mut self,
        item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.at("(") { self.list(item) } else { self.separated(",", item) }
    }

    /// `PARTITION (...)`, if that is next.
    pub(crate) fn partition_spec(&mut self) -> Result<PartitionSpec> {
        if !self.eat("PARTITION") {
            return Ok(Vec::new());
        }
        let spec = self.list(|syntax| {
            let column = syntax.identifier()?;
            Ok((column, syntax.eat("=").then(|| syntax.partition_value()).transpose()?))
        })?;
        for (at, (column, _)) in spec.iter().enumerate() {
            if spec[..at].iter().any(|(other, _)| other.to_lowercase() == column.to_lowercase()) {
                Err(Error::invalid(format!("PARTITION names `{column}` twice")))?;
            }
        }
        Ok(spec)
    }

    /// The same, with a value for each column.
    pub(crate) fn partition_values(&mut self) -> Result<PartitionValues> {
        let given = |(column, value): (String, Option<ScalarValue>)| match value {
            Some(value) => Ok((column, value)),
            None => Err(Error::invalid(format!("PARTITION needs a value for `{column}`")).into()),
        };
        self.partition_spec()?.into_iter().map(given).collect()
    }

    /// A literal as text, since only the table knows its type.
    fn partition_value(&mut self) -> Result<ScalarValue> {
        if self.eat("NULL") {
            return Ok(ScalarValue::Utf8(None));
        }
        if let Some(flag) = ["true", "false"].into_iter().find(|flag| self.eat(flag)) {
            return Ok(flag.into());
        }
        if self.eat_any(&["DATE", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ"]) {
            return Ok(self.string()?.into());
        }
        if let Some(text) = self.eat_string()? {
            return Ok(text.into());
        }
        let sign = if self.eat("-") { "-" } else { "" };
        let Token::Number(digits, _) = self.parser.peek_token().token else {
            return self.expected("a literal as the partition's value");
        };
        self.parser.advance_token();
        Ok(format!("{sign}{digits}").into())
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
        if !self.at_name() {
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
                Token::Word(word) if word.quote_style.is_none() => {
                    text += &normalize(&Ident::new(word.value), self.lowercase_names);
                }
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

    pub(crate) fn expr(&mut self) -> Result<Expr> {
        Ok(self.parser.parse_expr()?)
    }

    /// An item of a list. A string that stands alone is read as in DDL.
    pub(crate) fn argument(&mut self) -> Result<Expr> {
        let alone = matches!(self.parser.peek_nth_token_ref(1).token, Token::Comma | Token::RParen);
        match alone.then(|| self.eat_string()).transpose()?.flatten() {
            Some(text) => Ok(Expr::value(Value::SingleQuotedString(text))),
            None => self.expr(),
        }
    }

    /// A table or a subquery, with its alias.
    pub(crate) fn table_factor(&mut self) -> Result<TableFactor> {
        Ok(self.parser.parse_table_factor()?)
    }

    /// `WITH name AS (query), ...`, if that is next.
    pub(crate) fn with(&mut self) -> Result<Option<With>> {
        if !self.eat("WITH") {
            return Ok(None);
        }
        let recursive = self.eat("RECURSIVE");
        let cte_tables = self.parser.parse_comma_separated(Parser::parse_cte)?;
        Ok(Some(With { with_token: AttachedToken::empty(), recursive, cte_tables }))
    }

    /// Refuses the first of `clauses` that is next.
    pub(crate) fn refuse(&self, clauses: &[&str], statement: &str) -> Result<()> {
        match clauses.iter().find(|clause| self.at(clause)) {
            Some(clause) => Err(unsupported(&format!("{clause} in {statement}")).into()),
            None => Ok(()),
        }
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
            Some('b') => ('\u{8}', 1),
            Some('Z') => ('\u{1a}', 1),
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
