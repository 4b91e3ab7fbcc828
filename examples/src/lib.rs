//! Lakeway's examples.
