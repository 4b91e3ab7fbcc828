//! The grammar of a table's columns, partitioning, order and row format.

use datafusion::error::Result;
use lakeway_core::{Column, Error, PartitionField, RowFormat, SortField, Transform, unknown_key};

use crate::syntax::{Syntax, once};

/// The clauses of `ROW FORMAT DELIMITED`, and the SerDe properties that each sets.
const DELIMITERS: [(&str, &[&str]); 6] = [
    ("FIELDS TERMINATED BY", &["field.delim", "serialization.format"]),
    ("ESCAPED BY", &["escape.delim"]),
    // Hive 2 and Spark read the first spelling, and later Hives the second.
    ("COLLECTION ITEMS TERMINATED BY", &["colelction.delim", "collection.delim"]),
    ("MAP KEYS TERMINATED BY", &["mapkey.delim"]),
    ("LINES TERMINATED BY", &["line.delim"]),
    ("NULL DEFINED AS", &["serialization.null.format"]),
];

pub(crate) fn column(syntax: &mut Syntax) -> Result<Column> {
    let name = syntax.identifier()?;
    listed_column(syntax, name)
}

fn listed_column(syntax: &mut Syntax, name: String) -> Result<Column> {
    let column = column_after_name(syntax, name)?;
    if !syntax.at(",") && !syntax.at(")") {
        let name = &column.name;
        return syntax.expected(&format!("NOT NULL, COMMENT, `,` or `)` after column `{name}`"));
    }
    Ok(column)
}

pub(crate) fn column_after_name(syntax: &mut Syntax, name: String) -> Result<Column> {
    let type_name = syntax.type_name(&name)?;
    let mut column = Column::new(name, type_name);
    loop {
        if syntax.eat("NOT NULL") {
            column.nullable = false;
        } else if syntax.eat("COMMENT") {
            once(&mut column.comment, "a column's COMMENT", syntax.string()?)?;
        } else {
            return Ok(column);
        }
    }
}

/// An item of `PARTITIONED BY`. Hive's form, with a type, also adds the column to the table.
pub(crate) fn partition(syntax: &mut Syntax) -> Result<(PartitionField, Option<Column>)> {
    let field = term(syntax)?;
    let is_typed = field.transform == Transform::Identity && !syntax.at(",") && !syntax.at(")");
    let column = is_typed.then(|| listed_column(syntax, field.column.clone())).transpose()?;
    Ok((field, column))
}

/// A column or a field inside one, or a transform of it.
pub(crate) fn term(syntax: &mut Syntax) -> Result<PartitionField> {
    let name = syntax.name()?.join(".");
    if syntax.eat("(") {
        transform(syntax, &name.to_lowercase())
    } else {
        Ok(PartitionField::identity(name))
    }
}

/// Spark takes the size before or after the column.
fn transform(syntax: &mut Syntax, name: &str) -> Result<PartitionField> {
    let mut size = None;
    if syntax.at_number() {
        size = Some(syntax.number()?);
        syntax.expect(",")?;
    }
    let column = syntax.name()?.join(".");
    if size.is_none() && syntax.eat(",") {
        size = Some(syntax.number()?);
    }
    syntax.expect(")")?;
    let sized = || {
        let valid = size.and_then(|size| i32::try_from(size).ok()).filter(|size| *size > 0);
        valid.map(i32::unsigned_abs).ok_or_else(|| {
            Error::invalid(format!(
                "`{name}` needs a size from 1 to {}: {name}(16, {column})",
                i32::MAX
            ))
        })
    };
    let transform = match name {
        "identity" => Transform::Identity,
        "year" | "years" => Transform::Year,
        "month" | "months" => Transform::Month,
        "day" | "days" | "date" => Transform::Day,
        "hour" | "hours" | "date_hour" => Transform::Hour,
        "bucket" => Transform::Bucket(sized()?),
        "truncate" => Transform::Truncate(sized()?),
        _ => {
            let known = ["years", "months", "days", "hours", "bucket", "truncate"];
            return Err(unknown_key("partition transform", name, known).into());
        }
    };
    if size.is_some() && !matches!(transform, Transform::Bucket(_) | Transform::Truncate(_)) {
        Err(Error::invalid(format!("`{name}` takes only a column")))?;
    }
    Ok(PartitionField { column, transform })
}

pub(crate) fn sort_field(syntax: &mut Syntax) -> Result<SortField> {
    let term = term(syntax)?;
    let descending = !syntax.eat("ASC") && syntax.eat("DESC");
    let nulls_first = syntax.eat("NULLS FIRST") || (!syntax.eat("NULLS LAST") && !descending);
    Ok(SortField { term, descending, nulls_first })
}

/// What follows `ROW FORMAT`.
pub(crate) fn row_format(syntax: &mut Syntax) -> Result<RowFormat> {
    let mut format = RowFormat::default();
    if syntax.eat("SERDE") {
        format.serde = Some(syntax.string()?);
        if syntax.eat("WITH SERDEPROPERTIES") {
            format.properties = syntax.properties()?;
        }
        return Ok(format);
    }
    if !syntax.eat("DELIMITED") {
        return syntax.expected("DELIMITED or SERDE");
    }
    for (clause, keys) in DELIMITERS {
        if syntax.eat(clause) {
            let value = syntax.string()?;
            if clause.starts_with("LINES") && value != "\n" {
                Err(Error::unsupported(r"LINES TERMINATED BY takes only '\n'"))?;
            }
            format.properties.extend(keys.iter().map(|key| ((*key).to_owned(), value.clone())));
        }
    }
    Ok(format)
}
