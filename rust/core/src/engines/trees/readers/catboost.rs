//! Reads the JSON of `save_model`, for models on numeric features.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{entry, too_short};
use crate::Result;
use crate::engines::trees::{Builder, Ensemble, Node, Reading, Test};
use crate::error::require;

/// The library's own limit.
const MAX_DEPTH: usize = 16;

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

/// `columns` holds the column of X for each feature that the model was fitted on.
pub fn read(json: &[u8], columns: &[usize], n_columns: usize) -> Result<Ensemble> {
    let file: File = serde_json::from_slice(json)?;
    let (scale, biases) = file.scale_and_bias;
    let width = biases.len();
    let mut builder =
        Builder::new(n_columns, biases, width, Reading { float32: true, ..Reading::default() })?;
    let node_of = |split: Split, children: [usize; 2]| {
        let feature = entry(&file.features_info.float_features, split.float_feature_index)?;
        let column = entry(columns, feature.flat_feature_index)?;
        let missing_left = feature.nan_value_treatment == Treatment::NotGreater;
        Ok(Some(Node { column, test: Test::AtMost(split.border.into()), missing_left, children }))
    };

    for tree in &file.oblivious_trees {
        let splits = tree.splits.as_deref().unwrap_or_default();
        require!(
            splits.len() <= MAX_DEPTH && tree.leaf_values.len() == width << splits.len(),
            "a tree's leaves do not match its splits"
        );
        // Nodes are numbered as in a heap, with the last split at the root.
        let n_inner = (1 << splits.len()) - 1;
        let node = |node: usize| {
            let split = splits.iter().rev().nth((node + 1).ilog2() as usize);
            split.map_or(Ok(None), |&split| node_of(split, [2 * node + 1, 2 * node + 2]))
        };
        let value = |node: usize, output: usize| {
            scale * tree.leaf_values[(node - n_inner) * width + output]
        };
        builder.add_tree(0, 2 * n_inner + 1, node, value)?;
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
        let node = |at: usize| {
            let (node, left) = nodes[at];
            node.split.map_or(Ok(None), |split| node_of(split, [left, left + 1]))
        };
        // The builder refuses the NaN of a value that is not there.
        let value = |at: usize, output: usize| match &nodes[at].0.value {
            Some(Value::One(value)) if width == 1 => scale * value,
            Some(Value::Many(values)) if values.len() == width => scale * values[output],
            _ => f64::NAN,
        };
        builder.add_tree(0, nodes.len(), node, value)?;
    }
    builder.finish()
}
