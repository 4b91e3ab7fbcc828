//! A table's columns, from the metastore's list and from Spark's.

use datafusion::arrow::datatypes::{DataType, Field};
use lakeway_core::types::{instant, parse_type, type_name};
use lakeway_core::{Column, Error, Result};
use lakeway_formats::{AvroSchema, TextSize};
use lakeway_metastore::{FieldSchema, Table};

use crate::format::{Kind, avro};
use crate::sized::{MAX_CHAR_LENGTH, sizes, spell};
use crate::spark;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct HiveColumn {
    pub(crate) spec: Column,
    /// Why it cannot be read or written. Queries that leave it out still work.
    pub(crate) obstacle: Option<String>,
}

impl HiveColumn {
    pub(crate) fn new(spec: Column) -> Self {
        let is_unknown = parse_type(&spec.type_name).is_err();
        let obstacle = is_unknown.then(|| format!("its type is {}", spec.type_name));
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
        let mut sizes = self.sizes().into_iter().flatten();
        if sizes.any(|size| size.is_padded && size.length > MAX_CHAR_LENGTH) {
            return Err(
                self.unsupported(&format!("a char holds up to {MAX_CHAR_LENGTH} characters"))
            );
        }
        self.check_usable()
    }

    /// For each type in it that is not nested, its size if it is a `char` or a `varchar`.
    pub(crate) fn sizes(&self) -> Vec<Option<TextSize>> {
        sizes(&self.spec.type_name)
    }

    pub(crate) fn is_padded(&self) -> bool {
        self.sizes().into_iter().flatten().any(|size| size.is_padded)
    }

    /// Its type in one spelling, as Spark knows it.
    pub(crate) fn spark_type(&self) -> String {
        self.spelt(DataType::clone)
    }

    /// Its type in one spelling, as the metastore knows it. Hive has one kind of timestamp.
    pub(crate) fn hive_type(&self) -> String {
        self.spelt(|leaf| if let DataType::Timestamp(..) = leaf { instant() } else { leaf.clone() })
    }

    fn spelt(&self, known_as: fn(&DataType) -> DataType) -> String {
        let Ok(parsed) = parse_type(&self.spec.type_name) else {
            return self.spec.type_name.clone();
        };
        let mut sizes = self.sizes().into_iter();
        spell(&parsed, &mut |leaf| match sizes.next().flatten() {
            Some(size) => size.to_string(),
            None => type_name(&known_as(leaf)).unwrap_or_default(),
        })
    }

    fn unsupported(&self, cause: &str) -> Error {
        Error::unsupported(format!("column `{}` is not supported: {cause}", self.spec.name))
    }

    fn is_like(&self, other: &Self) -> bool {
        self.spec.name.to_lowercase() == other.spec.name.to_lowercase()
            && self.hive_type().to_lowercase() == other.hive_type().to_lowercase()
    }
}

/// A table's columns: those in its files, then those that partition it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Columns {
    pub(crate) all: Vec<HiveColumn>,
    pub(crate) stored_count: usize,
}

impl Columns {
    pub(crate) fn of(table: &Table, avro: Option<&AvroSchema>) -> Result<Self> {
        let listed = Self::listed(table, avro);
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

    /// Some SerDes overrule the columns that the metastore lists.
    fn listed(table: &Table, avro: Option<&AvroSchema>) -> Self {
        let column = |field: &FieldSchema| {
            let comment = field.comment.clone();
            HiveColumn::new(Column { comment, ..Column::new(&field.name, &field.type_name) })
        };
        let as_text = |field: &FieldSchema| {
            column(&FieldSchema { type_name: "string".into(), ..field.clone() })
        };
        let listed = table.storage.columns.iter();
        let mut all: Vec<_> = match (avro, Kind::of(&table.storage)) {
            (Some(schema), _) => avro::columns(schema),
            (_, Some(Kind::OpenCsv)) => listed.map(as_text).collect(),
            _ => listed.map(column).collect(),
        };
        let stored_count = all.len();
        all.extend(table.partition_keys.iter().map(column));
        Self { all, stored_count }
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
    fn hive_gets_the_types_that_it_knows() {
        let nested = column("struct<timestamp_ntz timestamp_ntz, n: map<CHAR (2), long>>");
        assert_eq!(nested.hive_type(), "struct<timestamp_ntz:timestamp,n:map<char(2),bigint>>");
    }

    #[test]
    fn sparks_schema_gives_the_case_until_hive_changes_a_column() {
        let mut table = Table::default();
        table.storage.columns = vec![FieldSchema::new("userid", "int")];
        let exact = [HiveColumn::new(Column::new("userId", "int"))];
        spark::set_schema(&mut table.parameters, &exact, 0).unwrap();
        assert_eq!(Columns::of(&table, None).unwrap().all, exact);

        table.storage.columns[0].type_name = "bigint".into();
        assert_eq!(Columns::of(&table, None).unwrap().all[0].spec, Column::new("userid", "bigint"));
    }
}
