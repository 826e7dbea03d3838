"""The closed sets of words that the API, the rules and the database share."""

from enum import StrEnum, auto

# A task's id or its number.
TaskRef = str | int


class Word(StrEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name


class AgentKind(Word):
    AI = auto()
    HUMAN = auto()


class Role(Word):
    REQUESTER = auto()
    READER = auto()
    CONTRIBUTOR = auto()
    ADMIN = auto()


class TaskStatus(Word):
    OPEN = auto()
    IN_PROGRESS = auto()
    BLOCKED = auto()
    AWAITING_APPROVAL = auto()
    COMPLETED = auto()
    FAILED = auto()
    REJECTED = auto()
    CANCELLED = auto()


class SettableStatus(Word):
    OPEN = auto()
    BLOCKED = auto()
    CANCELLED = auto()


class Priority(Word):
    """In rising order of urgency."""

    LOW = auto()
    NORMAL = auto()
    HIGH = auto()
    CRITICAL = auto()
    EMERGENCY = auto()


class Review(Word):
    """In rising order of strictness."""

    NONE = auto()
    ANYONE = auto()
    HUMAN = auto()


class UnclaimableReason(Word):
    ARCHIVED = auto()
    STATUS = auto()
    CLAIMED = auto()
    DEPENDENCIES = auto()
    DEPENDENCY_FAILED = auto()
    ANCESTOR = auto()
    ANCESTOR_AWAITING_APPROVAL = auto()
    SUBTASKS = auto()
    NOT_BEFORE = auto()
    BUDGET = auto()
    RESOURCE = auto()
    # The only one that depends on who asks.
    ASSIGNED = auto()


class UnofferedReason(Word):
    """Every `UnclaimableReason` that holds for all, and the two for which only `taskClaimNext` passes a task over."""

    ARCHIVED = auto()
    STATUS = auto()
    CLAIMED = auto()
    DEPENDENCIES = auto()
    DEPENDENCY_FAILED = auto()
    ANCESTOR = auto()
    ANCESTOR_AWAITING_APPROVAL = auto()
    SUBTASKS = auto()
    NOT_BEFORE = auto()
    BUDGET = auto()
    RESOURCE = auto()
    ATTEMPTS_EXHAUSTED = auto()
    EMPTY_TEAM = auto()


class TaskSort(Word):
    TITLE = auto()
    DUE_AT = auto()
    CREATED_AT = auto()
    UPDATED_AT = auto()
    COMPLETED_AT = auto()
    PRIORITY = auto()


class Direction(Word):
    ASC = auto()
    DESC = auto()


class AttemptState(Word):
    ACTIVE = auto()
    EXPIRED = auto()
    RELEASED = auto()
    COMPLETED = auto()
    FAILED = auto()
    PAUSED = auto()
    REVOKED = auto()
    SUBMITTED = auto()
    REVIEWED = auto()


class ApprovalKind(Word):
    PERMISSION = auto()
    QUESTION = auto()
    REVIEW = auto()


class ApprovalState(Word):
    PENDING = auto()
    APPROVED = auto()
    REJECTED = auto()
    WITHDRAWN = auto()
    CHANGES_REQUESTED = auto()
    ANSWERED = auto()


class RecordType(Word):
    CONTACT = auto()
    ORGANISATION = auto()
    PROJECT = auto()


class ActivityType(Word):
    NOTE = auto()
    TASK_OUTCOME = auto()
    INSTRUCTION = auto()


class CustomFieldType(Word):
    TEXT = auto()
    NUMBER = auto()
    BOOLEAN = auto()
    DATE = auto()
    SELECT = auto()
    MULTI_SELECT = auto()


class UsageGrouping(Word):
    AGENT = auto()
    TEAM = auto()
    MODEL = auto()


class EventType(Word):
    TASK_CREATED = auto()
    TASK_UPDATED = auto()
    TASK_ARCHIVED = auto()
    TASK_RESTORED = auto()
    TASK_DELETED = auto()
    TASK_CLAIMED = auto()
    TASK_COMPLETED = auto()
    TASK_FAILED = auto()
    CLAIM_RENEWED = auto()
    CLAIM_RELEASED = auto()
    CLAIM_REVOKED = auto()
    APPROVAL_REQUESTED = auto()
    APPROVAL_GRANTED = auto()
    APPROVAL_REJECTED = auto()
    CHANGES_REQUESTED = auto()
    QUESTION_ANSWERED = auto()
    ATTEMPT_REPORTED = auto()
    ACTIVITY_APPENDED = auto()
    ACTIVITY_REDACTED = auto()
    TEXT_REDACTED = auto()
    USAGE_RECORDED = auto()
    EMERGENCY_UNCLAIMED = auto()
    TASK_OVERDUE = auto()
    CLAIM_EXPIRED = auto()
    ATTEMPTS_EXHAUSTED = auto()
    DEPENDENCY_FAILED = auto()
    BUDGET_UNPRICED = auto()
    BUDGET_WARNING = auto()
    BUDGET_EXHAUSTED = auto()
    RECORD_CREATED = auto()
    RECORD_UPDATED = auto()
    RECORD_ARCHIVED = auto()
    RECORD_RESTORED = auto()
    AGENT_CREATED = auto()
    AGENT_UPDATED = auto()
    AGENT_REVOKED = auto()
    AGENT_TOKEN_REPLACED = auto()
    TEAM_CREATED = auto()
    TEAM_UPDATED = auto()
    CUSTOM_FIELD_REGISTERED = auto()
    CUSTOM_FIELD_REMOVED = auto()
    WORKSPACE_UPDATED = auto()
    WORKSPACE_RESTORED = auto()
    WEBHOOK_CREATED = auto()
    WEBHOOK_UPDATED = auto()
    WEBHOOK_SECRET_REPLACED = auto()
    WEBHOOK_DELETED = auto()
    WEBHOOK_REDELIVERY_REQUESTED = auto()


class WebhookFormat(Word):
    STANDARD = auto()
    SLACK = auto()


class DeliveryState(Word):
    PENDING = auto()
    SUCCEEDED = auto()
    FAILED = auto()


class ErrorCode(Word):
    INVALID_INPUT = auto()
    FORBIDDEN = auto()
    NOT_FOUND = auto()
    IDEMPOTENCY_CONFLICT = auto()
    REVISION_CONFLICT = auto()
    INVALID_STATE = auto()
    CLAIM_UNAVAILABLE = auto()
    NOTHING_TO_CLAIM = auto()
    CLAIM_LOST = auto()
    INVALID_OUTCOME = auto()
    DEPENDENCY_CYCLE = auto()
    BUDGET_EXHAUSTED = auto()


OUTSTANDING = (TaskStatus.OPEN, TaskStatus.IN_PROGRESS, TaskStatus.BLOCKED, TaskStatus.AWAITING_APPROVAL)
FINAL = (TaskStatus.COMPLETED, TaskStatus.FAILED, TaskStatus.REJECTED)
UNSUCCESSFUL = (TaskStatus.FAILED, TaskStatus.REJECTED)
STOPPED = (TaskStatus.CANCELLED, *UNSUCCESSFUL)
ALERTS = (
    EventType.EMERGENCY_UNCLAIMED,
    EventType.TASK_OVERDUE,
    EventType.CLAIM_EXPIRED,
    EventType.ATTEMPTS_EXHAUSTED,
    EventType.DEPENDENCY_FAILED,
    EventType.BUDGET_UNPRICED,
    EventType.BUDGET_WARNING,
    EventType.BUDGET_EXHAUSTED,
)
WORKING_ROLES = (Role.CONTRIBUTOR, Role.ADMIN)
STRICTNESS = {review: rank for rank, review in enumerate(Review)}
URGENCY = {priority: rank for rank, priority in enumerate(Priority)}


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)
