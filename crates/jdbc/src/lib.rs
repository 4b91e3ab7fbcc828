//! MySQL, TiDB and PostgreSQL tables in DataFusion.
