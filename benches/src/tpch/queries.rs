//! The `tpchgen` crate's query templates, filled in with the specification's validation values.

use anyhow::{Context, Result};

/// A query, by its number from 1.
pub fn text(query: u8, scale: f64) -> Result<String> {
    let template = tpchgen::q_and_a::queries::query(query.into()).context("no such query")?;
    // DataFusion takes no precision on an interval.
    let mut sql = template.replace("day (3)", "day").replace(":s", "");
    // From the last, since `:1` is also the start of `:10`.
    let values = parameters(query, scale);
    for (index, value) in values.split('|').collect::<Vec<_>>().iter().enumerate().rev() {
        sql = sql.replace(&format!(":{}", index + 1), value);
    }
    let statements: Vec<&str> = sql.split(';').map(str::trim).collect();
    // Query 15 makes a view, which the specification lets a common table expression replace.
    let sql = match statements[0].strip_prefix("create view").and_then(|s| s.split_once(" as")) {
        Some((name, body)) => format!("with{name} as ({body})\n{}", statements[1]),
        None => statements[0].to_owned(),
    };
    Ok(match query {
        2 | 18 | 21 => format!("{sql}\nlimit 100"),
        3 => format!("{sql}\nlimit 10"),
        10 => format!("{sql}\nlimit 20"),
        _ => sql,
    })
}

fn parameters(query: u8, scale: f64) -> String {
    let values = match query {
        1 => "90",
        2 => "15|BRASS|EUROPE",
        3 => "BUILDING|1995-03-15",
        4 => "1993-07-01",
        5 => "ASIA|1994-01-01",
        6 => "1994-01-01|0.06|24",
        7 => "FRANCE|GERMANY",
        8 => "BRAZIL|AMERICA|ECONOMY ANODIZED STEEL",
        9 => "green",
        10 => "1993-10-01",
        11 => return format!("GERMANY|{:.10}", 0.0001 / scale),
        12 => "MAIL|SHIP|1994-01-01",
        13 => "special|requests",
        14 => "1995-09-01",
        15 => "1996-01-01",
        16 => "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
        17 => "Brand#23|MED BOX",
        18 => "300",
        19 => "Brand#12|Brand#23|Brand#34|1|10|20",
        20 => "forest|1994-01-01|CANADA",
        21 => "SAUDI ARABIA",
        _ => "13|31|23|29|30|18|17",
    };
    values.to_owned()
}

#[cfg(test)]
mod tests {
    use lakeway::datafusion::sql::parser::DFParser;

    use super::*;

    #[test]
    fn each_query_is_one_statement_with_nothing_left_to_fill_in() {
        for query in 1..=22 {
            let sql = text(query, 3.0).unwrap();
            assert!(!sql.contains(':'), "{sql}");
            assert_eq!(DFParser::parse_sql(&sql).unwrap().len(), 1);
        }
    }
}
