//! The Spark settings that decide what a query means.

use lakeway_core::{Error, Result, View};

const TIME_ZONE: &str = "spark.sql.session.timeZone";

/// Settings that change a query's meaning, each with the one value that is supported.
const FIXED: [(&str, &str); 24] = [
    ("spark.sql.ansi.doubleQuotedIdentifiers", "false"),
    ("spark.sql.ansi.relationPrecedence", "false"),
    ("spark.sql.caseSensitive", "false"),
    ("spark.sql.decimalOperations.allowPrecisionLoss", "true"),
    ("spark.sql.function.concatBinaryAsString", "false"),
    ("spark.sql.groupByAliases", "true"),
    ("spark.sql.groupByOrdinal", "true"),
    ("spark.sql.legacy.castComplexTypesToString.enabled", "false"),
    ("spark.sql.legacy.consecutiveStringLiterals.enabled", "false"),
    ("spark.sql.legacy.decimal.retainFractionDigitsOnTruncate", "false"),
    ("spark.sql.legacy.exponentLiteralAsDecimal.enabled", "false"),
    ("spark.sql.legacy.interval.enabled", "false"),
    ("spark.sql.legacy.literal.pickMinimumPrecision", "true"),
    ("spark.sql.legacy.parser.havingWithoutGroupByAsWhere", "false"),
    ("spark.sql.legacy.setopsPrecedence.enabled", "false"),
    ("spark.sql.legacy.sizeOfNull", "true"),
    ("spark.sql.legacy.statisticalAggregate", "false"),
    ("spark.sql.legacy.timeParserPolicy", "corrected"),
    ("spark.sql.legacy.typeCoercion.datetimeToString.enabled", "false"),
    ("spark.sql.mapKeyDedupPolicy", "exception"),
    ("spark.sql.orderByOrdinal", "true"),
    ("spark.sql.parser.escapedStringLiterals", "false"),
    ("spark.sql.parser.quotedRegexColumnNames", "false"),
    ("spark.sql.timestampType", "timestamp_ltz"),
];

/// Which of Spark's meanings a query has. The default is Spark 4's: ANSI mode.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flavor {
    /// Whether overflow, division by zero and malformed text are errors.
    pub ansi: bool,
    /// The zone in which instants become dates and text; by default, the session's.
    pub time_zone: Option<String>,
}

impl Default for Flavor {
    fn default() -> Self {
        Self { ansi: true, time_zone: None }
    }
}

impl Flavor {
    /// Spark's key for [`ansi`](Self::ansi).
    pub const ANSI: &str = "spark.sql.ansi.enabled";

    /// The meaning that Spark gives a Spark or Hive view. One that records no ANSI setting, as
    /// Hive's and Spark 3's do not, runs without ANSI mode. An Iceberg view runs as the session does.
    pub fn of_view(view: &View, session: &Self) -> Result<Self> {
        let mut flavor = Self { ansi: view.follows_session && session.ansi, time_zone: None };
        for (key, value) in &view.settings {
            flavor.set(key, value)?;
        }
        Ok(flavor)
    }

    /// Whether `key` bears on a query's meaning.
    pub fn knows(key: &str) -> bool {
        [Self::ANSI, TIME_ZONE].contains(&key) || FIXED.iter().any(|(fixed, _)| *fixed == key)
    }

    /// Applies one of Spark's settings. Any other key changes nothing.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let lower = value.trim().to_lowercase();
        match (key, FIXED.iter().find(|(fixed, _)| *fixed == key)) {
            (Self::ANSI, _) => {
                let wrong = |_| Error::invalid(format!("`{key}` is true or false, not `{value}`"));
                self.ansi = lower.parse().map_err(wrong)?;
            }
            (TIME_ZONE, _) => self.time_zone = Some(value.to_owned()),
            (_, Some((_, supported))) if lower != *supported => {
                return Err(Error::unsupported(format!("`{key}={value}` is not supported")));
            }
            _ => {}
        }
        Ok(())
    }
}
