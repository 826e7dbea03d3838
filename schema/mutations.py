import strawberry

from ..resolvers.imports import batches
from ..resolvers.tasks import activities, approvals, budgets, claims, create, redactions, update
from ..resolvers.webhooks import endpoints
from ..resolvers.workspace import agents, records, workspaces
from . import claim_inputs, import_inputs, results, task_inputs, workspace_inputs
from .fields import mutation
from .task_inputs import RevisionInput
from .workspace_inputs import RedactInput


@strawberry.type(description="Writes. Each is atomic, and safe to retry with the same key.")
class Mutation:
    task_create: results.TaskCreateResult = mutation("Creates a task.", create.create_task, task_inputs.TaskCreateInput)
    task_create_many: results.TaskCreateManyResult = mutation(
        "Creates a whole plan, or nothing.", create.create_tasks, task_inputs.TaskCreateManyInput
    )
    task_update: results.TaskUpdateResult = mutation(
        "Edits a task that is not in progress.", update.update_task, task_inputs.TaskUpdateInput
    )
    task_archive: results.TaskChangeResult = mutation(
        "Hides a task and keeps its history.", update.archive_task, RevisionInput
    )
    task_restore: results.TaskChangeResult = mutation(
        "Brings back an archived task.", update.restore_task, RevisionInput
    )
    task_delete: results.TaskDeleteResult = mutation(
        "Erases a task for good, unless it holds back outstanding work. Its spending still counts. For admins.",
        update.delete_task,
        RevisionInput,
    )

    task_claim: results.TaskClaimResult = mutation(
        "Claims a task under a lease. Read its handoff first: an earlier attempt may have had effects elsewhere.",
        claims.claim_task,
        claim_inputs.TaskClaimInput,
    )
    task_claim_next: results.TaskClaimNextResult = mutation(
        "Claims the best task on offer to you: highest priority, then earliest due, then oldest.",
        claims.claim_next_task,
        claim_inputs.TaskClaimNextInput,
    )
    task_claim_renew: results.HeldClaimResult = mutation(
        "Sets your lease to run from now. This makes a new revision.",
        claims.renew_claim,
        claim_inputs.TaskClaimRenewInput,
    )
    task_claim_release: results.HeldClaimResult = mutation(
        "Gives a task up unfinished.", claims.release_claim, claim_inputs.TaskClaimReleaseInput
    )
    task_complete: results.TaskCompleteResult = mutation(
        "Completes a task that you hold, with evidence.", claims.complete_task, claim_inputs.TaskCompleteInput
    )
    task_fail: results.HeldClaimResult = mutation(
        "Fails a task that you hold, for good. To let it be tried again, release it instead.",
        claims.fail_task,
        claim_inputs.HeldClaimReasonInput,
    )
    task_claim_revoke: results.TaskChangeResult = mutation(
        "Ends someone else's claim. For admins and human contributors, and human requesters cancelling their own task.",
        claims.revoke_claim,
        claim_inputs.TaskClaimRevokeInput,
    )
    task_claim_take_over: results.TaskChangeResult = mutation(
        "Ends someone else's claim and gives you a new one. For admins, and contributors if the workspace allows.",
        claims.take_over_claim,
        claim_inputs.TaskClaimTakeOverInput,
    )

    task_request_approval: results.HeldClaimResult = mutation(
        "Ends your claim and asks a person to decide.", approvals.request_approval, claim_inputs.HeldClaimReasonInput
    )
    task_approve: results.TaskChangeResult = mutation(
        "Reopens the task, assigned to whoever asked. For a human contributor or admin who is not the asker.",
        approvals.approve_task,
        claim_inputs.TaskApproveInput,
    )
    task_reject: results.TaskChangeResult = mutation(
        "Rejects the task for good. For a human contributor or admin who is not the asker.",
        approvals.reject_task,
        claim_inputs.TaskRejectInput,
    )

    activity_append: results.ActivityResult = mutation(
        "Adds a note or an outcome. An outcome alone completes nothing.",
        activities.append_activity,
        workspace_inputs.ActivityAppendInput,
    )
    activity_redact: results.ActivityResult = mutation(
        "Erases an activity's body and references everywhere. For its author or an admin.",
        activities.redact_activity,
        workspace_inputs.ActivityRedactInput,
    )
    usage_record: results.UsageResult = mutation(
        "Records what work on a task cost, whatever state the task is in.",
        budgets.record_usage,
        claim_inputs.UsageRecordInput,
    )

    attempt_redact: results.RedactionResult = mutation(
        "Erases an attempt's reason and checkpoint everywhere. For their author or an admin.",
        redactions.redact_attempt,
        RedactInput,
    )
    approval_redact: results.RedactionResult = mutation(
        "Erases what was asked and the decider's words everywhere. Each is for its author or an admin.",
        redactions.redact_approval,
        RedactInput,
    )
    usage_redact: results.RedactionResult = mutation(
        "Erases a usage entry's model, workflow run and session. For whoever recorded it or an admin.",
        redactions.redact_usage,
        RedactInput,
    )
    task_redact: results.RedactionResult = mutation(
        "Erases the text that edits of a task have replaced, which replays would otherwise show. Edit it first.",
        redactions.redact_task,
        RedactInput,
    )
    record_redact: results.RedactionResult = mutation(
        "Erases the text that edits of a record have replaced, which replays would otherwise show. Edit it first.",
        redactions.redact_record,
        RedactInput,
    )

    record_create: results.RecordCreateResult = mutation(
        "Creates a record.", records.create_record, workspace_inputs.RecordCreateInput
    )
    record_update: results.RecordChangeResult = mutation(
        "Edits a record.", records.update_record, workspace_inputs.RecordUpdateInput
    )
    record_archive: results.RecordChangeResult = mutation(
        "Hides a record. Links to it stay.", records.archive_record, RevisionInput
    )
    record_restore: results.RecordChangeResult = mutation(
        "Brings back an archived record.", records.restore_record, RevisionInput
    )

    agent_create: results.AgentResult = mutation(
        "Adds a member and returns its token. For admins.", agents.create_agent, workspace_inputs.AgentCreateInput
    )
    agent_update: results.AgentResult = mutation(
        "Changes an agent, from its next request on. For admins.",
        agents.update_agent,
        workspace_inputs.AgentUpdateInput,
    )
    agent_revoke: results.AgentResult = mutation(
        "Ends an agent's access for good. Its claims lapse when they expire. For admins.",
        agents.revoke_agent,
        workspace_inputs.AgentRevokeInput,
    )
    agent_token_replace: results.AgentResult = mutation(
        "Gives an agent a new token; the old one stops working. For admins.",
        agents.replace_token,
        workspace_inputs.AgentTokenReplaceInput,
    )
    team_create: results.TeamResult = mutation(
        "Creates a team. For admins.", workspaces.create_team, workspace_inputs.TeamCreateInput
    )
    team_update: results.TeamResult = mutation(
        "Renames a team or replaces its members. For admins.", workspaces.update_team, workspace_inputs.TeamUpdateInput
    )
    custom_field_register: results.CustomFieldResult = mutation(
        "Adds a field to tasks. For admins.",
        workspaces.register_custom_field,
        workspace_inputs.CustomFieldRegisterInput,
    )
    custom_field_remove: results.CustomFieldRemoveResult = mutation(
        "Stops a field from being set or filtered on. Tasks keep the values that they have. For admins.",
        workspaces.remove_custom_field,
        workspace_inputs.CustomFieldRemoveInput,
    )
    workspace_update: results.WorkspaceResult = mutation(
        "Changes the workspace's name or settings. For admins.",
        workspaces.update_workspace,
        workspace_inputs.WorkspaceUpdateInput,
    )
    workspace_import: results.WorkspaceImportResult = mutation(
        "Adds a batch of things made elsewhere, with their dates, passing over those imported before. For admins.",
        batches.import_batch,
        import_inputs.WorkspaceImportInput,
    )

    webhook_create: results.WebhookResult = mutation(
        "Starts posting events to a URL, and returns the secret that signs them. For admins.",
        endpoints.create_webhook,
        workspace_inputs.WebhookCreateInput,
    )
    webhook_update: results.WebhookResult = mutation(
        "Changes a webhook's URL or types, or pauses it. For admins.",
        endpoints.update_webhook,
        workspace_inputs.WebhookUpdateInput,
    )
    webhook_secret_replace: results.WebhookResult = mutation(
        "Gives a webhook a new secret, which signs every call from now on. For admins.",
        endpoints.replace_webhook_secret,
        workspace_inputs.WebhookSecretReplaceInput,
    )
    webhook_delete: results.WebhookDeleteResult = mutation(
        "Deletes a webhook. Its pending deliveries are not sent. For admins.",
        endpoints.delete_webhook,
        workspace_inputs.WebhookDeleteInput,
    )
    webhook_redeliver: results.WebhookRedeliverResult = mutation(
        "Sends a delivery's event again, as a new delivery with retries of its own. For admins.",
        endpoints.redeliver,
        workspace_inputs.WebhookRedeliverInput,
    )
