//! A table's columns, from the metastore's list and from Spark's.

use datafusion::arrow::datatypes::{DataType, Field};
use lakeway_core::types::{parse_type, type_name};
use lakeway_core::{Column, Error, Result};
use lakeway_metastore::{FieldSchema, Table};

use crate::spark;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct HiveColumn {
    pub(crate) spec: Column,
    /// Why it cannot be read or written. Queries that leave it out still work.
    pub(crate) obstacle: Option<String>,
}

impl HiveColumn {
    pub(crate) fn new(spec: Column) -> Self {
        let obstacle = if parse_type(&spec.type_name).is_err() {
            Some(format!("its type is {}", spec.type_name))
        } else if mentions(&spec.type_name, "char") {
            // Spark pads these with spaces, Hive does not, and both ignore the padding in `=`.
            Some(format!("its type is {}, whose padding is not handled", spec.type_name))
        } else {
            None
        };
        Self { spec, obstacle }
    }

    /// An unknown type stands as bytes, which [`check_usable`](Self::check_usable) keeps unread.
    pub(crate) fn field(&self) -> Field {
        let data_type = parse_type(&self.spec.type_name).unwrap_or(DataType::Binary);
        Field::new(&self.spec.name, data_type, true)
    }

    pub(crate) fn check_usable(&self) -> Result<()> {
        self.obstacle.as_ref().map_or(Ok(()), |obstacle| Err(self.unsupported(obstacle)))
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.max_length().is_none() && mentions(&self.spec.type_name, "varchar") {
            return Err(self.unsupported("the length of a nested varchar is not enforced"));
        }
        self.check_usable()
    }

    /// The `n` of `varchar(n)`.
    pub(crate) fn max_length(&self) -> Option<usize> {
        let text = squeezed(&self.spec.type_name);
        text.strip_prefix("varchar(")?.strip_suffix(')')?.parse().ok()
    }

    /// Its type in one spelling, as the metastore knows it. Hive has one kind of timestamp.
    pub(crate) fn hive_type(&self) -> String {
        if let Some(length) = self.max_length() {
            return format!("varchar({length})");
        }
        let parsed = parse_type(&self.spec.type_name).and_then(|parsed| type_name(&parsed));
        let text = parsed.unwrap_or_else(|_| self.spec.type_name.clone());
        // A field of that name is followed by a colon.
        let pieces = text.split_inclusive([',', '<', '>', ':']).map(|piece| {
            match piece.strip_prefix("timestamp_ntz") {
                Some(end @ ("" | "," | ">")) => format!("timestamp{end}"),
                _ => piece.to_owned(),
            }
        });
        pieces.collect()
    }

    fn unsupported(&self, cause: &str) -> Error {
        Error::unsupported(format!("column `{}` is not supported: {cause}", self.spec.name))
    }

    fn is_like(&self, other: &Self) -> bool {
        self.spec.name.to_lowercase() == other.spec.name.to_lowercase()
            && self.hive_type().to_lowercase() == other.hive_type().to_lowercase()
    }
}

fn squeezed(type_name: &str) -> String {
    type_name.split_whitespace().collect::<String>().to_lowercase()
}

/// Whether `sized(n)` occurs in a type, at any depth.
fn mentions(type_name: &str, sized: &str) -> bool {
    let text = type_name.to_lowercase();
    let mut before_sizes = text.rsplit('(').skip(1).map(str::trim_end);
    before_sizes.any(|text| text.rsplit(|c: char| !c.is_alphanumeric()).next() == Some(sized))
}

/// A table's columns: those in its files, then those that partition it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Columns {
    pub(crate) all: Vec<HiveColumn>,
    pub(crate) stored_count: usize,
}

impl Columns {
    pub(crate) fn of(table: &Table) -> Result<Self> {
        let listed = Self::listed(table);
        if spark::provider(table).is_some() {
            return Ok(Self::from_spark(table)?.unwrap_or(listed));
        }
        // Hive does not update Spark's copy, so like Spark, use it only while the two agree.
        let Ok(Some(mut exact)) = Self::from_spark(table) else { return Ok(listed) };
        let agree = (exact.all.len(), exact.stored_count)
            == (listed.all.len(), listed.stored_count)
            && exact.all.iter().zip(&listed.all).all(|(one, other)| one.is_like(other));
        if !agree {
            return Ok(listed);
        }
        for (column, listed) in exact.all.iter_mut().zip(listed.all) {
            column.obstacle = column.obstacle.take().or(listed.obstacle);
        }
        Ok(exact)
    }

    pub(crate) fn keys(&self) -> &[HiveColumn] {
        &self.all[self.stored_count..]
    }

    fn listed(table: &Table) -> Self {
        let column = |field: &FieldSchema| {
            let comment = field.comment.clone();
            HiveColumn::new(Column { comment, ..Column::new(&field.name, &field.type_name) })
        };
        let fields = table.storage.columns.iter().chain(&table.partition_keys);
        Self { all: fields.map(column).collect(), stored_count: table.storage.columns.len() }
    }

    fn from_spark(table: &Table) -> Result<Option<Self>> {
        let Some(all) = spark::columns(table)? else { return Ok(None) };
        Self::with_keys_last(all, spark::partition_columns(table)?).map(Some)
    }

    pub(crate) fn with_keys_last<'a>(
        mut all: Vec<HiveColumn>,
        keys: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self> {
        let mut stored_count = all.len();
        for key in keys {
            let is_key =
                |column: &HiveColumn| column.spec.name.to_lowercase() == key.to_lowercase();
            let position = all[..stored_count].iter().position(is_key).ok_or_else(|| {
                Error::invalid(format!("partition column `{key}` is unknown, or named twice"))
            })?;
            all[position..].rotate_left(1);
            stored_count -= 1;
        }
        Ok(Self { all, stored_count })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(type_name: &str) -> HiveColumn {
        HiveColumn::new(Column::new("c", type_name))
    }

    #[test]
    fn sized_strings_are_found_at_any_depth() {
        assert!(column("array<CHAR (3)>").check_usable().is_err());
        assert!(column("struct<char:decimal(3,1)>").check_writable().is_ok());
        assert!(column("map<int,varchar(3)>").check_usable().is_ok());
        assert!(column("map<int,varchar(3)>").check_writable().is_err());
        assert_eq!(column("VARCHAR( 3 )").max_length(), Some(3));
    }

    #[test]
    fn hive_gets_the_types_that_it_knows() {
        let nested = column("struct<timestamp_ntz timestamp_ntz, n: array<long>>");
        assert_eq!(nested.hive_type(), "struct<timestamp_ntz:timestamp,n:array<bigint>>");
    }

    #[test]
    fn sparks_schema_gives_the_case_until_hive_changes_a_column() {
        let mut table = Table::default();
        table.storage.columns = vec![FieldSchema::new("userid", "int")];
        let exact = [HiveColumn::new(Column::new("userId", "int"))];
        spark::set_schema(&mut table.parameters, &exact, 0).unwrap();
        assert_eq!(Columns::of(&table).unwrap().all, exact);

        table.storage.columns[0].type_name = "bigint".into();
        assert_eq!(Columns::of(&table).unwrap().all[0].spec, Column::new("userid", "bigint"));
    }
}
