//! Lines of CSV. Hive's SerDe and Spark's source disagree on stray quotes, escapes and NULL, and
//! each is followed.

use super::{Row, find_near, scalar};
use crate::Quoting;

impl Row {
    /// Takes the field at `place` if the column at `filled`, the first still empty, wants it.
    fn offer(&mut self, filled: &mut usize, place: usize, text: Option<&[u8]>) {
        if self.places.get(*filled) == Some(&place) {
            let column = &mut self.columns[*filled];
            column.push(text.and_then(|text| scalar::parse(text, &column.data_type, self.dialect)));
            *filled += 1;
        }
    }

    fn pad(&mut self, filled: usize) {
        self.columns[filled..].iter_mut().for_each(|column| column.push_null());
    }
}

pub(super) fn parse_open_csv(
    line: &[u8],
    Quoting { separator, quote, escape }: Quoting,
    value: &mut Vec<u8>,
    row: &mut Row,
) {
    let (mut filled, mut place, mut at) = (0, 0, 0);
    let (mut in_quotes, mut in_field) = (false, false);
    value.clear();
    while at < line.len() {
        let rest = &line[at..];
        let plain = memchr::memchr3(separator, quote, escape, rest).unwrap_or(rest.len());
        value.extend_from_slice(&rest[..plain]);
        in_field |= plain > 0;
        at += plain;
        let (Some(&byte), next) = (line.get(at), line.get(at + 1).copied()) else { break };
        let escapes = next == Some(quote) || (byte == escape && next == Some(escape));
        if byte == separator && !in_quotes {
            row.offer(&mut filled, place, Some(value));
            value.clear();
            (place, in_field) = (place + 1, false);
        } else if byte == separator {
            value.push(byte);
            in_field = true;
        } else if escapes && (in_quotes || in_field) {
            value.extend(next);
            at += 1;
            in_field ^= byte != escape;
        } else if byte != escape {
            // A quote inside a field stays, unless it is among the line's first three characters.
            if at > 2 && line[at - 1] != separator && next.is_some_and(|next| next != separator) {
                match !value.is_empty() && value.iter().all(u8::is_ascii_whitespace) {
                    true => value.clear(),
                    false => value.push(byte),
                }
            }
            (in_quotes, in_field) = (!in_quotes, !in_field);
        }
        at += 1;
    }
    // A field whose quote is not closed is NULL.
    row.offer(&mut filled, place, (!line.is_empty() && !in_quotes).then_some(&value[..]));
    row.pad(filled);
}

pub(super) fn parse_spark_csv(
    line: &[u8],
    quoting: Quoting,
    null: &[u8],
    value: &mut Vec<u8>,
    row: &mut Row,
) {
    let (mut filled, mut place, mut rest) = (0, 0, Some(line));
    while let Some(text) = rest.filter(|_| filled < row.columns.len()) {
        let (field, end) = if text.first() == Some(&quoting.quote) {
            let end = unquote(text, quoting, value);
            (Some(&value[..]), end)
        } else {
            let end = find_near(quoting.separator, text).unwrap_or(text.len());
            (Some(&text[..end]).filter(|field| !field.is_empty()), end)
        };
        row.offer(&mut filled, place, field.filter(|field| *field != null));
        (place, rest) = (place + 1, text.get(end + 1..));
    }
    row.pad(filled);
}

/// Reads the quoted field at the start of `text` into `value`, and gives where it ends.
fn unquote(text: &[u8], quoting: Quoting, value: &mut Vec<u8>) -> usize {
    let Quoting { separator, quote, escape } = quoting;
    let mut at = 1;
    value.clear();
    while let Some(plain) = memchr::memchr2(quote, escape, &text[at..]) {
        value.extend_from_slice(&text[at..at + plain]);
        at += plain;
        let (byte, next) = (text[at], text.get(at + 1).copied());
        if byte == escape && (next == Some(quote) || next == Some(escape)) {
            value.extend(next);
            at += 2;
        } else if byte != quote {
            value.push(byte);
            at += 1;
        } else {
            let end = memchr::memchr(separator, &text[at..]).map_or(text.len(), |more| at + more);
            // After a stray quote, the field is taken as written, up to the next separator.
            if !scalar::trim(&text[at + 1..end.max(at + 1)]).is_empty() {
                value.insert(0, quote);
                value.extend_from_slice(&text[at..end]);
            }
            return end;
        }
    }
    value.extend_from_slice(&text[at..]);
    text.len()
}
