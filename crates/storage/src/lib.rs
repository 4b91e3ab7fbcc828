//! Table locations and per-catalog object stores for Lakeway.
