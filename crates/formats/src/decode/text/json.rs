//! A JSON object on each line.

use std::borrow::Cow;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use lakeway_core::{Error, Result, ResultExt};

use super::Row;
use super::json_tokens::{Kind, Token, tokenize, unquote};
use super::scalar::{self, Dialect};
use crate::calendar::MICROS_PER_SECOND;
use crate::decode::column::{Column, Scalar};

#[derive(Default)]
pub(super) struct JsonParser {
    tokens: Vec<Token>,
}

impl JsonParser {
    pub(super) fn parse(&mut self, line: &[u8], row: &mut Row) -> Result<()> {
        if tokenize(line, &mut self.tokens).is_none() || self.tokens[0].kind != Kind::Object {
            return Err(Error::corrupt("it is not one JSON object"));
        }
        let document = Document { line, tokens: &self.tokens, dialect: row.dialect };
        document.push_fields(0, &row.fields, &mut row.columns)
    }
}

struct Document<'a> {
    line: &'a [u8],
    tokens: &'a [Token],
    dialect: Dialect,
}

impl<'a> Document<'a> {
    fn text(&self, at: usize) -> &'a [u8] {
        &self.line[self.tokens[at].text.clone()]
    }

    fn string(&self, at: usize) -> Result<Cow<'a, [u8]>> {
        unquote(self.text(at)).ok_or_else(|| Error::corrupt("a string has a bad escape"))
    }

    /// The tokens directly inside the array or object `at`.
    fn items(&self, at: usize) -> impl Iterator<Item = usize> {
        let end = self.tokens[at].next;
        let inside = move |item: usize| (item < end).then_some(item);
        std::iter::successors(inside(at + 1), move |&item| inside(self.tokens[item].next))
    }

    fn push_fields(
        &self,
        object: usize,
        fields: &[FieldRef],
        columns: &mut [Column],
    ) -> Result<()> {
        // The last of a repeated key counts. Keys are mostly in the order of the fields.
        let (mut values, mut expected) = (vec![None; fields.len()], 0);
        for key in self.items(object).step_by(2) {
            let name = self.string(key)?;
            let is_it = |&at: &usize| match self.dialect {
                Dialect::Hive => fields[at].name().as_bytes().eq_ignore_ascii_case(&name),
                Dialect::Spark(_) => *fields[at].name().as_bytes() == *name,
            };
            if let Some(at) = (expected..fields.len()).chain(0..expected).find(is_it) {
                (values[at], expected) = (Some(key + 1), at + 1);
            }
        }
        for ((value, column), field) in values.into_iter().zip(columns).zip(fields) {
            match value {
                Some(at) => {
                    self.push(at, column, true).context(|| format!("`{}`", field.name()))?
                }
                None => column.push_null(),
            }
        }
        Ok(())
    }

    /// A value of the wrong type is an error, except that Spark makes a field NULL.
    fn push(&self, at: usize, column: &mut Column, is_field: bool) -> Result<()> {
        match (self.tokens[at].kind, &column.data_type, &mut column.children[..]) {
            (Kind::Object, DataType::Struct(fields), columns) => {
                self.push_fields(at, fields, columns)?;
            }
            (Kind::Array, DataType::List(_), [elements]) => {
                self.items(at).try_for_each(|item| self.push(item, elements, false))?;
            }
            (Kind::Object, DataType::Map(..), [keys, values]) => {
                for key in self.items(at).step_by(2) {
                    let text = self.string(key)?;
                    let parsed = scalar::parse(&text, &keys.data_type, self.dialect);
                    keys.push(Some(parsed.ok_or_else(wrong_type)?));
                    self.push(key + 1, values, false)?;
                }
            }
            (kind, to, _) => {
                let value = self.scalar(at, to)?;
                let may_be_null = kind == Kind::Null || (is_field && self.dialect != Dialect::Hive);
                if value.is_none() && !may_be_null {
                    return Err(wrong_type());
                }
                column.push(value);
                return Ok(());
            }
        }
        column.push_nested();
        Ok(())
    }

    fn scalar(&self, at: usize, to: &DataType) -> Result<Option<Scalar<'a>>> {
        let (text, is_hive) = (self.text(at), self.dialect == Dialect::Hive);
        Ok(match (self.tokens[at].kind, to) {
            (Kind::Null, _) => None,
            (Kind::String, _) if to.is_string() => Some(Scalar::Bytes(self.string(at)?)),
            _ if to.is_string() && is_hive => Some(Scalar::Bytes(compact(text).into())),
            _ if to.is_string() => Some(Scalar::Bytes(text.into())),
            (Kind::String, _) if to.is_binary() => {
                scalar::base64(&self.string(at)?).map(|bytes| Scalar::Bytes(bytes.into()))
            }
            (Kind::String, _) => {
                let text = self.string(at)?;
                // Spark takes a string for no integer or boolean, and only a few for a float.
                let is_allowed = is_hive
                    || to.is_temporal()
                    || to.is_decimal()
                    || (to.is_floating() && !text.iter().any(u8::is_ascii_digit));
                match scalar::parse(&text, to, self.dialect).filter(|_| is_allowed) {
                    Some(Scalar::Integer(value)) => Some(Scalar::Integer(value)),
                    Some(Scalar::Float(value)) => Some(Scalar::Float(value)),
                    Some(Scalar::Decimal(value)) => Some(Scalar::Decimal(value)),
                    _ => None,
                }
            }
            (Kind::Number, DataType::Timestamp(_, Some(_))) if !is_hive => {
                let seconds = str::from_utf8(text).ok().and_then(|text| text.parse::<i64>().ok());
                seconds.and_then(|s| s.checked_mul(MICROS_PER_SECOND)).map(Scalar::Integer)
            }
            (Kind::Number | Kind::Boolean, _) if to.is_numeric() || *to == DataType::Boolean => {
                scalar::parse(text, to, self.dialect)
            }
            _ => None,
        })
    }
}

fn wrong_type() -> Error {
    Error::corrupt("a value is not of the column's type")
}

/// JSON without the white space between its tokens.
fn compact(text: &[u8]) -> Vec<u8> {
    let (mut in_string, mut is_escaped) = (false, false);
    let keep = |byte: &u8| {
        in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        in_string || !byte.is_ascii_whitespace()
    };
    text.iter().copied().filter(keep).collect()
}
