//! MySQL and PostgreSQL tables.
