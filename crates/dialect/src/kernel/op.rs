//! Names for the kernels, by which a plan that is sent to another process calls them.

use datafusion::logical_expr::Operator;
use serde::{Deserialize, Serialize};

use super::arithmetic::{self, Rounding, round};
use super::regex::halves;
use super::{Run, cast, collection, hash, json_columns, pattern, text, time};
use crate::functions;

macro_rules! kernels {
    ($($op:ident $name:literal $run:expr,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub(crate) enum Op {
            $($op,)*
            /// The kernel of a function's form, by its place among all forms.
            Form(usize),
        }

        impl Op {
            /// Its name in plans, and what computes it.
            pub(crate) fn definition(self) -> (&'static str, Run) {
                match self {
                    $(Self::$op => ($name, $run),)*
                    Self::Form(place) => functions::kernel_of_form(place),
                }
            }
        }
    };
}

kernels! {
    Add "add" |input| arithmetic::run(input, Operator::Plus),
    AddDays "date_add" time::add_days,
    AddInterval "add_interval" time::add_micros,
    AddIntervals "add_intervals" time::add_intervals,
    AddMonths "add_months" time::add_months,
    ArrayExcept "array_except" |input| collection::distinct(input, false),
    ArrayIntersect "array_intersect" |input| collection::distinct(input, true),
    ArrayJoin "array_join" collection::join,
    ArraySize "array_size" collection::size,
    Cast "cast" cast::run,
    Ceil "ceil" |input| round(input, Rounding::Ceiling),
    CheckedSum "checked_sum" arithmetic::narrow,
    Div "div" |input| arithmetic::run(input, Operator::IntegerDivide),
    Divide "divide" |input| arithmetic::run(input, Operator::Divide),
    ElementAt "element_at" |input| collection::element(input, true),
    FieldOfEach "field_of_each" collection::field_of_each,
    FloatRank "float_rank" |input| input.map(|row| rank(row.double(0))),
    Floor "floor" |input| round(input, Rounding::Floor),
    FromJson "from_json" json_columns::from_json,
    Hash "hash" hash::murmur3,
    LikePattern "like_pattern" text::like_pattern,
    Lookup "lookup" collection::lookup,
    Map "map" collection::make_map,
    Multiply "multiply" |input| arithmetic::run(input, Operator::Multiply),
    MultiplyInterval "multiply_interval" time::multiply_interval,
    PairKeys "pair_keys" |input| halves(input, 0),
    PairValues "pair_values" |input| halves(input, 1),
    RankedFloat "ranked_float" |input| input.map(|row| ranked(row.integer(0))),
    Remainder "remainder" |input| arithmetic::run(input, Operator::Modulo),
    Round "round" |input| round(input, Rounding::HalfUp),
    RoundToEven "bround" |input| round(input, Rounding::HalfEven),
    Sequence "sequence" collection::sequence,
    Struct "struct" collection::make_struct,
    Subscript "subscript" |input| collection::element(input, false),
    Substring "substring" text::substring,
    Subtract "subtract" |input| arithmetic::run(input, Operator::Minus),
    SubtractTimes "subtract_times" time::subtract,
    ToJson "to_json" json_columns::to_json,
    ToTimestamp "to_timestamp" pattern::parse,
}

/// An integer that sorts as Spark sorts `number`.
fn rank(number: f64) -> i64 {
    if number.is_nan() { i64::MAX } else { flip(number.to_bits().cast_signed()) }
}

fn ranked(rank: i64) -> f64 {
    f64::from_bits(flip(rank).cast_unsigned())
}

fn flip(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}
