//! `PARTITION (column = value, ...)`: which of a table's partitions a statement means.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::prelude::{Expr, ident, lit};
use lakeway_core::{Error, ErrorKind, PartitionValues, Result};
use lakeway_metastore::partition_values;

use crate::definition::Definition;
use crate::table::HiveTable;
use crate::{partition, spark};

/// Each partition column's name, and the value that it must have, if any.
#[derive(Debug, Clone)]
pub(crate) struct Selection(Vec<(String, Option<String>)>);

impl Selection {
    pub(crate) fn new(definition: &Definition, given: &PartitionValues) -> Result<Self> {
        Self::read(definition, given, |position, text| usual_spelling(definition, position, &text))
    }

    /// Also takes a value of the wrong type, so that a partition which has one can be dropped.
    pub(crate) fn lenient(definition: &Definition, given: &PartitionValues) -> Result<Self> {
        Self::read(definition, given, |position, text| {
            Ok(usual_spelling(definition, position, &text).unwrap_or(text))
        })
    }

    fn read(
        definition: &Definition,
        given: &PartitionValues,
        spell: impl Fn(usize, String) -> Result<String>,
    ) -> Result<Self> {
        let keys = definition.columns.keys().iter();
        let mut wanted: Vec<_> = keys.map(|key| (key.spec.name.clone(), None)).collect();
        for (name, value) in given {
            let is_named = |(key, _): &(String, _)| key.to_lowercase() == name.to_lowercase();
            let position = (wanted.iter().position(is_named))
                .ok_or_else(|| Error::invalid(format!("`{name}` is not a partition column")))?;
            let text = spell(position, partition::text(value)?)?;
            if wanted[position].1.replace(text).is_some() {
                return Err(Error::invalid(format!("partition column `{name}` is named twice")));
            }
        }
        Ok(Self(wanted))
    }

    /// The values, if there is one for every column.
    pub(crate) fn complete(&self) -> Option<Vec<String>> {
        self.0.iter().map(|(_, value)| value.clone()).collect()
    }

    /// `values` are in their usual spelling.
    pub(crate) fn matches(&self, values: &[String]) -> bool {
        let mut pairs = self.0.iter().zip(values);
        pairs.all(|((_, wanted), value)| wanted.as_ref().is_none_or(|wanted| wanted == value))
    }

    /// The same condition, for a scan.
    pub(crate) fn filters(&self, definition: &Definition) -> Result<Vec<Expr>> {
        let given = self.0.iter().enumerate();
        let given = given.filter_map(|(at, (key, text))| Some((at, ident(key), text.as_ref()?)));
        let filter = |(position, key, text): (usize, Expr, &String)| {
            let value = parse(definition, position, text)?;
            Ok(if value.is_null() { key.is_null() } else { key.eq(lit(value)) })
        };
        given.map(filter).collect()
    }

    /// Not `NotFound`, which would mean that the table is missing.
    pub(crate) fn missing(&self) -> Error {
        Error::invalid(format!("it has no partition ({self})"))
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let given = self.0.iter().filter_map(|(key, v)| Some(format!("{key} = {}", v.as_ref()?)));
        f.write_str(&given.collect::<Vec<_>>().join(", "))
    }
}

/// A partition that the metastore lists.
#[derive(Debug)]
pub(crate) struct Registered {
    /// As the metastore has it.
    pub(crate) name: String,
    /// In their usual spelling, which two partitions can share: `k=2` and `k=02`.
    pub(crate) values: Vec<String>,
}

/// Every partition of a partitioned table, in the order of their names.
pub(crate) async fn registered(table: &HiveTable) -> Result<Vec<Registered>> {
    let definition = &table.definition;
    check_has_registered_partitions(definition)?;
    let mut spellings = HashMap::new();
    let names = table.backend.metastore.list_partition_names(&definition.name).await?;
    let entry = |name: String| {
        let respell = |key: (usize, String)| -> String {
            let usual = |(position, text): &(usize, String)| {
                usual_spelling(definition, *position, text).unwrap_or_else(|_| text.clone())
            };
            spellings.entry(key).or_insert_with_key(usual).clone()
        };
        let values = partition_values(&name)?.into_iter().enumerate().map(respell).collect();
        Ok(Registered { name, values })
    };
    names.into_iter().map(entry).collect()
}

fn check_has_registered_partitions(definition: &Definition) -> Result<()> {
    if !definition.is_partitioned() {
        Err(Error::invalid("it is not partitioned"))
    } else if spark::has_unregistered_partitions(&definition.record) {
        Err(Error::unsupported("its partitions are not in the metastore; run MSCK REPAIR TABLE"))
    } else {
        Ok(())
    }
}

/// `text` as a write would spell that value of the partition column at `position`.
pub(crate) fn usual_spelling(
    definition: &Definition,
    position: usize,
    text: &str,
) -> Result<String> {
    partition::text(&parse(definition, position, text)?)
}

fn parse(definition: &Definition, position: usize, text: &str) -> Result<ScalarValue> {
    let key = Arc::new(definition.key_schema.project(&[position])?);
    let parsed = partition::parse(&key, &[[text.to_owned()]]);
    let parsed = parsed.map_err(|error| error.with_kind(ErrorKind::Invalid))?;
    Ok(ScalarValue::try_from_array(parsed.column(0), 0)?)
}
