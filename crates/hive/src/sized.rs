//! Where a type has `char(n)` and `varchar(n)`, which Arrow's types do not show.

use datafusion::arrow::datatypes::{DataType, FieldRef};
use lakeway_core::types::{children, parse_type};
use lakeway_formats::TextSize;

/// The longest `char` that Hive allows. It also bounds what padding takes.
pub(crate) const MAX_CHAR_LENGTH: usize = 255;

/// For each type that is not nested in `type_name`, in order, its size if it declares one.
pub(crate) fn sizes(type_name: &str) -> Vec<Option<TextSize>> {
    // With each sized string turned into bytes, a comparison of the two types finds them.
    let (mut marked, mut declared) = (String::new(), Vec::new());
    for (index, piece) in type_name.split_inclusive('`').enumerate() {
        for part in piece.split_inclusive(')') {
            match ending_size(part).filter(|_| index % 2 == 0) {
                Some((before, size)) => {
                    marked.extend([before, "binary"]);
                    declared.push(size);
                }
                None => marked.push_str(part),
            }
        }
    }
    let (Ok(plain), Ok(marked)) = (parse_type(type_name), parse_type(&marked)) else {
        return Vec::new();
    };
    let mut declared = declared.into_iter();
    let pairs = leaves(&plain).into_iter().zip(leaves(&marked));
    pairs.map(|(plain, marked)| (plain != marked).then(|| declared.next()).flatten()).collect()
}

/// The sized string that `text` ends in, and what comes before it.
fn ending_size(text: &str) -> Option<(&str, TextSize)> {
    let (head, length) = text.strip_suffix(')')?.rsplit_once('(')?;
    let head = head.trim_end();
    let before = head.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let is_padded = match head[before.len()..].to_ascii_lowercase().as_str() {
        "char" => true,
        "varchar" => false,
        _ => return None,
    };
    Some((before, TextSize { length: length.trim().parse().ok()?, is_padded }))
}

fn leaves(data_type: &DataType) -> Vec<&DataType> {
    match children(data_type) {
        [] => vec![data_type],
        fields => fields.iter().flat_map(|field| leaves(field.data_type())).collect(),
    }
}

/// The name of a type, in which `leaf` names each type that is not nested, in order.
pub(crate) fn spell(data_type: &DataType, leaf: &mut dyn FnMut(&DataType) -> String) -> String {
    let kind = match data_type {
        DataType::List(_) => "array",
        DataType::Map(..) => "map",
        DataType::Struct(_) => "struct",
        other => return leaf(other),
    };
    let part = |field: &FieldRef| {
        let (name, inner) = (field.name(), spell(field.data_type(), leaf));
        match kind {
            "struct" if name.chars().all(|c| c.is_alphanumeric() || c == '_') => {
                format!("{name}:{inner}")
            }
            "struct" => format!("`{}`:{inner}", name.replace('`', "``")),
            _ => inner,
        }
    };
    format!("{kind}<{}>", children(data_type).iter().map(part).collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_found_at_any_depth_and_not_in_names() {
        let found =
            sizes("struct<char:decimal(3,1),`char(9)`:string,m:map<CHAR (3),varchar( 4 )>>");
        let found: Vec<_> = found.iter().map(|size| size.map(|size| size.to_string())).collect();
        assert_eq!(found, [None, None, Some("char(3)".into()), Some("varchar(4)".into())]);
    }
}
