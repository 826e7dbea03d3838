-- The lifecycle as a PostGraphile user would write it: one function for each write, storing the rows that Claimboard
-- stores (task, overwritten values, attempt, event and receipt) behind the same guards.

CREATE SCHEMA peer;
CREATE SEQUENCE peer.task_numbers START 100000000;

CREATE FUNCTION peer.caller() RETURNS uuid LANGUAGE sql STABLE RETURN current_setting('claimboard.agent')::uuid;

-- Ordered by time, like Claimboard's, so that indexes grow in the same way.
CREATE FUNCTION peer.new_id() RETURNS uuid LANGUAGE sql
RETURN (lpad(to_hex((extract(epoch FROM clock_timestamp()) * 1000)::bigint), 12, '0')
    || substr(replace(gen_random_uuid()::text, '-', ''), 13))::uuid;

-- The id that an earlier use of this key produced, if there was one.
CREATE FUNCTION peer.earlier(used_key text, request text) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    earlier idempotency_keys;
BEGIN
    SELECT * INTO earlier FROM idempotency_keys
    WHERE workspace_id = current_workspace() AND agent_id = peer.caller() AND key = used_key;
    IF FOUND AND earlier.fingerprint <> md5(request) THEN RAISE 'idempotency conflict'; END IF;
    RETURN earlier.receipt ->> 'id';
END $$;

CREATE FUNCTION peer.record(
    used_key text, request text, result uuid, event text, task tasks, previous_status text, overwritten json
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF overwritten IS NOT NULL THEN
        INSERT INTO task_versions VALUES (
            task.workspace_id, task.id, task.revision - 1, overwritten, now(), ARRAY(SELECT json_object_keys(overwritten))
        );
    END IF;
    INSERT INTO pending_events (
        workspace_id, id, type, occurred_at, actor_id, task_id, requester_id, revision, previous_status, status, changed_fields
    ) VALUES (
        task.workspace_id, peer.new_id(), event, now(), peer.caller(), task.id, task.requester_id, task.revision,
        previous_status, task.status, '{status,claim}'
    );
    INSERT INTO idempotency_keys VALUES (
        task.workspace_id, peer.caller(), used_key, md5(request), json_build_object('id', result, 'revision', task.revision), now()
    );
END $$;

CREATE FUNCTION peer.task(task_id uuid) RETURNS tasks LANGUAGE sql STABLE AS $$
    SELECT * FROM tasks WHERE workspace_id = current_workspace() AND id = task_id
$$;

-- Locks the task, then checks its revision and, if one is named, the claim.
CREATE FUNCTION peer.locked(task_id uuid, expected_revision integer, held uuid) RETURNS tasks LANGUAGE plpgsql AS $$
DECLARE
    task tasks;
BEGIN
    SELECT * INTO STRICT task FROM tasks WHERE workspace_id = current_workspace() AND id = task_id FOR NO KEY UPDATE;
    IF held IS NOT NULL AND (task.claim_id = held AND task.claim_owner_id = peer.caller()
        AND task.claim_expires_at > clock_timestamp()) IS NOT TRUE THEN
        RAISE 'claim lost';
    END IF;
    IF task.revision <> expected_revision THEN RAISE 'revision conflict'; END IF;
    RETURN task;
END $$;

CREATE FUNCTION task_create(idempotency_key text, title text, description text) RETURNS tasks LANGUAGE plpgsql AS $$
DECLARE
    request text := ROW('create', title, description);
    earlier uuid := peer.earlier(idempotency_key, request);
    task tasks;
BEGIN
    IF earlier IS NOT NULL THEN RETURN peer.task(earlier); END IF;
    INSERT INTO tasks (
        workspace_id, id, number, revision, status, priority, urgency, requester_id, lane, created_at, updated_at,
        attempt_count, counted_attempts, content_revision, connected, holds, ancestor_ids, spent_usd, spent_tokens,
        title, title_key, labels, record_ids, custom_fields, description
    ) VALUES (
        current_workspace(), peer.new_id(), nextval('peer.task_numbers'), 1, 'OPEN', 'NORMAL', 1, peer.caller(),
        '00000000-0000-0000-0000-000000000000', now(), now(), 0, 0, 1, false, '{}', '{}', 0, 0,
        title, lower(title), '{}', '{}', '{}', description
    ) RETURNING * INTO task;
    INSERT INTO task_search VALUES (task.workspace_id, task.id, task.title_key, '{}');
    PERFORM peer.record(idempotency_key, request, task.id, 'TASK_CREATED', task, NULL, NULL);
    RETURN task;
END $$;

CREATE FUNCTION task_claim(idempotency_key text, id uuid, expected_revision integer) RETURNS tasks LANGUAGE plpgsql AS $$
DECLARE
    request text := ROW('claim', id, expected_revision);
    before tasks;
    task tasks;
BEGIN
    IF peer.earlier(idempotency_key, request) IS NOT NULL THEN RETURN peer.task(id); END IF;
    before := peer.locked(id, expected_revision, NULL);
    IF before.status <> 'OPEN' OR before.holds <> '{}' OR before.archived_at IS NOT NULL OR before.not_before > now() THEN
        RAISE 'claim unavailable';
    END IF;
    UPDATE tasks t SET status = 'IN_PROGRESS', revision = t.revision + 1, updated_at = now(), claim_id = peer.new_id(),
        claim_owner_id = peer.caller(), claim_expires_at = clock_timestamp() + interval '900 s',
        claim_lease_seconds = 900, attempt_count = t.attempt_count + 1
    WHERE t.workspace_id = before.workspace_id AND t.id = before.id RETURNING * INTO task;
    INSERT INTO attempts (workspace_id, id, task_id, number, owner_id, claimed_at, expires_at)
    VALUES (task.workspace_id, task.claim_id, task.id, task.attempt_count, peer.caller(), now(), task.claim_expires_at);
    PERFORM peer.record(idempotency_key, request, task.id, 'TASK_CLAIMED', task, before.status,
        json_build_object('status', before.status, 'updated_at', before.updated_at, 'claim_id', before.claim_id));
    RETURN task;
END $$;

CREATE FUNCTION task_claim_renew(idempotency_key text, id uuid, claim_id uuid, expected_revision integer) RETURNS tasks
LANGUAGE plpgsql AS $$
DECLARE
    request text := ROW('renew', id, claim_id, expected_revision);
    before tasks;
    task tasks;
BEGIN
    IF peer.earlier(idempotency_key, request) IS NOT NULL THEN RETURN peer.task(id); END IF;
    before := peer.locked(id, expected_revision, claim_id);
    UPDATE tasks t SET revision = t.revision + 1, claim_expires_at = clock_timestamp() + interval '900 s',
        claim_lease_seconds = 900
    WHERE t.workspace_id = before.workspace_id AND t.id = before.id RETURNING * INTO task;
    UPDATE attempts a SET expires_at = task.claim_expires_at WHERE a.workspace_id = task.workspace_id AND a.id = task.claim_id;
    PERFORM peer.record(idempotency_key, request, task.id, 'CLAIM_RENEWED', task, before.status,
        json_build_object('claim_expires_at', before.claim_expires_at));
    RETURN task;
END $$;

CREATE FUNCTION activity_append(idempotency_key text, task_id uuid, body text) RETURNS activities LANGUAGE plpgsql AS $$
DECLARE
    request text := ROW('append', task_id, body);
    earlier uuid := peer.earlier(idempotency_key, request);
    task tasks := peer.task(task_id);
    activity activities;
BEGIN
    IF earlier IS NOT NULL THEN
        RETURN (SELECT a FROM activities a WHERE a.workspace_id = task.workspace_id AND a.id = earlier);
    END IF;
    IF task.id IS NULL OR task.archived_at IS NOT NULL THEN RAISE 'no such task'; END IF;
    INSERT INTO activities (workspace_id, id, type, author_id, attempt_id, task_ids, record_ids, created_at, source_refs, body)
    VALUES (task.workspace_id, peer.new_id(), 'TASK_OUTCOME', peer.caller(),
        CASE WHEN task.claim_owner_id = peer.caller() AND task.claim_expires_at > now() THEN task.claim_id END,
        ARRAY[task.id], '{}', now(), '{}', body)
    RETURNING * INTO activity;
    INSERT INTO activity_tasks VALUES (task.workspace_id, task.id, activity.created_at, activity.id);
    PERFORM peer.record(idempotency_key, request, activity.id, 'ACTIVITY_APPENDED', task, task.status, NULL);
    RETURN activity;
END $$;

CREATE FUNCTION task_complete(idempotency_key text, id uuid, claim_id uuid, expected_revision integer, outcome_id uuid)
RETURNS tasks LANGUAGE plpgsql AS $$
DECLARE
    request text := ROW('complete', id, claim_id, expected_revision, outcome_id);
    outcome uuid := outcome_id;
    before tasks;
    task tasks;
BEGIN
    IF peer.earlier(idempotency_key, request) IS NOT NULL THEN RETURN peer.task(id); END IF;
    before := peer.locked(id, expected_revision, claim_id);
    PERFORM FROM activities a WHERE a.workspace_id = before.workspace_id AND a.id = outcome
        AND a.type = 'TASK_OUTCOME' AND a.redacted_at IS NULL AND before.id = ANY(a.task_ids);
    IF NOT FOUND THEN RAISE 'invalid outcome'; END IF;
    UPDATE tasks t SET status = 'COMPLETED', revision = t.revision + 1, updated_at = now(), completed_at = now(),
        outcome_id = outcome, claim_id = NULL, claim_owner_id = NULL, claim_expires_at = NULL, claim_lease_seconds = NULL
    WHERE t.workspace_id = before.workspace_id AND t.id = before.id RETURNING * INTO task;
    UPDATE attempts a SET ended_as = 'COMPLETED', ended_at = now(), ended_by_id = peer.caller(), outcome_id = outcome
    WHERE a.workspace_id = task.workspace_id AND a.id = before.claim_id;
    PERFORM peer.record(idempotency_key, request, task.id, 'TASK_COMPLETED', task, before.status,
        json_build_object('status', before.status, 'updated_at', before.updated_at, 'claim_id', before.claim_id,
            'claim_owner_id', before.claim_owner_id, 'claim_expires_at', before.claim_expires_at,
            'claim_lease_seconds', before.claim_lease_seconds));
    RETURN task;
END $$;

CREATE FUNCTION attempts_state(attempt attempts) RETURNS text LANGUAGE sql STABLE
RETURN coalesce(attempt.ended_as, CASE WHEN attempt.expires_at > now() THEN 'ACTIVE' ELSE 'EXPIRED' END);

-- Claimboard's statements name the indexes that they may use. This admits those that the peer's page needs.
CREATE POLICY peer_indexes ON tasks AS RESTRICTIVE FOR SELECT TO peer
    USING (workspace_id::text <> 'tasks_by_title' AND workspace_id::text <> 'tasks_by_status');

GRANT USAGE ON SCHEMA peer TO peer;
GRANT USAGE ON SEQUENCE peer.task_numbers TO peer;
GRANT SELECT, INSERT, UPDATE ON tasks, task_counts, task_search, task_links, task_versions, records, attempts, agents,
    activities, activity_tasks, pending_events, idempotency_keys TO peer;
