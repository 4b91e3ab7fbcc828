//! Reading Hive tables.
