//! Reads what `save_model` writes, for models on numeric features.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::catboost_trees::{Border, MAX_DEPTH, add_symmetric, builder, node_of};
use super::{catboost_binary, entry, too_short};
use crate::Result;
use crate::engines::trees::Ensemble;
use crate::error::require;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    features_info: Features,
    #[serde(default)]
    oblivious_trees: Vec<Symmetric>,
    #[serde(default)]
    trees: Vec<Nested>,
    scale_and_bias: (f64, Vec<f64>),
    #[serde(rename = "model_info")]
    _info: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Features {
    float_features: Vec<Feature>,
}

#[derive(Clone, Copy, Deserialize)]
struct Feature {
    flat_feature_index: usize,
    nan_value_treatment: Treatment,
}

/// What comparing NaN with a border gives.
#[derive(Clone, Copy, Deserialize, PartialEq)]
enum Treatment {
    #[serde(rename = "AsTrue")]
    Greater,
    #[serde(rename = "AsIs", alias = "AsFalse")]
    NotGreater,
}

#[derive(Clone, Copy, Deserialize)]
struct Split {
    border: f32,
    float_feature_index: usize,
    #[serde(rename = "split_type")]
    _kind: Kind,
}

#[derive(Clone, Copy, Deserialize)]
enum Kind {
    FloatFeature,
}

/// A tree with one split for each level. Split `k` sets bit `k` of the leaf's index.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Symmetric {
    splits: Option<Vec<Split>>,
    leaf_values: Vec<f64>,
    #[serde(rename = "leaf_weights")]
    _weights: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nested {
    split: Option<Split>,
    left: Option<Box<Nested>>,
    right: Option<Box<Nested>>,
    value: Option<Value>,
    #[serde(rename = "weight")]
    _weight: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Value {
    One(f64),
    Many(Vec<f64>),
}

/// Takes JSON or, for symmetric trees, the library's binary format.
///
/// `columns` holds the column of X for each feature that the model was fitted on.
pub fn read(saved: &[u8], columns: &[usize], n_columns: usize) -> Result<Ensemble> {
    if saved.starts_with(catboost_binary::MAGIC) {
        return catboost_binary::read(saved, columns, n_columns);
    }
    let file: File = serde_json::from_slice(saved)?;
    let (scale, biases) = file.scale_and_bias;
    let (width, mut builder) = (biases.len(), builder(n_columns, biases)?);
    let border_of = |split: &Split| -> Result<Border> {
        let feature = entry(&file.features_info.float_features, split.float_feature_index)?;
        let missing_left = feature.nan_value_treatment == Treatment::NotGreater;
        Ok((entry(columns, feature.flat_feature_index)?, split.border, missing_left))
    };

    for tree in &file.oblivious_trees {
        let splits = tree.splits.as_deref().unwrap_or_default();
        require!(
            splits.len() <= MAX_DEPTH && tree.leaf_values.len() == width << splits.len(),
            "a tree's leaves do not match its splits"
        );
        let levels = splits.iter().map(border_of).collect::<Result<Vec<_>>>()?;
        add_symmetric(&mut builder, &levels, |at| scale * tree.leaf_values[at])?;
    }

    for root in &file.trees {
        // Each node with the index of its left child, which the right one follows.
        let (mut nodes, mut next) = (vec![(root, 0)], 0);
        while let Some(&(node, _)) = nodes.get(next) {
            if node.split.is_some() {
                nodes[next].1 = nodes.len();
                for child in [&node.left, &node.right] {
                    nodes.push((child.as_ref().ok_or_else(too_short)?, 0));
                }
            }
            next += 1;
        }
        // Checking first keeps the memory that the leaves take in proportion to the file.
        let values = nodes.iter().map(|(node, _)| match &node.value {
            _ if node.split.is_some() => Ok(&[][..]),
            Some(Value::One(value)) if width == 1 => Ok(std::slice::from_ref(value)),
            Some(Value::Many(values)) if values.len() == width => Ok(&values[..]),
            _ => Err(too_short()),
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        let node = |at: usize| {
            let (node, left) = nodes[at];
            let border = node.split.as_ref().map(border_of).transpose()?;
            Ok(border.map(|border| node_of(border, [left, left + 1])))
        };
        let value = |at: usize, output: usize| scale * values[at][output];
        builder.add_tree(0, nodes.len(), node, value)?;
    }
    builder.finish()
}
