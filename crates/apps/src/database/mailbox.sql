-- A mail store. Keys are random, so any key leads to a random message.
CREATE TABLE message (id bigint NOT NULL, received timestamptz NOT NULL DEFAULT now(), body bytea NOT NULL)
  WITH (autovacuum_vacuum_scale_factor = 0.01, toast.autovacuum_vacuum_scale_factor = 0.01);
ALTER TABLE message ALTER body SET STORAGE EXTERNAL;

CREATE FUNCTION change(action text, near bigint, content bytea, lazily boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF lazily THEN
    SET LOCAL synchronous_commit = off;
  END IF;
  IF action = 'message-insert' THEN
    INSERT INTO message (id, body) VALUES (near, content) ON CONFLICT DO NOTHING;
    RETURN;
  END IF;
  SELECT id INTO near FROM message WHERE id >= near ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED;
  IF action = 'message-delete' THEN
    DELETE FROM message WHERE id = near;
  ELSE
    UPDATE message SET body = content, received = now() WHERE id = near;
  END IF;
END $$;
