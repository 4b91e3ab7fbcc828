//! The `lakeway` command: SQL on a lake, from arguments, files or a shell.

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod args;
mod catalogs;
mod cluster;
mod config;
mod failure;
mod interrupt;
mod output;
mod progress;
mod script;
mod session;
mod shell;
mod sweep;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use lakeway::Error;
use tracing_subscriber::EnvFilter;

use crate::args::Args;
use crate::config::Config;
use crate::failure::Failure;
use crate::interrupt::interruptible;
use crate::script::Script;
use crate::session::Session;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let args = Args::read();
    start_logging();
    run(&args).map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}

fn start_logging() {
    let filter = EnvFilter::try_from_env("LAKEWAY_LOG").unwrap_or_else(|_| "lakeway=warn".into());
    let format = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    format.with_ansi(io::stderr().is_terminal()).without_time().with_target(false).init();
}

fn run(args: &Args) -> Result<(), Failure> {
    args.check()?;
    let runtime = tokio::runtime::Runtime::new()
        .map_err(|error| Error::failed(format!("cannot start threads: {error}")))?;
    if let Some(server) = args.server() {
        return Ok(runtime.block_on(cluster::serve(server))?);
    }
    let config = Config::of(args)?;
    // Read first, so that a wrong path stops the run before any statement.
    let mut scripts = args.sources.iter().map(Script::read).collect::<Result<Vec<_>, _>>()?;
    if args.runs_statements() && scripts.is_empty() && !io::stdin().is_terminal() {
        scripts.push(Script::from_stdin()?);
    }
    let mut session = Session::new(args.user.clone(), args.format);
    let outcome = runtime.block_on(async {
        if let Some(scheduler) = &args.scheduler {
            cluster::join(session.context(), scheduler).await?;
        }
        interruptible(session.configure(&config)).await?;
        if args.lists_catalogs() {
            interruptible(catalogs::list(&session)).await
        } else if let Some(sweep) = args.sweep() {
            interruptible(sweep::run(&session, sweep)).await
        } else if scripts.is_empty() {
            shell::run(&mut session).await
        } else {
            interruptible(script::run_all(&mut session, &scripts)).await
        }
    });
    runtime.block_on(session.shutdown());
    // A cancelled query may still be computing.
    runtime.shutdown_background();
    outcome
}
