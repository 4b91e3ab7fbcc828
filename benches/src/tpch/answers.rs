//! Comparing answers, with each other and with those that the TPC publishes for scale 1.

use anyhow::{Context, Result, ensure};

use crate::rows::Rows;

/// Fails on the first difference between two sorted results.
pub(super) fn compare(found: &Rows, expected: &Rows, same: fn(&str, &str) -> bool) -> Result<()> {
    ensure!(found.len() == expected.len(), "{} rows, not {}", found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        let alike = found.len() == expected.len()
            && found.iter().zip(expected).all(|(found, expected)| same(found, expected));
        ensure!(alike, "{found:?}, not {expected:?}");
    }
    Ok(())
}

pub(super) fn check_published(query: u8, found: &Rows) -> Result<()> {
    let text = tpchgen::q_and_a::answers_sf1::answer(query.into()).context("no such query")?;
    // The published cells are padded, which hides the spaces that some values start or end with.
    let tidy = |cell: &str| cell.trim().to_owned();
    let lines = text.lines().filter(|line| !line.trim().is_empty()).skip(1);
    let mut expected: Rows = lines.map(|line| line.split('|').map(tidy).collect()).collect();
    expected.sort();
    compare(found, &expected, same_when_rounded).context("the published answer differs")
}

/// Published fractions have two digits, and come from a system that rounded on the way.
fn same_when_rounded(found: &str, published: &str) -> bool {
    match (found.parse::<f64>(), published.parse::<f64>()) {
        (Ok(found), Ok(number)) if published.contains('.') => {
            (found - number).abs() <= 0.01 + number.abs() * 1e-7
        }
        _ => found.trim() == published,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rounding_is_forgiven() {
        let answer = |cell: &str| vec![vec![cell.to_owned()]];
        assert!(check_published(14, &answer("16.380778")).is_ok());
        assert!(check_published(14, &answer("16.40")).is_err());
        assert!(check_published(14, &Rows::new()).is_err());
        assert!(!same_when_rounded("100000001", "100000000"));
    }
}
