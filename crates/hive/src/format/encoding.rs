//! How a table's new files are encoded.

use std::collections::HashSet;

use lakeway_core::{Error, Result};
use lakeway_formats::{
    Delimiters, Encoding, FileFormat, OrcCompression, ParquetSettings, Syntax, TextFormat,
};

use crate::definition::Definition;
use crate::spark;

/// The encoding of a table's new files. Refuses what cannot be written.
pub(crate) fn encoding(definition: &Definition) -> Result<Encoding> {
    if let Some(key) = definition.columns.keys().iter().find(|key| key.is_padded()) {
        return Err(cannot_write(&format!("its partition column `{}` is a char", key.spec.name)));
    }
    let encoding = match (&definition.format, spark::provider(&definition.record)) {
        (FileFormat::Text(format), None) => Encoding::Text(delimiters(format)?),
        (_, source) => columnar(definition)?.ok_or_else(|| {
            cannot_write(&format!("it is stored as {}", source.as_deref().unwrap_or("avro")))
        })?,
    };
    let stored = &definition.schema.fields()[..definition.columns.stored_count];
    stored.iter().try_for_each(|field| encoding.check(field))?;
    Ok(encoding)
}

/// Refuses a codec that the table names, and that cannot be written.
pub(crate) fn check_codec(definition: &Definition) -> Result<()> {
    columnar(definition).map(drop)
}

/// Parquet or ORC, with the codec that the table asks for, or else Snappy.
fn columnar(definition: &Definition) -> Result<Option<Encoding>> {
    let table = &definition.record;
    let codec = |key| {
        let named = spark::option(table, "compression").or(table.parameter(key));
        named.or(spark::option(table, key)).unwrap_or("snappy")
    };
    Ok(match definition.format {
        FileFormat::Parquet => {
            Some(Encoding::HiveParquet(ParquetSettings::new(codec("parquet.compression"), None)?))
        }
        FileFormat::Orc => Some(Encoding::Orc(OrcCompression::parse(codec("orc.compress"))?)),
        FileFormat::Avro | FileFormat::Text(_) => None,
    })
}

fn delimiters(format: &TextFormat) -> Result<Delimiters> {
    let Syntax::Delimited(delimiters) = &format.syntax else {
        return Err(cannot_write("it is stored as CSV or JSON"));
    };
    let is_utf8 = |name: &String| matches!(name.to_uppercase().as_str(), "UTF-8" | "UTF8");
    let mut special = HashSet::from(*b"\n\r");
    if format.header_lines + format.footer_lines > 0 {
        Err(cannot_write("it skips header or footer lines"))
    } else if !format.charset.iter().all(is_utf8) {
        Err(cannot_write("its charset is not UTF-8"))
    } else if !delimiters.separators.iter().all(|&byte| special.insert(byte))
        || delimiters.null.iter().any(|byte| special.contains(byte))
        || delimiters.escape.is_some_and(|byte| {
            special.contains(&byte) || delimiters.null.ends_with(&[byte]) || b"nr".contains(&byte)
        })
    {
        Err(cannot_write("one byte has two meanings among its delimiters, escape and NULL"))
    } else {
        Ok(delimiters.clone())
    }
}

fn cannot_write(cause: &str) -> Error {
    Error::unsupported(format!("{cause}, and writing to such a table is not supported"))
}
