//! Lakeway's benchmarks.
