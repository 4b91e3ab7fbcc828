//! What a stripe's statistics say of a column, where they can be trusted.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue};
use orc_rust::proto;

use super::Footer;
use crate::calendar::FIRST_GREGORIAN_DAY;

/// Earlier writers merged the bounds of strings and dates wrongly (HIVE-8732).
const SOUND_BOUNDS: u32 = 1;

/// Earlier writers got the bounds of decimals wrong (ORC-517).
const SOUND_DECIMALS: u32 = 7;

impl Footer {
    pub(crate) fn stripe_rows(&self, stripe: usize) -> u64 {
        self.stripes[stripe].number_of_rows()
    }

    /// Of the top-level `column` in `stripe`, when it is read as `to`.
    pub(crate) fn bounds(&self, stripe: usize, column: usize, to: &DataType) -> ColumnStatistics {
        let mut bounds = ColumnStatistics::new_unknown();
        let id = self.types[0].subtypes[column] as usize;
        let stored = self.statistics.stripe_stats.get(stripe).and_then(|all| all.col_stats.get(id));
        let Some(stored) = stored.filter(|_| self.writer_version >= SOUND_BOUNDS) else {
            return bounds;
        };
        let nulls = stored.number_of_values.and_then(|n| self.stripe_rows(stripe).checked_sub(n));
        if let Some(nulls) = nulls.filter(|_| !to.is_nested()) {
            bounds.null_count = Precision::Exact(nulls as usize);
        }
        if let Some((low, high)) = self.range(stored, to)
            && let (Ok(low), Ok(high)) = (low.cast_to(to), high.cast_to(to))
        {
            (bounds.min_value, bounds.max_value) = (Precision::Exact(low), Precision::Exact(high));
        }
        bounds
    }

    /// Not for floats, whose bounds leave NaN out, or timestamps, whose bounds are rounded and zoned.
    fn range(
        &self,
        stored: &proto::ColumnStatistics,
        to: &DataType,
    ) -> Option<(ScalarValue, ScalarValue)> {
        let texts = |low: &Option<String>, high: &Option<String>| {
            // A writer replaces what is not UTF-8, and so changes the order.
            let sound = |text: &Option<String>| text.clone().filter(|t| !t.contains('\u{fffd}'));
            Some((sound(low)?.into(), sound(high)?.into()))
        };
        match to {
            _ if to.is_integer() => {
                let range = stored.int_statistics.as_ref()?;
                Some((range.minimum?.into(), range.maximum?.into()))
            }
            _ if to.is_string() => {
                let range = stored.string_statistics.as_ref()?;
                texts(&range.minimum, &range.maximum)
            }
            DataType::Decimal128(..) if self.writer_version >= SOUND_DECIMALS => {
                let range = stored.decimal_statistics.as_ref()?;
                texts(&range.minimum, &range.maximum)
            }
            DataType::Date32 => {
                let range = stored.date_statistics.as_ref()?;
                let low = range.minimum.filter(|&day| i64::from(day) >= FIRST_GREGORIAN_DAY)?;
                Some((low.into(), range.maximum?.into()))
            }
            _ => None,
        }
    }
}
