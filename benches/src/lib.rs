//! What the benchmarks share with the tests.

pub mod tpch;
