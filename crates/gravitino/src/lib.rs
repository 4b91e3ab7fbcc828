//! Registers the relational catalogs of an Apache Gravitino metalake in a DataFusion session.
//!
//! Gravitino is asked before each read and write, and DDL goes through it. Each catalog is opened,
//! on first use, by the factory that the session's
//! [`ProviderRegistry`](lakeway_core::ProviderRegistry) has for its provider. The `lakeway` crate's
//! `Gravitino` adds the built-in factories first.
//!
//! ```
//! use datafusion::prelude::SessionContext;
//! use lakeway_gravitino::Gravitino;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let ctx = SessionContext::new();
//! # let address = "no address";
//! match Gravitino::new(address, "test").register(&ctx).await {
//!     Ok(plugin) => {
//!         plugin.skipped().iter().for_each(|skipped| eprintln!("{skipped}"));
//!         plugin.shutdown().await;
//!     }
//!     Err(error) => eprintln!("{error}"),
//! }
//! # }
//! ```

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod access;
mod api;
mod auth;
mod catalog;
mod client;
mod config;
mod credentials;
mod ddl;
mod opened;
mod plugin;
mod properties;
mod remote;
mod roster;
mod shared;
mod staged;

pub use auth::Auth;
pub use config::Gravitino;
pub use plugin::{Plugin, Skipped};
