"""Edits to a task's custom fields."""

from .generated.inputs import CustomFieldPatch
from .operations import JsonObject


def custom_field_patch(values: JsonObject) -> CustomFieldPatch:
    """Sets each value, and removes each key whose value is None."""
    kept = {key: value for key, value in values.items() if value is not None}
    return {"set": kept, "remove": sorted(values.keys() - kept)}
