//! Reads the JSON of `save_raw`.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{entry, too_short};
use crate::engines::trees::{Builder, Ensemble, Node, Reading, Test};
use crate::error::require;
use crate::{Error, Result};

#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow)]
    learner: Learner<'a>,
}

#[derive(Deserialize)]
struct Learner<'a> {
    #[serde(borrow)]
    gradient_booster: Booster<'a>,
    learner_model_param: Sizes<'a>,
}

#[derive(Deserialize)]
struct Sizes<'a> {
    num_feature: &'a str,
}

/// Releases keep the trees and the weights of dart at different depths.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Booster<'a> {
    #[serde(borrow)]
    model: Option<Model<'a>>,
    gbtree: Option<Box<Booster<'a>>>,
    weight_drop: Option<Vec<f32>>,
    #[serde(rename = "name")]
    _name: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Model<'a> {
    #[serde(borrow)]
    trees: Vec<Tree<'a>>,
    tree_info: Vec<usize>,
    iteration_indptr: Vec<usize>,
    weight_drop: Option<Vec<f32>>,
    cats: Option<&'a RawValue>,
    #[serde(rename = "gbtree_model_param")]
    _counts: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "training statistics are named only so that they count as known")]
struct Tree<'a> {
    left_children: Vec<i32>,
    right_children: Vec<i32>,
    split_indices: Vec<usize>,
    /// Or the value of a leaf. Old releases have none for a categorical split.
    split_conditions: Vec<Option<f32>>,
    split_type: Vec<u8>,
    default_left: Vec<u8>,
    categories: Vec<u32>,
    categories_nodes: Vec<usize>,
    categories_segments: Vec<u32>,
    categories_sizes: Vec<u32>,
    #[serde(default)]
    leaf_weights: Vec<f32>,
    #[serde(borrow, rename = "tree_param")]
    shape: Shape<'a>,
    id: IgnoredAny,
    /// Before release 3.2, vector leaves are among these. Other trees need not parse them.
    base_weights: &'a RawValue,
    parents: Option<IgnoredAny>,
    loss_changes: Option<IgnoredAny>,
    sum_hessian: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Shape<'a> {
    size_leaf_vector: &'a str,
}

/// Reads the first `n_rounds`, or all, on top of the base margins in `intercepts`. The value
/// `missing` is missing beside NaN. Also returns the JSON of the training categories.
pub fn read(
    json: &[u8],
    n_columns: usize,
    intercepts: Vec<f64>,
    n_rounds: Option<usize>,
    missing: f64,
) -> Result<(Ensemble, Option<String>)> {
    let Learner { gradient_booster: booster, learner_model_param: sizes } =
        serde_json::from_slice::<File>(json)?.learner;
    // The builder allocates for each column, and nothing else in the file bounds their number.
    let expected = count(sizes.num_feature)?;
    require!(n_columns == expected, "X has {n_columns} columns, but the model has {expected}");
    let model =
        booster.model.or(booster.gbtree.and_then(|inner| inner.model)).ok_or_else(too_short)?;
    let weights = booster.weight_drop.or(model.weight_drop).filter(|weights| !weights.is_empty());
    let n_trees =
        n_rounds.map_or(Ok(model.trees.len()), |end| entry(&model.iteration_indptr, end))?;
    let width = model.trees.first().map_or(Ok(1), Tree::width)?;
    let missing = f64::from(missing as f32);
    let reading = Reading { float32: true, missing, absent: f64::NAN, ..Reading::default() };
    let mut builder = Builder::new(n_columns, intercepts, width, reading)?;
    builder.sum_in_float32();
    for (index, tree) in model.trees.iter().enumerate().take(n_trees) {
        require!(tree.width()? == width, "its trees differ in their number of outputs");
        let weight = weights.as_ref().map_or(Ok(1.0), |weights| entry(weights, index))?;
        let by_node: Option<Vec<f32>> = (width > 1 && tree.leaf_weights.is_empty())
            .then(|| serde_json::from_str(tree.base_weights.get()))
            .transpose()?;
        // The builder refuses the NaN of a leaf that is not there.
        let value = |node: usize, output| {
            let value = match &by_node {
                Some(values) => entry(values, node * width + output),
                None => tree.value(node, output, width),
            };
            value.map_or(f64::NAN, |value| f64::from(weight * value))
        };
        builder.add_tree(
            entry(&model.tree_info, index)?,
            tree.left_children.len(),
            |node| tree.node(node),
            value,
        )?;
    }
    Ok((builder.finish()?, model.cats.map(|json| json.get().to_owned())))
}

impl Tree<'_> {
    fn width(&self) -> Result<usize> {
        Ok(count(self.shape.size_leaf_vector)?.max(1))
    }

    fn condition(&self, node: usize) -> Result<f32> {
        entry(&self.split_conditions, node)?.ok_or_else(too_short)
    }

    fn value(&self, node: usize, output: usize, width: usize) -> Result<f32> {
        if width == 1 {
            return self.condition(node);
        }
        entry(
            &self.leaf_weights,
            entry(&self.right_children, node)? as u32 as usize * width + output,
        )
    }

    fn node(&self, node: usize) -> Result<Option<Node>> {
        if self.left_children[node] < 0 {
            return Ok(None);
        }
        let (left, right) =
            (self.left_children[node] as usize, entry(&self.right_children, node)? as usize);
        let (column, missing_left) =
            (entry(&self.split_indices, node)?, entry(&self.default_left, node)? != 0);
        let kind = entry(&self.split_type, node)?;
        if kind == 0 {
            // A value goes left only if it lies below the condition.
            let test = Test::AtMost(f64::from(self.condition(node)?.next_down()));
            return Ok(Some(Node { column, test, missing_left, children: [left, right] }));
        }
        require!(kind == 1, "it has an unknown kind of split");
        let set = self.categories_nodes.binary_search(&node).map_err(|_| too_short())?;
        let (start, len) = (
            entry(&self.categories_segments, set)? as usize,
            entry(&self.categories_sizes, set)? as usize,
        );
        let test =
            Test::Among(self.categories.get(start..start + len).ok_or_else(too_short)?.to_vec());
        // The categories in the set go right, so the sides change places.
        Ok(Some(Node { column, test, missing_left: !missing_left, children: [right, left] }))
    }
}

fn count(text: &str) -> Result<usize> {
    text.parse().map_err(|_| Error::Invalid(format!("{text:.40} is not a count")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn another_width_is_refused_before_anything_is_built() {
        let json = br#"{"learner": {"gradient_booster": {"name": "gbtree"},
            "learner_model_param": {"num_feature": "60000000"}}}"#;
        let error = super::read(json, 4, vec![0.0], None, f64::NAN).err().unwrap();
        assert_eq!(error.to_string(), "X has 4 columns, but the model has 60000000");
    }
}
