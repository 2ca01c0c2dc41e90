//! Reads the text of `model_to_string`.

use std::str::FromStr;

use super::{entry, too_short};
use crate::engines::trees::{Builder, Ensemble, Node, Reading, Test};
use crate::error::require;
use crate::{Error, Result};

const HEADER_FIELDS: [&str; 13] = [
    "tree",
    "version",
    "num_class",
    "num_tree_per_iteration",
    "label_index",
    "max_feature_idx",
    "objective",
    "average_output",
    "feature_names",
    "monotone_constraints",
    "feature_infos",
    "tree_sizes",
    "",
];
const TREE_FIELDS: [&str; 19] = [
    "num_leaves",
    "num_cat",
    "split_feature",
    "split_gain",
    "threshold",
    "decision_type",
    "left_child",
    "right_child",
    "leaf_value",
    "leaf_weight",
    "leaf_count",
    "internal_value",
    "internal_weight",
    "internal_count",
    "cat_boundaries",
    "cat_threshold",
    "is_linear",
    "shrinkage",
    "",
];

// The bits of `decision_type`.
const CATEGORICAL: u8 = 1;
const DEFAULT_LEFT: u8 = 2;
const MISSING_MODE: u8 = 12;
const NOTHING_MISSING: u8 = 0;
const ZERO_MISSING: u8 = 4;

/// With `float32`, the input is rounded to single precision, as it is for arrays of integers.
pub fn read(text: &str, float32: bool) -> Result<Ensemble> {
    let lines: Vec<_> = text.lines().take_while(|&line| line != "end of trees").collect();
    let mut sections = lines.split(|line| line.starts_with("Tree="));
    let header = Fields::parse(sections.next().unwrap_or_default(), &HEADER_FIELDS)?;
    require!(header.text("version") == "v4", "its format is {}", header.text("version"));
    let n_outputs = usize::from(header.one::<u16>("num_tree_per_iteration")?);
    let n_columns = header.one::<u32>("max_feature_idx")? as usize + 1;
    // The builder allocates for each column, so the count needs more than the header's word.
    let n_names = header.text("feature_names").split(' ').count();
    require!(n_columns <= n_names, "it names {n_names} of its {n_columns} columns");
    let (tiny, lowest_category) = (f64::from(1e-35_f32), (-1.0_f64).next_up());
    let reading = Reading { float32, tiny, lowest_category, ..Reading::default() };
    let mut builder = Builder::new(n_columns, vec![0.0; n_outputs], 1, reading)?;
    let mut zero_is_missing = vec![None; n_columns];
    for (index, section) in sections.enumerate() {
        let tree = Tree::parse(section)?;
        for (&column, kind) in
            tree.columns.iter().zip(&tree.kinds).filter(|(_, kind)| *kind & CATEGORICAL == 0)
        {
            let is_missing = kind & MISSING_MODE == ZERO_MISSING;
            let known = zero_is_missing.get_mut(column);
            let agreed = known.is_none_or(|known| *known.get_or_insert(is_missing) == is_missing);
            require!(agreed, "zero is missing for only some splits of column {column}");
        }
        let n_splits = tree.columns.len();
        let value = |node: usize, _| tree.leaves[node - n_splits];
        builder.add_tree(
            index % n_outputs,
            n_splits + tree.leaves.len(),
            |node| tree.node(node),
            value,
        )?;
    }
    for column in (0..n_columns).filter(|&column| zero_is_missing[column] == Some(true)) {
        builder.treat_zero_as_missing(column);
    }
    builder.finish()
}

/// Nodes are numbered with the splits first and the leaves after them.
struct Tree {
    columns: Vec<usize>,
    thresholds: Vec<f64>,
    kinds: Vec<u8>,
    children: [Vec<i32>; 2],
    leaves: Vec<f64>,
    set_bounds: Vec<usize>,
    sets: Vec<u32>,
}

impl Tree {
    fn parse(section: &[&str]) -> Result<Self> {
        require!(!section.contains(&"is_linear=1"), "it has linear models in its leaves");
        let fields = Fields::parse(section, &TREE_FIELDS)?;
        Ok(Self {
            columns: fields.list("split_feature")?,
            thresholds: fields.list("threshold")?,
            kinds: fields.list("decision_type")?,
            children: [fields.list("left_child")?, fields.list("right_child")?],
            leaves: fields.list("leaf_value")?,
            set_bounds: fields.list("cat_boundaries")?,
            sets: fields.list("cat_threshold")?,
        })
    }

    fn node(&self, node: usize) -> Result<Option<Node>> {
        let Some(&column) = self.columns.get(node) else { return Ok(None) };
        let (kind, threshold) = (entry(&self.kinds, node)?, entry(&self.thresholds, node)?);
        let child = |side: &[i32]| {
            entry(side, node).map(|child| {
                if child < 0 { self.columns.len() + !child as usize } else { child as usize }
            })
        };
        let children = [child(&self.children[0])?, child(&self.children[1])?];
        let (test, missing_left) = if kind & CATEGORICAL != 0 {
            let set = threshold as u32 as usize;
            let words =
                self.sets.get(entry(&self.set_bounds, set)?..entry(&self.set_bounds, set + 1)?);
            (Test::among_bits(words.ok_or_else(too_short)?), false)
        } else if kind & MISSING_MODE == NOTHING_MISSING {
            // NaN is then compared as zero.
            (Test::AtMost(threshold), 0.0 <= threshold)
        } else {
            (Test::AtMost(threshold), kind & DEFAULT_LEFT != 0)
        };
        Ok(Some(Node { column, test, missing_left, children }))
    }
}

/// Lines of `name=value`.
struct Fields<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Fields<'a> {
    fn parse(lines: &[&'a str], known: &[&str]) -> Result<Self> {
        let fields: Vec<_> =
            lines.iter().map(|line| line.split_once('=').unwrap_or((line, ""))).collect();
        for (name, _) in &fields {
            require!(known.contains(name), "it has the unknown field {name:.40}");
        }
        Ok(Self(fields))
    }

    fn text(&self, name: &str) -> &'a str {
        self.0.iter().find(|(key, _)| *key == name).map_or("", |(_, value)| value)
    }

    fn list<T: FromStr>(&self, name: &str) -> Result<Vec<T>> {
        let numbers: Option<_> =
            self.text(name).split_ascii_whitespace().map(|word| word.parse().ok()).collect();
        numbers.ok_or_else(|| Error::Invalid(format!("its field {name} does not hold numbers")))
    }

    fn one<T: FromStr + Copy>(&self, name: &str) -> Result<T> {
        entry(&self.list(name)?, 0)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn columns_without_names_are_refused() {
        let text = "version=v4\nnum_tree_per_iteration=1\nmax_feature_idx=999\nfeature_names=a b";
        let error = super::read(text, false).err().unwrap();
        assert_eq!(error.to_string(), "it names 2 of its 1000 columns");
    }
}
