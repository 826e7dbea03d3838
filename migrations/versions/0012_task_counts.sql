-- This comes first because it locks `tasks`, so that no write falls between the count below and the triggers.
DROP INDEX tasks_by_status;
CREATE INDEX tasks_by_status ON tasks (workspace_id, status, urgency, archived_at, id)
    WHERE workspace_id::text <> 'tasks_by_status';

CREATE TABLE task_counts (
    workspace_id uuid NOT NULL,
    status text NOT NULL,
    urgency smallint NOT NULL,
    archived boolean NOT NULL,
    slot integer NOT NULL,
    tasks bigint NOT NULL,
    CONSTRAINT task_counts_key PRIMARY KEY (workspace_id, status, urgency, archived, slot)
);
CALL isolate_by_workspace('task_counts');

INSERT INTO task_counts
SELECT workspace_id, status, urgency, archived_at IS NOT NULL, 0, count(*) FROM tasks GROUP BY 1, 2, 3, 4;

-- Adds what a statement did to `task_counts`. It runs for each statement, since running for each row more than
-- doubled the cost of changing 1,000 tasks at once.
CREATE FUNCTION count_tasks() RETURNS trigger
LANGUAGE plpgsql AS $$
DECLARE
    own_slot integer := 0;
BEGIN
    -- The first slot that no other transaction holds. So no writer waits for another's rows, and there are only as many
    -- slots as there have been writers at one moment. persistence/engine/locks.py has the other kinds of lock.
    WHILE NOT pg_try_advisory_xact_lock(3, own_slot) LOOP
        own_slot := own_slot + 1;
    END LOOP;

    IF TG_OP = 'UPDATE' THEN
        INSERT INTO task_counts
        SELECT workspace_id, status, urgency, archived, own_slot, sum(change) FROM (
            SELECT workspace_id, status, urgency, archived_at IS NOT NULL AS archived, 1 AS change FROM new_tasks
            UNION ALL SELECT workspace_id, status, urgency, archived_at IS NOT NULL, -1 FROM old_tasks
        ) changes
        GROUP BY 1, 2, 3, 4 HAVING sum(change) <> 0
        ON CONFLICT ON CONSTRAINT task_counts_key DO UPDATE SET tasks = task_counts.tasks + excluded.tasks;
    ELSE
        INSERT INTO task_counts
        SELECT workspace_id, status, urgency, archived_at IS NOT NULL, own_slot,
            sum(CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END)
        FROM changed_tasks GROUP BY 1, 2, 3, 4
        ON CONFLICT ON CONSTRAINT task_counts_key DO UPDATE SET tasks = task_counts.tasks + excluded.tasks;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER count_inserted AFTER INSERT ON tasks
    REFERENCING NEW TABLE AS changed_tasks EXECUTE FUNCTION count_tasks();
CREATE TRIGGER count_updated AFTER UPDATE ON tasks
    REFERENCING OLD TABLE AS old_tasks NEW TABLE AS new_tasks EXECUTE FUNCTION count_tasks();
CREATE TRIGGER count_deleted AFTER DELETE ON tasks
    REFERENCING OLD TABLE AS changed_tasks EXECUTE FUNCTION count_tasks();
