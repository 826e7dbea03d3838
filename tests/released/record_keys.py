"""Keeps what release 537131c hashed for each mutation, given the fewest input fields and the most.

With that release installed: `python tests/released/record_keys.py > tests/released/537131c/keys.json`.
"""

import hashlib
import json

import graphql
import orjson
from claimboard.domain.refusals import InvalidInput
from claimboard.schema.root import binding, graphql_schema

_BY_NAME = {"url": "https://example.com/", "waitSeconds": 1, "customFields": {}, "labels": ["b", "a", "b"]}
_SCALARS = {"ID": "0190A5B2-7C3D-7E4F-8A9B-0C1D2E3F4A5B", "String": "Café", "Int": 60, "Boolean": True, "BigInt": "7"}
_SCALARS |= {
    "Decimal": "1.50",
    "Date": "2030-01-31",
    "DateTime": "2030-01-31T09:00:00+01:00",
    "JSON": {"b": 1, "a": 0.5},
}


def sample(type_, whole):
    type_ = graphql.get_nullable_type(type_)
    if graphql.is_list_type(type_):
        return [sample(type_.of_type, whole)]
    if graphql.is_input_object_type(type_):
        wanted = {name: f for name, f in type_.fields.items() if whole or graphql.is_required_input_field(f)}
        return {name: _BY_NAME[name] if name in _BY_NAME else sample(f.type, whole) for name, f in wanted.items()}
    return next(iter(type_.values)) if graphql.is_enum_type(type_) else _SCALARS[type_.name]


def record(field, sent):
    """Leaves out fields that cannot go together, until the release accepts the input."""
    type_, mutation = field.args["input"].type, binding(field).mutation
    while (given := graphql.coerce_input_value(sent, type_)) is not graphql.Undefined:
        try:
            text = orjson.dumps([mutation.name, mutation.form(given)], option=orjson.OPT_SORT_KEYS)
            return {"input": sent, "fingerprint": hashlib.sha256(text).hexdigest()}
        except InvalidInput as refusal:
            *parents, last = refusal.problems[0][0].split(".")
            holder = sent
            for part in parents:
                holder = holder[int(part) if part.isdigit() else part]
            if isinstance(holder, list):
                holder.clear()
            elif holder.pop(last, None) is None:
                break
    return None


recorded = {}
for name, field in graphql_schema.mutation_type.fields.items():
    recorded[name] = list(
        filter(None, (record(field, sample(field.args["input"].type, whole)) for whole in (False, True)))
    )
print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(each)}" for name, each in recorded.items()) + "\n}")
