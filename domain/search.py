"""What titles are sorted by, and the terms under which a task is found."""

from collections.abc import Iterable
from typing import Any

# An index entry holds about 2,700 bytes, and folding can lengthen a title.
_KEY_BYTES = 2_400
_TERM_LENGTH = 200


def fold(text: str) -> str:
    """Folded here, not in SQL, so that order and search do not depend on the database's locale."""
    return text.casefold().encode()[:_KEY_BYTES].decode(errors="ignore")


def terms(labels: Iterable[str], custom_fields: dict[str, Any], payload_ref: str | None) -> list[str]:
    """Terms only narrow a search, so two values may share one."""
    found = [f"#{label}" for label in labels] + ([f"@{payload_ref}"] if payload_ref else [])
    found += [f"{key}={_plain(value)}" for key, value in custom_fields.items() if not isinstance(value, list)]
    return [term[:_TERM_LENGTH] for term in found]


def _plain(value: Any) -> Any:
    # 1 and 1.0 are the same number.
    return float(value) + 0.0 if type(value) in (int, float) else value
