-- Adds urgent tasks to one workspace, straight into its tables, so that none of them is parked yet. The settings
-- backlog.workspace, backlog.kind and backlog.size say where, what keeps them from the agents, and how many.

CREATE TEMP TABLE backlog ON COMMIT DROP AS
SELECT current_setting('backlog.kind') AS kind, workspace_id, agents.id AS admin_id, n, gen_random_uuid() AS id
FROM agents, generate_series(1, current_setting('backlog.size')::integer) n
WHERE workspace_id = current_setting('backlog.workspace')::uuid AND role = 'ADMIN';

INSERT INTO agents (workspace_id, id, revision, name, kind, role, token_hash, retired, created_at, revoked_at)
SELECT workspace_id, id, 2, 'Gone', 'AI', 'CONTRIBUTOR', id::text, true, now(), now()
FROM backlog WHERE kind IN ('revoked', 'abandoned');

INSERT INTO tasks (
    workspace_id, id, number, revision, status, priority, urgency, requester_id, assigned_agent_id, lane, created_at,
    updated_at, not_before, resources, claim_id, claim_owner_id, claim_expires_at, claim_lease_seconds, attempt_count,
    counted_attempts, content_revision, connected, holds, ancestor_ids, spent_usd, spent_tokens, title, title_key, labels,
    record_ids, custom_fields
)
SELECT
    workspace_id, id, 1000000 + n, 1, CASE kind WHEN 'claimed' THEN 'IN_PROGRESS' ELSE 'OPEN' END, 'HIGH', 2, admin_id,
    CASE kind WHEN 'abandoned' THEN id END,
    CASE kind WHEN 'abandoned' THEN id ELSE '00000000-0000-0000-0000-000000000000' END,
    now() - interval '1 min', now() - interval '1 min',
    CASE kind WHEN 'postponed' THEN now() + interval '1 day' + n * interval '1 s' END,
    CASE kind WHEN 'resource' THEN ARRAY['repository ' || n % 5] ELSE '{}' END,
    CASE kind WHEN 'claimed' THEN id END, CASE kind WHEN 'claimed' THEN admin_id END,
    CASE kind WHEN 'claimed' THEN now() + interval '50 min' + n * interval '10 ms' END,
    CASE kind WHEN 'claimed' THEN 3600 END, (kind = 'claimed')::integer,
    0, 1, false, '{}', '{}', 0, 0, 'In the way', 'in the way', '{common}', '{}', '{}'
FROM backlog WHERE kind <> 'revoked';

INSERT INTO task_search SELECT workspace_id, id, 'in the way', '{#common}' FROM backlog WHERE kind <> 'revoked';

INSERT INTO attempts (workspace_id, id, task_id, number, owner_id, claimed_at, expires_at)
SELECT workspace_id, claim_id, id, 1, claim_owner_id, updated_at, claim_expires_at
FROM tasks WHERE workspace_id = current_setting('backlog.workspace')::uuid AND claim_id = id;
