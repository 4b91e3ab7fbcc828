//! Hive's delimited text: no quotes, and a separator for each depth.

use std::collections::HashSet;

use datafusion::arrow::datatypes::DataType;

use super::scalar::{self, Dialect};
use super::{Row, find_near};
use crate::Delimiters;
use crate::decode::column::{Column, Scalar};

/// Adds the row in `line`, which has up to `width` fields. Missing ones are NULL.
pub(super) fn parse(line: &[u8], delimiters: &Delimiters, width: usize, row: &mut Row) {
    let (mut fields, mut next) = (delimiters.split(line, 0), 0);
    for (column, &place) in row.columns.iter_mut().zip(&row.places) {
        (next..place).for_each(|_| _ = fields.next());
        let field = fields.field(delimiters.last_takes_rest && place + 1 == width);
        delimiters.push(field, 1, column);
        next = place + 1;
    }
}

struct Items<'a> {
    rest: Option<&'a [u8]>,
    separator: u8,
    escape: Option<u8>,
}

impl<'a> Items<'a> {
    fn field(&mut self, takes_rest: bool) -> Option<&'a [u8]> {
        if takes_rest { self.rest.take() } else { self.next() }
    }

    #[inline]
    fn end_of(&self, text: &[u8]) -> Option<usize> {
        let Some(escape) = self.escape else { return find_near(self.separator, text) };
        let mut at = 0;
        loop {
            at += memchr::memchr2(self.separator, escape, text.get(at..)?)?;
            if text[at] == self.separator {
                return Some(at);
            }
            at += 2;
        }
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let text = self.rest?;
        let end = self.end_of(text);
        self.rest = end.map(|end| &text[end + 1..]);
        Some(&text[..end.unwrap_or(text.len())])
    }
}

impl Delimiters {
    fn split<'a>(&self, text: &'a [u8], level: usize) -> Items<'a> {
        Items { rest: Some(text), separator: self.separators[level], escape: self.escape }
    }

    #[inline]
    fn push(&self, text: Option<&[u8]>, level: usize, column: &mut Column) {
        match text.filter(|text| **text != *self.null) {
            None => column.push_null(),
            Some(text) if column.children.is_empty() => {
                column.push(self.scalar(text, &column.data_type));
            }
            Some(text) => self.push_nested(text, level, column),
        }
    }

    fn push_nested(&self, text: &[u8], level: usize, column: &mut Column) {
        let mut items = self.split(text, level);
        match (&column.data_type, &mut column.children[..]) {
            (DataType::Struct(_), fields) => {
                let width = fields.len();
                for (place, field) in fields.iter_mut().enumerate() {
                    let item = items.field(self.last_takes_rest && place + 1 == width);
                    self.push(item, level + 1, field);
                }
            }
            _ if text.is_empty() => {}
            (_, [keys, values]) => {
                // An entry is dropped if its key is NULL or has been seen.
                let mut seen = HashSet::new();
                for entry in items {
                    let mut pair = self.split(entry, level + 1);
                    let key = pair.next().filter(|key| **key != *self.null && seen.insert(*key));
                    if let Some(key) = key.and_then(|key| self.scalar(key, &keys.data_type)) {
                        keys.push(Some(key));
                        self.push(pair.rest, level + 2, values);
                    }
                }
            }
            (_, elements) => {
                items.for_each(|item| self.push(Some(item), level + 1, &mut elements[0]))
            }
        }
        column.push_nested();
    }

    #[inline]
    fn scalar<'a>(&self, text: &'a [u8], to: &DataType) -> Option<Scalar<'a>> {
        match self.escape {
            Some(escape) if to.is_string() && text.contains(&escape) => {
                Some(Scalar::Bytes(unescape(text, escape).into()))
            }
            _ => scalar::parse(text, to, Dialect::Hive),
        }
    }
}

fn unescape(text: &[u8], escape: u8) -> Vec<u8> {
    let (mut plain, mut bytes) = (Vec::with_capacity(text.len()), text.iter().copied());
    while let Some(byte) = bytes.next() {
        plain.push(match (byte == escape).then(|| bytes.next()).flatten() {
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            escaped => escaped.unwrap_or(byte),
        });
    }
    plain
}
