//! The statement that would create a table or a view again, in Lakeway or in Spark.

use std::collections::BTreeMap;

use lakeway_core::{Column, PartitionField, SortField, TableSpec};

use crate::names::LakeTable;
use crate::output::shown;

pub(super) fn create_statement(table: &LakeTable, spec: &TableSpec) -> String {
    let name =
        [table.catalog.name(), &table.name.schema, &table.name.table].map(quote_name).join(".");
    let comment = spec.comment.as_ref().map(|comment| format!("COMMENT {}", quote_string(comment)));
    let properties = properties("TBLPROPERTIES", &spec.properties);
    if let Some(view) = &spec.view {
        let columns =
            spec.columns.iter().map(|column| quote_name(&column.name) + &comment_of(column));
        let head = format!("CREATE VIEW {name} {}", block(columns));
        let lines = [Some(head), comment, properties, Some(format!("AS {}", view.sql))];
        return lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
    }
    let is_hive = spec.provider.as_deref().is_none_or(|provider| provider == "hive");
    let external = if spec.external && is_hive { "EXTERNAL " } else { "" };
    let mut lines =
        vec![format!("CREATE {external}TABLE {name} {}", block(spec.columns.iter().map(column)))];
    lines.extend(if is_hive { hive_format(spec) } else { provider(spec) });
    if !spec.partitioning.is_empty() {
        let fields: Vec<_> = spec.partitioning.iter().map(|field| term(spec, field)).collect();
        lines.push(format!("PARTITIONED BY ({})", fields.join(", ")));
    }
    lines.extend(comment);
    // A location would make a managed Hive table external.
    let has_location = spec.external || spec.provider.as_deref() == Some("iceberg");
    let location = spec.location.as_ref().filter(|_| has_location);
    lines
        .extend(location.map(|location| format!("LOCATION {}", quote_string(shown("", location)))));
    lines.extend(properties);
    let mut statement = lines.join("\n");
    if !spec.write_order.is_empty() {
        let order: Vec<_> = spec.write_order.iter().map(|field| sort_field(spec, field)).collect();
        // `LOCALLY` leaves the distribution mode as the properties have it.
        statement +=
            &format!(";\nALTER TABLE {name} WRITE LOCALLY ORDERED BY {}", order.join(", "));
    }
    statement
}

fn provider(spec: &TableSpec) -> Vec<String> {
    let mut options = spec.row_format.properties.clone();
    options.retain(|key, _| !key.eq_ignore_ascii_case("path"));
    let using = spec.provider.as_ref().map(|provider| format!("USING {provider}"));
    using.into_iter().chain(properties("OPTIONS", &options)).collect()
}

fn hive_format(spec: &TableSpec) -> Vec<String> {
    let format = &spec.row_format;
    let mut lines = Vec::new();
    match &format.serde {
        Some(serde) => {
            lines.push(format!("ROW FORMAT SERDE {}", quote_string(serde)));
            lines.extend(properties("WITH SERDEPROPERTIES", &format.properties));
        }
        None => lines.extend(properties("OPTIONS", &format.properties)),
    }
    lines.push(match (&format.input_format, &format.output_format, &spec.stored_as) {
        (Some(input), Some(output), _) => {
            format!(
                "STORED AS\n  INPUTFORMAT {}\n  OUTPUTFORMAT {}",
                quote_string(input),
                quote_string(output)
            )
        }
        (.., Some(stored_as)) => format!("STORED AS {}", stored_as.to_uppercase()),
        _ => "USING hive".into(),
    });
    lines
}

fn block(items: impl Iterator<Item = String>) -> String {
    format!("(\n  {})", items.collect::<Vec<_>>().join(",\n  "))
}

fn properties(clause: &str, properties: &BTreeMap<String, String>) -> Option<String> {
    let pair = |(key, value): (&String, &String)| {
        format!("{} = {}", quote_string(key), quote_string(shown(key, value)))
    };
    (!properties.is_empty()).then(|| format!("{clause} {}", block(properties.iter().map(pair))))
}

fn column(column: &Column) -> String {
    let not_null = if column.nullable { "" } else { " NOT NULL" };
    let (name, type_name) = (quote_name(&column.name), quote_fields(&column.type_name));
    format!("{name} {type_name}{not_null}{}", comment_of(column))
}

fn comment_of(column: &Column) -> String {
    column
        .comment
        .as_ref()
        .map(|text| format!(" COMMENT {}", quote_string(text)))
        .unwrap_or_default()
}

/// Quotes the names of a type's struct fields, where they would lose their case or end early.
fn quote_fields(type_name: &str) -> String {
    let outside_quotes = |text: &str| -> String {
        let piece = |piece: &str| match piece.strip_suffix(':') {
            Some(name) if !name.trim().is_empty() => quote_name(name.trim()) + ":",
            _ => piece.to_owned(),
        };
        text.split_inclusive(['<', ',', ':']).map(piece).collect()
    };
    let parts = type_name.split('`').enumerate();
    let parts =
        parts.map(|(at, part)| if at % 2 == 0 { outside_quotes(part) } else { part.into() });
    parts.collect::<Vec<_>>().join("`")
}

fn term(spec: &TableSpec, field: &PartitionField) -> String {
    let column = match spec.column_index(&field.column) {
        Ok(_) => quote_name(&field.column),
        Err(_) => field.column.split('.').map(quote_name).collect::<Vec<_>>().join("."),
    };
    PartitionField { column, transform: field.transform }.to_string()
}

fn sort_field(spec: &TableSpec, field: &SortField) -> String {
    let direction = if field.descending { "DESC" } else { "ASC" };
    let nulls = if field.nulls_first { "FIRST" } else { "LAST" };
    format!("{} {direction} NULLS {nulls}", term(spec, &field.term))
}

/// One part of a name, as a statement must spell it.
pub fn quote_name(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    if is_plain { name.to_owned() } else { format!("`{}`", name.replace('`', "``")) }
}

/// `text` as a string in DDL. A quote is written by its code, which means the same in both dialects.
pub fn quote_string(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' => r"\\".to_owned(),
        '\n' => r"\n".to_owned(),
        '\t' => r"\t".to_owned(),
        _ if c == '\'' || c.is_control() => format!(r"\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("'{}'", text.chars().map(escape).collect::<String>())
}
