//! Lakeway's benchmarks. Start them with `benches/run`; `docs/performance.md` gives the method.

mod lookup;
mod rows;
mod tpch;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Benchmark {
    /// TPC-H on Iceberg and on Hive, against DataFusion on the same files
    Tpch(tpch::Options),
    /// Lakeway's side of the point lookup, which `lookup.py` drives
    Lookup(lookup::Options),
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match Benchmark::parse() {
        Benchmark::Tpch(options) => tpch::run(&options).await,
        Benchmark::Lookup(options) => lookup::run(&options).await,
    }
}
