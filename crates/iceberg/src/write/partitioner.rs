//! Which partition of the table's current spec each row belongs to, and what it is sorted by.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use arrow::util::display::array_value_to_string;
use datafusion::common::ScalarValue;
use iceberg::spec::{NullOrder, Schema, SortDirection, SortOrder, Transform};
use lakeway_core::{Error, Result, ResultExt, portable};
use lakeway_formats::Partitioner;
use lakeway_storage::Location;
use serde::{Deserialize, Serialize};
use url::form_urlencoded::byte_serialize;

use crate::schema::{field_at, locate};
use crate::state::TableState;
use crate::transform::BoundTransform;

/// File systems allow 255 bytes in a name. Iceberg never reads a value from the path.
const MAX_FOLDER_NAME: usize = 200;

/// A transform of a column, or of a field in one.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Term {
    path: Vec<usize>,
    transform: BoundTransform,
}

impl Term {
    fn new(schema: &Schema, source_id: i32, transform: Transform) -> Result<Self> {
        let (path, source) = locate(schema.as_struct().fields(), source_id)
            .ok_or_else(|| Error::unsupported("its column is not in the table"))?;
        if transform == Transform::Unknown {
            return Err(Error::unsupported("its transform is unknown"));
        }
        Ok(Self { path, transform: BoundTransform::new(transform, source)? })
    }

    fn values(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        self.transform.apply(&field_at(batch.column(self.path[0]), &self.path[1..])?)
    }
}

/// Sends the files of a write to an Iceberg table to their partitions' folders.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SpecPartitioner {
    names: Vec<String>,
    fields: Vec<Term>,
    #[serde(with = "portable")]
    order: Vec<(Term, SortOptions)>,
    data_folder: Location,
}

impl SpecPartitioner {
    pub(super) fn new(state: &TableState, order: &SortOrder) -> Result<Self> {
        let (spec, schema) =
            (state.metadata.default_partition_spec(), state.metadata.current_schema());
        let fields = spec.fields().iter().map(|field| {
            Term::new(schema, field.source_id, field.transform)
                .context(|| format!("partition field `{}`", field.name))
        });
        let order = order.fields.iter().map(|field| {
            let descending = field.direction == SortDirection::Descending;
            let options =
                SortOptions { descending, nulls_first: field.null_order == NullOrder::First };
            Ok((
                Term::new(schema, field.source_id, field.transform)
                    .context(|| "the write order")?,
                options,
            ))
        });
        Ok(Self {
            names: spec.fields().iter().map(|field| field.name.clone()).collect(),
            fields: fields.collect::<Result<_>>()?,
            order: order.collect::<Result<_>>()?,
            data_folder: state.data_folder()?,
        })
    }
}

impl Partitioner for SpecPartitioner {
    fn key_types(&self) -> Vec<DataType> {
        self.fields.iter().map(|term| term.transform.result_type.clone()).collect()
    }

    fn sort_keys(&self) -> Vec<(DataType, SortOptions)> {
        self.order
            .iter()
            .map(|(term, options)| (term.transform.result_type.clone(), *options))
            .collect()
    }

    fn keys(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let terms = self.fields.iter().chain(self.order.iter().map(|(term, _)| term));
        terms.map(|term| term.values(batch)).collect()
    }

    fn folder(&self, key: &[ScalarValue]) -> Result<Location> {
        let mut folder = self.data_folder.clone();
        for ((name, term), value) in self.names.iter().zip(&self.fields).zip(key) {
            let parts = [name.clone(), label(term.transform.transform, value)];
            let name =
                parts.map(|part| byte_serialize(part.as_bytes()).collect::<String>()).join("=");
            folder = folder.join(&name[..name.floor_char_boundary(MAX_FOLDER_NAME)])?;
        }
        Ok(folder)
    }
}

/// A partition's value for people to read. `iceberg`'s own text panics on times before 1970.
fn label(transform: Transform, value: &ScalarValue) -> String {
    let text = |value: &ScalarValue| {
        let array = value.to_array().ok()?;
        array_value_to_string(&array, 0).ok()
    };
    let label = match (transform, value) {
        _ if value.is_null() => None,
        (Transform::Year, ScalarValue::Int32(Some(years))) => Some(format!("{:04}", 1970 + years)),
        (Transform::Month, ScalarValue::Int32(Some(months))) => {
            Some(format!("{:04}-{:02}", 1970 + months.div_euclid(12), months.rem_euclid(12) + 1))
        }
        (Transform::Hour, ScalarValue::Int32(Some(hours))) => {
            let day = text(&ScalarValue::Date32(Some(hours.div_euclid(24))));
            day.map(|day| format!("{day}-{:02}", hours.rem_euclid(24)))
        }
        _ => text(value),
    };
    label.unwrap_or_else(|| "null".into())
}
