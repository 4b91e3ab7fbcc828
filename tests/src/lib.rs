//! What Lakeway's end-to-end tests share: sessions, the test servers, and rows as text.

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

pub mod gravitino;
mod lake;
pub mod proxy;
mod rows;
pub mod slt;
pub mod spark;

pub use lake::{Lake, s3_properties};
pub use rows::{cells, lines};

/// The value of `LAKEWAY_TEST_<name>`, which `tests/run` sets.
pub fn server(name: &str) -> String {
    let name = format!("LAKEWAY_TEST_{name}");
    std::env::var(&name).unwrap_or_else(|_| panic!("{name} is not set: use tests/run"))
}

/// A name that no other test uses.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}
