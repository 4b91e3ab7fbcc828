//! Type names as Spark and Hive spell them, to and from Arrow's types.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};

use crate::{Error, Result};

/// The time zone on Arrow's type for an instant.
pub const UTC: &str = "+00:00";

/// How deep arrays, maps and structs may nest.
pub const MAX_DEPTH: usize = 64;

const MAX_PRECISION: u8 = 38;

/// The type of `TIMESTAMP`.
pub fn instant() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()))
}

/// A list, under the names that Parquet gives its parts.
pub fn list_of(element: Field) -> DataType {
    DataType::List(Arc::new(element.with_name("element")))
}

/// A map, under the names that Parquet gives its parts.
pub fn map_of(key: Field, value: Field) -> DataType {
    let entry = vec![key.with_name("key").with_nullable(false), value.with_name("value")];
    DataType::Map(Arc::new(Field::new_struct("key_value", entry, false)), false)
}

/// The fields directly inside a nested type: a struct's, a list's element, a map's key and value.
pub fn children(data_type: &DataType) -> &[FieldRef] {
    match data_type {
        DataType::Struct(fields) => fields,
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::ListView(element)
        | DataType::LargeListView(element)
        | DataType::FixedSizeList(element, _) => std::slice::from_ref(element),
        DataType::Map(entry, _) => children(entry.data_type()),
        _ => &[],
    }
}

/// Parses a type such as `map<string,array<decimal(9,2)>>`. `char` and `varchar` are strings.
pub fn parse_type(text: &str) -> Result<DataType> {
    let mut parser = TypeParser { rest: text };
    let parsed = parser.data_type(0).and_then(|data_type| match parser.rest.trim() {
        "" => Ok(data_type),
        rest => Err(Error::invalid(format!("unexpected `{}`", excerpt(rest)))),
    });
    parsed.map_err(|error| error.context(format!("type `{}`", excerpt(text))))
}

fn excerpt(text: &str) -> String {
    text.chars().take(80).collect()
}

/// The name of the narrowest table type that holds every value of `data_type`. Timestamps are
/// stored in microseconds.
pub fn type_name(data_type: &DataType) -> Result<String> {
    use DataType::*;
    let inner = || -> Result<Vec<String>> {
        children(data_type).iter().map(|field| type_name(field.data_type())).collect()
    };
    Ok(match data_type {
        Boolean => "boolean".into(),
        Int8 => "tinyint".into(),
        Int16 | UInt8 => "smallint".into(),
        Int32 | UInt16 => "int".into(),
        Int64 | UInt32 => "bigint".into(),
        UInt64 => "decimal(20,0)".into(),
        Float16 | Float32 => "float".into(),
        Float64 => "double".into(),
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale)
            if *precision <= MAX_PRECISION && *scale >= 0 =>
        {
            format!("decimal({precision},{scale})")
        }
        Utf8 | LargeUtf8 | Utf8View => "string".into(),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "binary".into(),
        Date32 | Date64 => "date".into(),
        Timestamp(_, Some(_)) => "timestamp".into(),
        Timestamp(_, None) => "timestamp_ntz".into(),
        Dictionary(_, values) => type_name(values)?,
        List(_) | LargeList(_) | ListView(_) | LargeListView(_) | FixedSizeList(..) => {
            format!("array<{}>", inner()?.concat())
        }
        Map(..) => format!("map<{}>", inner()?.join(",")),
        Struct(fields) => {
            let named =
                fields.iter().zip(inner()?).map(|(f, t)| format!("{}:{t}", quote(f.name())));
            format!("struct<{}>", named.collect::<Vec<_>>().join(","))
        }
        other => {
            return Err(Error::unsupported(format!("no table type holds {other}; cast it")));
        }
    })
}

fn quote(name: &str) -> String {
    if !name.is_empty() && name.chars().all(is_word) {
        name.to_owned()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

struct TypeParser<'a> {
    rest: &'a str,
}

impl<'a> TypeParser<'a> {
    fn data_type(&mut self, depth: usize) -> Result<DataType> {
        if depth > MAX_DEPTH {
            return Err(Error::unsupported(format!("it nests more than {MAX_DEPTH} deep")));
        }
        let name = self.take_while(is_word).to_ascii_lowercase();
        if !matches!(name.as_str(), "array" | "map" | "struct") {
            return self.primitive(&name);
        }
        self.expect('<')?;
        let nested = match name.as_str() {
            "array" => list_of(self.field(String::new(), depth)?),
            "map" => {
                let key = self.field(String::new(), depth)?;
                self.expect(',')?;
                map_of(key, self.field(String::new(), depth)?)
            }
            _ => {
                let mut fields = Vec::new();
                while fields.is_empty() || self.eat(',') {
                    let name = self.field_name()?;
                    fields.push(self.field(name, depth)?);
                }
                DataType::Struct(fields.into())
            }
        };
        self.expect('>')?;
        Ok(nested)
    }

    fn field(&mut self, name: String, depth: usize) -> Result<Field> {
        Ok(Field::new(name, self.data_type(depth + 1)?, true))
    }

    /// Spark quotes odd names and may leave the colon out; the metastore does neither.
    fn field_name(&mut self) -> Result<String> {
        let mut name = String::new();
        if self.eat('`') {
            loop {
                let unclosed = || Error::invalid("a backtick is not closed");
                let (part, rest) = self.rest.split_once('`').ok_or_else(unclosed)?;
                name.push_str(part);
                self.rest = rest;
                let Some(rest) = rest.strip_prefix('`') else { break };
                name.push('`');
                self.rest = rest;
            }
        } else {
            let end = self.rest.find([':', ',', '<', '>', '(']);
            let has_colon = end.is_some_and(|end| self.rest[end..].starts_with(':'));
            let text =
                if has_colon { self.take_while(|c| c != ':') } else { self.take_while(is_word) };
            name.push_str(text.trim_end());
        }
        self.eat(':');
        if name.is_empty() { Err(Error::invalid("a struct field has no name")) } else { Ok(name) }
    }

    fn primitive(&mut self, name: &str) -> Result<DataType> {
        let mut sizes: Vec<u32> = Vec::new();
        if self.eat('(') {
            while sizes.is_empty() || self.eat(',') {
                let digits = self.take_while(|c| c.is_ascii_digit());
                sizes.push(digits.parse().map_err(|_| Error::invalid("expected a size"))?);
            }
            self.expect(')')?;
        }
        Ok(match (name, sizes.as_slice()) {
            ("boolean", []) => DataType::Boolean,
            ("tinyint" | "byte", []) => DataType::Int8,
            ("smallint" | "short", []) => DataType::Int16,
            ("int" | "integer", []) => DataType::Int32,
            ("bigint" | "long", []) => DataType::Int64,
            ("float" | "real", []) => DataType::Float32,
            ("double", []) => DataType::Float64,
            ("decimal" | "dec" | "numeric", []) => decimal(10, 0)?,
            ("decimal" | "dec" | "numeric", &[precision]) => decimal(precision, 0)?,
            ("decimal" | "dec" | "numeric", &[precision, scale]) => decimal(precision, scale)?,
            ("string", []) | ("varchar" | "char", [1..=u32::MAX]) => DataType::Utf8,
            ("varchar" | "char", []) => {
                return Err(Error::invalid("it needs a length; or use `string`"));
            }
            ("binary", []) => DataType::Binary,
            ("date", []) => DataType::Date32,
            ("timestamp" | "timestamp_ltz", []) => instant(),
            ("timestamp_ntz", []) => DataType::Timestamp(TimeUnit::Microsecond, None),
            _ => return Err(Error::unsupported(format!("`{}` is not supported", excerpt(name)))),
        })
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let text = self.rest.trim_start();
        let (taken, rest) = text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()));
        self.rest = rest;
        taken
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: char) -> Result<()> {
        let found = self.eat(symbol).then_some(());
        found.ok_or_else(|| {
            Error::invalid(format!("expected `{symbol}` at `{}`", excerpt(self.rest)))
        })
    }
}

fn decimal(precision: u32, scale: u32) -> Result<DataType> {
    match (u8::try_from(precision), i8::try_from(scale)) {
        (Ok(digits @ 1..=MAX_PRECISION), Ok(places)) if scale <= precision => {
            Ok(DataType::Decimal128(digits, places))
        }
        _ => Err(Error::invalid("precision is 1 to 38, and scale is no larger")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_come_back_canonical() {
        for (text, canonical) in [
            (" LONG ", "bigint"),
            ("Decimal", "decimal(10,0)"),
            ("varchar(5)", "string"),
            ("map< string , array<dec(9, 2)> >", "map<string,array<decimal(9,2)>>"),
            ("struct<a int, b: timestamp_ntz>", "struct<a:int,b:timestamp_ntz>"),
            ("struct<my id:int,`a``,b`:date>", "struct<`my id`:int,`a``,b`:date>"),
            ("struct<s struct<x:int>>", "struct<s:struct<x:int>>"),
        ] {
            assert_eq!(type_name(&parse_type(text).unwrap()).unwrap(), canonical);
        }
    }

    #[test]
    fn bad_types_are_refused() {
        let deep = "array<".repeat(100_000);
        for text in
            ["", "int(3)", "decimal(39,0)", "decimal(2,3)", "array<int", "struct<>", "int x", &deep]
        {
            assert!(parse_type(text).is_err(), "{text}");
        }
    }
}
