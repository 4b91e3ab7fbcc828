//! Lakeway's end-to-end tests.
