//! Hive tables for Apache DataFusion.
