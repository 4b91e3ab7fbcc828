//! Connections to MySQL and PostgreSQL from JDBC URLs.
