"""Brings the fields of an older format version up to the current one."""

from typing import Any

# Version 1 tells the method only through the start of its question, and a removal through its end.
_METHODS = {
    "How much does this fitted model": "importance",
    "What does": "conditional",
    "How much does an average member": "out_of_bag",
    "What is lost without": "refit",
}
_REMOVALS = {
    "trained again with it shuffled among": "condition",
    "trained again with it shuffled": "permute",
    "trained again without it": "drop",
}


def upgrade(fields: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the current fields. A damaged document passes through, for validation to name."""
    return _add_provenance(fields) if version == 1 else fields


def _add_provenance(fields: dict[str, Any], depth: int = 2) -> dict[str, Any]:
    """Infer the provenance of an importance, and of those inside a report."""
    question = fields.get("question")
    if isinstance(question, str):
        return {"provenance": _infer_provenance(question, fields.get("conditioning")), **fields}
    return {
        key: _add_provenance(value, depth - 1)
        if depth and key != "record" and isinstance(value, dict)
        else value
        for key, value in fields.items()
    }


def _infer_provenance(question: str, conditioning: Any) -> dict[str, Any]:
    method = next((name for start, name in _METHODS.items() if question.startswith(start)), None)
    if question.startswith("How much do models trained"):
        method = "cross_validation" if "how far does their held-out" in question else "learner"
    provenance = {"method": method}
    if method == "refit":
        removals = (name for words, name in _REMOVALS.items() if words in question)
        provenance["removal"] = next(removals, None)
    # Partners that were searched for always come from a fit. Named ones may, so nothing is said.
    if isinstance(conditioning, dict) and conditioning.get("is_fitted") is False:
        partners = conditioning.get("partners")
        has_partners = isinstance(partners, list | tuple) and any(partners)
        provenance["given"] = "named" if has_partners else None
    return provenance
