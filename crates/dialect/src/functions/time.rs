//! Functions of dates and times.

use chrono::{Datelike, Timelike, Utc};
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use lakeway_core::{Error, Result};

use super::Body::{Bind, Kernel, Sql};
use super::Definition;
use crate::bind::{Call, unsupported};
use crate::kernel::time::SECOND;
use crate::kernel::{Input, Op, pattern, time};
use crate::rules::Mode;
use crate::rules::types::MONTHS;
use crate::syntax::UNITS;
use crate::value::Value;

#[rustfmt::skip]
pub(super) const ALL: &[Definition] = &[
    ("current_timestamp now", "", Bind(now)),
    ("current_date curdate", "", Sql("date(now())")),
    ("localtimestamp", "", Sql("CAST(now() AS timestamp_ntz)")),
    ("year", "date", Sql("int(datafusion.date_part('year', $1))")),
    ("quarter", "date", Sql("int(datafusion.date_part('quarter', $1))")),
    ("month", "date", Sql("int(datafusion.date_part('month', $1))")),
    ("day dayofmonth", "date", Sql("int(datafusion.date_part('day', $1))")),
    ("dayofyear", "date", Kernel("int", |input| input.field(|time| time.ordinal().into()))),
    ("dayofweek", "date", Kernel("int", |input| input.field(|time| time.weekday().number_from_sunday().into()))),
    ("weekday", "date", Kernel("int", |input| input.field(|time| time.weekday().num_days_from_monday().into()))),
    ("weekofyear", "date", Kernel("int", |input| input.field(|time| time.iso_week().week().into()))),
    ("_yearofweek", "date", Kernel("int", |input| input.field(|time| time.iso_week().year().into()))),
    ("hour", "datetime", Kernel("int", |input| input.field(|time| time.hour().into()))),
    ("minute", "datetime", Kernel("int", |input| input.field(|time| time.minute().into()))),
    ("second", "datetime", Kernel("int", |input| input.field(|time| time.second().into()))),
    ("_exact_second", "datetime", Kernel("decimal(8,6)", |input| input.map(|row| i128::from(row.integer(0).rem_euclid(60 * SECOND))))),
    ("dayname", "date", Sql("date_format($1, 'E')")),
    ("monthname", "date", Sql("date_format($1, 'MMM')")),
    ("date_part datepart", "string datetime", Bind(date_part)),
    ("date_add dateadd", "date int", Sql("$1 + $2")),
    ("date_sub", "date int", Sql("$1 - $2")),
    ("datediff date_diff", "date date", Sql("unix_date($1) - unix_date($2)")),
    ("timestampadd dateadd date_add", "string! bigint datetime", Bind(add_units)),
    ("timestampdiff datediff date_diff", "string! timestamp timestamp", Bind(count_units)),
    ("_whole_months", "timestamp timestamp", Kernel("bigint", time::whole_months)),
    ("_count", "any", Kernel("bigint", count)),
    ("add_months", "date int", Kernel("date", time::add_months)),
    ("months_between", "timestamp timestamp boolean=true", Kernel("double", time::months_between)),
    ("last_day", "date", Sql("add_months(trunc($1, 'month'), 1) - 1")),
    ("next_day", "date string", Kernel("date", time::next_day)),
    ("trunc", "date string", Kernel("date", time::truncate)),
    ("date_trunc", "string timestamp", Sql("_date_trunc($2, $1)")),
    ("_date_trunc", "timestamp string", Kernel("timestamp", time::truncate)),
    ("make_date", "int int int", Kernel("date", time::make_date)),
    ("date_format", "timestamp string", Kernel("string", pattern::format)),
    ("from_unixtime", "bigint", Sql("from_unixtime($1, 'yyyy-MM-dd HH:mm:ss')")),
    ("from_unixtime", "bigint string", Sql("date_format(timestamp_seconds($1), $2)")),
    ("to_date", "any", Sql("date($1)")),
    ("to_date", "any string", Sql("date(to_timestamp($1, $2))")),
    ("to_timestamp to_timestamp_ltz", "any", Sql("timestamp($1)")),
    ("to_timestamp to_timestamp_ltz", "datetime! string", Sql("timestamp($1)")),
    ("to_timestamp to_timestamp_ltz", "string string", Kernel("timestamp", pattern::parse)),
    ("to_timestamp_ntz", "any", Sql("CAST($1 AS timestamp_ntz)")),
    ("to_timestamp_ntz", "string! string", Kernel("timestamp_ntz", pattern::parse)),
    ("try_to_timestamp", "any", Sql("try_cast($1 AS timestamp)")),
    ("try_to_timestamp", "string! string", Bind(try_to_timestamp)),
    ("unix_timestamp", "", Sql("unix_timestamp(now())")),
    ("unix_timestamp to_unix_timestamp", "any", Sql("unix_timestamp($1, 'yyyy-MM-dd HH:mm:ss')")),
    ("unix_timestamp to_unix_timestamp", "any string", Sql("unix_micros(to_timestamp($1, $2)) DIV 1000000")),
    ("unix_date", "date", Kernel("int", count)),
    ("unix_micros", "timestamp", Kernel("bigint", count)),
    ("unix_millis", "timestamp", Kernel("bigint", |input| input.map(|row| row.integer(0).div_euclid(1000)))),
    ("unix_seconds", "timestamp", Sql("bigint($1)")),
    ("date_from_unix_date", "int", Kernel("date", count)),
    ("timestamp_micros", "integral", Kernel("timestamp", count)),
    ("timestamp_millis", "integral", Kernel("timestamp", |input| scaled(input, 1000))),
    ("timestamp_seconds", "integral!", Kernel("timestamp", |input| scaled(input, SECOND))),
    ("timestamp_seconds", "numeric", Sql("try_cast($1 AS timestamp)")),
    ("from_utc_timestamp", "timestamp string", Kernel("timestamp", time::from_utc)),
    ("to_utc_timestamp", "timestamp string", Kernel("timestamp", time::to_utc)),
];

fn count(input: &Input) -> Result<ArrayRef> {
    input.map(|row| row.integer(0))
}

fn scaled(input: &Input, micros_each: i64) -> Result<ArrayRef> {
    let overflow = || Error::invalid(input.overflow());
    input.each(|row| row.integer(0).checked_mul(micros_each).map(Some).ok_or_else(overflow))
}

fn now(call: &Call) -> Result<Value> {
    let start = call.binder.state.execution_props().query_execution_start_time;
    let micros = start.unwrap_or_else(Utc::now).timestamp_micros();
    Ok(Value::literal(ScalarValue::TimestampMicrosecond(
        Some(micros),
        Some(call.binder.rules.zone.clone()),
    )))
}

fn try_to_timestamp(call: &Call) -> Result<Value> {
    let rules = call.binder.rules.with_mode(Mode::Try);
    Ok(rules.kernel(Op::ToTimestamp, call.args.clone(), rules.instant()))
}

/// One of the unit that the first argument names, as an interval.
fn unit(call: &Call) -> Result<Value> {
    match call.args[0].as_text().unwrap_or_default() {
        "quarter" => call.sql("INTERVAL 3 MONTHS"),
        "dayofyear" => call.sql("INTERVAL 1 DAY"),
        name if UNITS.contains(&name) => call.sql(&format!("INTERVAL 1 {name}")),
        other => Err(unsupported(format!("the unit `{other}`"))),
    }
}

fn add_units(call: &Call) -> Result<Value> {
    let start = if call.args[2].data_type == DataType::Date32 { "timestamp($3)" } else { "$3" };
    let call = call.with(vec![call.sql(start)?, call.args[1].clone(), unit(call)?]);
    match (&call.args[0].data_type, &call.args[2].data_type) {
        // Hours pass, whatever the clock does.
        (DataType::Timestamp(_, Some(_)), DataType::Duration(_)) => {
            call.sql("timestamp_micros(unix_micros($1) + _count($2 * $3))")
        }
        _ => call.sql("$1 + $2 * $3"),
    }
}

fn count_units(call: &Call) -> Result<Value> {
    let call = call.with(vec![unit(call)?, call.args[1].clone(), call.args[2].clone()]);
    match call.args[0].data_type {
        MONTHS => call.sql("_whole_months($2, $3) DIV _count($1)"),
        _ => call.sql("_count($3 - $2) DIV _count($1)"),
    }
}

fn date_part(call: &Call) -> Result<Value> {
    let field = call.binder.constant(call.args[0].clone())?;
    call.sql(match field.as_text().unwrap_or("NULL").to_lowercase().as_str() {
        "year" | "y" | "years" | "yr" | "yrs" => "year($2)",
        "yearofweek" => "_yearofweek($2)",
        "quarter" | "qtr" => "quarter($2)",
        "month" | "mon" | "mons" | "months" => "month($2)",
        "week" | "w" | "weeks" => "weekofyear($2)",
        "day" | "d" | "days" => "day($2)",
        "dayofweek" | "dow" => "dayofweek($2)",
        "dayofweek_iso" | "dow_iso" => "weekday($2) + 1",
        "doy" => "dayofyear($2)",
        "hour" | "h" | "hours" | "hr" | "hrs" => "hour($2)",
        "minute" | "m" | "min" | "mins" | "minutes" => "minute($2)",
        "second" | "s" | "sec" | "seconds" | "secs" => "_exact_second($2)",
        other => return Err(unsupported(format!("the field `{other}`"))),
    })
}
