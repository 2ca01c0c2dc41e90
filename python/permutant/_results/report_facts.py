"""The parts of a report's page that describe: the model, the rows, the method and its words."""

from typing import Any

import numpy as np

from .._display.numbers import Scale, counted, format_share
from .._display.page import Section
from .._display.sheets import Sheet, capitalized
from .._metrics.wording import Wording
from .._procedures.overview import FamiliarScore, Target
from .base import Result
from .importance import answer_of
from .notes import metric_note
from .report_parts import ReportParts


def subtitle_of(report: ReportParts, created: str | None) -> str:
    facts = [
        counted(report.clusters.n_rows, "row"),
        counted(len(report.columns.feature_names), "column"),
    ]
    if overview := report.overview:
        predicts = f", predicting {overview.target.name}" if overview.target.name else ""
        facts.insert(0, overview.model + predicts)
    # The time is in ISO 8601, so it starts with the date.
    return " · ".join([*facts, created[:10]] if created else facts)


def model_section(report: ReportParts) -> Section:
    clusters, overview = answer_of(report.clusters), report.overview
    terms = {}
    if overview:
        terms = {"Model": overview.model, **_target_terms(overview.target)}
    weighted = ", with weights" if overview and overview.is_weighted else ""
    terms["Rows scored"] = f"{clusters.scope.n_rows:,}{weighted}"
    in_clusters = f", in {counted(len(clusters.names), 'cluster')}" if report.has_clusters else ""
    terms["Columns"] = f"{len(report.columns.feature_names):,}{in_clusters}"
    metric = clusters.provenance.metric
    scores = [report.main_score, *(overview.scores if overview else ())]
    sheet = Sheet(
        "How good is the model on these rows? Each score stands beside that of the best constant: "
        "one answer that is given for every row.",
        ["score", "model", "best constant"],
        [_score_row(each) for each in scores],
        [f"This report measures importance by {metric.wording.name}.", metric_note(metric)],
    )
    wordings = [Wording.of(each.scoring) for each in scores]
    meanings = [f"{each.meaning} {capitalized(each.direction)}.".strip() for each in wordings]
    return Section("model", "The model and its data", sheet, terms=terms, meanings=meanings)


def written_scores(score: FamiliarScore) -> tuple[str, str]:
    """Return the model's score and the best constant's, on one scale."""
    values = [*map(Wording.of(score.scoring).value, (score.score, score.constant))]
    own, constant = map(Scale.of_scores(values, score.error).number, values)
    return own, constant


def _score_row(score: FamiliarScore) -> list[str]:
    wording = Wording.of(score.scoring)
    name = capitalized(wording.name) if wording.is_known else wording.name
    return [name, *written_scores(score)]


def _target_terms(target: Target) -> dict[str, str]:
    terms = {"Target": target.name} if target.name else {}
    shares = [format_share(each, 1 if each >= 0.001 else 3) for each in target.class_shares]
    if target.class_names:
        pairs = zip(target.class_names, shares, strict=True)
        terms["Class balance"] = ", ".join(f"{name} ({share})" for name, share in pairs)
    elif shares:
        terms["Class balance"] = (
            f"{len(shares):,} classes, from {shares[-1]} to {shares[0]} of the rows"
        )
    elif not np.isnan(target.mean):
        number = Scale.of_scores([target.mean, target.deviation], target.deviation / 10).number
        terms["Target's values"] = (
            f"mean {number(target.mean)}, standard deviation {number(target.deviation)}"
        )
    return terms


def glossary_of(report: ReportParts) -> dict[str, str]:
    """Explain the words that this report uses."""
    wording = answer_of(report.clusters).provenance.metric.wording
    glossary = {
        "Shuffling": "Each row gets another row's value of a column. The column then tells nothing "
        "about the row, while all else stays as it was.",
        "Importance": f"How much worse the model's score gets when a column is shuffled: here, the "
        f"{wording.worsening}. Zero means that the model does as well without the real values. "
        "Importances do not add up to a total.",
        "95% interval": "The range that allows for having scored these rows and not others. In "
        "charts it is the line, and the estimate is the dot. If it includes zero, these rows do "
        "not show that the column matters, nor that it does not.",
        "Possible rank": "The best and the worst place that a column could have, given those "
        "intervals. The most important has rank 1.",
        "Best constant": "The best that can be done without any column, by giving every row the "
        "same answer, such as the average.",
        "Held-out rows": "Rows that were kept out of the model's training. Only such rows show "
        "how it does on new data.",
    }
    if report.has_clusters:
        glossary["Cluster"] = (
            "Related columns that are shuffled together, as one of them could otherwise stand in "
            "for another and hide its importance. A column without relatives is its own cluster."
        )
    if written_scores(report.main_score)[0].endswith(("M", "B")):
        glossary["M and B"] = "Millions and billions."
    return glossary


def method_of(report: ReportParts, result: Result) -> dict[str, str]:
    clusters = report.clusters
    facts: dict[str, Any] = {
        "Method": f"Permutation importance, from {counted(clusters.n_repeats, 'shuffle')} a column",
        "Engine": f"{clusters.engine}: {clusters.engine_reason}",
        "Model hash": clusters.model_hash,
        "Random seed": clusters.random_state,
        "Computed": result.created,
        "Versions": ", ".join(f"{name} {version}" for name, version in result.versions.items()),
    }
    return {key: str(value) for key, value in facts.items() if value not in (None, "")}
