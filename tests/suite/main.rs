//! Every end-to-end test, in one program so that it is linked once.

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]
#![cfg(test)]

mod backends;
mod connect;
mod dialect;
mod examples;
mod faults;
mod fuzz;
mod gravitino;
mod hive_read;
mod hive_write;
mod iceberg;
mod jdbc;
mod main_job;
mod metastore;
mod policy;
mod sql;
