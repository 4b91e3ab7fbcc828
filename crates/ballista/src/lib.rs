//! Lakeway's queries and writes on an Apache DataFusion Ballista cluster.
//!
//! The session plans each statement as it would alone, with its catalogs and its rules, and sends
//! the physical plan. A [`Scheduler`] cuts that into stages, and each [`Executor`] gets files to read
//! or write. Only the session talks to catalogs, and it alone commits.
//!
//! ```no_run
//! use datafusion::prelude::SessionContext;
//! use lakeway_ballista::Cluster;
//!
//! # async fn count(ctx: SessionContext) -> Result<(), Box<dyn std::error::Error>> {
//! Cluster::connect("df://127.0.0.1:50050").await?.install(&ctx);
//! ctx.sql("SELECT count(DISTINCT user_id) FROM lake.shop.orders").await?.show().await?;
//! # Ok(())
//! # }
//! ```

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod client;
mod desk;
mod failure;
mod plan;
mod recipe;
mod server;

pub use client::Cluster;
pub use server::{Executor, Scheduler};

/// The largest plan, task or batch that one process sends to another.
const MAX_MESSAGE_BYTES: u32 = 1 << 30;
