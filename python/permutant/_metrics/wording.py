"""How a metric is named for a reader: "increase in log loss", and not "neg_log_loss"."""

from dataclasses import dataclass

_AVERAGES = {
    "_ovo_weighted": "weighted one-vs-one",
    "_ovr_weighted": "weighted one-vs-rest",
    "_ovo": "one-vs-one",
    "_ovr": "one-vs-rest",
    "_macro": "macro-averaged",
    "_micro": "micro-averaged",
    "_samples": "row-averaged",
    "_weighted": "class-weighted",
}

# The keys are the names of scikit-learn's scorers and functions, without "neg_" and "_score".
_NAMES = {
    "accuracy": "accuracy",
    "adjusted_mutual_info": "adjusted mutual information",
    "adjusted_rand": "adjusted Rand index",
    "average_precision": "average precision",
    "balanced_accuracy": "balanced accuracy",
    "brier": "Brier score",
    "brier_score_loss": "Brier score",
    "cohen_kappa": "Cohen's kappa",
    "completeness": "completeness",
    "concordance_index": "concordance index",
    "d2_absolute_error": "D² of absolute error",
    "d2_brier": "D² of Brier score",
    "d2_log_loss": "D² of log loss",
    "d2_pinball": "D² of pinball loss",
    "d2_tweedie": "D² of Tweedie deviance",
    "explained_variance": "explained variance",
    "f1": "F1 score",
    "fbeta": "F-beta score",
    "fowlkes_mallows": "Fowlkes-Mallows index",
    "hamming_loss": "Hamming loss",
    "hinge_loss": "hinge loss",
    "homogeneity": "homogeneity",
    "jaccard": "Jaccard index",
    "log_loss": "log loss",
    "matthews_corrcoef": "Matthews correlation",
    "max_error": "largest error",
    "mean_absolute_error": "mean absolute error",
    "mean_absolute_percentage_error": "mean absolute relative error",
    "mean_gamma_deviance": "mean gamma deviance",
    "mean_pinball_loss": "pinball loss",
    "mean_poisson_deviance": "mean Poisson deviance",
    "mean_squared_change": "mean squared change of the prediction",
    "mean_squared_error": "mean squared error",
    "mean_squared_log_error": "mean squared log error",
    "mean_tweedie_deviance": "mean Tweedie deviance",
    "median_absolute_error": "median absolute error",
    "mutual_info": "mutual information",
    "ndcg": "NDCG",
    "negative_likelihood_ratio": "negative likelihood ratio",
    "normalized_mutual_info": "normalized mutual information",
    "positive_likelihood_ratio": "positive likelihood ratio",
    "precision": "precision",
    "r2": "R²",
    "rand": "Rand index",
    "recall": "recall",
    "roc_auc": "ROC AUC",
    "root_mean_squared_error": "root mean squared error",
    "root_mean_squared_log_error": "root mean squared log error",
    "score": "model score",
    "share_of_changed_labels": "share of changed labels",
    "top_k_accuracy": "top-k accuracy",
    "v_measure": "V-measure",
    "zero_one_loss": "error rate",
}

_MEANINGS = {
    "accuracy": "The share of rows whose class is predicted correctly.",
    "average precision": "How pure the top of the ranking is, averaged over all cut-offs.",
    "balanced accuracy": "Accuracy when every class counts equally, however rare.",
    "Brier score": "The mean squared error of the predicted probabilities.",
    "concordance index": "How often the earlier of two events was given the higher risk.",
    "F1 score": "A blend of how many cases are found and how many alarms are right.",
    "log loss": "How unlikely the predicted probabilities make what really happened.",
    "mean absolute error": "The average size of an error, in the target's units.",
    "mean absolute relative error": "The average error as a share of the true value: 0.1 is 10%.",
    "mean squared error": "The average squared error, in the target's units squared.",
    "NDCG": "How near the ranking within each query is to the ideal one.",
    "pinball loss": "The error of a predicted quantile, in the target's units.",
    "precision": "The share of the predicted cases that are real.",
    "recall": "The share of the real cases that are found.",
    "R²": "The share of the target's variation that the model explains.",
    "ROC AUC": "How often a positive row is ranked above a negative one.",
    "root mean squared error": "An average error in the target's units that stresses large ones.",
}
_UNBOUNDED = ("model score", "mutual information", "positive likelihood ratio")


@dataclass(frozen=True)
class Wording:
    name: str
    """Such as "mean squared error". A user's own metric keeps the name of its function."""
    is_loss: bool
    """Whether scores hold it negated, so that a fall of the score is a rise of the metric."""
    is_known: bool
    """Whether it is not a user's own metric."""

    @classmethod
    def of(cls, scoring: str) -> "Wording":
        """Take a result's `scoring`, which is all that some saved results tell of their metric."""
        bare = scoring.removeprefix("neg_")
        ending = next((each for each in _AVERAGES if bare.endswith(each)), "")
        name = _NAMES.get(bare.removesuffix(ending).removesuffix("_score"))
        if name and ending:
            name = f"{_AVERAGES[ending]} {name}"
        # Before scikit-learn 1.6, this one loss is negated under its own name.
        is_loss = bare != scoring or bare == "max_error"
        return cls(name or bare.replace("<lambda>", "score"), is_loss, name is not None)

    @property
    def has_baseline(self) -> bool:
        """False for a change of the predictions, which is zero on the rows as they are."""
        return self.name not in (_NAMES["mean_squared_change"], _NAMES["share_of_changed_labels"])

    @property
    def worsening(self) -> str:
        """What an importance measures, such as "increase in mean squared error"."""
        if not self.has_baseline:
            return self.name
        return f"{'increase' if self.is_loss else 'decrease'} in {self.name}"

    @property
    def worsening_factor(self) -> str:
        """What a ratio measures."""
        return f"factor by which {self.name} {'grows' if self.is_loss else 'shrinks'}"

    @property
    def direction(self) -> str:
        return f"{'lower' if self.is_loss else 'higher'} is better"

    @property
    def meaning(self) -> str:
        """A sentence for a reader who has not met the metric, if it is a common one."""
        return _MEANINGS.get(self.name, "")

    @property
    def perfect_score(self) -> float | None:
        if self.is_loss:
            return 0.0
        return 1.0 if self.is_known and self.name not in _UNBOUNDED else None

    def value(self, score: float) -> float:
        """Return a score as readers know it, with a loss above zero."""
        return -score if self.is_loss else score
