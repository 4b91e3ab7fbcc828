//! Writing and altering Hive tables.
