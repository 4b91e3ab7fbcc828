//! Registers the catalogs of an Apache Gravitino metalake in DataFusion.
