CREATE TABLE factweave_entries (
    space bytea NOT NULL,
    seq bigint NOT NULL,
    part integer NOT NULL,
    data bytea NOT NULL
);
ALTER TABLE ONLY factweave_entries ALTER COLUMN data SET STATISTICS 0;
CREATE TABLE factweave_migrations (
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE factweave_revocations (
    id bytea NOT NULL,
    revocation text NOT NULL
);
CREATE TABLE factweave_spaces (
    id bytea NOT NULL,
    name text NOT NULL,
    seq bigint NOT NULL,
    changed_by xid8 DEFAULT pg_current_xact_id() NOT NULL
);
CREATE TABLE factweave_store (
    only_row boolean DEFAULT true NOT NULL,
    epoch text NOT NULL,
    restored_at bigint,
    CONSTRAINT factweave_store_only_row_check CHECK (only_row)
);
INSERT INTO factweave_entries VALUES ('\x41b49787f585a2faf72fb738793ef4be8d77a61d5886b28327fbf745f1735f22', 1, 0, '\x6669727374');
INSERT INTO factweave_entries VALUES ('\x41b49787f585a2faf72fb738793ef4be8d77a61d5886b28327fbf745f1735f22', 2, 0, '\x7365636f6e64');
INSERT INTO factweave_migrations VALUES (1, '2026-12-25 06:32:05.545537+00');
INSERT INTO factweave_revocations VALUES ('\xf38eb9c85524b77f4f08f308dbf361bae306beb5c0dc4280f1b6535462fd7a7d', '{"actor":"thief","at":5}');
INSERT INTO factweave_spaces VALUES ('\x41b49787f585a2faf72fb738793ef4be8d77a61d5886b28327fbf745f1735f22', '"zo\u00eb"', 2, '728');
INSERT INTO factweave_store VALUES (true, 'golden', NULL);
ALTER TABLE ONLY factweave_entries
    ADD CONSTRAINT factweave_entries_pkey PRIMARY KEY (space, seq, part);
ALTER TABLE ONLY factweave_migrations
    ADD CONSTRAINT factweave_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY factweave_revocations
    ADD CONSTRAINT factweave_revocations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY factweave_spaces
    ADD CONSTRAINT factweave_spaces_pkey PRIMARY KEY (id);
ALTER TABLE ONLY factweave_store
    ADD CONSTRAINT factweave_store_pkey PRIMARY KEY (only_row);
CREATE INDEX factweave_spaces_changed_by ON factweave_spaces USING btree (changed_by);
