"""Makes requests from the schema alone, out of real values and hostile ones."""

import base64
import json

from claimboard.schema.root import graphql_schema
from graphql import (
    Undefined,
    get_named_type,
    get_nullable_type,
    is_abstract_type,
    is_enum_type,
    is_input_object_type,
    is_leaf_type,
    is_list_type,
    is_non_null_type,
)
from hypothesis import strategies as st

_AWKWARD_TEXT = ["", " ", "\0", "\ud83d", "%_\\", "'; --", '{"a"}', "NULL", "\u0130\xdf", "\u0390" * 500, "a" * 100_001]
_NEARLY_IDS = ["#", "#0", "-1", "2147483648", "9" * 5000, "\u0664\u0662", "00000000-0000-0000-0000-000000000000"]
_EDGE_TIMES = ["0001-01-01T00:00:00Z", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.999999Z", "2030-01-01T00:00"]
_EDGE_NUMBERS = [-1, 0, 61, 2_000, 2**31 - 1, -(2**31), 2**31, 10**12, 2**63 - 1, 2**63, 2**64, 10**400]

_EDGES = {
    "String": _AWKWARD_TEXT,
    "ID": _NEARLY_IDS,
    "Int": _EDGE_NUMBERS[:7],
    "BigInt": _EDGE_NUMBERS,
    "Decimal": ["1e9999", "1e-9999", "0e9999", "-0", "1e12", "0." + "0" * 29 + "1"],
    "DateTime": _EDGE_TIMES,
    "Date": ["0001-01-01", "9999-12-31", "0000-00-00"],
    "JSON": [{"\0": 1}, ["\ud83d"], [[]], 1e308, 2**64, float("nan"), "9999-12-31"],
}
_text = st.text(st.characters(), max_size=30) | st.sampled_from(_AWKWARD_TEXT + _NEARLY_IDS + _EDGE_TIMES)
_whole = st.integers() | st.sampled_from(_EDGE_NUMBERS)
_scalars = st.none() | st.booleans() | _whole | st.floats() | _text
_DRAWN = {
    "String": _text,
    "ID": st.uuids().map(str) | _whole,
    "Int": st.integers(-(2**31), 2**31 - 1),
    "BigInt": _whole | _whole.map(str),
    "Decimal": st.decimals().map(str) | st.floats(),
    "DateTime": st.datetimes().map(lambda moment: f"{moment.isoformat()}-23:59"),
    "Date": st.dates().map(str),
    "JSON": st.recursive(_scalars, lambda inner: st.lists(inner) | st.dictionaries(_text, inner), max_leaves=5),
}
# Hostile values of each scalar type, for one round of requests.
arsenals = st.fixed_dictionaries(
    {name: st.lists(drawn, min_size=8, max_size=8).map(_EDGES[name].__add__) for name, drawn in _DRAWN.items()}
)

_SOUND = {
    "String": ["a", "b", "c", "text", "#1"],
    "Int": [1, 2, 20],
    "BigInt": [0, 7, "1000"],
    "Decimal": ["0", "0.25", 3],
    "Boolean": [True, False],
    "DateTime": ["2020-01-01T00:00:00Z", "2090-06-30T12:00:00+05:30"],
    "Date": ["2020-01-01", "2090-06-30"],
}
# These stay sound however hostile the request: nothing should wait, and no URL should lead off this machine.
_FIXED = {"waitSeconds": [0, -1, 0, 0, 61], "url": ["http://127.0.0.1/", "http://127.0.0.1:99999/", "http://[::1/"]}


class Word(str):
    """An enum's value, which a literal does not quote."""


class Request:
    """`real` holds sound values by the name of their field.

    `hostility` is the chance that a value is not sound, and `fullness` that an optional one is given.
    """

    def __init__(self, random, arsenal, real, hostility, fullness):
        self._random, self._arsenal, self._real, self._hostility = random, arsenal, real, hostility
        self._fullness, self._declarations, self._aliases = fullness, [], 0
        self.variables, self.input_fields = {}, set()

    def document(self, operation, name, field):
        selected = self._field(name, field, self._random.randrange(3), alias="result")
        return f"{operation} {_arguments(self._declarations)} {{ {selected} }}"

    def _chance(self, probability):
        return self._random.random() < probability

    def _field(self, name, field, depth, alias=None):
        self._aliases += 1
        alias, arguments = alias or f"{name}_{self._aliases}", []
        for argument, definition in field.args.items():
            if argument == "after":
                # Cursors come from an earlier answer; see `with_cursors`.
                self._declarations.append(f"$after_{alias}: String")
                arguments.append(f"after: $after_{alias}")
            elif self._includes(definition):
                arguments.append(f"{argument}: {self._argument(argument, definition.type)}")
        return f"{alias}: {name}{_arguments(arguments)} {self._selection(get_named_type(field.type), depth)}"

    def _includes(self, field):
        has_default = field.default_value is not Undefined or field.default is not None
        return (is_non_null_type(field.type) and not has_default) or self._chance(self._fullness)

    def _argument(self, name, type_):
        value = self._value(name, type_)
        if self._chance(0.15):
            return _literal(value)
        variable = f"v{len(self.variables)}"
        self._declarations.append(f"${variable}: {type_}")
        self.variables[variable] = value
        return f"${variable}"

    def _selection(self, type_, depth):
        if is_leaf_type(type_):
            return ""
        if is_abstract_type(type_):
            first, *others = graphql_schema.get_possible_types(type_)
            members = [first, *self._random.sample(others, min(len(others), 1))]
            return f"{{ __typename {' '.join(f'... on {each} {self._selection(each, depth)}' for each in members)} }}"
        if type_.name.endswith("Connection"):
            nodes = self._selection(get_named_type(type_.fields["nodes"].type), depth)
            listed = self._random.choice([f"nodes {nodes}", f"totalCount edges {{ cursor node {nodes} }}"])
            return f"{{ pageInfo {{ hasNextPage endCursor }} {listed} }}"
        names = [name for name, field in type_.fields.items() if depth or is_leaf_type(get_named_type(field.type))]
        names = self._random.sample(names, min(len(names), 3))
        return f"{{ __typename {' '.join(self._field(name, type_.fields[name], depth - 1) for name in names)} }}"

    def _value(self, name, type_):
        random, hostile = self._random, self._chance(self._hostility)
        if name in _FIXED:
            return random.choice(_FIXED[name]) if hostile else _FIXED[name][0]
        if hostile and not is_non_null_type(type_) and self._chance(0.3):
            return None
        if hostile and self._chance(0.05):
            return random.choice(self._arsenal["JSON"])
        type_ = get_nullable_type(type_)
        if is_list_type(type_):
            return [self._value(name, type_.of_type) for _ in range(random.choice([0, 3, 4] if hostile else [1, 1, 2]))]
        if is_input_object_type(type_):
            names = [name for name, field in type_.fields.items() if self._includes(field)]
            self.input_fields |= {(type_.name, name) for name in names}
            given = {name: self._value(name, type_.fields[name].type) for name in names}
            is_link = type_.name == "LinkInput" and not hostile
            return {"type": Word("PROJECT"), "id": random.choice(self._real["recordId"])} if is_link else given
        if is_enum_type(type_):
            return Word(random.choice(list(type_.values)))
        if type_.name == "JSON":
            field = random.choice(self._real["customField"])
            value = random.choice(self._arsenal["JSON"]) if hostile else "a"
            return value if hostile and self._chance(0.3) else {field if hostile else "TEXT": value}
        if hostile and type_.name in self._arsenal and not (type_.name == "ID" and self._chance(0.6)):
            return random.choice(self._arsenal[type_.name])
        if type_.name == "ID":
            return random.choice(self._real["anyId"] if hostile else self._real.get(name, self._real["taskId"]))
        return random.choice(self._real.get(name) or _SOUND[type_.name])

    def with_cursors(self, data):
        """The variables again, with the answer's cursors: unchanged, with a part replaced, or replaced whole."""
        cursors = dict(_cursors(data))
        return cursors and self.variables | {f"after_{alias}": self._tampered(c) for alias, c in cursors.items()}

    def _tampered(self, cursor):
        if self._chance(0.3):
            return cursor
        hostile = self._random.choice(self._arsenal[self._random.choice(list(self._arsenal))])
        if self._chance(0.1):
            return str(hostile)
        parts = json.loads(base64.urlsafe_b64decode(cursor + "=="))
        parts[self._random.randrange(1, len(parts))] = self._random.choice([hostile, hostile, None, 1, 9])
        return base64.urlsafe_b64encode(json.dumps(parts).encode()).decode()


def _cursors(value, alias=None):
    if isinstance(value, list):
        for member in value:
            yield from _cursors(member)
    elif isinstance(value, dict):
        if cursor := value.get("pageInfo", {}).get("endCursor"):
            yield alias, cursor
        for name, member in value.items():
            yield from _cursors(member, name)


def _arguments(entries):
    return f"({', '.join(entries)})" if entries else ""


def _literal(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_literal(member)}" for name, member in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return value if isinstance(value, Word) else json.dumps(value)
