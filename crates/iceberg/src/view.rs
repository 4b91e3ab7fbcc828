//! Iceberg's views: their metadata, and what it means as a [`TableSpec`].

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::ViewUpdate;
use iceberg::spec::{
    Schema, SqlViewRepresentation, ViewFormatVersion, ViewMetadata, ViewMetadataBuilder,
    ViewRepresentation, ViewVersion,
};
use lakeway_core::{
    Column, Error, ErrorKind, Result, ResultExt, StoredView, TableChange, TableName, TableSpec,
    View, io,
};
use lakeway_storage::{Location, Storage, Uncommitted};
use serde_json::json;
use uuid::Uuid;

use crate::backend::taken;
use crate::commit::{Committer, now_ms};
use crate::definition::Definition;
use crate::error::invalid;
use crate::schema::{Ids, arrow_schema, spark_type_name};
use crate::state::{next_version, unzip};

const COMMENT: &str = "comment";
const SPARK: &str = "spark";

/// Spark stores these, but matches a view's columns to its query's by position.
const QUERY_COLUMNS: &str = "spark.query-column-names";

/// A view's query is filed as Spark's, or Spark would refuse to replace it. The summary of its
/// version says what it truly is, and under which settings it was defined.
const DIALECT: &str = "lakeway.dialect";
const SETTING: &str = "lakeway.setting.";

/// Java's REST server drops the summary of a new view's version, so this property repeats it.
const FIRST_SUMMARY: &str = "lakeway.first-summary";

const COMMIT_TRIES: usize = 10;

/// A view at one moment.
pub(crate) struct ViewState {
    pub(crate) metadata: ViewMetadata,
    pub(crate) metadata_file: String,
}

/// A view after a change, and the updates that make the change.
pub(crate) struct NextView {
    pub(crate) metadata: ViewMetadata,
    pub(crate) changes: Vec<ViewUpdate>,
}

impl ViewState {
    pub(crate) async fn read(storage: &Storage, name: &TableName, file: String) -> Result<Self> {
        let read = async {
            let bytes = storage.read(&Location::parse(&file)?).await?;
            serde_json::from_slice(&unzip(&bytes)?).map_err(Error::corrupt).context(|| &file)
        };
        let metadata = read.await.context(|| format!("view `{name}`"))?;
        Ok(Self { metadata, metadata_file: file })
    }

    /// Writes the metadata file that follows `base`'s, which no catalog points to yet.
    pub(crate) async fn write(
        storage: &Storage,
        base: Option<&Self>,
        metadata: ViewMetadata,
        uncommitted: &Uncommitted,
    ) -> Result<Self> {
        let version = base.map_or(0, |base| next_version(&base.metadata_file));
        let folder = match metadata.properties().get("write.metadata.path") {
            Some(folder) => Location::parse(folder)?,
            None => Location::parse(metadata.location())?.join("metadata")?,
        };
        let file = folder.join(&format!("{version:05}-{}.metadata.json", Uuid::new_v4()))?;
        uncommitted.add(file.clone());
        storage.write(&file, serde_json::to_vec(&metadata).map_err(Error::failed)?).await?;
        Ok(Self { metadata, metadata_file: file.to_string() })
    }

    /// Spark's text of the query, or else the first.
    pub(crate) fn query(&self) -> Option<&SqlViewRepresentation> {
        let texts = self.metadata.current_version().representations().iter();
        let texts = texts.map(|ViewRepresentation::Sql(text)| text);
        texts.min_by_key(|text| !text.dialect.eq_ignore_ascii_case(SPARK))
    }

    fn view(&self) -> Result<View> {
        let version = self.metadata.current_version();
        let query = self.query().ok_or_else(|| Error::corrupt("it has no query"))?;
        let setting = |(key, value): (&String, &String)| {
            Some((key.strip_prefix(SETTING)?.to_owned(), value.clone()))
        };
        let mut summary = version.summary().clone();
        if let Some(first) = self.metadata.properties().get(FIRST_SUMMARY)
            && version.version_id() <= 1
            && !summary.contains_key(DIALECT)
        {
            summary = serde_json::from_str(first).map_err(Error::corrupt)?;
        }
        let mut settings: Vec<_> = summary.iter().filter_map(setting).collect();
        settings.sort();
        Ok(View {
            sql: query.sql.clone(),
            dialect: summary.get(DIALECT).unwrap_or(&query.dialect).to_lowercase(),
            default_catalog: version.default_catalog().cloned(),
            default_schema: Some(version.default_namespace().join(".")).filter(|s| !s.is_empty()),
            query_columns: Vec::new(),
            follows_session: settings.is_empty(),
            settings,
        })
    }

    pub(crate) fn describe(&self) -> Result<TableSpec> {
        let fields = self.metadata.current_schema().as_struct().fields().iter();
        let columns = fields.map(|field| Column {
            comment: field.doc.clone(),
            ..Column::new(&field.name, spark_type_name(field))
        });
        let mut spec = TableSpec {
            properties: self.metadata.properties().clone().into_iter().collect(),
            view: Some(self.view()?),
            ..TableSpec::new(columns.collect())
        };
        spec.comment = spec.properties.remove(COMMENT);
        spec.properties.retain(|key, _| key != QUERY_COLUMNS && key != FIRST_SUMMARY);
        Ok(spec)
    }

    pub(crate) fn table(&self, name: &TableName) -> Result<StoredView> {
        let view = self.view()?;
        if ![SPARK, "hive", "datafusion"].contains(&view.dialect.as_str()) {
            let dialect = view.dialect;
            return Err(Error::unsupported(format!("it is written in the SQL of {dialect}")));
        }
        let schema = Arc::new(arrow_schema(self.metadata.current_schema(), Ids::Omit)?);
        Ok(StoredView { name: name.to_string(), schema, view })
    }
}

/// A view to create, in Iceberg's terms.
#[derive(Clone)]
struct ViewDefinition {
    schema: Schema,
    version: ViewVersion,
    properties: HashMap<String, String>,
}

impl ViewDefinition {
    fn new(name: &TableName, spec: TableSpec) -> Result<Self> {
        let view = spec.view.unwrap_or_default();
        let columns = spec.columns.into_iter().map(|column| Column { nullable: true, ..column });
        let schema = Definition::new(TableSpec::new(columns.collect()))?.schema;
        let settings = view.settings.into_iter().map(|(key, v)| (format!("{SETTING}{key}"), v));
        let mut summary: HashMap<_, _> = settings.collect();
        summary.extend([("engine-name".into(), "lakeway".into()), (DIALECT.into(), view.dialect)]);
        let namespace = view.default_schema.as_ref().unwrap_or(&name.schema).split('.');
        // `iceberg` has no other public way to make a list of representations.
        let version = json!({
            "version-id": 1,
            "schema-id": schema.schema_id(),
            "timestamp-ms": now_ms(),
            "summary": summary,
            "representations": [{"type": "sql", "sql": view.sql, "dialect": SPARK}],
            "default-catalog": view.default_catalog,
            "default-namespace": namespace.collect::<Vec<_>>(),
        });
        let mut properties: HashMap<_, _> = spec.properties.into_iter().collect();
        properties.extend(spec.comment.map(|comment| (COMMENT.into(), comment)));
        properties.insert(FIRST_SUMMARY.into(), version["summary"].to_string());
        if !view.query_columns.is_empty() {
            properties.insert(QUERY_COLUMNS.into(), view.query_columns.join(","));
        }
        let version = serde_json::from_value(version).map_err(Error::failed)?;
        Ok(Self { schema, version, properties })
    }
}

impl Committer {
    /// With `replace`, a view of that name gets a new version, and keeps its other properties.
    pub(crate) async fn create_view(self, spec: TableSpec, replace: bool) -> Result<()> {
        let new = ViewDefinition::new(&self.name, spec).context(|| self.view_context())?;
        io::run_to_end(async move {
            match self.backend.load_view(&self.name).await.if_found()? {
                Some(_) if replace => self.change_view(|view| redefine(view, new.clone())).await,
                Some(_) => Err(taken(&self.name)),
                None => {
                    let location = self.backend.stage_view(&self.name).await?;
                    let ViewDefinition { schema, version, properties } = new;
                    let format = ViewFormatVersion::V1;
                    let view =
                        ViewMetadataBuilder::new(location, schema, version, format, properties);
                    self.backend.commit_view(&self.name, None, self.build(view)?).await
                }
            }
        })
        .await
    }

    pub(crate) async fn alter_view(self, changes: Vec<TableChange>) -> Result<()> {
        let alter = move |view| changes.iter().try_fold(view, alter);
        io::run_to_end(async move { self.change_view(alter).await }).await
    }

    async fn change_view(
        &self,
        change: impl Fn(ViewMetadataBuilder) -> iceberg::Result<ViewMetadataBuilder>,
    ) -> Result<()> {
        let mut tries = 1..COMMIT_TRIES;
        loop {
            let base = self.backend.load_view(&self.name).await?;
            let next = self.build(change(base.metadata.clone().into_builder()))?;
            match self.backend.commit_view(&self.name, Some(&base), next).await {
                Err(error) if error.kind() == ErrorKind::Conflict && tries.next().is_some() => {}
                outcome => return outcome.context(|| self.view_context()),
            }
        }
    }

    fn build(&self, view: iceberg::Result<ViewMetadataBuilder>) -> Result<NextView> {
        let built = view.and_then(ViewMetadataBuilder::build).map_err(invalid);
        let built = built.context(|| self.view_context())?;
        Ok(NextView { metadata: built.metadata, changes: built.changes })
    }

    fn view_context(&self) -> String {
        format!("view `{}`", self.name)
    }
}

fn redefine(
    view: ViewMetadataBuilder,
    new: ViewDefinition,
) -> iceberg::Result<ViewMetadataBuilder> {
    view.remove_properties(&[QUERY_COLUMNS.into()])
        .set_properties(new.properties)?
        .set_current_version(new.version, new.schema)
}

fn alter(view: ViewMetadataBuilder, change: &TableChange) -> iceberg::Result<ViewMetadataBuilder> {
    match change {
        TableChange::SetProperties(set) => view.set_properties(set.clone().into_iter().collect()),
        TableChange::RemoveProperties(keys) => Ok(view.remove_properties(keys)),
        _ => Err(iceberg::Error::new(
            iceberg::ErrorKind::DataInvalid,
            "only its name and properties can be altered; use CREATE OR REPLACE VIEW",
        )),
    }
}
