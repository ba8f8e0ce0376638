-- The schema itself goes only if kctl has created it, and nobody has put anything else there since.
DO $erase$ BEGIN
DROP PROCEDURE IF EXISTS "@schema".kctl_apply;
DROP TABLE IF EXISTS "@schema".kctl_keys;
IF obj_description(to_regnamespace('"@schema"'), 'pg_namespace') = 'created by kctl' THEN
    BEGIN
        DROP SCHEMA "@schema" RESTRICT;
    EXCEPTION WHEN dependent_objects_still_exist THEN
        NULL;
    END;
END IF;
END $erase$
