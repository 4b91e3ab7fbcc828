//! The Rust programs behind `benches/run`; `docs/performance.md` gives the method.

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod delay;
mod serve;

use clap::Parser;
use lakeway_benches::tpch;
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Program {
    /// Runs the requests on standard input in one session, and times each
    Serve,
    /// Prints TPC-H's queries as lines of JSON
    Queries { scale: f64 },
    /// Passes HTTP requests on after a delay, and counts them
    Delay(delay::Options),
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match Program::parse() {
        Program::Serve => serve::run().await,
        Program::Queries { scale } => (1..=22).try_for_each(|number| {
            println!("{}", json!({ "sql": tpch::query(number, scale)? }));
            Ok(())
        }),
        Program::Delay(options) => delay::run(options).await,
    }
}
