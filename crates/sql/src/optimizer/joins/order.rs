//! Which inputs to join first.

use super::graph::Graph;

/// Estimates are rough, so the written order stands unless another costs less than this share of it.
const WORTH_IT: f64 = 0.9;
/// What a row costs to put in a hash table, where looking one up costs 1.
const BUILD_COST: f64 = 3.0;

#[derive(Clone)]
pub(super) enum Tree {
    Input(usize),
    Join(Box<[Tree; 2]>),
}

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) rows: f64,
    /// Of the largest table in it, before any filter.
    pub(super) table_rows: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub(super) size: Size,
    cost: f64,
    /// A bit for each input.
    inputs: u64,
}

impl Tree {
    pub(super) fn has(&self, input: usize) -> bool {
        match self {
            Self::Input(own) => *own == input,
            Self::Join(sides) => sides.iter().any(|side| side.has(input)),
        }
    }

    pub(super) fn estimate(&self, graph: &Graph) -> Estimate {
        match self {
            Self::Input(at) => {
                Estimate { size: graph.inputs[*at].size, cost: 0.0, inputs: 1 << at }
            }
            Self::Join(sides) => join(graph, sides[0].estimate(graph), sides[1].estimate(graph)),
        }
    }
}

/// Without a key in common, its rows are infinite.
fn join(graph: &Graph, a: Estimate, b: Estimate) -> Estimate {
    let shared = graph.keys.iter().filter(|key| {
        [a, b].iter().all(|side| key.columns.iter().any(|(at, _)| side.inputs & 1 << at != 0))
    });
    let values = shared.map(|key| key.values);
    let rows = values.clone().reduce(f64::max).map_or(f64::INFINITY, |most| {
        // Columns that are joined on together are seldom independent.
        let combinations = values.product::<f64>().min(a.size.table_rows.min(b.size.table_rows));
        (a.size.rows * b.size.rows / combinations.max(most)).max(1.0)
    });
    let (build, probe) = (a.size.rows.min(b.size.rows), a.size.rows.max(b.size.rows));
    Estimate {
        size: Size { rows, table_rows: a.size.table_rows.max(b.size.table_rows) },
        cost: a.cost + b.cost + BUILD_COST * build + probe + rows,
        inputs: a.inputs | b.inputs,
    }
}

/// Joins the pair with the fewest rows, again and again.
pub(super) fn best(graph: &Graph) -> Tree {
    let inputs = (0..graph.inputs.len()).map(Tree::Input);
    let mut parts: Vec<_> = inputs.map(|tree| (tree.estimate(graph), tree)).collect();
    loop {
        let pairs = (0..parts.len()).flat_map(|later| (0..later).map(move |first| (first, later)));
        let joins = pairs.map(|(a, b)| (join(graph, parts[a].0, parts[b].0), a, b));
        let Some((joined, first, later)) =
            joins.min_by(|a, b| a.0.size.rows.total_cmp(&b.0.size.rows))
        else {
            break;
        };
        let sides = [parts.remove(later).1, parts.remove(first).1];
        parts.push((joined, Tree::Join(Box::new(sides))));
    }
    match parts.pop() {
        Some((found, tree)) if found.cost < WORTH_IT * graph.written.estimate(graph).cost => tree,
        _ => graph.written.clone(),
    }
}
