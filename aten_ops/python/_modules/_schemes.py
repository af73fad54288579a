"""Which tags may follow each other, from their names in BIO, BIOES or BILOU."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

_ROLES = {"B": "B", "I": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


class _Tag(NamedTuple):
    role: str
    entity: str


_OUTSIDE = _Tag("O", "")


def _parse(label: str) -> _Tag:
    if label == "O":
        return _OUTSIDE
    prefix, _, entity = str(label).partition("-")
    if prefix not in _ROLES:
        raise ValueError(
            "CRF: expected each label to be 'O', or one of B, I, E, S, L and U with perhaps a '-' "
            f"and a type, but got {label!r}"
        )
    return _Tag(_ROLES[prefix], entity)


def allowed_by_names(
    labels: Sequence[str] | Mapping[int, str],
) -> tuple[list[list[bool]], list[bool], list[bool]]:
    """The allowed transitions, starts and ends."""
    if isinstance(labels, Mapping):
        if set(labels) != set(range(len(labels))):
            raise ValueError(f"CRF: expected labels for the tags from 0 up, but got {labels!r}")
        labels = [labels[tag] for tag in range(len(labels))]
    tags = [_parse(label) for label in labels]
    marks_ends = any(tag.role in "ES" for tag in tags)

    def allows(before: _Tag, after: _Tag) -> bool:
        is_open = before.role in "BI"
        if after.role in "IE":
            return is_open and before.entity == after.entity
        return not (is_open and marks_ends)

    return (
        [[allows(before, after) for after in tags] for before in tags],
        [allows(_OUTSIDE, tag) for tag in tags],
        [allows(tag, _OUTSIDE) for tag in tags],
    )
