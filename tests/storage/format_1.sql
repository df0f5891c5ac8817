-- A small site as release 0.1 stored it. That format is frozen, so this file never changes.

CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL,
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('1');
CREATE TABLE camera_models (
    camera TEXT NOT NULL,
    pipeline TEXT NOT NULL,
    stage TEXT NOT NULL,
    model TEXT NOT NULL,
    CONSTRAINT pk_camera_models PRIMARY KEY (camera, pipeline, stage),
    CONSTRAINT fk_camera_models_model FOREIGN KEY(model) REFERENCES models (id)
);
CREATE TABLE cameras (
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    source TEXT NOT NULL,
    pipeline TEXT NOT NULL,
    fps DOUBLE NOT NULL,
    slo_ms DOUBLE NOT NULL,
    paused BOOLEAN NOT NULL,
    regions JSON NOT NULL,
    approve_first BOOLEAN NOT NULL,
    slow_to_learn BOOLEAN NOT NULL,
    CONSTRAINT pk_cameras PRIMARY KEY (id),
    CONSTRAINT uq_cameras_name UNIQUE (name)
);
CREATE TABLE frame_stats (
    id INTEGER NOT NULL,
    camera TEXT NOT NULL,
    at DOUBLE NOT NULL,
    on_time INTEGER NOT NULL,
    late INTEGER NOT NULL,
    dropped INTEGER NOT NULL,
    warming INTEGER NOT NULL,
    skipped INTEGER NOT NULL,
    p50_ms DOUBLE,
    p95_ms DOUBLE,
    p99_ms DOUBLE,
    CONSTRAINT pk_frame_stats PRIMARY KEY (id)
);
CREATE TABLE marks (
    id INTEGER NOT NULL,
    camera TEXT NOT NULL,
    kind TEXT NOT NULL,
    at DOUBLE NOT NULL,
    time_s DOUBLE NOT NULL,
    text TEXT NOT NULL,
    stage TEXT,
    CONSTRAINT pk_marks PRIMARY KEY (id)
);
CREATE TABLE models (
    id TEXT NOT NULL,
    pinned BOOLEAN NOT NULL,
    classes JSON NOT NULL,
    last_number INTEGER NOT NULL,
    state JSON NOT NULL,
    CONSTRAINT pk_models PRIMARY KEY (id)
);
CREATE TABLE samples (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    camera TEXT NOT NULL,
    stage TEXT NOT NULL,
    kind TEXT NOT NULL,
    reason TEXT NOT NULL,
    asked_at DOUBLE NOT NULL,
    frame BIGINT NOT NULL,
    image_key TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    box JSON,
    boxes JSON NOT NULL,
    track BIGINT,
    guess TEXT,
    guess_score DOUBLE,
    priority DOUBLE NOT NULL,
    condition INTEGER NOT NULL,
    background_key TEXT,
    skipped BOOLEAN NOT NULL,
    answer JSON,
    answered_at DOUBLE
);
CREATE TABLE score_points (
    id INTEGER NOT NULL,
    camera TEXT NOT NULL,
    stage TEXT NOT NULL,
    at DOUBLE NOT NULL,
    measure TEXT NOT NULL,
    value DOUBLE NOT NULL,
    evidence INTEGER NOT NULL,
    CONSTRAINT pk_score_points PRIMARY KEY (id)
);
CREATE TABLE sessions (
    hash TEXT NOT NULL,
    token TEXT NOT NULL,
    expires_at DOUBLE NOT NULL,
    CONSTRAINT pk_sessions PRIMARY KEY (hash),
    CONSTRAINT fk_sessions_token FOREIGN KEY(token) REFERENCES tokens (name) ON DELETE CASCADE
);
CREATE TABLE tokens (
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    hash TEXT NOT NULL,
    CONSTRAINT pk_tokens PRIMARY KEY (name),
    CONSTRAINT uq_tokens_hash UNIQUE (hash)
);
CREATE TABLE versions (
    model TEXT NOT NULL,
    number INTEGER NOT NULL,
    condition INTEGER NOT NULL,
    state TEXT NOT NULL,
    created_at DOUBLE NOT NULL,
    weights_key TEXT NOT NULL,
    parent INTEGER,
    score_before JSON,
    score_after JSON,
    people_labels INTEGER NOT NULL,
    CONSTRAINT pk_versions PRIMARY KEY (model, number),
    CONSTRAINT fk_versions_model FOREIGN KEY(model) REFERENCES models (id)
);
CREATE INDEX ix_frame_stats_at ON frame_stats (at);
CREATE INDEX ix_frame_stats_camera_at ON frame_stats (camera, at);
CREATE INDEX ix_marks_at ON marks (at);
CREATE INDEX ix_marks_camera_at ON marks (camera, at);
CREATE INDEX ix_samples_answered_at ON samples (answered_at);
CREATE INDEX ix_samples_background_key ON samples (background_key);
CREATE INDEX ix_samples_camera_answered_at ON samples (camera, answered_at);
CREATE INDEX ix_samples_image_key ON samples (image_key);
CREATE INDEX ix_score_points_at ON score_points (at);
CREATE INDEX ix_score_points_camera_at ON score_points (camera, at);
CREATE UNIQUE INDEX ix_versions_one_serving ON versions (model) WHERE state = 'serving';

INSERT INTO cameras VALUES
    (1, 'gate', 'sample:day?seed=0', 'traffic', 5.0, 20000.0, 0, '[]', 1, 0),
    (3, 'Zoë''s bays', 'rtsp://admin:secret@127.0.0.1:1/bays', 'parking', 0.5, 2000.0, 1, '[{"name": "bay 1", "box": [8.0, 8.0, 40.0, 48.0], "image": null, "frame_size": [640, 360]}, {"name": "bay 2", "box": [48.0, 8.0, 80.0, 48.0], "image": "0.png", "frame_size": null}]', 0, 1);

INSERT INTO models VALUES
    ('bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb', 0, '[]', 0, '{"active": 1, "conditions": [{"number": 1, "looks": [[[120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118]]], "image": "conditions/day.jpg"}, {"number": 2, "looks": [[[20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20]]], "image": "conditions/night.jpg"}]}'),
    ('dddddddddddddddddddddddddddddddd', 0, '[]', 5, '{"conditions": {"1": {"experience": 184, "baseline": 0.84, "settled": true, "version": 4}, "2": {"experience": 96, "baseline": 0.5, "settled": true, "version": 2}}, "size": [432, 240]}'),
    ('eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee', 1, '["van"]', 2, '{"conditions": {"1": {"version": 2, "baseline": 0.75, "settled": true}}}');

INSERT INTO camera_models VALUES
    ('gate', 'traffic', '', 'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb'),
    ('gate', 'traffic#4573f881', 'detect', 'dddddddddddddddddddddddddddddddd'),
    ('gate', 'traffic#380e97c3', 'type', 'eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee');

INSERT INTO versions VALUES
    ('dddddddddddddddddddddddddddddddd', 2, 2, 'retired', 1700000020.0, 'weights/dddddddddddddddddddddddddddddddd/2.bin', 1, '{"value": 0.1, "count": 40, "measure": "agreement"}', '{"value": 0.5, "count": 40, "measure": "agreement"}', 0),
    ('dddddddddddddddddddddddddddddddd', 3, 1, 'rejected', 1700000030.0, 'weights/dddddddddddddddddddddddddddddddd/3.bin', 2, '{"value": 0.7, "count": 40, "measure": "agreement"}', '{"value": 0.75, "count": 40, "measure": "agreement"}', 0),
    ('dddddddddddddddddddddddddddddddd', 4, 1, 'serving', 1700000040.0, 'weights/dddddddddddddddddddddddddddddddd/4.bin', 2, '{"value": 0.7, "count": 60, "measure": "agreement"}', '{"value": 0.84, "count": 60, "measure": "agreement"}', 1),
    ('dddddddddddddddddddddddddddddddd', 5, 1, 'pending', 1700000050.0, 'weights/dddddddddddddddddddddddddddddddd/5.bin', 4, '{"value": 0.84, "count": 60, "measure": "agreement"}', '{"value": 0.9, "count": 60, "measure": "agreement"}', 1),
    ('eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee', 1, 1, 'retired', 1700000010.0, 'weights/eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee/1.bin', NULL, NULL, NULL, 0),
    ('eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee', 2, 1, 'serving', 1700000045.0, 'weights/eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee/2.bin', 1, '{"value": 0.6, "count": 20, "measure": "accuracy"}', '{"value": 0.75, "count": 20, "measure": "accuracy"}', 1);

INSERT INTO samples VALUES
    (1, 'gate', 'type', 'crop', 'audit', 1700000001.0, 5, 'frames/a.jpg', 640, 360, '[100.0, 80.0, 180.0, 140.0]', '[{"box": [100.0, 80.0, 180.0, 140.0], "label": "vehicle", "kind": null}]', 7, 'car', 0.6, 0.0, 1, 'frames/a-background.jpg', 0, '{"label": "truck", "missed": [], "wrong": []}', 1700000100.0),
    (2, 'gate', 'detect', 'frame', 'audit', 1700000001.0, 5, 'frames/a.jpg', 640, 360, NULL, '[{"box": [100.0, 80.0, 180.0, 140.0], "label": "vehicle", "kind": null}]', NULL, NULL, NULL, 0.0, 1, 'frames/a-background.jpg', 0, '{"label": "checked", "missed": [{"box": [300.0, 200.0, 380.0, 260.0], "label": "vehicle", "kind": "van"}], "wrong": [0]}', 1700000101.0),
    (4, 'gate', 'type', 'crop', 'drifted', 1700000002.0, 10, 'frames/b.jpg', 640, 360, '[100.0, 80.0, 180.0, 140.0]', '[{"box": [100.0, 80.0, 180.0, 140.0], "label": "vehicle", "kind": null}]', 9, 'bus', 0.4, 2.5, 2, NULL, 0, NULL, NULL),
    (5, 'gate', 'type', 'crop', 'uncertain', 1700000002.0, 10, 'frames/b.jpg', 640, 360, '[100.0, 80.0, 180.0, 140.0]', '[{"box": [100.0, 80.0, 180.0, 140.0], "label": "vehicle", "kind": null}]', 10, 'car', 0.5, 1.0, 2, NULL, 1, NULL, NULL),
    (6, 'Zoë''s bays', 'occupancy', 'crop', 'imported', 1700000003.0, 0, 'frames/c.jpg', 640, 360, '[8.0, 8.0, 40.0, 48.0]', '[]', NULL, NULL, NULL, 0.0, 0, NULL, 0, '{"label": "free", "missed": [], "wrong": []}', 1700000003.0);

-- Samples up to this one were asked and have since been dropped.
UPDATE sqlite_sequence SET seq = 9 WHERE name = 'samples';

INSERT INTO frame_stats VALUES
    (1, 'gate', 1700000005.0, 0, 0, 0, 25, 0, NULL, NULL, NULL),
    (2, 'gate', 1700000060.0, 23, 1, 1, 0, 100, 12.5, 40.0, 510.0);

INSERT INTO score_points VALUES
    (1, 'gate', 'detect', 1700000060.0, 'agreement', 0.84, 60);

INSERT INTO marks VALUES
    (1, 'gate', 'drift', 1700000015.0, 15.0, 'Drift: detect fell from 0.70 to 0.10 agreement. Retraining.', 'detect'),
    (2, 'gate', 'recall', 1700000025.0, 25.0, 'Condition 1 (bright) is back, with its models.', NULL);

INSERT INTO tokens VALUES
    ('admin', 'admin', 'bae5700fe1ab292ebe03a3f2f9337b8f77abf275563fbe160f79d51602680be0'),
    ('wall', 'viewer', 'cc2c860152c9b8cfb249f308b846678cccc56f3a64814b1a8c1c88fbe8ba7dc9');

INSERT INTO sessions VALUES
    ('2b37c96bed70cf7e77ea3e558fd55b1119cc5d996df5e9c6e6ce4dbfdebca6ad', 'wall', 1700086400.0);
