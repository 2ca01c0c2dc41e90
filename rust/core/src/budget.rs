//! The one memory budget. A run adds at most one copy of X and [`TOTAL`] bytes.
//!
//! Every buffer that grows with the data takes its size from here, in Python too. Sizes that only
//! suit a processor's caches are no part of it, and stand beside their loops.

const MB: usize = 1 << 20;

pub const TOTAL: usize = 256 * MB;

/// Scratch space over all threads.
pub(crate) const SCRATCH: usize = 96 * MB;
/// A linear worker's sums of groups of columns. It is a part of [`SCRATCH`].
pub(crate) const SUMMED_COLUMNS: usize = 16 * MB;
/// The copy of a model's support vectors or training rows, whose workers leave this much of
/// [`SCRATCH`] unused.
pub const MODEL_VECTORS: usize = 64 * MB;
/// The raw scores of the untouched rows.
pub(crate) const RAW_SCORES: usize = 16 * MB;
/// The sums of the features under way, where no pass is held.
pub(crate) const TALLIES: usize = 64 * MB;
/// Whole passes that wait to be scored.
pub(crate) const HELD_PASSES: usize = 24 * MB;
/// The same where trees share work among features: for moved rows, which seldom fill it, and for a
/// few features of tall data.
pub(crate) const MOST_HELD_PASSES: usize = 128 * MB;
/// Prepared columns that fits to partners share. No model runs meanwhile.
pub(crate) const PARTNER_COLUMNS: usize = 64 * MB;

/// The columns that the members of one model keep, beyond a copy of X. Their workers seldom need
/// much of [`SCRATCH`], and more members than fit are left to the callback.
pub const MEMBER_COLUMNS: usize = 128 * MB;
/// The drop-in's permutations.
pub const PERMUTATIONS: usize = 16 * MB;
/// Columns on their way into a native engine, before any pass runs.
pub const COLUMN_CHUNK: usize = 16 * MB;
/// The same for rows that were drawn from a large array.
pub const DRAWN_CHUNK: usize = 64 * MB;
/// What one call to the model may take beyond a copy of X.
pub const BATCH: usize = 96 * MB;
/// Passes that the callback engine keeps for the next round of a race.
pub const REMEMBERED_PASSES: usize = 64 * MB;
/// One effect of all of the screening test's anchors, of which it holds up to five arrays.
pub const ANCHOR_EFFECTS: usize = 12 * MB;
/// The parts of y that a jackknife in Python keeps.
pub const JACKKNIFE_PARTS: usize = 32 * MB;
/// One chunk of a lazy frame, and likewise the sample that lends to all chunks. Each stands for X.
pub const STREAMED_CHUNK: usize = 64 * MB;
/// A chunk of probabilities while shifted odds are fitted, of which three are held. No model runs.
pub const ODDS_CHUNK: usize = 32 * MB;

// What can be in use at one time, on a native engine and on the callback engine.
const _: () = assert!(PERMUTATIONS + RAW_SCORES + SCRATCH + MOST_HELD_PASSES <= TOTAL);
const _: () = assert!(PERMUTATIONS + RAW_SCORES + SCRATCH + TALLIES <= TOTAL);
const _: () =
    assert!(PERMUTATIONS + HELD_PASSES + BATCH + REMEMBERED_PASSES + JACKKNIFE_PARTS <= TOTAL);
const _: () = assert!(HELD_PASSES + BATCH + REMEMBERED_PASSES + 5 * ANCHOR_EFFECTS <= TOTAL);
