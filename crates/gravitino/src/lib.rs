//! Registers the relational catalogs of an Apache Gravitino metalake in a DataFusion session.
//!
//! This crate knows no table format. Each catalog is opened, on first use, by the factory that the
//! session's [`ProviderRegistry`](lakeway_core::ProviderRegistry) has for its provider. The
//! `lakeway` crate's `Gravitino` adds the built-in factories first.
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

mod api;
mod client;
mod config;
mod plugin;
mod properties;

pub use config::Gravitino;
pub use plugin::{Plugin, Skipped};
