//! Reads the binary JSON of `save_raw`.

use super::ubjson::Value;
use super::{entry, too_short};
use crate::Result;
use crate::engines::trees::{Builder, Ensemble, Node, Reading, Test};
use crate::error::require;

const BOOSTER_FIELDS: [&str; 4] = ["name", "model", "gbtree", "weight_drop"];
const MODEL_FIELDS: [&str; 6] =
    ["trees", "tree_info", "iteration_indptr", "weight_drop", "cats", "gbtree_model_param"];
const TREE_FIELDS: [&str; 17] = [
    "left_children",
    "right_children",
    "split_indices",
    "split_conditions",
    "split_type",
    "default_left",
    "categories",
    "categories_nodes",
    "categories_segments",
    "categories_sizes",
    "leaf_weights",
    "tree_param",
    "id",
    "base_weights",
    "parents",
    "loss_changes",
    "sum_hessian",
];

/// One column's categories in the training data: integers, or bytes with the ends of each name.
pub type Categories = (Vec<i64>, Option<Vec<i64>>);

/// Reads the first `n_rounds`, or all, on top of the base margins in `intercepts`. The value
/// `missing` is missing beside NaN. Also returns each column's categories, if the file has them.
pub fn read(
    file: &[u8],
    n_columns: usize,
    intercepts: Vec<f64>,
    n_rounds: Option<usize>,
    missing: f64,
) -> Result<(Ensemble, Vec<Categories>)> {
    let file = Value::parse(file)?;
    let learner = file.field("learner")?;
    // The builder allocates for each column, and nothing else in the file bounds their number.
    let expected = learner.field("learner_model_param")?.field("num_feature")?.count()?;
    require!(n_columns == expected, "X has {n_columns} columns, but the model has {expected}");
    // Releases keep the trees and the weights of dart at different depths.
    let booster = learner.field("gradient_booster")?;
    let inner = booster.find("gbtree").unwrap_or(booster);
    let model = inner.field("model")?;
    booster.check_fields(&BOOSTER_FIELDS)?;
    inner.check_fields(&BOOSTER_FIELDS)?;
    model.check_fields(&MODEL_FIELDS)?;
    let weights = booster.find("weight_drop").or(model.find("weight_drop"));
    let weights = weights.map(Value::floats).transpose()?.unwrap_or_default();
    let (trees, outputs) = (model.field("trees")?.list()?, model.field("tree_info")?.integers()?);
    let n_trees = match n_rounds {
        Some(end) => entry(&model.field("iteration_indptr")?.integers()?, end)? as usize,
        None => trees.len(),
    };
    let width = trees.first().map_or(Ok(1), width_of)?;
    let missing = f64::from(missing as f32);
    let reading = Reading { float32: true, missing, absent: f64::NAN, ..Reading::default() };
    let mut builder = Builder::new(n_columns, intercepts, width, reading)?;
    builder.sum_in_float32();
    for (index, tree) in trees.iter().enumerate().take(n_trees) {
        require!(width_of(tree)? == width, "its trees differ in their number of outputs");
        let tree = Tree::read(tree, width)?;
        let weight = if weights.is_empty() { 1.0 } else { entry(&weights, index)? };
        // The builder refuses the NaN of a leaf that is not there.
        let value =
            |node, output| tree.value(node, output).map_or(f64::NAN, |it| (weight * it).into());
        let output = entry(&outputs, index)? as usize;
        builder.add_tree(output, tree.left.len(), |node| tree.node(node), value)?;
    }
    let columns = model.find("cats").map_or(Ok(&[][..]), |cats| cats.field("enc")?.list())?;
    let categories = |column: &Value| {
        let ends = column.find("offsets").map(Value::integers).transpose()?;
        Ok((column.field("values")?.integers()?, ends))
    };
    Ok((builder.finish()?, columns.iter().map(categories).collect::<Result<_>>()?))
}

fn width_of(tree: &Value) -> Result<usize> {
    Ok(tree.field("tree_param")?.field("size_leaf_vector")?.count()?.max(1))
}

struct Tree {
    left: Vec<i64>,
    right: Vec<i64>,
    columns: Vec<i64>,
    conditions: Vec<f32>,
    kinds: Vec<i64>,
    missing_left: Vec<i64>,
    categories: Vec<i64>,
    /// The nodes that split on categories, and where the set of each starts and how long it is.
    sets: [Vec<i64>; 3],
    width: usize,
    values: Vec<f32>,
    /// Whether a leaf's right child says where its values are, as opposed to its own index.
    points_to_values: bool,
}

impl Tree {
    fn read(tree: &Value, width: usize) -> Result<Self> {
        tree.check_fields(&TREE_FIELDS)?;
        let integers = |name| tree.field(name)?.integers();
        let (values, points_to_values) = match tree.find("leaf_weights") {
            _ if width == 1 => (tree.field("split_conditions")?, false),
            Some(values) => (values, true),
            // Before release 3.2.
            None => (tree.field("base_weights")?, false),
        };
        Ok(Self {
            left: integers("left_children")?,
            right: integers("right_children")?,
            columns: integers("split_indices")?,
            conditions: tree.field("split_conditions")?.floats()?,
            kinds: integers("split_type")?,
            missing_left: integers("default_left")?,
            categories: integers("categories")?,
            sets: [
                integers("categories_nodes")?,
                integers("categories_segments")?,
                integers("categories_sizes")?,
            ],
            width,
            values: values.floats()?,
            points_to_values,
        })
    }

    fn value(&self, node: usize, output: usize) -> Result<f32> {
        let leaf =
            if self.points_to_values { entry(&self.right, node)? as u32 as usize } else { node };
        entry(&self.values, leaf * self.width + output)
    }

    fn node(&self, node: usize) -> Result<Option<Node>> {
        if self.left[node] < 0 {
            return Ok(None);
        }
        let (left, right) = (self.left[node] as usize, entry(&self.right, node)? as usize);
        let column = entry(&self.columns, node)? as usize;
        let missing_left = entry(&self.missing_left, node)? != 0;
        let kind = entry(&self.kinds, node)?;
        if kind == 0 {
            // A value goes left only if it lies below the condition.
            let test = Test::AtMost(f64::from(entry(&self.conditions, node)?.next_down()));
            return Ok(Some(Node { column, test, missing_left, children: [left, right] }));
        }
        require!(kind == 1, "it has an unknown kind of split");
        let [nodes, starts, sizes] = &self.sets;
        let set = nodes.binary_search(&(node as i64)).map_err(|_| too_short())?;
        let (start, len) =
            (entry(starts, set)? as u32 as usize, entry(sizes, set)? as u32 as usize);
        let set = self.categories.get(start..start + len).ok_or_else(too_short)?;
        let test = Test::Among(set.iter().map(|&category| category as u32).collect());
        // The categories in the set go right, so the sides change places.
        Ok(Some(Node { column, test, missing_left: !missing_left, children: [right, left] }))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn another_width_is_refused_before_anything_is_built() {
        let text = |text: &str| format!("L\0\0\0\0\0\0\0{}{text}", char::from(text.len() as u8));
        let [learner, sizes, width, count] =
            ["learner", "learner_model_param", "num_feature", "60000000"].map(text);
        let file = format!("{{{learner}{{{sizes}{{{width}S{count}}}}}}}");
        let error = super::read(file.as_bytes(), 4, vec![0.0], None, f64::NAN).err().unwrap();
        assert_eq!(error.to_string(), "X has 4 columns, but the model has 60000000");
    }
}
