//! A Hive metastore client and an embedded SQLite metastore.
