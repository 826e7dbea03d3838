-- No task is parked at first. Maintenance parks those that are in the way, starting now.
ALTER TABLE tasks
    ADD parked_until timestamptz NOT NULL DEFAULT '-infinity',
    ADD parked_on text COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE chores ADD parking_due_at timestamptz;
UPDATE chores SET due_at = now();

DROP INDEX tasks_queue, agents_retired;
CREATE INDEX tasks_queue ON tasks (workspace_id, lane, parked_until, parked_on, urgency DESC, due_at, created_at, id)
    WHERE archived_at IS NULL
    AND (status = 'OPEN' AND holds = '{}' OR status = 'IN_PROGRESS' OR awaiting = 'REVIEW' AND review = 'ANYONE')
    AND workspace_id::text <> 'tasks_queue';
CREATE INDEX agents_retired ON agents (workspace_id, id) WHERE retired;

-- As before, but it can stop at `most` tasks, which is enough to learn that a term is common.
DROP FUNCTION search_tasks;
CREATE FUNCTION search_tasks(title_pattern text, wanted_terms text[], most integer DEFAULT NULL) RETURNS uuid[]
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path FROM CURRENT
SET plan_cache_mode = force_custom_plan
AS $$
DECLARE
    workspace uuid := current_workspace();
BEGIN
    RETURN ARRAY(
        -- Planned apart from the limit, which would tempt the planner to walk the workspace in hope of an early end.
        WITH found AS MATERIALIZED (
            SELECT task_id FROM task_search
            WHERE workspace_id = workspace
                AND (title_pattern IS NULL OR title_key LIKE title_pattern)
                AND (wanted_terms IS NULL OR terms @> wanted_terms)
        )
        SELECT task_id FROM found LIMIT most
    );
END $$;
REVOKE EXECUTE ON FUNCTION search_tasks FROM PUBLIC;
