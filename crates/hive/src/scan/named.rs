//! Filters that name their partitions outright, which spares listing all the others.

use datafusion::logical_expr::utils::{split_binary, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use itertools::Itertools;

use crate::columns::HiveColumn;
use crate::definition::Definition;

const MAX_NAMES: usize = 1000;

/// The only names that a partition which passes `filters` can have. It may not exist.
pub(super) fn named(definition: &Definition, filters: &[Expr]) -> Option<Vec<String>> {
    let values = |key: &HiveColumn| {
        // Any other type has several spellings of one value, such as `7` and `07`.
        let is_string = key.spec.type_name.eq_ignore_ascii_case("string");
        let mut conditions = filters.iter().flat_map(split_conjunction).filter(|_| is_string);
        conditions.find_map(|condition| allowed(condition, &key.spec.name))
    };
    let values: Vec<_> = definition.columns.keys().iter().map(values).collect::<Option<_>>()?;
    let all: Vec<_> = values.into_iter().multi_cartesian_product().take(MAX_NAMES + 1).collect();
    let names = all.iter().map(|values| definition.partition_name(values));
    (all.len() <= MAX_NAMES).then(|| names.unique().collect())
}

/// The values of `key` that `condition` lists, if every Hive spells them the same way.
fn allowed(condition: &Expr, key: &str) -> Option<Vec<String>> {
    let is_key = |expr: &Expr| matches!(expr, Expr::Column(column) if column.name == key);
    let mut values = Vec::new();
    for choice in split_binary(condition, Operator::Or) {
        match choice {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if is_key(left) => {
                values.push(&**right);
            }
            Expr::InList(list) if is_key(&list.expr) && !list.negated => values.extend(&list.list),
            _ => return None,
        }
    }
    let plain = |value: &Expr| {
        let text = value.as_literal()?.try_as_str()??;
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        (is_plain && !text.is_empty()).then(|| text.to_owned())
    };
    values.into_iter().map(plain).collect()
}

#[cfg(test)]
mod tests {
    use datafusion::prelude::{col, lit};

    use super::*;

    #[test]
    fn only_a_full_list_of_plain_values_counts() {
        let is = |value: &str| col("p").eq(lit(value));
        let among = |negated| col("p").in_list(vec![lit("b"), lit("c")], negated);
        assert_eq!(allowed(&is("a").or(among(false)), "p").unwrap(), ["a", "b", "c"]);
        for other in [among(true), is("a/b"), is(""), is("a").or(col("q").eq(lit("a"))), !is("a")] {
            assert_eq!(allowed(&other, "p"), None, "{other}");
        }
    }
}
