//! Catalogs defined by `spark.sql.catalog.<name>` and the keys below it.

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use lakeway_core::spark::{SPELLINGS, inherit_storage, property_name, shared_storage};
use lakeway_core::{
    CatalogFactory, Error, LakeCatalog, Properties, ProviderRegistry, Result, ResultExt,
    is_known_key, unknown_key,
};

use super::{CATALOG_PREFIX, METASTORE, SESSION_CATALOG, WAREHOUSE, no_effect};
use crate::names::{CatalogRef, Scope};

const BACKEND: &str = "catalog-backend";
const BACKEND_NAME: &str = "catalog-backend-name";
const CLASSES: [(&str, &str); 2] = [
    ("org.apache.iceberg.spark.SparkCatalog", "iceberg"),
    ("org.apache.iceberg.spark.SparkSessionCatalog", "hybrid"),
];

/// The values of `catalog-impl`, and their backends.
const BACKEND_CLASSES: [(&str, &str); 4] = [
    ("org.apache.iceberg.hadoop.HadoopCatalog", "hadoop"),
    ("org.apache.iceberg.hive.HiveCatalog", "hive"),
    ("org.apache.iceberg.jdbc.JdbcCatalog", "jdbc"),
    ("org.apache.iceberg.rest.RESTCatalog", "rest"),
];

/// Applies a change of `spark.sql.catalog.<key>`, which `settings` already holds.
pub(super) fn change(ctx: &SessionContext, key: &str, settings: &Properties) -> Result<()> {
    let (name, property) = key.split_once('.').unzip();
    let name = name.unwrap_or(key);
    let full_key = format!("{CATALOG_PREFIX}{key}");
    if name.is_empty() {
        return Err(Error::invalid(format!("`{full_key}` names no catalog")));
    }
    let existing = CatalogRef::find(ctx, name)?;
    let Some(catalog) = define(ctx, name, settings)? else {
        // A property may come before its catalog's class, but cannot change another's catalog.
        return match existing {
            Some(_) if property.is_none() => {
                Err(Error::invalid(format!("catalog `{name}` can be redefined, but not removed")))
            }
            Some(_) if settings.get(&full_key).is_some() => Err(Error::invalid(format!(
                "`{full_key}` would have no effect: set `{CATALOG_PREFIX}{name}` first"
            ))),
            _ => Ok(()),
        };
    };
    if let Some(other) = existing.as_ref().filter(|other| other.name != name) {
        let other = &other.name;
        return Err(Error::invalid(format!(
            "catalog `{name}` differs from `{other}` only in case"
        )));
    }
    if property.zip(settings.get(&full_key)).is_some_and(|(k, v)| no_effect::in_catalog(k, v)) {
        no_effect::notice(&full_key);
    }
    ctx.register_catalog(name, Arc::new(catalog));
    // Spark's scripts count on short names being in its own catalog.
    let Scope { catalog, schema } = Scope::current(ctx);
    if name == SESSION_CATALOG
        && existing.is_none()
        && catalog == "datafusion"
        && schema == "public"
    {
        Scope { catalog: name.into(), schema: "default".into() }.make_current(ctx);
    }
    Ok(())
}

/// Defines every catalog again, after a change to a setting that they share.
pub(super) fn redefine_all(ctx: &SessionContext, settings: &Properties) -> Result<()> {
    let names = settings.iter().filter_map(|(key, _)| key.strip_prefix(CATALOG_PREFIX));
    for name in names.filter(|name| !name.contains('.')) {
        if let Some(catalog) = define(ctx, name, settings)? {
            ctx.register_catalog(name, Arc::new(catalog));
        }
    }
    Ok(())
}

/// The catalog, if its class is set. Its keys are checked now; their values are when it is first
/// used, since the definition may not be complete yet.
fn define(ctx: &SessionContext, name: &str, settings: &Properties) -> Result<Option<LakeCatalog>> {
    let Some(class) = settings.get(&format!("{CATALOG_PREFIX}{name}")) else { return Ok(None) };
    let context = || format!("catalog `{name}`");
    let provider = provider_of(class).context(context)?;
    let factory = ProviderRegistry::of(ctx).get(&provider).context(context)?;
    let properties = properties_of(name, &provider, &*factory, settings).context(context)?;
    Ok(Some(LakeCatalog::lazy(name, &provider, move || {
        std::future::ready(factory.open(&properties))
    })))
}

/// The value of a catalog's own key is one of Iceberg's classes, or a provider's name.
fn provider_of(class: &str) -> Result<String> {
    match CLASSES.iter().find(|(known, _)| *known == class) {
        Some((_, provider)) => Ok((*provider).to_owned()),
        None if class.contains('.') => Err(Error::unsupported(format!(
            "class `{class}` is not supported; give `{}`, `{}` or a provider's name",
            CLASSES[0].0, CLASSES[1].0
        ))),
        None => Ok(class.to_lowercase()),
    }
}

fn properties_of(
    name: &str,
    provider: &str,
    factory: &dyn CatalogFactory,
    settings: &Properties,
) -> Result<Properties> {
    let prefix = format!("{CATALOG_PREFIX}{name}.");
    let given =
        settings.iter().filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?, value)));
    let Some(keys) = factory.property_keys() else { return Ok(given.collect()) };
    let takes = |key: &str| is_known_key(key, &keys);

    let mut properties = Properties::new();
    for (key, value) in given.filter(|(key, value)| !no_effect::in_catalog(key, value)) {
        let (property, value) = match BACKEND_CLASSES.iter().find(|(class, _)| *class == value) {
            Some((_, backend)) if key == "catalog-impl" => (BACKEND, *backend),
            _ if takes(key) => (key, value),
            _ => (property_name(key), value),
        };
        if property == BACKEND && provider == "hybrid" && !takes(BACKEND) {
            if !value.eq_ignore_ascii_case("hive") {
                return Err(Error::unsupported(format!("`{key}` must be `hive`, not `{value}`")));
            }
        } else if !takes(property) {
            let spellings = SPELLINGS.iter().map(|(spelling, _)| *spelling);
            let spellings = spellings.filter(|spelling| !spelling.starts_with("fs."));
            return Err(unknown_key("property", key, keys.iter().copied().chain(spellings)));
        } else if properties.get(property).is_some_and(|other| other != value) {
            return Err(Error::invalid(format!("`{property}` is set twice, once as `{key}`")));
        } else {
            properties.set(property, value);
        }
    }
    // Java's `JdbcCatalog` files its tables under the name that Spark knows it by.
    if takes(BACKEND_NAME) && properties.get(BACKEND_NAME).is_none() {
        properties.set(BACKEND_NAME, name);
    }
    inherit_storage(&mut properties, &shared_storage(settings), takes);
    if takes("metastore.uris") {
        inherit_metastore(&mut properties, name, settings, takes(BACKEND));
    }
    Ok(properties)
}

/// Spark's defaults for a catalog on a Hive metastore.
fn inherit_metastore(own: &mut Properties, name: &str, settings: &Properties, has_backends: bool) {
    if has_backends && own.get(BACKEND).is_none() {
        if own.get("catalog-impl").is_some() {
            return;
        }
        own.set(BACKEND, "hive");
    }
    if own.get(BACKEND).is_some_and(|backend| !backend.eq_ignore_ascii_case("hive")) {
        return;
    }
    let has_address = |own: &Properties| own.get("uri").or(own.get("metastore.uris")).is_some();
    if let Some(address) = settings.get(METASTORE).filter(|_| !has_address(own)) {
        own.set("uri", address);
    }
    // Not beside a real metastore, whose other users could not read this folder.
    let local = (name == SESSION_CATALOG && !has_address(own)).then_some("warehouse");
    if let Some(folder) = settings.get(WAREHOUSE).or(local)
        && own.get("warehouse").is_none()
    {
        own.set("warehouse", folder);
    }
}
