//! Spark's catalog statements for Apache DataFusion.
