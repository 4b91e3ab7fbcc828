//! Spark's dialect.
