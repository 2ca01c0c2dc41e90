//! Scores that follow from three weights of each class: its true rows, its hits and its misses.

/// A class's score: its hits over a blend of its true count, its predicted count and its hits.
#[derive(Clone, Copy, Debug)]
pub struct Counted {
    /// The factor of the true count: zero for precision, one for recall and Jaccard, a half for F1.
    pub of_truth: f64,
    pub of_predicted: f64,
    /// The score where the blend is zero.
    pub undefined: f64,
}

impl Counted {
    /// The three factors add up to one, so that a perfect class scores one.
    fn of_hits(self) -> f64 {
        1.0 - self.of_truth - self.of_predicted
    }

    #[inline(always)]
    fn divisor(self, counts: Counts) -> f64 {
        let Counts { truth, hits, misses, .. } = counts;
        self.of_truth * truth + self.of_predicted * (hits + misses) + self.of_hits() * hits
    }

    #[inline(always)]
    pub(super) fn score(self, counts: Counts) -> f64 {
        let divisor = self.divisor(counts);
        if divisor > 0.0 { counts.hits / divisor } else { self.undefined }
    }

    fn slopes(self, counts: Counts, share: f64) -> Slopes {
        let (score, divisor) = (self.score(counts), self.divisor(counts));
        let scale = if divisor > 0.0 { share / divisor } else { 0.0 };
        Slopes {
            truth: -scale * score * self.of_truth,
            hits: scale * (1.0 - score * (1.0 - self.of_truth)),
            misses: -scale * score * self.of_predicted,
        }
    }
}

/// How the scores of the classes are joined.
#[derive(Clone, Copy, Debug)]
pub enum Average {
    /// The score of this class alone.
    Only(u32),
    /// The mean over the classes that are true or predicted for some row.
    Macro,
    /// The score of the counts of all classes together.
    Micro,
    /// The mean over the classes that are true for some weight.
    Balanced,
    /// The mean weighted by the true counts.
    Weighted,
}

#[derive(Clone, Copy, Debug)]
pub enum Formula {
    /// Precision, recall, F-scores, the Jaccard index and balanced accuracy.
    ByClass(Counted, Average),
    Matthews,
    /// How much more often this one of two classes is predicted where it is true than elsewhere.
    PositiveRatio(u32),
    /// The reciprocal of that, negated as it is a loss.
    NegativeRatio(u32),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub(super) truth: f64,
    /// The weight that is rightly predicted to be of this class.
    pub(super) hits: f64,
    /// The weight that is wrongly predicted to be of it.
    pub(super) misses: f64,
    /// Whether any row, even without weight, has the class or is predicted to have it.
    pub(super) occurs: bool,
}

/// The slopes of a score in one class's [`Counts`].
#[derive(Clone, Copy, Default)]
pub(super) struct Slopes {
    pub(super) truth: f64,
    pub(super) hits: f64,
    pub(super) misses: f64,
}

/// A score, with its slopes for each class.
type Sloped = (f64, Vec<Slopes>);

impl Formula {
    pub(super) fn apply(self, classes: &[Counts]) -> Sloped {
        match self {
            Self::ByClass(counted, average) => averaged(counted, average, classes),
            Self::Matthews => matthews(classes),
            Self::PositiveRatio(class) => likelihood_ratio(classes, class as usize, 1.0),
            Self::NegativeRatio(class) => likelihood_ratio(classes, class as usize, -1.0),
        }
    }
}

fn constant(score: f64, classes: &[Counts]) -> Sloped {
    (score, vec![Slopes::default(); classes.len()])
}

fn pooled(classes: &[Counts]) -> Counts {
    let total = |count: fn(&Counts) -> f64| classes.iter().map(count).sum();
    let (truth, hits, misses) = (total(|it| it.truth), total(|it| it.hits), total(|it| it.misses));
    Counts { truth, hits, misses, occurs: true }
}

fn averaged(counted: Counted, average: Average, classes: &[Counts]) -> Sloped {
    if matches!(average, Average::Micro) {
        let all = pooled(classes);
        return (counted.score(all), vec![counted.slopes(all, 1.0); classes.len()]);
    }
    let share = |(class, own): (usize, &Counts)| match average {
        Average::Only(only) => f64::from(class == only as usize),
        Average::Macro => f64::from(own.occurs),
        Average::Balanced => f64::from(own.truth > 0.0),
        Average::Weighted | Average::Micro => own.truth,
    };
    let shares: Vec<f64> = classes.iter().enumerate().map(share).collect();
    let (total, pairs) = (shares.iter().sum::<f64>(), || classes.iter().zip(&shares));
    if total == 0.0 {
        return constant(counted.undefined, classes);
    }
    let score = pairs().map(|(&own, share)| share * counted.score(own)).sum::<f64>() / total;
    let slopes = pairs().map(|(&own, share)| {
        let mut slopes = counted.slopes(own, share / total);
        if matches!(average, Average::Weighted) {
            slopes.truth += (counted.score(own) - score) / total;
        }
        slopes
    });
    (score, slopes.collect())
}

/// The correlation of the true and the predicted classes, each written as marks of zero and one.
fn matthews(classes: &[Counts]) -> Sloped {
    let predicted = |own: &Counts| own.hits + own.misses;
    let variance = |count: &dyn Fn(&Counts) -> f64| {
        let total: f64 = classes.iter().map(count).sum();
        total * total - classes.iter().map(|own| count(own).powi(2)).sum::<f64>()
    };
    let (of_truth, of_predicted) = (variance(&|own| own.truth), variance(&predicted));
    if of_truth * of_predicted == 0.0 {
        return constant(0.0, classes);
    }
    let (all, scale) = (pooled(classes), (of_truth * of_predicted).sqrt().recip());
    let by_chance: f64 = classes.iter().map(|own| own.truth * predicted(own)).sum();
    let score = scale * (all.hits * all.truth - by_chance);
    let slopes = classes.iter().map(|own| {
        let misses = -scale * own.truth - score * (all.truth - predicted(own)) / of_predicted;
        let truth =
            scale * (all.hits - predicted(own)) - score * (all.truth - own.truth) / of_truth;
        Slopes { truth, hits: misses + scale * all.truth, misses }
    });
    (score, slopes.collect())
}

/// The rate of a class's hits over that of its misses, to the power `sign` and times `sign`.
/// Where it would divide by zero it is one, which says that the prediction tells nothing.
fn likelihood_ratio(classes: &[Counts], class: usize, sign: f64) -> Sloped {
    let own = classes.get(class).copied().unwrap_or_default();
    let others = pooled(classes).truth - own.truth;
    let (right, wrong) = (own.hits / own.truth, own.misses / others);
    let (above, below) = if sign > 0.0 { (right, wrong) } else { (wrong, right) };
    if below == 0.0 || class >= classes.len() {
        return constant(sign, classes);
    }
    let ratio = above / below;
    // The slopes in the two rates.
    let (of_above, of_below) = (sign / below, -sign * ratio / below);
    let (of_right, of_wrong) = if sign > 0.0 { (of_above, of_below) } else { (of_below, of_above) };
    let mut slopes =
        vec![Slopes { truth: -of_wrong * wrong / others, ..Slopes::default() }; classes.len()];
    slopes[class] = Slopes {
        truth: -of_right * right / own.truth,
        hits: of_right / own.truth,
        misses: of_wrong / others,
    };
    (sign * ratio, slopes)
}
