-- Fills one workspace. The settings seed.workspace, seed.tasks and seed.in_front say which, how many, and how many of
-- those are urgent tasks that the benchmark's agents cannot take. Every "rare" value is on 20 tasks, whatever the size.

CREATE OR REPLACE FUNCTION pg_temp.id(kind integer, n bigint) RETURNS uuid LANGUAGE sql STABLE
RETURN ('01900000' || '00007000' || '80' || lpad(to_hex(kind), 2, '0')
    || right(current_setting('seed.workspace'), 4) || lpad(to_hex(n), 8, '0'))::uuid;

-- From 0 to sides - 1: arbitrary, and the same in every run.
CREATE OR REPLACE FUNCTION pg_temp.roll(n bigint, salt integer, sides integer) RETURNS integer LANGUAGE sql IMMUTABLE
RETURN (hashint8extended(n, salt) & 2147483647) % sides;

CREATE OR REPLACE FUNCTION pg_temp.word(n bigint, salt integer) RETURNS text LANGUAGE sql IMMUTABLE
RETURN ('{Fix,Add,Review,Migrate,Triage,Document,parser,billing,login,export,cache,webhook,search,invoice,schema,queue,
    timeout,report,upload,alert}'::text[])[1 + pg_temp.roll(n, salt, 20)];

DROP TABLE IF EXISTS given, made;
CREATE TEMP TABLE given AS SELECT
    current_setting('seed.workspace')::uuid AS workspace,
    current_setting('seed.tasks')::integer AS size,
    current_setting('seed.in_front')::integer AS in_front;

INSERT INTO agents (workspace_id, id, revision, name, kind, role, token_hash, retired, created_at)
SELECT workspace, pg_temp.id(1, n), 1, 'Agent ' || n, 'AI', 'CONTRIBUTOR', md5(random()::text), false, now()
FROM given, generate_series(0, 20) n;

INSERT INTO teams SELECT workspace, pg_temp.id(2, n), 'Team ' || n, now() FROM given, generate_series(0, 4) n;
INSERT INTO custom_fields SELECT workspace, 'area', 'TEXT', '{}' FROM given;

INSERT INTO records (workspace_id, id, revision, type, name, name_key, created_at, updated_at)
SELECT workspace, pg_temp.id(3, n), 1, 'PROJECT', 'Project ' || n, 'project ' || n, now(), now()
FROM given, generate_series(0, size / 50 + 1) n;

CREATE TEMP TABLE made AS
SELECT *,
    CASE WHEN status = 'COMPLETED' THEN 1 + pg_temp.roll(n, 1, 3) WHEN status = 'IN_PROGRESS' THEN 1 ELSE 0 END AS tries,
    CASE WHEN in_front THEN 3 WHEN rare THEN 4 ELSE pg_temp.roll(n, 2, 3) END AS urgency,
    concat_ws(' ', pg_temp.word(n, 3), pg_temp.word(n, 4), CASE WHEN rare THEN 'zeppelin' END, left(md5(n::text), 6)) AS title,
    CASE WHEN rare THEN 'rare' ELSE 'label' || pg_temp.roll(n, 5, 4) END AS label,
    CASE WHEN rare THEN 'rare' ELSE 'area' || pg_temp.roll(n, 6, 4) END AS area,
    CASE WHEN in_front AND n % 2 = 1 THEN pg_temp.id(1, 1) WHEN rare THEN pg_temp.id(1, 0)
        WHEN pg_temp.roll(n, 7, 2) = 0 THEN pg_temp.id(1, 1 + pg_temp.roll(n, 8, 3)) END AS assignee,
    CASE WHEN rare THEN pg_temp.id(2, 0) WHEN NOT in_front AND pg_temp.roll(n, 9, 2) = 0
        THEN pg_temp.id(2, 1 + pg_temp.roll(n, 10, 2)) END AS team,
    CASE WHEN rare THEN '2001-01-01'::timestamptz WHEN pg_temp.roll(n, 11, 2) = 0
        THEN date_trunc('day', now()) + make_interval(mins => pg_temp.roll(n, 12, 200000) - 100000) END AS due_at,
    ARRAY[pg_temp.id(3, 2 + pg_temp.roll(n, 13, size / 50))]
        || CASE WHEN rare THEN ARRAY[pg_temp.id(3, 0)] WHEN pg_temp.roll(n, 14, 2) = 0 THEN ARRAY[pg_temp.id(3, 1)] END AS record_ids,
    now() - make_interval(secs => (size - n) * 10) AS created_at
FROM (
    SELECT *, CASE WHEN rare THEN 'FAILED' WHEN n = 1 THEN 'BLOCKED' WHEN in_front THEN 'OPEN'
        WHEN n % (size / 100) = 3 THEN 'IN_PROGRESS'
        ELSE ('{COMPLETED,COMPLETED,COMPLETED,COMPLETED,COMPLETED,COMPLETED,OPEN,OPEN,BLOCKED,CANCELLED}'::text[])[1 + pg_temp.roll(n, 15, 10)]
    END AS status
    FROM (
        SELECT workspace, size, n, n % (size / 20) = 7 AS rare, n > size - in_front AND n % (size / 20) <> 7 AS in_front
        FROM given, generate_series(1, size) n
    ) numbered
) staged;

INSERT INTO tasks (
    workspace_id, id, number, revision, status, priority, urgency, requester_id, assigned_agent_id, team_id, lane, due_at,
    created_at, updated_at, completed_at, outcome_id, claim_id, claim_owner_id, claim_expires_at, claim_lease_seconds,
    attempt_count, counted_attempts, content_revision, connected, holds, parent_id, ancestor_ids, spent_usd, spent_tokens,
    title, title_key, intent, labels, record_ids, custom_fields, failure_reason, description
)
SELECT
    workspace, pg_temp.id(4, n), n, 1 + 2 * tries, status, ('{LOW,NORMAL,HIGH,CRITICAL,EMERGENCY}'::text[])[urgency + 1],
    urgency, pg_temp.id(1, CASE WHEN rare THEN 0 ELSE 1 + pg_temp.roll(n, 16, 3) END), assignee, team,
    coalesce(CASE WHEN status = 'OPEN' THEN assignee END, team, '00000000-0000-0000-0000-000000000000'), due_at,
    created_at, least(now(), created_at + make_interval(secs => pg_temp.roll(n, 17, 50000))),
    CASE WHEN status = 'COMPLETED' THEN created_at + interval '5 s' END,
    CASE WHEN status = 'COMPLETED' THEN pg_temp.id(6, n) END,
    CASE WHEN status = 'IN_PROGRESS' THEN pg_temp.id(5, n * 4 + 1) END,
    CASE WHEN status = 'IN_PROGRESS' THEN pg_temp.id(1, 1 + n % 20) END,
    CASE WHEN status = 'IN_PROGRESS' THEN now() + interval '1 year' END,
    CASE WHEN status = 'IN_PROGRESS' THEN 900 END,
    tries, greatest(tries - 1, 0), 1, n = 1 OR rare,
    CASE WHEN in_front AND n % 2 = 0 THEN '{DEPENDENCIES}' ELSE '{}' END::text[],
    CASE WHEN rare THEN pg_temp.id(4, 1) END, CASE WHEN rare THEN ARRAY[pg_temp.id(4, 1)] ELSE '{}' END, 0, 0,
    title, lower(title), area, ARRAY[label], record_ids, jsonb_build_object('area', area),
    CASE WHEN rare THEN 'It could not be done' END,
    -- One in five is of several kilobytes.
    (SELECT string_agg(md5((n + line)::text) || ' and so on.', ' ')
        FROM generate_series(1, CASE WHEN pg_temp.roll(n, 18, 5) = 0 THEN 50 + pg_temp.roll(n, 19, 50) ELSE 5 END) line)
FROM made;

-- Triggers are off.
INSERT INTO task_counts SELECT workspace, status, urgency, false, 0, count(*) FROM made GROUP BY 1, 2, 3;

INSERT INTO task_search SELECT workspace, pg_temp.id(4, n), lower(title), ARRAY['#' || label, 'area=' || area] FROM made;

INSERT INTO task_links
SELECT workspace, pg_temp.id(4, n), unnest(record_ids), CASE WHEN status IN ('OPEN', 'IN_PROGRESS', 'BLOCKED')
    THEN ((4 - urgency)::bigint << 59)
        + coalesce((extract(epoch FROM due_at) + 62135596800) * 1000000, (1::bigint << 59) - 1)::bigint END
FROM made;

INSERT INTO dependencies SELECT workspace, pg_temp.id(4, n), pg_temp.id(4, 1) FROM made WHERE in_front AND n % 2 = 0;

INSERT INTO attempts (workspace_id, id, task_id, number, owner_id, claimed_at, expires_at, ended_as, ended_at, outcome_id, reason)
SELECT workspace, pg_temp.id(5, n * 4 + try), pg_temp.id(4, n), try, pg_temp.id(1, 1 + (n + try - 1) % 20), created_at,
    CASE WHEN status = 'COMPLETED' THEN created_at + interval '15 min' ELSE now() + interval '1 year' END,
    CASE WHEN try < tries THEN 'RELEASED' WHEN status = 'COMPLETED' THEN 'COMPLETED' END,
    CASE WHEN status = 'COMPLETED' THEN created_at + interval '5 s' END,
    CASE WHEN try = tries AND status = 'COMPLETED' THEN pg_temp.id(6, n) END,
    CASE WHEN try < tries THEN 'Ran out of time' END
FROM made, generate_series(1, tries) try;

INSERT INTO activities (workspace_id, id, type, author_id, task_ids, record_ids, created_at, source_refs, body)
SELECT workspace, pg_temp.id(6, n), 'TASK_OUTCOME', pg_temp.id(1, 1), ARRAY[pg_temp.id(4, n)], record_ids[1:1], created_at, '{}', 'Done'
FROM made WHERE status = 'COMPLETED';
INSERT INTO activity_tasks SELECT workspace, pg_temp.id(4, n), created_at, pg_temp.id(6, n) FROM made WHERE status = 'COMPLETED';
INSERT INTO activity_records SELECT workspace, record_ids[1], created_at, pg_temp.id(6, n) FROM made WHERE status = 'COMPLETED';

UPDATE task_numbers SET last_number = size FROM given WHERE workspace_id = workspace;
