//! Iceberg and Hive tables side by side in one DataFusion catalog.
