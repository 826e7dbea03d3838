"""The API's writes on one task, each waiting to be told what to select."""

from collections.abc import Callable

from ..domain.vocabulary import Input
from .connection import Mutation

TaskMutation = Callable[[str], Mutation]


def _on_task(name: str, input_type: str | None = None) -> TaskMutation:
    return lambda fields: Mutation(name, "TaskPayload", f"replayed currentClaimValid task {{ {fields} }}", input_type)


create = _on_task("taskCreate")
update = _on_task("taskUpdate")
archive = _on_task("taskArchive", "RevisionInput")
restore = _on_task("taskRestore", "RevisionInput")
claim = _on_task("taskClaim")
claim_next = _on_task("taskClaimNext")
renew = _on_task("taskClaimRenew")
release = _on_task("taskClaimRelease")
complete = _on_task("taskComplete")
fail = _on_task("taskFail", "HeldClaimReasonInput")
request_approval = _on_task("taskRequestApproval", "HeldClaimReasonInput")
approve = _on_task("taskApprove")
reject = _on_task("taskReject")


def custom_field_patch(values: Input) -> Input:
    """Sets each value, and removes each key whose value is None."""
    kept = {key: value for key, value in values.items() if value is not None}
    return {"set": kept, "remove": sorted(values.keys() - kept)}
