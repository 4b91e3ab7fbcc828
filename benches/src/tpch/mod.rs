//! The 22 TPC-H queries on Lakeway's tables, and on the same files as bare listing tables.

mod answers;
mod data;
mod queries;

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use lakeway::datafusion::prelude::SessionContext;

use crate::rows::{Rows, sorted_rows};
use data::{Format, Lake};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The scale factor; at 1, answers are also compared with the published ones
    #[arg(long, default_value_t = 3.0)]
    scale: f64,
    /// Only these queries, such as 1,6,18
    #[arg(long, value_delimiter = ',', value_parser = clap::value_parser!(u8).range(1..=22))]
    queries: Vec<u8>,
    /// How many runs the median is taken of
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
    /// Also print each query and its EXPLAIN ANALYZE on each engine
    #[arg(long)]
    explain: bool,
    /// Where the tables are kept between runs
    #[arg(long, env = "LAKEWAY_BENCH_DATA")]
    data: PathBuf,
}

struct Engine {
    name: String,
    ctx: SessionContext,
}

pub(crate) async fn run(options: &Options) -> Result<()> {
    let scale = options.scale;
    ensure!(scale.is_finite() && scale >= 0.01, "the scale must be at least 0.01");
    let lake = Lake::load(&options.data.join(format!("tpch-{scale}")), scale).await?;
    let mut engines = Vec::new();
    for format in Format::ALL {
        engines.push(Engine { name: format.to_string(), ctx: lake.session(format) });
        let ctx = lake.bare_session(format).await?;
        engines.push(Engine { name: format!("{format} files, bare"), ctx });
    }

    println!("TPC-H at scale {scale}: seconds, median of {}\n", options.runs);
    print_header(&engines);
    let mut totals = vec![0.0; engines.len()];
    let chosen = |number: &u8| options.queries.is_empty() || options.queries.contains(number);
    let mut plans = String::new();
    for number in (1..=22).filter(chosen) {
        let sql = queries::text(number, scale)?;
        let in_query = || format!("query {number}");
        let (seconds, rows) = measure(&engines, &sql, options.runs).await.with_context(in_query)?;
        if scale == 1.0 {
            answers::check_published(number, &rows).with_context(in_query)?;
        }
        print_times(&number.to_string(), &seconds);
        totals.iter_mut().zip(seconds).for_each(|(total, seconds)| *total += seconds);
        if options.explain {
            plans += &explain(&engines, &sql).await.with_context(in_query)?;
        }
    }
    print_times("Total", &totals);
    let published = if scale == 1.0 { ", and they are the published ones" } else { "" };
    println!("\nEvery run of every engine gave the same answers{published}.\n{plans}");
    Ok(())
}

/// Each engine's median time, and the rows that all of them gave every time. The engines take
/// turns, and each round starts with another, so that drift in the machine's speed falls on all.
async fn measure(engines: &[Engine], sql: &str, runs: NonZero<usize>) -> Result<(Vec<f64>, Rows)> {
    let mut times = vec![Vec::new(); engines.len()];
    let mut first: Option<(&str, Rows)> = None;
    for round in 0..runs.get() {
        for index in (0..engines.len()).map(|turn| (round + turn) % engines.len()) {
            let Engine { name, ctx } = &engines[index];
            let start = Instant::now();
            let batches = async { ctx.sql(sql).await?.collect().await }.await;
            times[index].push(start.elapsed().as_secs_f64());
            let rows = sorted_rows(&batches.with_context(|| name.clone())?)?;
            let (first_name, expected) = first.get_or_insert_with(|| (name, rows.clone()));
            answers::compare(&rows, expected, |a, b| a == b)
                .with_context(|| format!("`{name}` disagrees with `{first_name}`"))?;
        }
    }
    Ok((times.into_iter().map(median).collect(), first.unwrap_or_default().1))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

async fn explain(engines: &[Engine], sql: &str) -> Result<String> {
    let mut text = format!("\n{sql};\n");
    for Engine { name, ctx } in engines {
        let plan = ctx.sql(&format!("EXPLAIN ANALYZE {sql}")).await?.collect().await?;
        text += &format!("\n{name}:\n");
        // The plan's own cell: a table around it would pad each line to the longest.
        sorted_rows(&plan)?.iter().filter_map(|row| row.last()).for_each(|plan| text += plan);
    }
    Ok(text)
}

/// Engines come in pairs: Lakeway, then bare DataFusion.
fn print_header(engines: &[Engine]) {
    let pairs = engines
        .chunks(2)
        .map(|pair| format!(" {:>8} | {:>19} | Ratio |", pair[0].name, pair[1].name));
    println!("| Query |{}", pairs.collect::<String>());
    println!("|------:|{}", "---------:|--------------------:|------:|".repeat(engines.len() / 2));
}

fn print_times(label: &str, seconds: &[f64]) {
    let pairs = seconds.chunks(2).map(|pair| {
        format!(" {:>8.3} | {:>19.3} | {:>5.2} |", pair[0], pair[1], pair[0] / pair[1])
    });
    println!("| {label:>5} |{}", pairs.collect::<String>());
}
