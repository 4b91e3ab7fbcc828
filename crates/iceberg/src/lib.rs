//! Apache Iceberg tables for Apache DataFusion.
