//! The command's session: its catalogs, and running one statement in it.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;
use lakeway::datafusion::execution::SessionStateBuilder;
use lakeway::datafusion::prelude::{SessionConfig, SessionContext};
use lakeway::gravitino::{Plugin, Skipped};
use lakeway::sql::{self, CATALOG_PREFIX, SESSION_CATALOG};
use lakeway::{Catalog, Error, Gravitino, LakeCatalog, Properties, Result, ResultExt};

use crate::config::{Config, DEFAULT_CATALOG, GRAVITINO_PREFIX, WAREHOUSE};
use crate::failure::{Failure, tell};
use crate::output::{Format, Printer};
use crate::progress::{PlanWatcher, Progress};

const PLUGINS: &str = "spark.plugins";
const GRAVITINO_PLUGIN: &str = "org.apache.gravitino.spark.connector.plugin.GravitinoSparkPlugin";
const METASTORE: &str = "spark.hadoop.hive.metastore.uris";

pub(crate) struct Session {
    ctx: SessionContext,
    format: Format,
    /// Only when standard error is a terminal.
    watcher: Option<Arc<PlanWatcher>>,
    user: Option<String>,
    /// Whether a setting changed since [`apply_settings`](Self::apply_settings).
    has_new_settings: bool,
    /// Gravitino's catalogs, and the settings that they were registered with.
    plugin: Option<(Plugin, Properties)>,
}

impl Session {
    pub(crate) fn new(user: Option<String>, format: Format) -> Self {
        let mut config = SessionConfig::new().with_information_schema(true);
        config.options_mut().execution.time_zone = lakeway::types::UTC.parse().ok();
        let mut builder = SessionStateBuilder::new().with_config(config).with_default_features();
        let watcher = io::stderr().is_terminal().then(Arc::<PlanWatcher>::default);
        if let Some(watcher) = &watcher {
            builder = builder.with_physical_optimizer_rule(Arc::clone(watcher) as _);
        }
        let mut state = builder.build();
        // DataFusion's catalog stays, but not as the default: a table made there would be lost.
        let options = state.config_mut().options_mut();
        options.catalog.create_default_catalog_and_schema = false;
        options.catalog.default_catalog = SESSION_CATALOG.into();
        options.catalog.default_schema = "default".into();
        let ctx = SessionContext::new_with_state(state);
        lakeway::add_providers(&ctx);
        sql::accept_keys(&ctx, GRAVITINO_PREFIX);
        sql::accept_keys(&ctx, PLUGINS);
        Self { ctx, format, watcher, user, has_new_settings: true, plugin: None }
    }

    /// Applies the settings of the command line, whose order means nothing.
    pub(crate) async fn configure(
        &mut self,
        Config { settings, policy }: &Config,
    ) -> Result<(), Failure> {
        let has = |prefix: &str| settings.iter().any(|(key, _)| key.starts_with(prefix));
        let session_catalog = format!("{CATALOG_PREFIX}{SESSION_CATALOG}");
        let has_catalogs = has(CATALOG_PREFIX) || has(GRAVITINO_PREFIX);
        if !has_catalogs || has(WAREHOUSE) || has(METASTORE) || has(&session_catalog) {
            sql::set(&self.ctx, &session_catalog, "hybrid").await?;
        }
        // In key order, a catalog's class comes before its properties.
        for (key, value) in settings.iter().filter(|(key, _)| *key != DEFAULT_CATALOG) {
            sql::set(&self.ctx, key, value).await?;
        }
        self.apply_settings().await?;
        if let Some(policy) = policy {
            let unknown =
                |error| Error::failed(format!("cannot tell who you are; give --user: {error}"));
            let user = self.user.clone().map_or_else(|| whoami::username().map_err(unknown), Ok)?;
            policy.install(&self.ctx, &user).context(|| "[policy]")?;
        } else if self.user.is_some() && self.plugin.is_none() {
            tracing::warn!("--user has no effect without Gravitino or a policy");
        }
        let catalogs = self.catalogs();
        let only = catalogs.first().filter(|_| catalogs.len() == 1).map(LakeCatalog::name);
        if let Some(name) = settings.get(DEFAULT_CATALOG).or(only) {
            sql::set(&self.ctx, DEFAULT_CATALOG, name).await.context(|| "the default catalog")?;
        }
        Ok(())
    }

    /// A property of a catalog that nothing defines is a misspelt name, or lacks its class.
    fn check_catalog_keys(&self, settings: &Properties) -> Result<()> {
        let mut known = self.ctx.catalog_names();
        known.extend(self.skipped().iter().map(|skipped| skipped.name.clone()));
        for (key, _) in settings.iter() {
            if let Some((name, _)) =
                key.strip_prefix(CATALOG_PREFIX).and_then(|k| k.split_once('.'))
                && !known.iter().any(|known| known.to_lowercase() == name.to_lowercase())
            {
                return Err(Error::invalid(format!(
                    "`{key}` is for no catalog: set `{CATALOG_PREFIX}{name}` too"
                )));
            }
        }
        Ok(())
    }

    /// Acts on the settings that make sense only together. `SET` gives them one at a time, so this
    /// waits for the next statement of another kind.
    pub(crate) async fn apply_settings(&mut self) -> Result<()> {
        if std::mem::take(&mut self.has_new_settings) {
            let settings = sql::settings(&self.ctx);
            check_plugins(&settings)?;
            if self.plugin.as_ref().is_none_or(|(_, applied)| *applied != settings) {
                self.register_gravitino(&settings).await?;
            }
            self.check_catalog_keys(&settings)?;
        }
        Ok(())
    }

    async fn register_gravitino(&mut self, settings: &Properties) -> Result<()> {
        let gravitino = Gravitino::from_conf(settings)?;
        let already_told = self.skipped();
        if let Some((old, _)) = self.plugin.take() {
            old.shutdown().await;
        }
        let Some(mut gravitino) = gravitino else { return Ok(()) };
        if let Some(user) = &self.user {
            gravitino = gravitino.with_user(user);
        }
        self.plugin = Some((gravitino.register(&self.ctx).await?, settings.clone()));
        for skipped in self.skipped().iter().filter(|skipped| !already_told.contains(skipped)) {
            tracing::warn!("{skipped}");
        }
        Ok(())
    }

    /// Runs one statement, and prints its result as it comes.
    pub(crate) async fn run(&mut self, statement: &str) -> Result<(), Failure> {
        let started = Instant::now();
        let progress = self.watcher.as_ref().map(Progress::start);
        match sql::changed_key(statement) {
            Some(key) if key != DEFAULT_CATALOG => self.has_new_settings = true,
            _ => self.apply_settings().await?,
        }
        let mut batches = sql::execute(&self.ctx, statement).await?.execute_stream().await?;
        let schema = batches.schema();
        let mut printer = (!schema.fields().is_empty()).then(|| Printer::new(self.format, schema));
        let shares_terminal = io::stdout().is_terminal();
        while let Some(batch) = batches.next().await.transpose()? {
            progress.iter().filter(|_| shares_terminal).for_each(Progress::clear);
            printer.iter_mut().try_for_each(|printer| printer.print(&batch))?;
        }
        drop(progress);
        let rows = printer.map(Printer::finish).transpose()?;
        if self.watcher.is_some() {
            let done = match rows {
                None => "done".to_owned(),
                Some(1) => "1 row".to_owned(),
                Some(rows) => format!("{rows} rows"),
            };
            tell(&format!("{done} in {:.3} s", started.elapsed().as_secs_f64()));
        }
        Ok(())
    }

    pub(crate) fn context(&self) -> &SessionContext {
        &self.ctx
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    /// The current catalog and schema, for the prompt.
    pub(crate) fn place(&self) -> String {
        let options = self.ctx.copied_config().options().catalog.clone();
        match self.ctx.catalog(&options.default_catalog) {
            Some(_) => format!("{}.{}", options.default_catalog, options.default_schema),
            None => "lakeway".to_owned(),
        }
    }

    /// The lake catalogs, each once however many names it has.
    pub(crate) fn catalogs(&self) -> Vec<LakeCatalog> {
        LakeCatalog::all(&**self.ctx.state_ref().read().catalog_list())
    }

    pub(crate) fn skipped(&self) -> Vec<Skipped> {
        self.plugin.as_ref().map(|(plugin, _)| plugin.skipped()).unwrap_or_default()
    }

    pub(crate) async fn shutdown(&self) {
        if let Some((plugin, _)) = &self.plugin {
            plugin.shutdown().await;
        }
        lakeway::io::settle().await;
        futures::future::join_all(self.catalogs().iter().map(Catalog::close)).await;
    }
}

fn check_plugins(settings: &Properties) -> Result<()> {
    for (key, value) in settings.iter().filter(|(key, _)| key.starts_with(PLUGINS)) {
        let mut plugins = value.split(',').map(str::trim);
        if let Some(other) = plugins.find(|name| key != PLUGINS || *name != GRAVITINO_PLUGIN) {
            return Err(Error::unsupported(format!("`{key}`: `{other}` is not supported")));
        }
    }
    Ok(())
}
