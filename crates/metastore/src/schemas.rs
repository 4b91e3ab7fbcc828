//! Databases as the schemas of a catalog, for every table format that lives in a metastore.

use lakeway_core::{Result, SchemaChange, SchemaSpec};
use lakeway_storage::Location;

use crate::metastore::COMMENT;
use crate::{Database, Metastore, default_database_location};

/// Describes a database.
pub async fn describe_schema(metastore: &dyn Metastore, schema: &str) -> Result<SchemaSpec> {
    let mut database = metastore.get_database(schema).await?;
    let comment = database.parameters.remove(COMMENT).or(database.description);
    Ok(SchemaSpec {
        comment: comment.filter(|comment| !comment.is_empty()),
        location: database.location,
        properties: database.parameters,
    })
}

/// Creates a database in its own location, else in `warehouse`, else where the metastore likes.
pub async fn create_schema(
    metastore: &dyn Metastore,
    warehouse: Option<&Location>,
    schema: &str,
    spec: SchemaSpec,
) -> Result<()> {
    let location = match (spec.location, warehouse) {
        (Some(location), _) => Some(Location::parse(&location)?.to_string()),
        (None, Some(warehouse)) => Some(default_database_location(&warehouse.to_string(), schema)?),
        (None, None) => None,
    };
    let database = Database {
        name: schema.to_owned(),
        description: spec.comment,
        location,
        parameters: spec.properties,
        owner: None,
    };
    metastore.create_database(database).await
}

/// Changes a database's properties.
pub async fn alter_schema(
    metastore: &dyn Metastore,
    schema: &str,
    change: SchemaChange,
) -> Result<()> {
    let mut parameters = metastore.get_database(schema).await?.parameters;
    match change {
        SchemaChange::SetProperties(properties) => parameters.extend(properties),
        SchemaChange::RemoveProperties(keys) => {
            parameters.retain(|key, _| !keys.contains(key));
            if keys.iter().any(|key| key == COMMENT) {
                parameters.insert(COMMENT.into(), String::new());
            }
        }
    }
    metastore.alter_database(schema, parameters).await
}
