//! The command line.

use std::path::PathBuf;

use chrono::NaiveDate;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use lakeway::{Error, Result};

use crate::cluster::Server;
use crate::output::Format;

/// SQL on Gravitino, Hive and Iceberg catalogs. With no -c or -f, it is a shell.
#[derive(Parser)]
#[command(name = "lakeway", version)]
pub(crate) struct Args {
    /// A TOML file that defines catalogs
    #[arg(long, value_name = "FILE", global = true)]
    pub(crate) config: Option<PathBuf>,

    /// One of Spark's or DataFusion's settings; wins over --config
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) conf: Vec<String>,

    /// The folder of the catalog spark_catalog [default: ./warehouse]
    #[arg(long, value_name = "DIR", global = true)]
    pub(crate) warehouse: Option<String>,

    /// The user, for Gravitino and the policy [default: the system's user]
    #[arg(long, value_name = "NAME", global = true)]
    pub(crate) user: Option<String>,

    /// Statements to run
    #[arg(short = 'c', value_name = "SQL", allow_hyphen_values = true)]
    sql: Vec<String>,

    /// A script to run
    #[arg(short = 'f', value_name = "FILE")]
    file: Vec<PathBuf>,

    /// How results are printed
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true, global = true)]
    pub(crate) format: Format,

    /// Runs the statements on a cluster, as df://HOST:PORT
    #[arg(long, value_name = "URL")]
    pub(crate) scheduler: Option<String>,

    #[command(subcommand)]
    subcommand: Option<Subcommands>,

    /// Each -c and -f, in the order given.
    #[arg(skip)]
    pub(crate) sources: Vec<Source>,
}

#[derive(Subcommand)]
enum Subcommands {
    /// Lists each catalog: its provider, and whether it is usable or why not
    Catalogs(Conf),
    /// Tables that have a LIFECYCLE
    #[command(subcommand)]
    Lifecycle(Lifecycle),
    #[command(flatten)]
    Server(Server),
}

#[derive(Subcommand)]
enum Lifecycle {
    /// Lists the tables and partitions that have expired; only --apply deletes
    Sweep(SweepArgs),
}

#[derive(clap::Args)]
pub(crate) struct SweepArgs {
    /// Deletes them
    #[arg(long, conflicts_with = "as_of")]
    pub(crate) apply: bool,

    /// Lists what will have expired when this day begins in UTC, such as 2030-01-31
    #[arg(long, value_name = "DATE")]
    pub(crate) as_of: Option<NaiveDate>,

    #[command(flatten)]
    conf: Conf,
}

// Not global: clap would then drop those given before the subcommand.
#[derive(clap::Args)]
struct Conf {
    /// One of Spark's or DataFusion's settings; wins over --config
    #[arg(long, value_name = "KEY=VALUE")]
    conf: Vec<String>,
}

pub(crate) enum Source {
    Sql(String),
    File(PathBuf),
}

impl Args {
    /// Exits with a usage message if the arguments are wrong.
    pub(crate) fn read() -> Self {
        let matches = Self::command().get_matches();
        let mut args = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let sql = places(&matches, "sql").zip(args.sql.drain(..).map(Source::Sql));
        let files = places(&matches, "file").zip(args.file.drain(..).map(Source::File));
        let mut sources: Vec<_> = sql.chain(files).collect();
        sources.sort_by_key(|(place, _)| *place);
        args.sources = sources.into_iter().map(|(_, source)| source).collect();
        if let Some(
            Subcommands::Catalogs(Conf { conf })
            | Subcommands::Lifecycle(Lifecycle::Sweep(SweepArgs { conf: Conf { conf }, .. })),
        ) = &mut args.subcommand
        {
            args.conf.append(conf);
        }
        args
    }

    pub(crate) fn lists_catalogs(&self) -> bool {
        matches!(self.subcommand, Some(Subcommands::Catalogs { .. }))
    }

    pub(crate) fn sweep(&self) -> Option<&SweepArgs> {
        match &self.subcommand {
            Some(Subcommands::Lifecycle(Lifecycle::Sweep(sweep))) => Some(sweep),
            _ => None,
        }
    }

    pub(crate) fn runs_statements(&self) -> bool {
        self.subcommand.is_none()
    }

    pub(crate) fn server(&self) -> Option<&Server> {
        match &self.subcommand {
            Some(Subcommands::Server(server)) => Some(server),
            _ => None,
        }
    }

    /// Refuses what a subcommand would ignore.
    pub(crate) fn check(&self) -> Result<()> {
        let has_catalogs = self.config.is_some() || self.warehouse.is_some();
        if !self.runs_statements() && !self.sources.is_empty() {
            Err(Error::invalid("a subcommand takes no -c or -f"))
        } else if !self.runs_statements() && self.scheduler.is_some() {
            Err(Error::invalid("--scheduler goes with statements, or after `executor`"))
        } else if self.server().is_some()
            && (has_catalogs || self.user.is_some() || !self.conf.is_empty())
        {
            Err(Error::invalid("a scheduler or an executor takes its settings from each session"))
        } else {
            Ok(())
        }
    }
}

fn places(matches: &ArgMatches, id: &str) -> impl Iterator<Item = usize> {
    matches.indices_of(id).into_iter().flatten()
}
