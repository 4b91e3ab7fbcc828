//! TPC-H's rows and queries, from the `tpchgen` crate.

mod data;
mod queries;

pub use self::data::register;
pub use self::queries::text as query;
