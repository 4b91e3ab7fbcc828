//! Identity, access, secrets and DDL through Gravitino.
