//! Names every dependency, so that building one crate beside it reuses the workspace's build.
