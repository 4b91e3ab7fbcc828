//! The lakeway command.
