//! The config file and the options, as one set of Spark's keys and a policy.

use std::path::Path;

use lakeway::policy::Policy;
use lakeway::sql::CATALOG_PREFIX;
use lakeway::{Error, Properties, Result, ResultExt, nearest_key, unknown_key};
use toml::{Table, Value};

use crate::args::Args;
use crate::script::read_text;

pub(crate) const DEFAULT_CATALOG: &str = "spark.sql.defaultCatalog";
pub(crate) const GRAVITINO_PREFIX: &str = "spark.sql.gravitino.";
pub(crate) const WAREHOUSE: &str = "spark.sql.warehouse.dir";

#[derive(Debug, Default)]
pub(crate) struct Config {
    pub(crate) settings: Properties,
    pub(crate) policy: Option<Policy>,
}

impl Config {
    /// In rising precedence: `--config`, `--conf`, `--warehouse`.
    pub(crate) fn of(args: &Args) -> Result<Self> {
        let Self { mut settings, policy } =
            args.config.as_deref().map(read).transpose()?.unwrap_or_default();
        for (index, pair) in args.conf.iter().enumerate() {
            // Not shown, as it may be a secret that lost its key.
            let malformed =
                || Error::invalid(format!("--conf number {} is not KEY=VALUE", index + 1));
            let (key, value) = pair.split_once('=').ok_or_else(malformed)?;
            settings.set(key, value);
        }
        match &args.warehouse {
            Some(folder) if folder.trim().is_empty() => {
                return Err(Error::invalid("--warehouse is empty"));
            }
            Some(folder) => settings.set(WAREHOUSE, folder),
            None => {}
        }
        Ok(Self { settings, policy })
    }
}

fn read(path: &Path) -> Result<Config> {
    let text = read_text(path)?;
    parse(&text, &|name| std::env::var(name).ok()).context(|| path.display())
}

type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

fn parse(text: &str, environment: Environment) -> Result<Config> {
    // The parser's own display quotes the line, which may hold a secret.
    let file: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        Error::invalid(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
    })?;
    let mut file_settings = Settings { found: Properties::new(), environment };
    let mut policy = None;
    for (key, value) in &file {
        match key.as_str() {
            "default-catalog" => file_settings.add_text(DEFAULT_CATALOG, value).context(|| key)?,
            "gravitino" => {
                let table = section(key, value)?;
                if table.is_empty() {
                    return Err(Error::invalid("[gravitino] needs `uri` and `metalake`"));
                }
                file_settings.add_all(GRAVITINO_PREFIX, table).context(|| "[gravitino]")?;
            }
            "catalogs" => {
                for (name, catalog) in section(key, value)? {
                    let title = format!("catalogs.{name}");
                    let catalog = section(&title, catalog)?.clone();
                    file_settings.add_catalog(name, catalog).context(|| format!("[{title}]"))?;
                }
            }
            "policy" => {
                section(key, value)?;
                policy = Some(read_policy(value.clone(), environment).context(|| "[policy]")?);
            }
            _ => {
                return Err(unknown_key(
                    "key",
                    key,
                    ["default-catalog", "gravitino", "catalogs", "policy"],
                ));
            }
        }
    }
    Ok(Config { settings: file_settings.found, policy })
}

fn read_policy(mut section: Value, environment: Environment) -> Result<Policy> {
    expand_all(&mut section, environment)?;
    section.try_into().map_err(|error: toml::de::Error| {
        // Serde quotes the wrong name, and then those that it knows.
        let mut names = error.message().split('`').skip(1).step_by(2);
        match (error.message().split(" `").next(), names.next()) {
            (Some("unknown field"), Some(key)) => unknown_key("key", key, names),
            (Some("unknown variant"), Some(value)) => unknown_key("value", value, names),
            _ => Error::invalid(error.to_string().trim().replace('\n', ", ")),
        }
    })
}

fn expand_all(value: &mut Value, environment: Environment) -> Result<()> {
    match value {
        Value::String(text) => expand(text, environment).map(|expanded| *text = expanded),
        Value::Array(items) => items.iter_mut().try_for_each(|item| expand_all(item, environment)),
        Value::Table(table) => {
            table.iter_mut().try_for_each(|(_, item)| expand_all(item, environment))
        }
        _ => Ok(()),
    }
}

fn section<'a>(title: &str, value: &'a Value) -> Result<&'a Table> {
    value
        .as_table()
        .ok_or_else(|| Error::invalid(format!("`{title}` must be a section: [{title}]")))
}

struct Settings<'a> {
    found: Properties,
    environment: Environment<'a>,
}

impl Settings<'_> {
    fn add_catalog(&mut self, name: &str, mut catalog: Table) -> Result<()> {
        if name.contains('.') {
            return Err(Error::invalid("a catalog's name cannot have a dot"));
        }
        let key = format!("{CATALOG_PREFIX}{name}");
        if let Some(provider) = catalog.remove("provider") {
            self.add_text(&key, &provider).context(|| "provider")?;
        }
        if self.found.get(&key).is_none() {
            return Err(
                match catalog.keys().find(|key| nearest_key(key, &["provider"]).is_some()) {
                    Some(misspelt) => unknown_key("key", misspelt, ["provider"]),
                    None => Error::invalid("it needs a `provider`, such as \"hybrid\""),
                },
            );
        }
        self.add_all(&format!("{key}."), &catalog)
    }

    /// TOML reads `metastore.uris` without quotes as a table, which is put together again.
    fn add_all(&mut self, prefix: &str, table: &Table) -> Result<()> {
        table.iter().try_for_each(|(key, value)| match value {
            Value::Table(inner) => self.add_all(&format!("{prefix}{key}."), inner),
            _ => self.add_text(&format!("{prefix}{key}"), value).context(|| format!("`{key}`")),
        })
    }

    fn add_text(&mut self, key: &str, value: &Value) -> Result<()> {
        let text = match value {
            Value::String(text) => expand(text, self.environment)?,
            Value::Integer(number) => number.to_string(),
            Value::Boolean(flag) => flag.to_string(),
            _ => return Err(Error::invalid("expected a string, a whole number, true or false")),
        };
        if self.found.get(key).is_some() {
            return Err(Error::invalid("it is set twice"));
        }
        self.found.set(key, text);
        Ok(())
    }
}

/// Replaces each `${NAME}` by that environment variable. `$${` is a plain `${`.
fn expand(text: &str, environment: Environment) -> Result<String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            rest = after;
            continue;
        }
        let unclosed = || Error::invalid("a `${` is not closed; write `$${` for those characters");
        let (name, after) = after.split_once('}').ok_or_else(unclosed)?;
        // A blank secret or address would quietly turn into a default.
        let unset = || Error::invalid(format!("environment variable `{name}` is not set"));
        expanded += &environment(name).filter(|value| !value.is_empty()).ok_or_else(unset)?;
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Properties> {
        parse(text, &|name| (name == "KEY").then(|| "a${b}".to_owned()))
            .map(|config| config.settings)
    }

    #[test]
    fn sections_become_sparks_keys() {
        let settings = parsed(
            r#"default-catalog = "lake"
               [gravitino]
               enableIcebergSupport = false
               [catalogs.lake]
               provider = "hybrid"
               metastore.timeout-ms = 5
               s3-secret-access-key = "<${KEY}> $${KEY}""#,
        );
        assert_eq!(
            settings.unwrap().iter().collect::<Vec<_>>(),
            [
                ("spark.sql.catalog.lake", "hybrid"),
                ("spark.sql.catalog.lake.metastore.timeout-ms", "5"),
                ("spark.sql.catalog.lake.s3-secret-access-key", "<a${b}> ${KEY}"),
                ("spark.sql.defaultCatalog", "lake"),
                ("spark.sql.gravitino.enableIcebergSupport", "false"),
            ]
        );
    }

    #[test]
    fn mistakes_are_named_and_secrets_are_not() {
        for (text, words) in [
            ("default-catalogue = 'a'", "did you mean `default-catalog`"),
            ("[catalogs.a]\nwarehouse = 'w'", "[catalogs.a]: it needs a `provider`"),
            ("[catalogs.a]\nprovider = 'hive'\nuri = '${NONE}'", "`NONE` is not set"),
            ("[catalogs.a]\nprovider = 'hive'\nuri = ['hunter2']", "expected a string"),
            ("[catalogs.a]\n\npassword = hunter2", "line 3"),
            ("catalogs = 1", "must be a section"),
            ("[policy]\ngrant = []", "[policy]: unknown key `grant`; did you mean `grants`"),
            ("[policy]\nctas = { prefix = 't', lifecycle-days = 0 }", "ctas.lifecycle-days"),
            ("[policy]\ngrants = [{ user = 'a', on = '*', allow = ['read'] }]", "known: select"),
        ] {
            let error = parsed(text).unwrap_err().to_string();
            assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
        }
    }
}
