CREATE TABLE webhooks (
    workspace_id UUID NOT NULL,
    id UUID NOT NULL,
    url TEXT NOT NULL,
    types TEXT[],
    enabled BOOLEAN NOT NULL,
    secret TEXT NOT NULL,
    starts_after BIGINT NOT NULL,
    busy_until TIMESTAMPTZ NOT NULL,
    failing_since TIMESTAMPTZ,
    created_at TIMESTAMPTZ NOT NULL,
    CONSTRAINT webhooks_key PRIMARY KEY (workspace_id, id)
);
CALL isolate_by_workspace('webhooks');

CREATE TABLE webhook_deliveries (
    workspace_id UUID NOT NULL,
    id UUID NOT NULL,
    webhook_id UUID NOT NULL,
    event_id UUID NOT NULL,
    event_type TEXT NOT NULL,
    payload JSON NOT NULL,
    state TEXT NOT NULL,
    attempt_count INTEGER NOT NULL,
    next_attempt_at TIMESTAMPTZ,
    last_attempt_at TIMESTAMPTZ,
    response_status INTEGER,
    error TEXT,
    created_at TIMESTAMPTZ NOT NULL,
    CONSTRAINT webhook_deliveries_key PRIMARY KEY (workspace_id, id),
    CONSTRAINT webhook_deliveries_known_state CHECK (state = ANY('{PENDING,SUCCEEDED,FAILED}')),
    CONSTRAINT webhook_deliveries_scheduled_while_pending CHECK ((state = 'PENDING') = (next_attempt_at IS NOT NULL))
);
CREATE INDEX webhook_deliveries_log ON webhook_deliveries (workspace_id, webhook_id, id);
CREATE INDEX webhook_deliveries_unsuccessful ON webhook_deliveries (workspace_id, webhook_id, state, id)
    WHERE state <> 'SUCCEEDED';
CREATE INDEX webhook_deliveries_due ON webhook_deliveries (workspace_id, webhook_id, next_attempt_at, id)
    WHERE next_attempt_at IS NOT NULL;
CREATE INDEX webhook_deliveries_by_age ON webhook_deliveries (workspace_id, created_at);
CALL isolate_by_workspace('webhook_deliveries');

-- Looks across workspaces, and tells only which webhooks have something to send, the longest-waiting first.
CREATE FUNCTION webhooks_due(most integer, failing_too boolean) RETURNS json
LANGUAGE sql STABLE SECURITY DEFINER
SET search_path FROM CURRENT
RETURN (
    SELECT coalesce(json_agg(due), '[]') FROM (
        SELECT workspace_id, id, failing_since IS NOT NULL AS failing FROM webhooks
        WHERE enabled AND busy_until <= statement_timestamp() AND (failing_too OR failing_since IS NULL)
            AND statement_timestamp() >= (
                SELECT min(next_attempt_at) FROM webhook_deliveries
                WHERE workspace_id = webhooks.workspace_id AND webhook_id = webhooks.id
            )
        ORDER BY busy_until LIMIT most
    ) AS due
);
REVOKE EXECUTE ON FUNCTION webhooks_due FROM PUBLIC;
