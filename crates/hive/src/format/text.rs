//! The settings of text tables: a SerDe's properties, and the options of Spark's sources.

use lakeway_core::{Error, Result};
use lakeway_formats::{Delimiters, Quoting, Syntax, TextFormat};
use lakeway_metastore::{Parameters, StorageDescriptor, Table};

use super::is_true;
use crate::spark;

/// Hive's separators after the three that a table names.
const DEEPER_SEPARATORS: [u8; 23] =
    [4, 5, 6, 7, 8, 11, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 28, 29, 30, 31];

/// The options of Spark's text sources that are followed, or that mean nothing to a reader.
const SPARK_OPTIONS: [&str; 16] = [
    "path",
    "serialization.format",
    "recursiveFileLookup",
    "compression",
    "inferSchema",
    "samplingRatio",
    "quoteAll",
    "encoding",
    "charset",
    "timeZone",
    "header",
    "sep",
    "delimiter",
    "quote",
    "escape",
    "nullValue",
];

/// Options that are accepted only with the value that they have by default.
const SPARK_DEFAULTS: [(&str, &str); 6] = [
    ("multiLine", "false"),
    ("mode", "PERMISSIVE"),
    ("enforceSchema", "true"),
    ("ignoreLeadingWhiteSpace", "false"),
    ("ignoreTrailingWhiteSpace", "false"),
    ("lineSep", "\n"),
];

/// A SerDe's properties, in the order that Hive looks them up.
pub(super) struct SerdeProperties<'a>(Vec<&'a Parameters>);

impl<'a> SerdeProperties<'a> {
    /// A table's properties override its SerDe's, and a partition's SerDe overrides both.
    pub(super) fn new(table: &'a Table, storage: &'a StorageDescriptor) -> Self {
        let own = (!table.partition_keys.is_empty()).then_some(&storage.serde.parameters);
        Self(own.into_iter().chain([&table.parameters, &table.storage.serde.parameters]).collect())
    }

    pub(super) fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find_map(|layer| layer.get(key)).map(String::as_str)
    }

    /// A number that fits a signed byte, or else the first character.
    fn byte(&self, keys: &[&str]) -> Option<u8> {
        let text = keys.iter().find_map(|key| self.get(key))?;
        text.parse().ok().map(i8::cast_unsigned).or(text.chars().next().map(|first| first as u8))
    }

    fn count(&self, key: &str) -> Result<usize> {
        let parsed = self.get(key).map_or(Ok(0), |text| text.trim().parse());
        parsed.map_err(|_| Error::invalid(format!("its property `{key}` is not a number of lines")))
    }

    /// Refuses the properties that change how text is read, and are not followed.
    fn check(&self) -> Result<()> {
        let is_refused = |(key, value): &(&String, &String)| match key.as_str() {
            "timestamp.formats" | "textinputformat.record.delimiter" | "json.binary.format" => true,
            "line.delim" => !matches!(value.as_str(), "\n" | "10"),
            "case.insensitive" => !is_true(Some(value)),
            "ignore.malformed.json"
            | "dots.in.keys"
            | "hive.lazysimple.extended_boolean_literal" => is_true(Some(value)),
            "hive.serialization.decode.binary.as.base64" => !is_true(Some(value)),
            key => key.starts_with("mapping."),
        };
        match self.0.iter().flat_map(|layer| layer.iter()).find(is_refused) {
            Some((key, _)) => {
                Err(Error::unsupported(format!("its property `{key}` is not supported")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn delimited(&self) -> Syntax {
        let named = [
            self.byte(&["field.delim", "serialization.format"]).unwrap_or(1),
            // Hive 2 misspells it.
            self.byte(&["collection.delim", "colelction.delim"]).unwrap_or(2),
            self.byte(&["mapkey.delim"]).unwrap_or(3),
        ];
        let deeper = DEEPER_SEPARATORS.into_iter().filter(|byte| !named.contains(byte));
        Syntax::Delimited(Delimiters {
            separators: named.into_iter().chain(deeper).collect(),
            escape: self.get("escape.delim").map(|_| self.byte(&["escape.delim"]).unwrap_or(b'\\')),
            null: self.get("serialization.null.format").unwrap_or("\\N").into(),
            last_takes_rest: is_true(self.get("serialization.last.column.takes.rest")),
        })
    }

    pub(super) fn open_csv(&self) -> Result<Syntax> {
        let first = |key, default| {
            character(key, self.get(key).map(|text| text.get(..1).unwrap_or(text)), default)
        };
        // The SerDe's default, a double quote, leaves its parser with the parser's own default.
        let escape = Some(first("escapeChar", b'"')?).filter(|&byte| byte != b'"').unwrap_or(b'\\');
        let (separator, quote) = (first("separatorChar", b',')?, first("quoteChar", b'"')?);
        Ok(Syntax::OpenCsv(Quoting { separator, quote, escape }))
    }

    pub(super) fn text_format(&self, syntax: Syntax, columns: usize) -> Result<TextFormat> {
        self.check()?;
        Ok(TextFormat {
            syntax,
            columns,
            header_lines: self.count("skip.header.line.count")?,
            footer_lines: self.count("skip.footer.line.count")?,
            charset: self.get("serialization.encoding").map(str::to_owned),
            time_zone: None,
        })
    }
}

/// The format of a table `USING csv`, `json` or `text`.
pub(super) fn spark_format(table: &Table, source: &str, columns: usize) -> Result<TextFormat> {
    let is_csv = source == "csv";
    for (key, value) in &table.storage.serde.parameters {
        let is_default = |(name, default): &(&str, &str)| {
            name.eq_ignore_ascii_case(key) && default.eq_ignore_ascii_case(value)
        };
        if !SPARK_OPTIONS.iter().any(|name| name.eq_ignore_ascii_case(key))
            && !SPARK_DEFAULTS.iter().any(is_default)
        {
            return Err(Error::unsupported(format!("its option `{key}` is not supported")));
        }
    }
    let option = |name| spark::option(table, name);
    let syntax = if is_csv {
        let separator = option("sep").or(option("delimiter"));
        let quoting = Quoting {
            separator: character(
                "sep",
                separator.map(|s| if s == "\\t" { "\t" } else { s }),
                b',',
            )?,
            quote: character("quote", option("quote"), b'"')?,
            escape: character("escape", option("escape"), b'\\')?,
        };
        Syntax::SparkCsv { quoting, null: option("nullValue").unwrap_or_default().to_owned() }
    } else if source == "json" {
        Syntax::SparkJson
    } else {
        // No line holds a line break, so each is one value, and none is NULL.
        let (separators, null) = (vec![b'\n'], vec![b'\n']);
        Syntax::Delimited(Delimiters { separators, escape: None, null, last_takes_rest: true })
    };
    Ok(TextFormat {
        syntax,
        columns,
        header_lines: (is_csv && is_true(option("header"))).into(),
        footer_lines: 0,
        charset: option("encoding").or(option("charset")).map(str::to_owned),
        time_zone: option("timeZone").map(str::to_owned),
    })
}

/// An empty one stands for NUL, which turns its feature off.
fn character(name: &str, text: Option<&str>, default: u8) -> Result<u8> {
    match text.map(str::as_bytes) {
        None => Ok(default),
        Some([]) => Ok(0),
        Some(&[byte]) => Ok(byte),
        _ => Err(Error::unsupported(format!("its `{name}` is not one ASCII character"))),
    }
}
