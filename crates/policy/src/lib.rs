//! A platform's rules for every statement: [`RequireLifecycle`], [`Naming`], [`Routing`], [`Access`]
//! and [`Audit`], each an [`Interceptor`](lakeway_sql::Interceptor); and the [`Sweep`] that deletes
//! what has outlived its lifecycle. A [`Policy`] is all of the rules, as the config file gives them.
//!
//! ```
//! use datafusion::prelude::SessionContext;
//! use lakeway_policy::Policy;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let ctx = SessionContext::new();
//! Policy { grants: Some(Vec::new()), ..Policy::default() }.install(&ctx, "analyst")?;
//! assert!(lakeway_sql::execute(&ctx, "SELECT 1").await.is_ok());
//! assert!(lakeway_sql::execute(&ctx, "COPY (SELECT 1) TO 'out.csv'").await.is_err());
//! # Ok(())
//! # }
//! ```

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod access;
mod audit;
mod census;
mod lifecycle;
mod naming;
mod place;
mod policy;
mod routing;
mod sweep;

pub use access::{Access, Authorizer, Grant, Grants, Permission, Privilege};
pub use audit::Audit;
pub use lifecycle::RequireLifecycle;
pub use naming::{Ctas, Naming};
pub use policy::Policy;
pub use routing::{Route, Routing};
pub use sweep::{Expired, Fate, Sweep};
