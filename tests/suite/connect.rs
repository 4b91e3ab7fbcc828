//! Reaching metastores and file systems.
