"""The store's tables, as the migrations that build them. docs/formats.md describes each one."""

# Migration N takes a store from version N to N + 1. A released migration never changes.
# The store provides the function `index_terms`.
MIGRATIONS = [
    """
    CREATE TABLE sessions (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        name TEXT,
        closed INTEGER NOT NULL,
        run_count INTEGER NOT NULL DEFAULT 0,
        last_activity TEXT NOT NULL,
        notebook_stale INTEGER NOT NULL DEFAULT 1,
        notebook_stamps TEXT NOT NULL DEFAULT '',
        record TEXT NOT NULL
    );
    CREATE INDEX sessions_by_name ON sessions (name, closed, seq DESC);
    CREATE INDEX sessions_by_closed ON sessions (closed);
    CREATE INDEX stale_notebooks ON sessions (seq) WHERE notebook_stale;
    CREATE TABLE runs (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
        status TEXT NOT NULL,
        background INTEGER NOT NULL,
        idempotency_key TEXT,
        position INTEGER,
        has_attachments INTEGER NOT NULL,
        has_section INTEGER NOT NULL,
        record TEXT NOT NULL
    );
    CREATE TABLE code (
        run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
        code TEXT NOT NULL
    );
    CREATE INDEX runs_by_session ON runs (session_id);
    CREATE INDEX runs_by_status ON runs (session_id, status);
    CREATE INDEX runs_in_order ON runs (session_id, position);
    CREATE INDEX unfinished_runs ON runs (seq) WHERE position IS NULL;
    CREATE INDEX jobs ON runs (seq) WHERE background;
    CREATE INDEX jobs_by_status ON runs (status) WHERE background;
    CREATE INDEX jobs_by_session ON runs (session_id) WHERE background;
    CREATE INDEX runs_with_attachments ON runs (session_id) WHERE has_attachments;
    CREATE INDEX runs_with_sections ON runs (session_id) WHERE has_section;
    CREATE UNIQUE INDEX runs_by_key ON runs (session_id, idempotency_key)
        WHERE idempotency_key IS NOT NULL;
    CREATE TABLE tool_calls (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
        record TEXT NOT NULL
    );
    CREATE INDEX tool_calls_by_run ON tool_calls (run_id);
    CREATE TABLE mail (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
        with_user INTEGER NOT NULL,
        unread INTEGER NOT NULL,
        record TEXT NOT NULL
    );
    CREATE INDEX mail_by_session ON mail (session_id, with_user);
    CREATE INDEX unread_mail ON mail (session_id) WHERE unread;
    CREATE TABLE stated (
        session_id TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
        state TEXT NOT NULL
    );
    CREATE TABLE tasks (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
        status TEXT NOT NULL,
        record TEXT NOT NULL
    );
    CREATE INDEX tasks_by_session ON tasks (session_id);
    CREATE INDEX tasks_by_status ON tasks (status);
    """,
    """
    ALTER TABLE runs ADD COLUMN created_at REAL;
    UPDATE runs SET created_at =
        (julianday(json_extract(record, '$.created_at')) - julianday('1970-01-01')) * 86400;
    CREATE INDEX runs_for_search ON runs (seq, session_id, status, created_at);
    CREATE VIRTUAL TABLE run_terms USING fts5 (
        terms, tokenize = ascii, prefix = '1 2', detail = none, columnsize = 0
    );
    INSERT INTO run_terms (rowid, terms)
        SELECT seq, index_terms(json_extract(record, '$.description'), code)
        FROM runs JOIN code ON run_id = id ORDER BY seq;
    CREATE TRIGGER forget_terms AFTER DELETE ON runs BEGIN
        DELETE FROM run_terms WHERE rowid = old.seq;
    END;
    CREATE TABLE attention (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
        record TEXT NOT NULL
    );
    CREATE INDEX attention_by_session ON attention (session_id);
    ALTER TABLE runs ADD COLUMN undone_by TEXT;
    CREATE TABLE inherited_runs (
        session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
        position INTEGER NOT NULL,
        id TEXT NOT NULL,
        undone_by TEXT,
        record TEXT NOT NULL,
        code TEXT NOT NULL,
        PRIMARY KEY (session_id, position)
    );
    CREATE INDEX inherited_runs_by_id ON inherited_runs (id);
    CREATE TABLE checkpoints (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
        name TEXT,
        automatic INTEGER NOT NULL,
        after_run_id TEXT,
        record TEXT NOT NULL,
        parts TEXT NOT NULL
    );
    CREATE INDEX checkpoints_by_session ON checkpoints (session_id);
    CREATE TABLE checkpoint_blobs (
        checkpoint_id TEXT NOT NULL REFERENCES checkpoints (id) ON DELETE CASCADE,
        blob TEXT NOT NULL,
        PRIMARY KEY (checkpoint_id, blob)
    ) WITHOUT ROWID;
    CREATE INDEX checkpoint_blobs_by_blob ON checkpoint_blobs (blob);
    CREATE TABLE access_requests (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
        status TEXT NOT NULL,
        record TEXT NOT NULL
    );
    CREATE INDEX access_requests_by_session ON access_requests (session_id);
    CREATE TABLE access_events (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
        record TEXT NOT NULL
    );
    CREATE INDEX access_events_by_session ON access_events (session_id);
    CREATE TABLE access_notices (
        session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
        id TEXT NOT NULL,
        code TEXT NOT NULL,
        message TEXT NOT NULL,
        PRIMARY KEY (session_id, id)
    );
    CREATE TABLE grants (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        record TEXT NOT NULL
    );
    CREATE TABLE tokens (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        hash TEXT NOT NULL UNIQUE,
        record TEXT NOT NULL
    );
    CREATE TABLE tracked_files (
        path BLOB PRIMARY KEY,
        stamp TEXT NOT NULL,
        version TEXT NOT NULL,
        blob TEXT
    ) WITHOUT ROWID;
    CREATE INDEX tracked_files_by_blob ON tracked_files (blob) WHERE blob NOT NULL;
    CREATE TABLE file_changes (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
        path BLOB NOT NULL,
        before TEXT,
        before_blob TEXT,
        after TEXT,
        after_blob TEXT,
        also_by TEXT
    );
    CREATE INDEX file_changes_by_run ON file_changes (run_id);
    CREATE INDEX file_changes_by_path ON file_changes (run_id, path);
    CREATE INDEX file_changes_by_before ON file_changes (before_blob) WHERE before_blob NOT NULL;
    CREATE INDEX file_changes_by_after ON file_changes (after_blob) WHERE after_blob NOT NULL;
    CREATE TABLE file_areas (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
        paths TEXT NOT NULL
    );
    CREATE TABLE once_writable (path BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE cell_edits (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
        number INTEGER NOT NULL,
        path TEXT NOT NULL,
        needs_review INTEGER NOT NULL
    );
    CREATE INDEX cell_edits_by_run ON cell_edits (run_id);
    CREATE INDEX cell_edits_by_path ON cell_edits (path);
    """,
]
