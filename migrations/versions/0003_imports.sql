CREATE TABLE imports (
    workspace_id UUID NOT NULL,
    source TEXT COLLATE "C" NOT NULL,
    kind TEXT NOT NULL,
    external_id TEXT COLLATE "C" NOT NULL,
    subject_id UUID NOT NULL,
    fingerprint TEXT NOT NULL,
    CONSTRAINT imports_key PRIMARY KEY (workspace_id, source, kind, external_id)
);
CALL isolate_by_workspace('imports');

ALTER TABLE activities ADD imported_at TIMESTAMPTZ;
ALTER TABLE task_numbers ADD reserved_for TEXT, ADD reserved_through INTEGER;
