//! How long a table is kept after its last write.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::num::NonZero;
use std::time::Duration;

use crate::{Error, Result};

/// `LIFECYCLE n`: a number of days.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lifecycle(pub NonZero<u32>);

impl Lifecycle {
    /// The table property that holds it.
    pub const PROPERTY: &str = "lakeway.lifecycle-days";

    /// Reads a number of days.
    pub fn parse(days: &str) -> Result<Self> {
        days.trim().parse().map(Self).map_err(|_| {
            Error::invalid(format!("a lifecycle is a whole number of days from 1, not `{days}`"))
        })
    }

    /// The one among a table's properties, if it has one.
    pub fn of(properties: &BTreeMap<String, String>) -> Result<Option<Self>> {
        properties.get(Self::PROPERTY).map(|days| Self::parse(days)).transpose()
    }

    /// Its length.
    pub fn duration(self) -> Duration {
        Duration::from_hours(24) * self.0.get()
    }
}

impl Display for Lifecycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
