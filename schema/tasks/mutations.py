import strawberry

from ...resolvers.core.context import Info
from ...resolvers.tasks import activities, approvals, budgets, claims, create, redactions, reports, update
from .. import results
from ..core.arguments import RedactInput, RevisionInput
from ..results import mutation
from . import claim_inputs, inputs


@strawberry.type
class TaskMutations:
    @mutation("Creates a task.")
    async def task_create(self, info: Info, input: inputs.TaskCreateInput) -> results.TaskCreateResult:
        return await create.create_task(info.context, input)

    @mutation("Creates a whole plan, or nothing.")
    async def task_create_many(self, info: Info, input: inputs.TaskCreateManyInput) -> results.TaskCreateManyResult:
        return await create.create_tasks(info.context, input)

    @mutation("Edits a task that is not in progress.")
    async def task_update(self, info: Info, input: inputs.TaskUpdateInput) -> results.TaskUpdateResult:
        return await update.update_task(info.context, input)

    @mutation("Hides a task and keeps its history.")
    async def task_archive(self, info: Info, input: RevisionInput) -> results.TaskChangeResult:
        return await update.archive_task(info.context, input)

    @mutation("Brings back an archived task.")
    async def task_restore(self, info: Info, input: RevisionInput) -> results.TaskChangeResult:
        return await update.restore_task(info.context, input)

    @mutation(
        "Erases a task that holds back no work. For admins, or a contributor's own task if it was never attempted."
    )
    async def task_delete(self, info: Info, input: RevisionInput) -> results.TaskDeleteResult:
        return await update.delete_task(info.context, input)

    @mutation(
        "Claims a task, or its review, under a lease. Select its handoff in the answer, and read it before you act."
    )
    async def task_claim(self, info: Info, input: claim_inputs.TaskClaimInput) -> results.TaskClaimResult:
        return await claims.claim_task(info.context, input)

    @mutation("Claims the best task on offer to you: highest priority, then earliest due, then oldest.")
    async def task_claim_next(self, info: Info, input: claim_inputs.TaskClaimNextInput) -> results.TaskClaimNextResult:
        return await claims.claim_next_or_wait(info.context, input)

    @mutation("Sets your lease to run from now. This makes a new revision.")
    async def task_claim_renew(self, info: Info, input: claim_inputs.TaskClaimRenewInput) -> results.HeldClaimResult:
        return await claims.renew_claim(info.context, input)

    @mutation("Gives a task up unfinished.")
    async def task_claim_release(
        self, info: Info, input: claim_inputs.TaskClaimReleaseInput
    ) -> results.HeldClaimResult:
        return await claims.release_claim(info.context, input)

    @mutation("Completes a task that you hold, with evidence; or submits it, if it needs review.")
    async def task_complete(self, info: Info, input: claim_inputs.TaskCompleteInput) -> results.TaskCompleteResult:
        return await claims.complete_task(info.context, input)

    @mutation("Fails a task that you hold, for good. To let it be tried again, release it instead.")
    async def task_fail(self, info: Info, input: claim_inputs.HeldClaimReasonInput) -> results.HeldClaimResult:
        return await claims.fail_task(info.context, input)

    @mutation(
        "Ends someone else's claim. For admins and human contributors, and human requesters cancelling their own task."
    )
    async def task_claim_revoke(self, info: Info, input: claim_inputs.TaskClaimRevokeInput) -> results.TaskChangeResult:
        return await claims.revoke_claim(info.context, input)

    @mutation(
        "Ends someone else's claim and gives you a new one. For admins, and contributors if the workspace allows."
    )
    async def task_claim_take_over(
        self, info: Info, input: claim_inputs.TaskClaimTakeOverInput
    ) -> results.TaskChangeResult:
        return await claims.take_over_claim(info.context, input)

    @mutation("Ends your claim and asks a person to decide.")
    async def task_request_approval(
        self, info: Info, input: claim_inputs.HeldClaimReasonInput
    ) -> results.HeldClaimResult:
        return await approvals.request_approval(info.context, input)

    @mutation("Completes reviewed work, or gives permission and reopens the task for the asker. Never for the asker.")
    async def task_approve(self, info: Info, input: claim_inputs.TaskApproveInput) -> results.TaskChangeResult:
        return await approvals.approve_task(info.context, input)

    @mutation(
        "Rejects for good a task that awaits your decision or, if you are a person, one that was never attempted."
    )
    async def task_reject(self, info: Info, input: claim_inputs.TaskRejectInput) -> results.TaskChangeResult:
        return await approvals.reject_task(info.context, input)

    @mutation("Reopens submitted work for its author. This counts as one of the task's attempts.")
    async def task_request_changes(
        self, info: Info, input: claim_inputs.TaskRequestChangesInput
    ) -> results.TaskChangeResult:
        return await approvals.request_changes(info.context, input)

    @mutation("Ends your claim with a question. The task comes back to you with the answer.")
    async def task_ask(self, info: Info, input: claim_inputs.TaskAskInput) -> results.HeldClaimResult:
        return await approvals.ask(info.context, input)

    @mutation(
        "Answers a question and reopens the task for the asker. For human contributors and admins, and its requester."
    )
    async def task_answer(self, info: Info, input: claim_inputs.TaskAnswerInput) -> results.TaskChangeResult:
        return await approvals.answer(info.context, input)

    @mutation("Says how your attempt is going. It makes no revision, and subscribers get an event that is not kept.")
    async def attempt_report(self, info: Info, input: claim_inputs.AttemptReportInput) -> results.AttemptReportResult:
        return await reports.report(info.context, input)

    @mutation("Adds a note, an outcome or an instruction. An outcome alone completes nothing.")
    async def activity_append(self, info: Info, input: inputs.ActivityAppendInput) -> results.ActivityResult:
        return await activities.append_activity(info.context, input)

    @mutation("Erases an activity's body and references everywhere. For its author or an admin.")
    async def activity_redact(self, info: Info, input: inputs.ActivityRedactInput) -> results.ActivityResult:
        return await activities.redact_activity(info.context, input)

    @mutation("Records what work on a task cost, whatever state the task is in.")
    async def usage_record(self, info: Info, input: claim_inputs.UsageRecordInput) -> results.UsageResult:
        return await budgets.record_usage(info.context, input)

    @mutation("Erases an attempt's reason, checkpoint and report everywhere. For their author or an admin.")
    async def attempt_redact(self, info: Info, input: RedactInput) -> results.RedactionResult:
        return await redactions.redact_attempt(info.context, input)

    @mutation("Erases what was asked and the decider's words everywhere. Each is for its author or an admin.")
    async def approval_redact(self, info: Info, input: RedactInput) -> results.RedactionResult:
        return await redactions.redact_approval(info.context, input)

    @mutation("Erases a usage entry's model, workflow run and session. For whoever recorded it or an admin.")
    async def usage_redact(self, info: Info, input: RedactInput) -> results.RedactionResult:
        return await redactions.redact_usage(info.context, input)

    @mutation("Erases the text that edits of a task have replaced, which replays would otherwise show. Edit it first.")
    async def task_redact(self, info: Info, input: RedactInput) -> results.RedactionResult:
        return await redactions.redact_task(info.context, input)

    @mutation(
        "Erases the text that edits of a record have replaced, which replays would otherwise show. Edit it first."
    )
    async def record_redact(self, info: Info, input: RedactInput) -> results.RedactionResult:
        return await redactions.redact_record(info.context, input)
