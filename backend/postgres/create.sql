-- One statement, so that a client that stalls holds no lock. @schema has only letters, digits, '-' and '_'.
DO $create$ BEGIN
PERFORM pg_advisory_xact_lock(hashtext('kctl creates @schema'));
IF to_regclass('"@schema".kctl_keys') IS NOT NULL THEN
    RETURN;
END IF;

IF to_regnamespace('"@schema"') IS NULL THEN
    CREATE SCHEMA "@schema";
    COMMENT ON SCHEMA "@schema" IS 'created by kctl';
ELSIF EXISTS (
    SELECT FROM pg_depend
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = to_regnamespace('"@schema"') AND deptype = 'n'
) THEN
    RAISE duplicate_schema USING MESSAGE = 'schema @schema holds data that is not kctl''s; choose an empty one';
END IF;

-- Room on each page lets a row be updated without touching the index. Chunks are packed, so they are not compressed.
CREATE TABLE "@schema".kctl_keys (
    key     text COLLATE "C" PRIMARY KEY,
    value   bytea NOT NULL,
    version bigint NOT NULL
) WITH (fillfactor = 70);
ALTER TABLE "@schema".kctl_keys ALTER value SET STORAGE EXTERNAL;
CREATE SEQUENCE "@schema".kctl_version OWNED BY "@schema".kctl_keys.version;

-- This is a procedure because that commits by itself. A plain statement commits only at the client's Sync message,
-- and a client that stalled before sending it would keep its locks, and so block every takeover.
CREATE PROCEDURE "@schema".kctl_apply(
    if_keys text[], if_versions bigint[], put_keys text[], put_values bytea[], deleted_keys text[],
    watched_keys text[], INOUT new_version bigint
) LANGUAGE plpgsql AS $apply$ BEGIN
    -- Each condition locks its row until the commit. Without that, a write could land after its fence had changed.
    FOR i IN 1 .. coalesce(cardinality(if_keys), 0) LOOP
        IF if_versions[i] = 0 THEN
            INSERT INTO "@schema".kctl_keys VALUES (if_keys[i], '', 0) ON CONFLICT DO NOTHING;
        ELSE
            PERFORM FROM "@schema".kctl_keys WHERE key = if_keys[i] AND version = if_versions[i] FOR UPDATE;
        END IF;
        IF NOT FOUND THEN
            ROLLBACK;
            new_version := 0;
            RETURN;
        END IF;
    END LOOP;

    new_version := nextval('"@schema".kctl_version');
    INSERT INTO "@schema".kctl_keys SELECT unnest(put_keys), unnest(put_values), new_version
        ON CONFLICT (key) DO UPDATE SET value = excluded.value, version = excluded.version;
    IF deleted_keys IS NOT NULL THEN
        DELETE FROM "@schema".kctl_keys WHERE key = ANY (deleted_keys);
    END IF;
    COMMIT;

    -- Transactions that notify commit one at a time, so none of them may wait for a standby.
    IF watched_keys IS NOT NULL THEN
        PERFORM pg_notify('@schema', unnest(watched_keys));
        COMMIT;
    END IF;
END $apply$;
END $create$
