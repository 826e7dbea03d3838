ALTER TABLE workspaces
    ADD default_review text NOT NULL DEFAULT 'NONE',
    ADD exclusive_assignment boolean NOT NULL DEFAULT false;

ALTER TABLE tasks
    ADD review text NOT NULL DEFAULT 'NONE',
    ADD resources text[] NOT NULL DEFAULT '{}',
    ADD counted_reviews integer NOT NULL DEFAULT 0,
    ADD awaiting text,
    ADD author_ids uuid[] NOT NULL DEFAULT '{}',
    ADD unread_instruction_ids uuid[] NOT NULL DEFAULT '{}';
UPDATE tasks SET awaiting = 'PERMISSION' WHERE status = 'AWAITING_APPROVAL';
ALTER TABLE tasks
    ADD CONSTRAINT tasks_known_review CHECK (review = ANY('{NONE,ANYONE,HUMAN}')),
    ADD CONSTRAINT tasks_awaiting_a_kind CHECK ((awaiting IS NOT NULL) = (status = 'AWAITING_APPROVAL')),
    DROP CONSTRAINT tasks_claimed_while_in_progress,
    ADD CONSTRAINT tasks_claimed_while_in_progress CHECK (
        num_nonnulls(claim_id, claim_owner_id, claim_expires_at, claim_lease_seconds)
        = CASE WHEN status = 'IN_PROGRESS' OR awaiting = 'REVIEW' AND claim_id IS NOT NULL THEN 4 ELSE 0 END
    );

DROP INDEX tasks_queue;
CREATE INDEX tasks_queue ON tasks (workspace_id, lane, urgency DESC, due_at, created_at, id)
    WHERE archived_at IS NULL
    AND (status = 'OPEN' AND holds = '{}' OR status = 'IN_PROGRESS' OR awaiting = 'REVIEW' AND review = 'ANYONE')
    AND workspace_id::text <> 'tasks_queue';
CREATE INDEX tasks_needing_several ON tasks (workspace_id, urgency DESC, due_at, created_at, id)
    WHERE cardinality(resources) > 1 AND archived_at IS NULL
    AND (status = 'OPEN' AND holds = '{}' OR status = 'IN_PROGRESS' OR awaiting = 'REVIEW' AND review = 'ANYONE')
    AND workspace_id::text <> 'tasks_needing_several';

ALTER TABLE attempts
    ADD is_review boolean NOT NULL DEFAULT false,
    DROP CONSTRAINT attempts_known_ended_as,
    ADD CONSTRAINT attempts_known_ended_as
        CHECK (ended_as = ANY('{EXPIRED,RELEASED,COMPLETED,FAILED,PAUSED,REVOKED,SUBMITTED,REVIEWED}')),
    DROP CONSTRAINT attempts_completed_with_outcome,
    ADD CONSTRAINT attempts_completed_with_outcome
        CHECK ((outcome_id IS NOT NULL) = coalesce(ended_as = ANY('{COMPLETED,SUBMITTED}'), false));

ALTER TABLE approvals
    ADD kind text NOT NULL DEFAULT 'PERMISSION',
    ADD options text[] NOT NULL DEFAULT '{}',
    ADD outcome_id uuid,
    ADD CONSTRAINT approvals_known_kind CHECK (kind = ANY('{PERMISSION,QUESTION,REVIEW}')),
    ADD CONSTRAINT approvals_review_with_outcome CHECK ((outcome_id IS NOT NULL) = (kind = 'REVIEW')),
    DROP CONSTRAINT approvals_known_state,
    ADD CONSTRAINT approvals_known_state
        CHECK (state = ANY('{PENDING,APPROVED,REJECTED,WITHDRAWN,CHANGES_REQUESTED,ANSWERED}'));

ALTER TABLE activities
    DROP CONSTRAINT activities_known_type,
    ADD CONSTRAINT activities_known_type CHECK (type = ANY('{NOTE,TASK_OUTCOME,INSTRUCTION}'));

CREATE TABLE reports (
    workspace_id uuid NOT NULL,
    attempt_id uuid NOT NULL,
    id uuid NOT NULL,
    progress text,
    output text,
    reported_at timestamptz NOT NULL,
    CONSTRAINT reports_key PRIMARY KEY (workspace_id, attempt_id),
    CONSTRAINT reports_workspace_id_attempt_id FOREIGN KEY (workspace_id, attempt_id)
        REFERENCES attempts (workspace_id, id) ON DELETE CASCADE
);
CREATE INDEX reports_by_time ON reports (workspace_id, reported_at) WHERE reported_at IS NOT NULL;
CALL isolate_by_workspace('reports');

CREATE TABLE resources (
    workspace_id uuid NOT NULL,
    name text COLLATE "C" NOT NULL,
    task_id uuid NOT NULL,
    claim_id uuid NOT NULL,
    CONSTRAINT resources_key PRIMARY KEY (workspace_id, name),
    CONSTRAINT resources_workspace_id_task_id FOREIGN KEY (workspace_id, task_id)
        REFERENCES tasks (workspace_id, id) ON DELETE CASCADE
);
CREATE INDEX resources_by_task ON resources (workspace_id, task_id) WHERE task_id IS NOT NULL;
CALL isolate_by_workspace('resources');
