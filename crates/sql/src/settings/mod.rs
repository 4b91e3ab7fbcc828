//! What each key of `SET` does.

mod catalogs;
mod no_effect;

use std::str::FromStr;

use datafusion::arrow::array::timezone::Tz;
use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, ResetVariable, SetVariable, Statement};
use datafusion::prelude::SessionContext;
use lakeway_core::spark::{FILE_SYSTEM_KEYS, METASTORE_KEYS, S3A_TLS, SPELLINGS, is_shared_key};
use lakeway_core::{Error, Properties, unknown_key};
use lakeway_dialect::Flavor;

use crate::names::{CatalogRef, Scope};
use crate::session::Session;

/// What the keys that define a catalog start with.
pub const CATALOG_PREFIX: &str = "spark.sql.catalog.";

/// The name of Spark's own catalog.
pub const SESSION_CATALOG: &str = "spark_catalog";

pub(crate) const TIME_ZONE: &str = "spark.sql.session.timeZone";
pub(crate) const DIALECT: &str = "lakeway.dialect";
const OVERWRITE_MODE: &str = "spark.sql.sources.partitionOverwriteMode";
const DEFAULT_CATALOG: &str = "spark.sql.defaultCatalog";
const WAREHOUSE: &str = "spark.sql.warehouse.dir";
const METASTORE: &str = "spark.hadoop.hive.metastore.uris";
const NESTING: &str = "datafusion.sql_parser.recursion_limit";
const DATAFUSION_TIME_ZONE: &str = "datafusion.execution.time_zone";

/// Spark's keys as they were last set, secrets included.
pub fn settings(ctx: &SessionContext) -> Properties {
    Session::of(ctx).settings.lock().clone()
}

/// The keys that take one of a few words. The first is the default.
const CHOICES: [(&str, [&str; 2]); 2] =
    [(OVERWRITE_MODE, ["static", "dynamic"]), (DIALECT, ["datafusion", "spark"])];

fn is_set_to(ctx: &SessionContext, key: &str, choice: &str) -> bool {
    Session::of(ctx).settings.lock().get(key).is_some_and(|set| set.eq_ignore_ascii_case(choice))
}

/// Whether `INSERT OVERWRITE` replaces only the partitions that get rows.
pub(crate) fn overwrites_dynamically(ctx: &SessionContext) -> bool {
    is_set_to(ctx, OVERWRITE_MODE, "dynamic")
}

/// Lets `SET` store keys that start with `prefix`. The application reads them from [`settings`],
/// and must act on each or refuse it.
pub fn accept_keys(ctx: &SessionContext, prefix: &str) {
    Session::of(ctx).accepted_prefixes.lock().push(prefix.to_owned());
}

/// Does what `SET key=value` does. After an error, nothing has changed.
///
/// A blank value unsets one of Spark's keys. A catalog's provider must be in the session's
/// [`ProviderRegistry`](lakeway_core::ProviderRegistry) by then.
pub async fn set(ctx: &SessionContext, key: &str, value: &str) -> Result<()> {
    let (key, value) = (key.trim(), value.trim());
    if is_time_zone(key) {
        let zone = Some(value).filter(|zone| !zone.is_empty()).unwrap_or(lakeway_core::types::UTC);
        Tz::from_str(zone).map_err(|_| {
            Error::invalid(format!("unknown time zone `{zone}`; write Asia/Shanghai or +08:00"))
        })?;
        return set_datafusion(ctx, DATAFUSION_TIME_ZONE, zone).await;
    }
    if key == DEFAULT_CATALOG {
        let catalog = CatalogRef::get(ctx, value)?;
        Scope { schema: catalog.default_schema().into(), catalog: catalog.name }.make_current(ctx);
        return Ok(());
    }
    if is_datafusion_key(ctx, key) {
        return set_datafusion(ctx, key, value).await;
    }
    Ok(set_spark(ctx, key, value)?)
}

fn set_spark(ctx: &SessionContext, key: &str, value: &str) -> Result<(), Error> {
    let session = Session::of(ctx);
    let mut current = session.settings.lock();
    let mut next = current.clone();
    match value {
        "" => drop(next.remove(key)),
        _ => next.set(key, value),
    }
    if let Some(rest) = key.strip_prefix(CATALOG_PREFIX) {
        catalogs::change(ctx, rest, &next)?;
    } else if [WAREHOUSE, METASTORE].contains(&key) || is_shared_key(key) {
        next.parse::<bool>(S3A_TLS)?;
        catalogs::redefine_all(ctx, &next)?;
    } else if let Some((_, choices)) = CHOICES.iter().find(|(known, _)| *known == key) {
        if !value.is_empty() && !choices.iter().any(|choice| choice.eq_ignore_ascii_case(value)) {
            let choices = choices.join(" or ");
            return Err(Error::invalid(format!("`{key}` is {choices}, not `{value}`")));
        }
    } else if Flavor::knows(key) {
        let is_spark = next.get(DIALECT).is_some_and(|set| set.eq_ignore_ascii_case("spark"));
        if !value.is_empty() && !is_spark {
            return Err(Error::invalid(format!("`{key}` needs `{DIALECT}=spark` first")));
        }
        next.get(key).map(|value| Flavor::default().set(key, value)).transpose()?;
    } else if no_effect::in_session(key, value) {
        no_effect::notice(key);
    } else if !session.accepted_prefixes.lock().iter().any(|prefix| key.starts_with(prefix)) {
        return Err(unknown_setting(ctx, key, value));
    }
    *current = next;
    Ok(())
}

pub(crate) async fn reset(ctx: &SessionContext, key: &str) -> Result<()> {
    if is_datafusion_key(ctx, key) {
        let reset = Statement::ResetVariable(ResetVariable { variable: key.to_lowercase() });
        return ctx.execute_logical_plan(LogicalPlan::Statement(reset)).await.map(drop);
    }
    set(ctx, key, "").await
}

pub(crate) fn get(ctx: &SessionContext, key: &str) -> Result<Option<String>> {
    let datafusion = |key: &str| {
        let found = datafusion_entries(ctx).into_iter().find(|(k, _)| k.eq_ignore_ascii_case(key));
        found.map(|(_, value)| value)
    };
    if is_time_zone(key) {
        return Ok(datafusion(DATAFUSION_TIME_ZONE).flatten().or(Some("UTC".into())));
    }
    if key == DEFAULT_CATALOG {
        return Ok(Some(Scope::current(ctx).catalog));
    }
    let default = CHOICES.iter().find(|(known, _)| *known == key).map(|(_, choices)| choices[0]);
    Ok(datafusion(key).unwrap_or_else(|| settings(ctx).get(key).or(default).map(str::to_owned)))
}

/// Whether `key` can change which catalogs, files or services the session reaches, or as whom, or can
/// lift a limit that protects the whole process.
pub(crate) fn configures(ctx: &SessionContext, key: &str) -> bool {
    if no_effect::in_session(key, "") {
        return false;
    }
    let starts = |prefix: &str| key.to_lowercase().starts_with(&prefix.to_lowercase());
    let reaching = [CATALOG_PREFIX, WAREHOUSE, "spark.hadoop.", "datafusion.runtime.", NESTING];
    let only_tunes = ["datafusion.", "spark.", "timezone", "lakeway.dialect"];
    reaching.into_iter().any(starts)
        || Session::of(ctx).accepted_prefixes.lock().iter().any(|prefix| starts(prefix))
        || !only_tunes.into_iter().any(starts)
}

fn is_time_zone(key: &str) -> bool {
    [TIME_ZONE, DATAFUSION_TIME_ZONE, "timezone"].iter().any(|zone| zone.eq_ignore_ascii_case(key))
}

/// The keys that every catalog defined by `SET` falls back on.
fn shared_keys() -> Vec<String> {
    let respelt = SPELLINGS.iter().map(|(key, _)| key).filter(|key| key.starts_with("fs."));
    let hadoop = respelt.chain(FILE_SYSTEM_KEYS).chain(METASTORE_KEYS);
    let hadoop = hadoop.map(|key| format!("spark.hadoop.{key}"));
    hadoop.chain([WAREHOUSE, METASTORE, S3A_TLS].map(String::from)).collect()
}

fn datafusion_entries(ctx: &SessionContext) -> Vec<(String, Option<String>)> {
    let options = ctx.state_ref().read().config_options().entries();
    let entries = options.into_iter().chain(ctx.runtime_env().config_entries());
    entries.map(|entry| (entry.key, entry.value)).collect()
}

/// One of DataFusion's keys, or of the application's `ConfigExtension`s.
fn is_datafusion_key(ctx: &SessionContext, key: &str) -> bool {
    let in_extension = key.split_once('.').is_some_and(|(prefix, _)| {
        ctx.state_ref().read().config_options().extensions.iter().any(|(name, _)| name == prefix)
    });
    in_extension || datafusion_entries(ctx).iter().any(|(known, _)| known.eq_ignore_ascii_case(key))
}

async fn set_datafusion(ctx: &SessionContext, key: &str, value: &str) -> Result<()> {
    let set = SetVariable { variable: key.to_lowercase(), value: value.to_owned() };
    let done = ctx.execute_logical_plan(LogicalPlan::Statement(Statement::SetVariable(set))).await;
    done.map(drop).map_err(|error| Error::from(error).context(format!("setting `{key}`")).into())
}

fn unknown_setting(ctx: &SessionContext, key: &str, value: &str) -> Error {
    if key.starts_with("spark.sql.gravitino.") || key == "spark.plugins" {
        return Error::unsupported(format!(
            "`{key}` is for the lakeway command; an application calls `Gravitino::register`"
        ));
    }
    if key == "spark.sql.extensions" || key.ends_with("credentials.provider") {
        return Error::unsupported(format!("`{key}={value}` needs a JVM, and is not supported"));
    }
    let mut known = shared_keys();
    known.extend([TIME_ZONE, DEFAULT_CATALOG, "spark.plugins"].map(String::from));
    known.extend(CHOICES.map(|(key, _)| key.to_owned()));
    known.extend(datafusion_entries(ctx).into_iter().map(|(key, _)| key));
    // The same key with its first three parts spelt right.
    if let Some(rest) = key.splitn(4, '.').nth(3) {
        known.extend([format!("{CATALOG_PREFIX}{rest}"), format!("spark.sql.gravitino.{rest}")]);
    }
    // Keys share long prefixes, so only a very near one is a misspelling.
    let distance = |known: &String| strsim::damerau_levenshtein(key, known);
    match known.iter().min_by_key(|known| distance(known)).filter(|known| distance(known) <= 3) {
        Some(nearest) => unknown_key("setting", key, [nearest.as_str()]),
        None => Error::invalid(format!("setting `{key}` is unknown, or not supported")),
    }
}
