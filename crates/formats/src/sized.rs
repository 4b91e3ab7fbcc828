//! `char(n)` and `varchar(n)`.

use datafusion::arrow::array::{ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use lakeway_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// The size that a string's type declares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TextSize {
    /// In characters.
    pub length: usize,
    /// Whether it is a `char`, which is stored with spaces up to its length.
    pub is_padded: bool,
}

impl std::fmt::Display for TextSize {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}({})", if self.is_padded { "char" } else { "varchar" }, self.length)
    }
}

impl TextSize {
    /// As in Hive's expressions, a value is cut to its length, and a `char` has no padding. So it
    /// compares and joins the same whichever engine wrote it.
    pub(crate) fn read(self, values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        let views = cast(values, &DataType::Utf8View)?;
        let texts = views.as_string_view().iter().map(|text| {
            let (kept, _) = self.split(text?);
            Some(if self.is_padded { kept.trim_end_matches(' ') } else { kept })
        });
        Ok(cast(&texts.collect::<StringViewArray>(), to)?)
    }

    /// `values` as Spark stores them. Only spaces may be cut off.
    pub fn write(self, values: &ArrayRef) -> Result<ArrayRef> {
        let views = cast(values, &DataType::Utf8View)?;
        let stored = |text: &str| match self.split(text) {
            (_, excess) if excess.bytes().any(|byte| byte != b' ') => {
                Err(Error::invalid(format!("a value is too long for {self}")))
            }
            (kept, _) if self.is_padded => {
                Ok(kept.to_owned() + &" ".repeat(self.length - kept.chars().count()))
            }
            (kept, _) => Ok(kept.to_owned()),
        };
        let texts = views.as_string_view().iter().map(|text| text.map(stored).transpose());
        Ok(cast(&texts.collect::<Result<StringViewArray>>()?, values.data_type())?)
    }

    fn split(self, text: &str) -> (&str, &str) {
        let excess = (text.len() > self.length).then(|| text.char_indices().nth(self.length));
        text.split_at(excess.flatten().map_or(text.len(), |(at, _)| at))
    }
}
