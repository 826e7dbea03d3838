-- Plumbing that a single statement cannot do for itself. The board's rules are all in Python.

-- Sets the tenant until the transaction ends. Given a revision, also confirms that the caller's agent is unchanged.
CREATE FUNCTION enter_workspace(workspace uuid, agent uuid, agent_revision integer) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    entered text := set_config('claimboard.workspace', workspace::text, true);
BEGIN
    IF agent_revision IS NOT NULL THEN
        PERFORM FROM agents WHERE workspace_id = workspace AND id = agent AND revision = agent_revision;
        IF NOT FOUND THEN
            RAISE 'the agent has changed since its credential was checked' USING ERRCODE = 'CB401';
        END IF;
    END IF;
    RETURN true;
END $$;

-- Null, and so equal to no row's workspace, until a workspace is entered.
CREATE FUNCTION current_workspace() RETURNS uuid
LANGUAGE sql STABLE
RETURN nullif(current_setting('claimboard.workspace', true), '')::uuid;

-- Fails the whole statement if a write was decided on something that is no longer so.
CREATE FUNCTION require_current(still_so boolean) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF still_so IS NOT TRUE THEN
        RAISE 'the write was overtaken, and will be decided again' USING ERRCODE = 'serialization_failure';
    END IF;
    RETURN true;
END $$;

-- Adds to the bytes that this transaction has read for a response, and stops it at 64 MiB.
CREATE FUNCTION meter_response(bytes integer) RETURNS boolean
LANGUAGE plpgsql STRICT AS $$
DECLARE
    total bigint := coalesce(nullif(current_setting('claimboard.bytes', true), '')::bigint, 0) + bytes;
BEGIN
    IF total > 64 * 1024 * 1024 THEN
        RAISE 'the response is too large' USING ERRCODE = 'CB413';
    END IF;
    RETURN set_config('claimboard.bytes', total::text, true) IS NOT NULL;
END $$;

-- Row-level security keeps LIKE and @> off their index, so this one search runs as the owner, for the entered
-- workspace only. It returns candidates, which the caller reads under the policies.
CREATE FUNCTION search_tasks(title_pattern text, wanted_terms text[]) RETURNS uuid[]
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path FROM CURRENT
SET plan_cache_mode = force_custom_plan
AS $$
DECLARE
    workspace uuid := current_workspace();
BEGIN
    RETURN ARRAY(
        SELECT task_id FROM task_search
        WHERE workspace_id = workspace
            AND (title_pattern IS NULL OR title_key LIKE title_pattern)
            AND (wanted_terms IS NULL OR terms @> wanted_terms)
    );
END $$;
REVOKE EXECUTE ON FUNCTION search_tasks FROM PUBLIC;

-- Looks across workspaces, and tells only which need their chores done, the longest-waiting first.
CREATE FUNCTION workspaces_with_chores() RETURNS uuid[]
LANGUAGE sql STABLE SECURITY DEFINER
SET search_path FROM CURRENT
RETURN ARRAY(
    SELECT workspace_id FROM chores JOIN feeds USING (workspace_id)
    WHERE due_at <= statement_timestamp() OR swept_through < head
        OR EXISTS (SELECT FROM pending_events WHERE workspace_id = chores.workspace_id)
    ORDER BY due_at
);
REVOKE EXECUTE ON FUNCTION workspaces_with_chores FROM PUBLIC;

-- Analyses each small table that has doubled since it last was, and says how many. Autovacuum keeps up with the rest.
CREATE FUNCTION analyze_outgrown_tables() RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
AS $$
DECLARE
    outgrown regclass;
    analysed integer := 0;
BEGIN
    FOR outgrown IN
        SELECT c.oid FROM pg_policy JOIN pg_class c ON c.oid = polrelid
        WHERE CASE WHEN polname = 'one_workspace' AND relpages < 500 THEN
            pg_relation_size(c.oid) / current_setting('block_size')::integer > 2 * relpages + 2 END
    LOOP
        EXECUTE format('ANALYZE (SKIP_LOCKED) %s', outgrown);
        analysed := analysed + 1;
    END LOOP;
    RETURN analysed;
END $$;
REVOKE EXECUTE ON FUNCTION analyze_outgrown_tables FROM PUBLIC;

-- The subquery hides the setting from the planner, which runs before the workspace is entered.
CREATE PROCEDURE isolate_by_workspace(tenant_table regclass, tenant_column name DEFAULT 'workspace_id')
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', tenant_table);
    -- One plan serves every workspace, so it is made for one that fills the table.
    EXECUTE format('ALTER TABLE %s ALTER %I SET (n_distinct = 1)', tenant_table, tenant_column);
    EXECUTE format(
        'CREATE POLICY one_workspace ON %s USING (%I = (SELECT current_workspace()))', tenant_table, tenant_column
    );
END $$;

CALL isolate_by_workspace('workspaces', 'id');
DO $$
DECLARE
    tenant_table regclass;
BEGIN
    FOREACH tenant_table IN ARRAY '{
        activities, activity_records, activity_tasks, agents, approvals, attempts, chores, custom_fields, dependencies,
        events, feeds, idempotency_keys, pending_events, records, task_links, task_numbers, task_search, task_versions,
        tasks, team_members, teams, timers, usage_entries
    }'::regclass[] LOOP
        CALL isolate_by_workspace(tenant_table);
    END LOOP;
END $$;

-- Plans are made without knowing the values that they will look up. Told that a column has few distinct values, as when
-- a whole plan shares one blocker, the planner would see no point in its index, for any value.
ALTER TABLE tasks
    ALTER requester_id SET (n_distinct = -0.01), ALTER assigned_agent_id SET (n_distinct = -0.01),
    ALTER team_id SET (n_distinct = -0.01), ALTER intent SET (n_distinct = -0.01),
    ALTER parent_id SET (n_distinct = -0.1);
ALTER TABLE dependencies ALTER task_id SET (n_distinct = -0.5), ALTER blocker_id SET (n_distinct = -0.5);
ALTER TABLE usage_entries ALTER task_id SET (n_distinct = -0.1);
ALTER TABLE events ALTER task_id SET (n_distinct = -0.1);

-- The password of the login that servers serve through. Only the owner can read it.
CREATE TABLE server_login (password TEXT NOT NULL);
