//! The two SQL tables of Java's `JdbcCatalog`, and one catalog's rows in them.

use std::collections::{BTreeMap, BTreeSet};

use lakeway_core::{Error, ErrorKind, Properties, Result, ResultExt, TableName, unknown_key};

use super::sql::{Answer, Sql, Values};
use crate::backend::{Kind, missing, overtaken, taken};
use crate::config::BACKEND_NAME;

/// Java's spelling of each property, then Gravitino's.
const SPELLINGS: [(&str, &str); 4] = [
    ("jdbc.user", "jdbc-user"),
    ("jdbc.password", "jdbc-password"),
    ("jdbc.init-catalog-tables", INITIALIZE),
    ("jdbc.schema-version", SCHEMA_VERSION),
];
const INITIALIZE: &str = "jdbc-initialize";
const SCHEMA_VERSION: &str = "jdbc-schema-version";

const NAME_LENGTH: usize = 255;
const VALUE_LENGTH: usize = 1000;

/// Version 1 of the layout adds it. In a table's row it may be NULL, so only a view's names it.
const TYPE_COLUMN: &str = "iceberg_type VARCHAR(5)";

const ENTRY: &str = "catalog_name = ? AND table_namespace = ? AND table_name = ?";
const NAMESPACE: &str = "catalog_name = ? AND namespace = ?";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Layout {
    V0,
    V1,
}

pub(super) struct Entry {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) metadata_file: Option<String>,
}

impl From<Values> for Entry {
    fn from(mut row: Values) -> Self {
        let is_view = row.get("iceberg_type").is_some_and(|kind| kind == "VIEW");
        Self {
            name: row.remove("table_name").unwrap_or_default(),
            kind: if is_view { Kind::View } else { Kind::Table },
            metadata_file: row.remove("metadata_location"),
        }
    }
}

#[derive(Debug)]
pub(super) struct Tables {
    pub(super) sql: Sql,
    catalog: String,
    creates_tables: bool,
    layout: Option<Layout>,
}

impl Tables {
    pub(super) fn new(given: &Properties) -> Result<Self> {
        let mut properties = given.clone();
        for (java, own) in SPELLINGS {
            if let (Some(value), None) = (properties.remove(java), given.get(own)) {
                properties.set(own, value);
            }
        }
        let layout = match properties.get(SCHEMA_VERSION).map(str::to_uppercase).as_deref() {
            None => None,
            Some("V0") => Some(Layout::V0),
            Some("V1") => Some(Layout::V1),
            Some(other) => return Err(unknown_key(SCHEMA_VERSION, other, ["V0", "V1"])),
        };
        Ok(Self {
            sql: Sql::open(&properties)?,
            catalog: properties.get(BACKEND_NAME).unwrap_or("jdbc").to_owned(),
            creates_tables: properties.parse(INITIALIZE)?.unwrap_or(true),
            layout,
        })
    }

    /// Creates the SQL tables only once they are missed, so a reader needs no right to.
    async fn run(&self, statement: &str, arguments: &[&str]) -> Result<Answer> {
        let mut answer = self.sql.run(statement, arguments).await;
        let is_missed = |error: &Error| error.kind() == ErrorKind::NotFound;
        if self.creates_tables && answer.as_ref().is_err_and(is_missed) {
            let created = self.create_tables().await;
            answer = self.sql.run(statement, arguments).await;
            // It fails too when another session is first.
            if answer.is_err() {
                created
                    .map_err(|error| error.with_kind(ErrorKind::Failed))
                    .context(|| "cannot create the catalog's SQL tables")?;
            }
        }
        // The caller would take `NotFound` to be about an Iceberg table.
        answer.map_err(
            |error| if is_missed(&error) { error.with_kind(ErrorKind::Invalid) } else { error },
        )
    }

    async fn create_tables(&self) -> Result<()> {
        let (name, value) = (format!("VARCHAR({NAME_LENGTH})"), format!("VARCHAR({VALUE_LENGTH})"));
        let kind = if self.layout == Some(Layout::V0) {
            String::new()
        } else {
            format!("{TYPE_COLUMN}, ")
        };
        let tables = format!(
            "CREATE TABLE IF NOT EXISTS iceberg_tables (catalog_name {name} NOT NULL, \
             table_namespace {name} NOT NULL, table_name {name} NOT NULL, \
             metadata_location {value}, previous_metadata_location {value}, {kind}\
             PRIMARY KEY (catalog_name, table_namespace, table_name))"
        );
        let namespaces = format!(
            "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (catalog_name {name} NOT NULL, \
             namespace {name} NOT NULL, property_key {name} NOT NULL, property_value {value}, \
             PRIMARY KEY (catalog_name, namespace, property_key))"
        );
        let first = self.sql.run(&tables, &[]).await;
        first.and(self.sql.run(&namespaces, &[]).await).map(drop)
    }

    /// An older engine would take a view for a table, so the layout changes only when asked to.
    pub(super) async fn make_room_for_views(&self) -> Result<()> {
        let probe = || self.run("SELECT iceberg_type FROM iceberg_tables WHERE 1 = 0", &[]);
        match probe().await {
            Err(error) if error.kind() == ErrorKind::Invalid => {}
            outcome => return outcome.map(drop),
        }
        if self.layout != Some(Layout::V1) {
            return Err(Error::unsupported(format!(
                "the catalog's SQL tables have no room for views; set `{SCHEMA_VERSION}=V1` to add it"
            )));
        }
        let added =
            self.run(&format!("ALTER TABLE iceberg_tables ADD COLUMN {TYPE_COLUMN}"), &[]).await;
        probe().await.or(added).map(drop)
    }

    /// Those that have properties, tables or views, and every one above them.
    pub(super) async fn namespaces(&self) -> Result<BTreeSet<String>> {
        let query = "SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = ? \
                     UNION SELECT table_namespace FROM iceberg_tables WHERE catalog_name = ?";
        let rows = self.run(query, &[&self.catalog, &self.catalog]).await?.rows;
        let mut all = BTreeSet::new();
        for name in rows.into_iter().flat_map(Values::into_values).filter(|name| !name.is_empty()) {
            all.extend(name.match_indices('.').map(|(dot, _)| name[..dot].to_owned()));
            all.insert(name);
        }
        Ok(all)
    }

    pub(super) async fn properties(&self, namespace: &str) -> Result<BTreeMap<String, String>> {
        let query = format!("SELECT * FROM iceberg_namespace_properties WHERE {NAMESPACE}");
        let rows = self.run(&query, &[&self.catalog, namespace]).await?.rows.into_iter();
        let own = rows.filter(|row| row.get("namespace").is_some_and(|name| name == namespace));
        let pair = |mut row: Values| {
            Some((row.remove("property_key")?, row.remove("property_value").unwrap_or_default()))
        };
        Ok(own.filter_map(pair).collect())
    }

    /// All of them or none; `AlreadyExists` if the namespace has one.
    pub(super) async fn add_properties(&self, namespace: &str, all: &[(&str, &str)]) -> Result<()> {
        let mut arguments = Vec::new();
        for (key, value) in all {
            let row =
                [fit(namespace, NAME_LENGTH)?, fit(key, NAME_LENGTH)?, fit(value, VALUE_LENGTH)?];
            arguments.extend([self.catalog.as_str()].into_iter().chain(row));
        }
        let statement = format!(
            "INSERT INTO iceberg_namespace_properties \
             (catalog_name, namespace, property_key, property_value) VALUES {}",
            vec!["(?, ?, ?, ?)"; all.len()].join(", ")
        );
        self.run(&statement, &arguments).await.map(drop)
    }

    pub(super) async fn set_property(&self, namespace: &str, key: &str, value: &str) -> Result<()> {
        let statement = format!(
            "UPDATE iceberg_namespace_properties SET property_value = ? \
             WHERE {NAMESPACE} AND property_key = ?"
        );
        let arguments = [fit(value, VALUE_LENGTH)?, &self.catalog, namespace, key];
        match self.run(&statement, &arguments).await?.changed {
            0 => self.add_properties(namespace, &[(key, value)]).await,
            _ => Ok(()),
        }
    }

    /// The one called `key`, or else all.
    pub(super) async fn remove_properties(&self, namespace: &str, key: Option<&str>) -> Result<()> {
        let only = if key.is_some() { " AND property_key = ?" } else { "" };
        let statement = format!("DELETE FROM iceberg_namespace_properties WHERE {NAMESPACE}{only}");
        let arguments: Vec<_> = [self.catalog.as_str(), namespace].into_iter().chain(key).collect();
        self.run(&statement, &arguments).await.map(drop)
    }

    pub(super) async fn entries(&self, namespace: &str) -> Result<Vec<Entry>> {
        let query = "SELECT * FROM iceberg_tables WHERE catalog_name = ? AND table_namespace = ?";
        let rows = self.run(query, &[&self.catalog, namespace]).await?.rows;
        Ok(rows.into_iter().map(Entry::from).collect())
    }

    /// MySQL may match names without case or accents; here they are spelt as they are stored.
    pub(super) async fn entry(&self, name: &TableName) -> Result<Option<Entry>> {
        let query = format!("SELECT * FROM iceberg_tables WHERE {ENTRY}");
        let mut rows = self.run(&query, &self.key(name)).await?.rows.into_iter();
        let is_exact = |row: &Values| {
            row.get("table_namespace") == Some(&name.schema)
                && row.get("table_name") == Some(&name.table)
        };
        Ok(rows.find(is_exact).map(Entry::from))
    }

    /// Points the entry at `next` if it still points at `previous`, or makes a new one.
    pub(super) async fn point(
        &self,
        (kind, name): (Kind, &TableName),
        previous: Option<&str>,
        next: &str,
    ) -> Result<()> {
        let next = fit(next, VALUE_LENGTH)?;
        let Some(previous) = previous else {
            let (column, value) =
                if kind == Kind::View { (", iceberg_type", ", 'VIEW'") } else { ("", "") };
            let statement = format!(
                "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, \
                 metadata_location{column}) VALUES (?, ?, ?, ?{value})"
            );
            let arguments =
                [self.catalog.as_str(), &name.schema, fit(&name.table, NAME_LENGTH)?, next];
            return self.claim(name, &statement, &arguments).await.map(drop);
        };
        let statement = format!(
            "UPDATE iceberg_tables SET metadata_location = ?, previous_metadata_location = ? \
             WHERE {ENTRY} AND metadata_location = ?"
        );
        let arguments = [&[next, previous][..], &self.key(name), &[previous]].concat();
        if self.run(&statement, &arguments).await?.changed == 0 { Err(overtaken()) } else { Ok(()) }
    }

    pub(super) async fn rename(&self, kind: Kind, from: &TableName, to: &TableName) -> Result<()> {
        let statement =
            format!("UPDATE iceberg_tables SET table_namespace = ?, table_name = ? WHERE {ENTRY}");
        let arguments =
            [&[to.schema.as_str(), fit(&to.table, NAME_LENGTH)?][..], &self.key(from)].concat();
        let changed = self.claim(to, &statement, &arguments).await?;
        if changed == 0 { Err(missing(kind, from)) } else { Ok(()) }
    }

    pub(super) async fn remove(&self, kind: Kind, name: &TableName) -> Result<()> {
        let statement = format!("DELETE FROM iceberg_tables WHERE {ENTRY}");
        let changed = self.run(&statement, &self.key(name)).await?.changed;
        if changed == 0 { Err(missing(kind, name)) } else { Ok(()) }
    }

    /// Runs a statement that gives a row the key `name`.
    async fn claim(&self, name: &TableName, statement: &str, arguments: &[&str]) -> Result<u64> {
        match self.run(statement, arguments).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(taken(name)),
            answer => Ok(answer?.changed),
        }
    }

    fn key<'a>(&'a self, name: &'a TableName) -> [&'a str; 3] {
        [&self.catalog, &name.schema, &name.table]
    }
}

/// MySQL outside its strict mode would cut the text short.
fn fit(text: &str, length: usize) -> Result<&str> {
    let start = || text.chars().take(40).collect::<String>();
    let long =
        || Error::invalid(format!("`{}...` is over the catalog's {length} characters", start()));
    Some(text).filter(|text| text.chars().count() <= length).ok_or_else(long)
}
