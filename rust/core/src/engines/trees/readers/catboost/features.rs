//! The tests that `CatBoost`'s trees can make: on numbers, on single categories and on counters.

use std::collections::HashMap;
use std::sync::Arc;

use super::counters::{Counter, Subject, read_counts};
use super::index;
use crate::engines::trees::combinations::{Combination, Input, KeysBySum};
use crate::engines::trees::readers::flatbuffer::Table;
use crate::engines::trees::readers::{entry, too_short};
use crate::engines::trees::{Builder, Node, Test};
use crate::error::require;
use crate::{Error, Result};

// The numbers of the fields, in the table of the trees and in that of each kind of feature.
const CATEGORICAL: usize = 4;
const NUMERIC: usize = 5;
const ONE_HOT: usize = 6;
const COUNTERS: usize = 7;

const CATEGORICAL_POSITION: usize = 1;

const NUMERIC_POSITION: usize = 2;
const NUMERIC_BORDERS: usize = 3;
const NAN_TREATMENT: usize = 5;
const NAN_IS_GREATER: [u8; 1] = [2];

const ONE_HOT_FEATURE: usize = 0;
const ONE_HOT_HASHES: usize = 1;

/// A hash `h` takes in a number `n` by becoming `FACTOR * (h + FACTOR * n)`.
const FACTOR: u64 = 0x4906_BA49_4954_CB65;

/// A column of X that the model was fitted on.
pub struct Column {
    pub index: usize,
    /// For a categorical column: the text of each category. X holds positions in this list.
    pub categories: Vec<Vec<u8>>,
}

#[derive(Clone, Copy)]
enum Question {
    AboveBorder { column: usize, border: f32, missing_left: bool },
    AboveKey { column: usize, key: i32 },
}

impl Question {
    fn node(self, children: [usize; 2]) -> Node {
        let (column, test, missing_left) = match self {
            Self::AboveBorder { column, border, missing_left } => {
                (column, Test::AtMost(border.into()), missing_left)
            }
            Self::AboveKey { column, key } => (column, Test::KeyAtMost(key), false),
        };
        Node { column, test, missing_left, children }
    }
}

pub(super) struct Features {
    /// The column of each numeric feature, and whether its missing values go left.
    numeric: Vec<(usize, bool)>,
    /// The column of each categorical feature, and the hashes of its categories.
    categorical: Vec<(usize, Arc<[u64]>)>,
    /// A split of a tree is a position in this list.
    questions: Vec<Question>,
}

impl Features {
    /// `counts` is the part of the file that follows the trees.
    pub(super) fn read(
        trees: Table,
        counts: &[u8],
        columns: &[Column],
        builder: &mut Builder,
    ) -> Result<Self> {
        let mut this = Self { numeric: Vec::new(), categorical: Vec::new(), questions: Vec::new() };
        let column_of = |feature: Table, field| {
            columns.get(feature.scalar(field)?.map_or(usize::MAX, index)).ok_or_else(too_short)
        };
        for feature in trees.tables(CATEGORICAL)? {
            let Column { index, categories } = column_of(feature?, CATEGORICAL_POSITION)?;
            require!(!categories.is_empty(), "column {index} has no categories");
            // The library widens a hash as a signed number.
            let hash = |text: &Vec<u8>| i64::from(naive_cityhash::cityhash64(text) as i32) as u64;
            this.categorical.push((*index, categories.iter().map(hash).collect()));
        }
        for feature in trees.tables(NUMERIC)? {
            let feature = feature?;
            let column = column_of(feature, NUMERIC_POSITION)?.index;
            let missing_left = feature.scalar(NAN_TREATMENT)? != Some(NAN_IS_GREATER);
            this.numeric.push((column, missing_left));
            for border in feature.list(NUMERIC_BORDERS)?.iter().copied().map(f32::from_le_bytes) {
                this.ask(trees, Question::AboveBorder { column, border, missing_left })?;
            }
        }
        for feature in trees.tables(ONE_HOT)? {
            let feature = feature?;
            let position = feature.scalar(ONE_HOT_FEATURE)?.map_or(usize::MAX, index);
            for &hash in feature.list(ONE_HOT_HASHES)? {
                let input = this.category(builder, position, Some(i32::from_le_bytes(hash)))?;
                let keys = KeysBySum::new(vec![(1, 1)], 0);
                let column = builder.add_combination(Combination::new(vec![input], keys));
                this.ask(trees, Question::AboveKey { column, key: 0 })?;
            }
        }
        let counts = if counts.is_empty() { HashMap::new() } else { read_counts(counts)? };
        for counter in trees.tables(COUNTERS)? {
            let counter = Counter::read(counter?)?;
            let counts = counts.get(&counter.subject);
            let counts = counts.ok_or_else(|| Error::Invalid("it lacks its counts".into()))?;
            let inputs = this.inputs(builder, &counter.subject)?;
            let column = builder.add_combination(Combination::new(inputs, counter.keys(*counts)?));
            for key in 0..counter.borders.len() as i32 {
                this.ask(trees, Question::AboveKey { column, key })?;
            }
        }
        Ok(this)
    }

    pub(super) fn node(&self, split: usize, children: [usize; 2]) -> Result<Node> {
        Ok(entry(&self.questions, split)?.node(children))
    }

    fn ask(&mut self, trees: Table, question: Question) -> Result<()> {
        // Features could all point to one long list.
        require!(self.questions.len() < trees.n_bytes() / 4, "the model repeats its borders");
        self.questions.push(question);
        Ok(())
    }

    /// The hash of a feature's category or, given `wanted`, whether that is its hash.
    fn category(&self, builder: &mut Builder, at: usize, wanted: Option<i32>) -> Result<Input> {
        let (column, hashes) = self.categorical.get(at).ok_or_else(too_short)?;
        let split =
            builder.add_split(Question::AboveKey { column: *column, key: 0 }.node([0; 2]))?;
        let numbers = match wanted {
            Some(wanted) => hashes.iter().map(|&hash| u64::from(hash as i32 == wanted)).collect(),
            None => hashes.clone(),
        };
        Ok(Input { split, is_side: false, numbers, weight: 1 })
    }

    /// Inputs whose weighted sum is the hash under which a row was counted.
    fn inputs(&self, builder: &mut Builder, subject: &Subject) -> Result<Vec<Input>> {
        let mut inputs = Vec::new();
        for &feature in subject.categories {
            inputs.push(self.category(builder, index(feature), None)?);
        }
        for &[feature, border] in subject.borders {
            let (column, missing_left) = entry(&self.numeric, index(feature))?;
            let border = f32::from_le_bytes(border);
            let question = Question::AboveBorder { column, border, missing_left };
            let split = builder.add_split(question.node([0; 2]))?;
            inputs.push(Input { split, is_side: true, numbers: [0, 1].into(), weight: 1 });
        }
        for &[feature, hash] in subject.one_hot {
            inputs.push(self.category(builder, index(feature), Some(i32::from_le_bytes(hash)))?);
        }
        let mut weight = FACTOR;
        for input in inputs.iter_mut().rev() {
            weight = weight.wrapping_mul(FACTOR);
            input.weight = weight;
        }
        Ok(inputs)
    }
}
