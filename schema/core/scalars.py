"""Scalars and enums. Rows already hold values as the API spells them, so only parsing has work to do."""

import decimal
import re
from datetime import date, datetime
from typing import Any, NewType

import strawberry
from graphql import FloatValueNode, ListValueNode, ObjectValueNode, Undefined, ValueNode, value_from_ast_untyped
from strawberry.types.scalar import ScalarDefinition

from ...domain import timestamps, vocabulary

BigInt = NewType("BigInt", int)
Date = NewType("Date", str)
DateTime = NewType("DateTime", str)
Decimal = NewType("Decimal", str)
JSON = NewType("JSON", object)


def _big_int(value: Any) -> int:
    if type(value) is int or (isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,30}", value)):
        return int(value)
    raise ValueError("Send a whole number, or its digits as a string.")


def _date(value: Any) -> str:
    if isinstance(value, str) and re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
        return date.fromisoformat(value).isoformat()
    raise ValueError("Send a date such as 2030-01-31.")


def _date_time(value: Any) -> str:
    try:
        moment = datetime.fromisoformat(value.upper())
        if moment.tzinfo:
            return timestamps.spell(moment)
    except (AttributeError, ValueError, OverflowError):
        raise ValueError("Send a time such as 2030-01-31T09:00:00Z.") from None
    raise ValueError("The time has no UTC offset. End it with Z, or with an offset such as +01:00.")


def _decimal(value: Any) -> decimal.Decimal:
    if re.fullmatch(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,4})?", str(value)):
        return decimal.Decimal(str(value))
    raise ValueError('Send a decimal number, such as "0.25".')


def _decimal_literal(node: ValueNode, _variables: Any = None) -> decimal.Decimal:
    return _decimal(node.value if isinstance(node, FloatValueNode) else value_from_ast_untyped(node))


def _json_literal(node: ValueNode, variables: Any = None) -> Any:
    """As in any other input, a variable with no value is left out of an object and is null in a list."""
    if isinstance(node, ObjectValueNode):
        members = {field.name.value: _json_literal(field.value, variables) for field in node.fields}
        return {name: value for name, value in members.items() if value is not Undefined}
    if isinstance(node, ListValueNode):
        entries = [_json_literal(entry, variables) for entry in node.values]
        return [None if entry is Undefined else entry for entry in entries]
    return value_from_ast_untyped(node, variables)


SCALARS: dict[object, ScalarDefinition] = {
    BigInt: strawberry.scalar(
        name="BigInt", description="A whole number of up to 64 bits. May be sent as a string.", parse_value=_big_int
    ),
    Date: strawberry.scalar(name="Date", description="A day in UTC, such as `2030-01-31`.", parse_value=_date),
    DateTime: strawberry.scalar(
        name="DateTime", description="An RFC 3339 time. Sent with any offset; returned in UTC.", parse_value=_date_time
    ),
    Decimal: strawberry.scalar(
        name="Decimal",
        description="An exact decimal. Returned as a string; may be sent as a string or a number.",
        parse_value=_decimal,
        parse_literal=_decimal_literal,
    ),
    JSON: strawberry.scalar(
        name="JSON", description="Any JSON value.", parse_value=lambda value: value, parse_literal=_json_literal
    ),
}

for enum, description in {
    vocabulary.AgentKind: "Whether an agent is a program or a person. Only people give permission.",
    vocabulary.Role: "A REQUESTER has only their own tasks, a READER reads all, a CONTRIBUTOR works, an ADMIN manages.",
    vocabulary.TaskStatus: "Where a task stands. The first four are outstanding; all others but CANCELLED are final.",
    vocabulary.SettableStatus: "The statuses that can be set directly. The rest are reached through a claim.",
    vocabulary.Priority: "How urgent a task is, from least to most.",
    vocabulary.Review: "Who has to accept a task's outcome before it is completed: no one, anyone else, or a person.",
    vocabulary.UnclaimableReason: "Why a task cannot be claimed now.",
    vocabulary.UnofferedReason: "Why `taskClaimNext` gives a task to no one. In an EMPTY_TEAM, nobody can work.",
    vocabulary.TaskSort: "What tasks are ordered by. Tasks without the time come last, and ties go to ascending id.",
    vocabulary.Direction: "Ascending or descending.",
    vocabulary.AttemptState: "How an attempt stands or ended. PAUSED ends in a request, REVIEWED in a verdict.",
    vocabulary.ApprovalKind: "What is asked for: leave to go on, an answer, or the acceptance of finished work.",
    vocabulary.ApprovalState: "How a request for approval stands. Cancelling the task makes it WITHDRAWN.",
    vocabulary.RecordType: "What a record describes.",
    vocabulary.ActivityType: "A NOTE informs, a TASK_OUTCOME is evidence, and an INSTRUCTION must be read.",
    vocabulary.CustomFieldType: "The values that a custom field takes. A DATE is a string such as `2030-01-31`.",
    vocabulary.UsageGrouping: "What usage is totalled by.",
    vocabulary.EventType: "What happened. Those from EMERGENCY_UNCLAIMED to BUDGET_EXHAUSTED are alerts.",
    vocabulary.WebhookFormat: "What a webhook posts: the event as JSON, or a message for a Slack-compatible chat.",
    vocabulary.ErrorCode: "The kind of a refusal: one for each type that implements `MutationError`.",
}.items():
    strawberry.enum(enum, description=description)
