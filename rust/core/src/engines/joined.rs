//! Several models as one engine. Its raw scores are their predictions, side by side.

use std::collections::HashSet;

use xxhash_rust::xxh3::Xxh3;

use super::{Engine, Native, Predictor, Sets, SquareWorker, TILE_PASSES, Worker};
use crate::Result;
use crate::donors::{Donors, Square};
use crate::error::require;
use crate::lanes::{Lanes, Rows};

/// One model of a [`Joined`] engine. It may be joined from others in turn.
pub struct Member {
    pub native: Box<dyn AsRef<Native> + Send + Sync>,
    /// Its own columns behind each column of the whole, unless they are the same.
    pub columns: Option<Vec<Vec<u32>>>,
}

impl Member {
    fn native(&self) -> &Native {
        (*self.native).as_ref()
    }

    fn engine(&self) -> &dyn Engine {
        self.native().engine()
    }

    fn n_channels(&self) -> usize {
        self.native().baseline().n_channels()
    }

    /// The columns that it reads behind these columns of the whole, ascending.
    fn own_columns(&self, columns: &[u32]) -> Vec<u32> {
        let mut own = match &self.columns {
            None => columns.to_vec(),
            Some(behind) => columns.iter().flat_map(|&at| &behind[at as usize]).copied().collect(),
        };
        own.retain(|&column| self.engine().reads(column as usize));
        own.sort_unstable();
        own
    }

    fn reads_sparse_input(&self) -> bool {
        let engine = self.engine();
        let first = (0..engine.n_columns()).find(|&column| engine.reads(column));
        first.is_none_or(|column| engine.stored_rows(&[column as u32]).is_some())
    }

    /// Each channel's predictions for the rows as they are.
    fn baseline<'a>(&'a self, rows: &'a Rows) -> impl Iterator<Item = Lanes> + 'a {
        let baseline = self.native().baseline();
        baseline.values.chunks(baseline.n_rows).map(|channel| Lanes::gather(channel, rows))
    }
}

pub struct Joined {
    members: Vec<Member>,
    n_columns: usize,
    /// Whether every member knows which rows of its columns are stored.
    is_sparse: bool,
}

impl Joined {
    pub fn new(members: Vec<Member>, n_columns: usize) -> Result<Self> {
        require!(!members.is_empty(), "there are no members to join");
        for member in &members {
            let (n_rows, n_own) = (member.engine().n_rows(), member.engine().n_columns());
            require!(n_rows == members[0].engine().n_rows(), "the members differ in their rows");
            let fits = member.columns.as_ref().map_or(n_own == n_columns, |behind| {
                let mut seen = HashSet::new();
                behind.len() == n_columns
                    && behind.iter().flatten().all(|&at| (at as usize) < n_own && seen.insert(at))
            });
            require!(fits, "a member's columns do not fit X");
        }
        let is_sparse = members.iter().all(Member::reads_sparse_input);
        Ok(Self { members, n_columns, is_sparse })
    }

    fn worker_with<'a>(
        &'a self,
        layer: &[&[u32]],
        predictor: impl Fn(&'a Native, &[&[u32]]) -> Predictor<'a>,
    ) -> Box<dyn Worker + 'a> {
        let of_member = |member: &'a Member| {
            let own: Vec<_> = layer.iter().map(|columns| member.own_columns(columns)).collect();
            let own: Vec<&[u32]> = own.iter().map(Vec::as_slice).collect();
            own.iter().any(|columns| !columns.is_empty()).then(|| predictor(member.native(), &own))
        };
        Box::new(JoinedWorker {
            members: &self.members,
            predictors: self.members.iter().map(of_member).collect(),
            raw: vec![Vec::new(); layer.len()],
        })
    }
}

impl Engine for Joined {
    fn n_rows(&self) -> usize {
        self.members[0].engine().n_rows()
    }

    fn n_columns(&self) -> usize {
        self.n_columns
    }

    fn n_outputs(&self) -> usize {
        self.members.iter().map(Member::n_channels).sum()
    }

    fn reads(&self, column: usize) -> bool {
        self.members.iter().any(|member| !member.own_columns(&[column as u32]).is_empty())
    }

    fn layer_size(&self, bytes: usize) -> usize {
        let share = bytes / self.members.len();
        let wanted = self.members.iter().map(|member| member.engine().layer_size(share)).max();
        wanted.unwrap_or(1).min(self.largest_layer(bytes))
    }

    fn largest_layer(&self, bytes: usize) -> usize {
        let held = bytes / (self.n_outputs() * TILE_PASSES * size_of::<Lanes>());
        let share = bytes / self.members.len();
        let allowed = self.members.iter().map(|member| member.engine().largest_layer(share));
        allowed.fold(held.max(1), usize::min)
    }

    fn worker_bytes(&self) -> usize {
        self.members.iter().map(|member| member.engine().worker_bytes()).sum()
    }

    fn stored_rows(&self, columns: &[u32]) -> Option<Vec<u32>> {
        if !self.is_sparse {
            return None;
        }
        let stored = |member: &Member| member.engine().stored_rows(&member.own_columns(columns));
        Some(self.members.iter().map(stored).collect::<Option<Vec<_>>>()?.concat())
    }

    fn unusual_rows(&self, most: usize) -> Vec<u32> {
        // Members that read the same columns name the same rows, so there are seldom many more.
        let of_member = |member: &Member| member.engine().unusual_rows(most).into_iter().zip(0..);
        let mut ranked: Vec<(u32, usize)> = self.members.iter().flat_map(of_member).collect();
        ranked.sort_by_key(|&(_, rank)| rank);
        let mut seen = HashSet::new();
        ranked.into_iter().map(|(row, _)| row).filter(|&row| seen.insert(row)).collect()
    }

    fn fingerprint(&self) -> u64 {
        let mut hash = Xxh3::new();
        for member in &self.members {
            hash.update(&member.engine().fingerprint().to_le_bytes());
        }
        hash.digest()
    }

    fn take_failure(&self) -> Result<()> {
        self.members.iter().try_for_each(|member| member.engine().take_failure())
    }

    fn worker<'a>(&'a self, layer: &[&[u32]]) -> Box<dyn Worker + 'a> {
        self.worker_with(layer, Native::predictor)
    }

    fn worker_for_few_rows<'a>(&'a self, layer: &[&[u32]]) -> Box<dyn Worker + 'a> {
        self.worker_with(layer, Native::predictor_for_few_rows)
    }

    fn square_worker<'a>(&'a self, sets: Sets) -> Option<Box<dyn SquareWorker + 'a>> {
        let of_member = |member: &'a Member| {
            let own: Vec<_> = sets.features().iter().map(|each| member.own_columns(each)).collect();
            Some((member.native(), member.engine().square_worker(sets.of(&own))?))
        };
        let members = self.members.iter().map(of_member).collect::<Option<_>>()?;
        Some(Box::new(JoinedSquares { members, n_sets: sets.count(), own: Vec::new() }))
    }
}

struct JoinedSquares<'a> {
    members: Vec<(&'a Native, Box<dyn SquareWorker + 'a>)>,
    n_sets: usize,
    /// The raw scores of one member.
    own: Vec<Lanes>,
}

impl SquareWorker for JoinedSquares<'_> {
    fn predict(&mut self, square: &Square, order: &[usize], raw: &mut Vec<Lanes>) {
        raw.clear();
        for (native, worker) in &mut self.members {
            worker.predict(square, order, &mut self.own);
            raw.extend_from_slice(native.link(&mut self.own, self.n_sets, &mut Vec::new()));
        }
    }
}

struct JoinedWorker<'a> {
    members: &'a [Member],
    /// `None` for a member that reads no feature of the layer.
    predictors: Vec<Option<Predictor<'a>>>,
    /// For each feature, what the members have predicted so far.
    raw: Vec<Vec<Lanes>>,
}

impl Worker for JoinedWorker<'_> {
    fn baseline(&mut self, rows: &Rows) -> Vec<Lanes> {
        self.members.iter().flat_map(|member| member.baseline(rows)).collect()
    }

    fn swap(&mut self, rows: &Rows, donors: &Donors, emit: &mut dyn FnMut(usize, &mut Vec<Lanes>)) {
        let Self { members, predictors, raw } = self;
        raw.iter_mut().for_each(Vec::clear);
        for (member, predictor) in members.iter().zip(predictors) {
            if let Some(predictor) = predictor {
                predictor.swap(rows, donors, |feature, new| raw[feature].extend_from_slice(new));
                continue;
            }
            for unchanged in member.baseline(rows) {
                for raw in raw.iter_mut() {
                    raw.resize(raw.len() + donors.n_passes(), unchanged);
                }
            }
        }
        for (feature, raw) in raw.iter_mut().enumerate() {
            emit(feature, raw);
        }
    }
}
