//! `CatBoost`'s counters: statistics of the training rows that share a row's categories.

use std::collections::HashMap;

use super::{index, next_buffer, next_count};
use crate::Result;
use crate::engines::trees::combinations::KeysBySum;
use crate::engines::trees::readers::flatbuffer::Table;
use crate::engines::trees::readers::{entry, too_short};
use crate::error::require;

// The numbers of the fields, in the tables of a feature, its formula, a subject, and the counts.
const FORMULA: usize = 0;
const BORDERS: usize = 1;

const SUBJECT: usize = 0;
const CLASS: usize = 1;
const PRIOR_PART: usize = 2;
const PRIOR_WHOLE: usize = 3;
const SHIFT: usize = 4;
const SCALE: usize = 5;

const INPUTS: usize = 0;
const KIND: usize = 1;
const TARGET_CLASSES: usize = 2;

const HASH_TABLE: usize = 1;
const COUNTS: usize = 2;
const N_ROWS: usize = 3;
const N_CLASSES: usize = 4;

// The kinds of counter. Kind zero is the share of the classes above some class.
const SHARE_OF_CLASS: u8 = 1;
const MEANS: [u8; 2] = [2, 3];
const FREQUENCIES: [u8; 2] = [4, 5];

/// What was counted. Numbers are left as their bytes.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Subject<'a> {
    /// Positions among the categorical features.
    pub(super) categories: &'a [[u8; 4]],
    /// Positions among the numeric features, each with a border.
    pub(super) borders: &'a [[[u8; 4]; 2]],
    /// Positions among the categorical features, each with the hash of one category.
    pub(super) one_hot: &'a [[[u8; 4]; 2]],
    kind: u8,
    /// Which of the model's ways to cut the target into classes.
    target_classes: Option<[u8; 4]>,
}

impl<'a> Subject<'a> {
    fn read(table: Table<'a>) -> Result<Self> {
        let inputs = table.table(INPUTS)?;
        require!(table.n_fields()? <= 3 && inputs.n_fields()? <= 3, "a counter has unknown fields");
        let pairs = |field| -> Result<_> {
            Ok(inputs.list::<8>(field)?.as_flattened().as_chunks().0.as_chunks().0)
        };
        Ok(Self {
            categories: inputs.list(0)?,
            borders: pairs(1)?,
            one_hot: pairs(2)?,
            kind: table.scalar(KIND)?.map_or(0, u8::from_le_bytes),
            target_classes: table.scalar(TARGET_CLASSES)?,
        })
    }
}

/// The table of counts for each subject.
pub(super) fn read_counts(mut file: &[u8]) -> Result<HashMap<Subject<'_>, Table<'_>>> {
    let n_tables = next_count(&mut file)?;
    let mut next = || {
        let counts = next_buffer(&mut file)?;
        Ok((Subject::read(counts.table(SUBJECT)?)?, counts))
    };
    (0..n_tables).map(|_| next()).collect()
}

/// A feature of the form `((part + prior) / (whole + prior) + shift) * scale`.
pub(super) struct Counter<'a> {
    pub(super) subject: Subject<'a>,
    pub(super) borders: Vec<f32>,
    formula: Table<'a>,
}

impl<'a> Counter<'a> {
    pub(super) fn read(feature: Table<'a>) -> Result<Self> {
        let formula = feature.table(FORMULA)?;
        let borders: Vec<_> =
            feature.list(BORDERS)?.iter().copied().map(f32::from_le_bytes).collect();
        require!(formula.n_fields()? <= SCALE + 1, "a counter has unknown fields");
        require!(borders.len() < 256 && borders.is_sorted(), "a counter has unknown borders");
        Ok(Self { subject: Subject::read(formula.table(SUBJECT)?)?, borders, formula })
    }

    /// For each hash of the inputs, how many borders lie below the counter's value.
    pub(super) fn keys(&self, table: Table) -> Result<KeysBySum> {
        let number = |field, default| -> Result<f32> {
            Ok(self.formula.scalar(field)?.map_or(default, f32::from_le_bytes))
        };
        let (prior_part, prior_whole) = (number(PRIOR_PART, 0.0)?, number(PRIOR_WHOLE, 1.0)?);
        let (shift, scale) = (number(SHIFT, 0.0)?, number(SCALE, 1.0)?);
        let key = |(part, whole): (f32, f32)| {
            let value = ((part + prior_part) / (whole + prior_whole) + shift) * scale;
            self.borders.partition_point(|&border| border < value) as u8
        };

        let kind = self.subject.kind;
        require!(kind <= FREQUENCIES[1], "it has an unknown kind of counter");
        let class = self.formula.scalar(CLASS)?.map_or(0, index);
        let n_classes = table.scalar(N_CLASSES)?.map_or(0, index);
        let n_rows = table.scalar(N_ROWS)?.map_or(0, index) as f32;
        let words = table.list::<1>(COUNTS)?.as_flattened().as_chunks::<4>().0;
        let total = |counts: &[[u8; 4]]| counts.iter().copied().map(index).sum::<usize>() as f32;
        let fraction = |at: usize| -> Result<(f32, f32)> {
            if FREQUENCIES.contains(&kind) {
                return Ok((total(&[entry(words, at)?]), n_rows));
            }
            if MEANS.contains(&kind) {
                let sum = f32::from_le_bytes(entry(words, 2 * at)?);
                return Ok((sum, total(&[entry(words, 2 * at + 1)?])));
            }
            let counts = words.get(at * n_classes..(at + 1) * n_classes).ok_or_else(too_short)?;
            let counted =
                if kind == SHARE_OF_CLASS { class..class + 1 } else { class + 1..n_classes };
            Ok((total(counts.get(counted).ok_or_else(too_short)?), total(counts)))
        };

        // An entry is a hash and a position among the counts. A free one has all bits set.
        let mut listed = Vec::new();
        for &[hash @ .., a, b, c, d] in
            table.list::<1>(HASH_TABLE)?.as_flattened().as_chunks::<12>().0
        {
            if hash != [u8::MAX; 8] {
                listed.push((u64::from_le_bytes(hash), key(fraction(index([a, b, c, d]))?)));
            }
        }
        let unseen = (0.0, if FREQUENCIES.contains(&kind) { n_rows } else { 0.0 });
        Ok(KeysBySum::new(listed, key(unseen)))
    }
}
