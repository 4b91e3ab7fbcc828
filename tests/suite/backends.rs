//! Iceberg's catalog backends.
