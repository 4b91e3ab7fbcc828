//! Functions of arrays, maps and structs.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, UInt32Array, make_comparator,
    new_empty_array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{SortOptions, interleave, take};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::row::{RowConverter, SortField};
use itertools::Itertools;
use lakeway_core::types::children;
use lakeway_core::{Error, Result};

use super::display::span;
use super::{Input, Row};
use crate::rules::types::child;

/// The offsets and the items of lists, or the entries of maps.
pub(super) fn parts(array: &ArrayRef) -> (&[i32], ArrayRef) {
    match array.as_map_opt() {
        Some(maps) => (maps.offsets(), Arc::new(maps.entries().clone())),
        None => (array.as_list::<i32>().offsets(), Arc::clone(array.as_list::<i32>().values())),
    }
}

/// The place that an index means which counts from 1, or from the end if it is negative.
pub(super) fn from_one(index: i64, size: usize) -> Result<Option<usize>> {
    let at = match index {
        0 => return Err(Error::invalid("the index 0 is invalid: the first is 1")),
        1.. => index - 1,
        _ => size as i64 + index,
    };
    Ok(usize::try_from(at).ok().filter(|at| *at < size))
}

/// For each row, the one of `items` that `choose` names.
fn pick(
    input: &Input,
    items: &ArrayRef,
    choose: &mut dyn FnMut(Row) -> Result<Option<usize>>,
) -> Result<ArrayRef> {
    let places = input.rows(choose)?.into_iter().map(|at| at.map(|at| at as u32));
    Ok(take(items, &places.collect::<UInt32Array>(), None)?)
}

/// For each row, a list of those `items` that `choose` names.
pub(super) fn pick_lists(
    input: &Input,
    items: &ArrayRef,
    choose: &mut dyn FnMut(Row) -> Result<Option<Vec<usize>>>,
) -> Result<ArrayRef> {
    let lists = input.rows(choose)?;
    let places: UInt32Array = lists.iter().flatten().flatten().map(|at| *at as u32).collect();
    let offsets =
        OffsetBuffer::from_lengths(lists.iter().map(|list| list.as_ref().map_or(0, Vec::len)));
    let nulls: NullBuffer = lists.iter().map(Option::is_some).collect();
    assemble(&input.returns, offsets, take(items, &places, None)?, Some(nulls))
}

/// Lists or maps of the type `of`.
pub(super) fn assemble(
    of: &DataType,
    offsets: OffsetBuffer<i32>,
    items: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    Ok(match of {
        DataType::Map(entry, _) => {
            let columns = items.as_struct().columns().to_vec();
            check_keys(&offsets, &columns[0])?;
            let entries =
                StructArray::try_new(children(of).iter().cloned().collect(), columns, None)?;
            Arc::new(MapArray::try_new(Arc::clone(entry), offsets, entries, nulls, false)?)
        }
        _ => Arc::new(ListArray::try_new(Arc::clone(&children(of)[0]), offsets, items, nulls)?),
    })
}

fn check_keys(offsets: &[i32], keys: &ArrayRef) -> Result<()> {
    if keys.logical_null_count() > 0 {
        return Err(Error::invalid("a map's key cannot be NULL"));
    }
    let converter = RowConverter::new(vec![SortField::new(keys.data_type().clone())])?;
    let keys = converter.convert_columns(std::slice::from_ref(keys))?;
    let mut seen = HashSet::new();
    for row in 0..offsets.len() - 1 {
        seen.clear();
        if !span(offsets, row).all(|at| seen.insert(keys.row(at))) {
            return Err(Error::invalid("a map cannot have the same key twice"));
        }
    }
    Ok(())
}

pub(crate) fn size(input: &Input) -> Result<ArrayRef> {
    let (offsets, _) = parts(&input.args[0]);
    input.map(|row| span(offsets, row.at).len() as i64)
}

pub(crate) fn element(input: &Input, counts_from_one: bool) -> Result<ArrayRef> {
    let (offsets, items) = parts(&input.args[0]);
    pick(input, &items, &mut |row| {
        let (span, index) = (span(offsets, row.at), row.integer(1));
        let at = match counts_from_one {
            true => from_one(index, span.len())?,
            false => usize::try_from(index).ok().filter(|at| *at < span.len()),
        };
        let outside = || format!("the index {index} is outside an array of {}", span.len());
        input.or_fail(at.map(|at| span.start + at), outside)
    })
}

pub(crate) fn lookup(input: &Input) -> Result<ArrayRef> {
    let maps = input.args[0].as_map();
    let compare = make_comparator(maps.keys(), &input.args[1], SortOptions::default())?;
    pick(input, maps.values(), &mut |row| {
        Ok(span(maps.offsets(), row.at).find(|at| compare(*at, row.at).is_eq()))
    })
}

/// Counting from 1; or 0.
pub(crate) fn position(input: &Input) -> Result<ArrayRef> {
    let (offsets, items) = parts(&input.args[0]);
    let compare = make_comparator(&items, &input.args[1], SortOptions::default())?;
    input.map(|row| {
        let found = span(offsets, row.at).position(|at| compare(at, row.at).is_eq());
        found.map_or(0, |at| at as i64 + 1)
    })
}

pub(crate) fn contains(input: &Input) -> Result<ArrayRef> {
    let (offsets, items) = parts(&input.args[0]);
    let compare = make_comparator(&items, &input.args[1], SortOptions::default())?;
    let nulls = items.logical_nulls();
    input.each(|row| {
        let has_null =
            || nulls.as_ref().is_some_and(|n| span(offsets, row.at).any(|at| n.is_null(at)));
        let found = span(offsets, row.at).any(|at| compare(at, row.at).is_eq());
        Ok((found || !has_null()).then_some(found))
    })
}

pub(crate) fn remove(input: &Input) -> Result<ArrayRef> {
    let (offsets, items) = parts(&input.args[0]);
    let compare = make_comparator(&items, &input.args[1], SortOptions::default())?;
    pick_lists(input, &items, &mut |row| {
        Ok(Some(span(offsets, row.at).filter(|at| compare(*at, row.at).is_ne()).collect()))
    })
}

pub(crate) fn slice(input: &Input) -> Result<ArrayRef> {
    let (offsets, items) = parts(&input.args[0]);
    pick_lists(input, &items, &mut |row| {
        let span = span(offsets, row.at);
        let length = usize::try_from(row.integer(2));
        let length = length.map_err(|_| Error::invalid("a slice's length cannot be negative"))?;
        let start = from_one(row.integer(1), span.len())?.unwrap_or(span.len());
        Ok(Some(span.skip(start).take(length).collect()))
    })
}

pub(crate) fn sort(input: &Input, nulls_least: bool) -> Result<ArrayRef> {
    let (offsets, items) = parts(&input.args[0]);
    let compare = make_comparator(&items, &items, SortOptions::default())?;
    let is_late = |at: usize| !nulls_least && items.is_null(at);
    pick_lists(input, &items, &mut |row| {
        let order = |a: &usize, b: &usize| is_late(*a).cmp(&is_late(*b)).then(compare(*a, *b));
        let sorted = span(offsets, row.at).sorted_by(order);
        Ok(Some(if row.integer(1) == 0 { sorted.rev().collect() } else { sorted.collect() }))
    })
}

/// The items of `columns`, row by row.
fn by_row(columns: Vec<&dyn Array>, rows: usize, of: &DataType) -> Result<ArrayRef> {
    let places: Vec<_> =
        (0..rows).cartesian_product(0..columns.len()).map(|(r, c)| (c, r)).collect();
    Ok(if columns.is_empty() { new_empty_array(of) } else { interleave(&columns, &places)? })
}

pub(crate) fn make_array(input: &Input) -> Result<ArrayRef> {
    let rows = input.args[0].len();
    let items =
        by_row(input.args.iter().map(AsRef::as_ref).collect(), rows, &child(&input.returns, 0))?;
    assemble(
        &input.returns,
        OffsetBuffer::from_repeated_length(input.args.len(), rows),
        items,
        None,
    )
}

pub(crate) fn make_struct(input: &Input) -> Result<ArrayRef> {
    let fields = children(&input.returns).iter().cloned().collect();
    Ok(Arc::new(StructArray::try_new(fields, input.args.clone(), None)?))
}

pub(crate) fn make_map(input: &Input) -> Result<ArrayRef> {
    let [keys, values] = [0, 1].map(|arg| parts(&input.args[arg]));
    let mut value_places = Vec::new();
    let lists =
        input.with(input.args.clone(), &DataType::new_list(keys.1.data_type().clone(), true));
    let lists = pick_lists(&lists, &keys.1, &mut |row| {
        if span(keys.0, row.at).len() != span(values.0, row.at).len() {
            return Err(Error::invalid("a map needs as many values as keys"));
        }
        value_places.extend(span(values.0, row.at).map(|at| at as u32));
        Ok(Some(span(keys.0, row.at).collect()))
    })?;
    let (_, offsets, keys, nulls) = lists.as_list::<i32>().clone().into_parts();
    let values = take(&values.1, &UInt32Array::from(value_places), None)?;
    let entries = StructArray::try_from(vec![("key", keys), ("value", values)])?;
    assemble(&input.returns, offsets, Arc::new(entries), nulls)
}

/// Of each array of structs, or each map, the array of the field that the second argument counts.
pub(crate) fn field_of_each(input: &Input) -> Result<ArrayRef> {
    let (offsets, items) = parts(&input.args[0]);
    let at = input.args[1].as_primitive::<datafusion::arrow::datatypes::Int32Type>().iter().next();
    let Some(at) = at.flatten() else { return Ok(new_empty_array(&input.returns)) };
    let column = &items.as_struct().flatten().1[at as usize];
    pick_lists(input, column, &mut |row| Ok(Some(span(offsets, row.at).collect())))
}

pub(crate) fn sequence(input: &Input) -> Result<ArrayRef> {
    /// Of all the rows of a batch.
    const MAX_ITEMS: i128 = 100_000_000;
    let (mut items, mut lengths) = (Vec::new(), Vec::new());
    let rows = input.rows(&mut |row| {
        let [start, stop] = [0, 1].map(|arg| i128::from(row.integer(arg)));
        let toward = if start <= stop { 1 } else { -1 };
        let step: i128 = if input.args.len() > 2 { row.integer(2).into() } else { toward };
        let steps = match step {
            _ if start == stop => 0,
            _ if step.signum() == toward => (stop - start) / step,
            _ => return Err(Error::invalid(format!("{start} by {step} never reaches {stop}"))),
        };
        if items.len() as i128 + steps > MAX_ITEMS {
            return Err(Error::unsupported(format!("sequences of over {MAX_ITEMS} items")));
        }
        items.extend((0..=steps).map(|n| Some((start + n * step) as i64)));
        Ok(Some(steps as usize + 1))
    })?;
    lengths.extend(rows.iter().map(|length| length.unwrap_or(0)));
    let items = <i64 as super::rows::Output>::array(items, &child(&input.returns, 0))?;
    let nulls = rows.iter().map(Option::is_some).collect();
    assemble(&input.returns, OffsetBuffer::from_lengths(lengths), items, Some(nulls))
}

pub(crate) fn flatten(input: &Input) -> Result<ArrayRef> {
    let (outer, lists) = parts(&input.args[0]);
    if lists.as_list_opt::<i32>().is_none() {
        return Err(Error::invalid("`flatten` takes an array of arrays"));
    }
    let (inner, items) = parts(&lists);
    pick_lists(input, &items, &mut |row| {
        let is_whole = span(outer, row.at).all(|list| lists.is_valid(list));
        Ok(is_whole.then(|| span(outer, row.at).flat_map(|list| span(inner, list)).collect()))
    })
}

pub(crate) fn without_nulls(input: &Input) -> Result<ArrayRef> {
    let (offsets, items) = parts(&input.args[0]);
    let nulls = items.logical_nulls();
    let is_valid = |at: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*at));
    pick_lists(input, &items, &mut |row| Ok(Some(span(offsets, row.at).filter(is_valid).collect())))
}

/// The distinct items of the first array that are in the second, or that are not.
pub(crate) fn distinct(input: &Input, are_in_second: bool) -> Result<ArrayRef> {
    let [(offsets, items), (other_offsets, others)] = [0, 1].map(|arg| parts(&input.args[arg]));
    let converter = RowConverter::new(vec![SortField::new(items.data_type().clone())])?;
    let keys = converter.convert_columns(std::slice::from_ref(&items))?;
    let other_keys = converter.convert_columns(&[others])?;
    pick_lists(input, &items, &mut |row| {
        let second: HashSet<_> = span(other_offsets, row.at).map(|at| other_keys.row(at)).collect();
        let kept =
            span(offsets, row.at).filter(|at| second.contains(&keys.row(*at)) == are_in_second);
        Ok(Some(kept.unique_by(|at| keys.row(*at)).collect()))
    })
}

/// A third argument stands for NULL, which is otherwise left out.
pub(crate) fn join(input: &Input) -> Result<ArrayRef> {
    let (offsets, items) = parts(&input.args[0]);
    let items = items.as_string_view();
    input.map(|row| {
        let text = |at| items.is_valid(at).then(|| items.value(at));
        let for_null = (input.args.len() > 2).then(|| row.text(2));
        span(offsets, row.at).filter_map(|at| text(at).or(for_null)).join(row.text(1))
    })
}

/// The items of the first array for which the second, of the same length, has true.
pub(crate) fn keep(input: &Input) -> Result<ArrayRef> {
    let [(offsets, items), (flag_offsets, flags)] = [0, 1].map(|arg| parts(&input.args[arg]));
    let flags =
        flags.as_boolean_opt().ok_or_else(|| Error::invalid("`filter` takes a condition"))?;
    pick_lists(input, &items, &mut |row| {
        let pairs = span(offsets, row.at).zip(span(flag_offsets, row.at));
        let kept = pairs.filter(|(_, flag)| flags.is_valid(*flag) && flags.value(*flag));
        Ok(Some(kept.map(|(at, _)| at).collect()))
    })
}
