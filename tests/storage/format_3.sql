-- A small site, written by the release that had format 3. This file never changes.

CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL,
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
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
    slow_to_learn BOOLEAN NOT NULL, layout JSON,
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
CREATE TABLE blobs (
    "key" TEXT NOT NULL,
    size BIGINT NOT NULL,
    stored_at DOUBLE NOT NULL,
    data BLOB NOT NULL,
    CONSTRAINT pk_blobs PRIMARY KEY ("key")
);
CREATE TABLE event_series (
    id INTEGER NOT NULL,
    camera TEXT NOT NULL,
    kind TEXT NOT NULL,
    label TEXT NOT NULL,
    what TEXT NOT NULL,
    place TEXT NOT NULL,
    direction TEXT NOT NULL,
    dismissed BOOLEAN NOT NULL,
    CONSTRAINT pk_event_series PRIMARY KEY (id),
    CONSTRAINT uq_event_series_camera UNIQUE (camera, kind, label, what, place, direction, dismissed)
);
CREATE TABLE events (
    id TEXT NOT NULL,
    series BIGINT NOT NULL,
    camera TEXT NOT NULL,
    kind TEXT NOT NULL,
    at DOUBLE NOT NULL,
    text TEXT NOT NULL,
    label TEXT,
    attributes JSON NOT NULL,
    place TEXT,
    direction TEXT,
    score DOUBLE,
    box JSON,
    late BOOLEAN NOT NULL,
    track TEXT,
    dwell_s DOUBLE,
    snapshot_key TEXT,
    correction JSON,
    CONSTRAINT pk_events PRIMARY KEY (id)
);
CREATE TABLE event_counts (
    span_s INTEGER NOT NULL,
    start BIGINT NOT NULL,
    series BIGINT NOT NULL,
    number INTEGER NOT NULL,
    CONSTRAINT pk_event_counts PRIMARY KEY (span_s, start, series)
)
 WITHOUT ROWID;
CREATE TABLE camera_memories (
    camera TEXT NOT NULL,
    memory JSON NOT NULL,
    CONSTRAINT pk_camera_memories PRIMARY KEY (camera)
);
CREATE TABLE destinations (
    name TEXT NOT NULL,
    from_file BOOLEAN NOT NULL,
    target JSON NOT NULL,
    rules JSON NOT NULL,
    backlog BIGINT NOT NULL,
    delivered BIGINT NOT NULL,
    dropped BIGINT NOT NULL,
    suppressed BIGINT NOT NULL,
    last_delivered_at DOUBLE,
    retained_topics JSON,
    CONSTRAINT pk_destinations PRIMARY KEY (name)
);
CREATE TABLE outbox (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    destination TEXT NOT NULL,
    at DOUBLE NOT NULL,
    event JSON NOT NULL,
    CONSTRAINT fk_outbox_destination FOREIGN KEY(destination) REFERENCES destinations (name) ON DELETE CASCADE
);
CREATE TABLE cooldowns (
    destination TEXT NOT NULL,
    subject TEXT NOT NULL,
    at DOUBLE NOT NULL,
    CONSTRAINT pk_cooldowns PRIMARY KEY (destination, subject),
    CONSTRAINT fk_cooldowns_destination FOREIGN KEY(destination) REFERENCES destinations (name) ON DELETE CASCADE
);
CREATE TABLE nodes (
    id TEXT NOT NULL,
    machine TEXT NOT NULL,
    expires_at DOUBLE NOT NULL,
    revoked BOOLEAN NOT NULL,
    CONSTRAINT pk_nodes PRIMARY KEY (id)
);
CREATE TABLE leases (
    camera TEXT NOT NULL,
    node TEXT,
    epoch BIGINT NOT NULL,
    CONSTRAINT pk_leases PRIMARY KEY (camera),
    CONSTRAINT fk_leases_node FOREIGN KEY(node) REFERENCES nodes (id) ON DELETE SET NULL
);
CREATE TABLE frame_summaries (
    span_s INTEGER NOT NULL,
    start BIGINT NOT NULL,
    camera TEXT NOT NULL,
    last_at DOUBLE NOT NULL,
    p50_sum_ms DOUBLE,
    p50_count INTEGER NOT NULL,
    p95_ms DOUBLE,
    p99_ms DOUBLE,
    on_time INTEGER NOT NULL,
    late INTEGER NOT NULL,
    dropped INTEGER NOT NULL,
    warming INTEGER NOT NULL,
    skipped INTEGER NOT NULL,
    CONSTRAINT pk_frame_summaries PRIMARY KEY (span_s, start, camera)
)
 WITHOUT ROWID;
CREATE TABLE clock_periods (
    number INTEGER NOT NULL,
    first_at DOUBLE NOT NULL,
    last_at DOUBLE NOT NULL,
    cause TEXT NOT NULL,
    CONSTRAINT pk_clock_periods PRIMARY KEY (number)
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
CREATE UNIQUE INDEX ix_versions_one_serving ON versions (model) WHERE state = 'serving';
CREATE INDEX ix_events_at_id ON events (at, id);
CREATE INDEX ix_events_series_at_id ON events (series, at, id);
CREATE INDEX ix_events_pictured ON events (at) WHERE snapshot_key IS NOT NULL;
CREATE INDEX ix_events_track ON events (track);
CREATE INDEX ix_events_snapshot_key ON events (snapshot_key);
CREATE INDEX ix_outbox_destination_id ON outbox (destination, id);
CREATE INDEX ix_score_points_camera_stage_measure_at_id ON score_points (camera, stage, measure, at, id);

INSERT INTO alembic_version VALUES
    ('3');

INSERT INTO camera_memories VALUES
    ('gate', '{"parked": [{"id": "track-1", "label": "vehicle", "attributes": {"type": "truck"}, "spot": [0.2, 0.3, 0.4, 0.6], "since": 20.0, "lost": null, "stays": {"drive": [40.0, true]}}], "regions": {}, "vitals": {"link": "offline"}}'),
    ('Zoë''s bays', '{"parked": [], "regions": {"bay 1": {"occupancy": "occupied"}}, "vitals": {}}');

INSERT INTO cameras VALUES
    (1, 'gate', 'sample:day?seed=0', 'traffic', 5.0, 20000.0, 0, '[]', 1, 0, '{"zones": [{"name": "drive", "points": [[0.1, 0.1], [0.5, 0.1], [0.5, 0.5]], "labels": ["vehicle"], "dwell_s": 30.0}], "lines": [{"name": "kerb", "start": [0.0, 0.5], "end": [1.0, 0.5], "labels": [], "directions": ["north", "south"]}], "ignore": [[[0.5, 0.5], [0.5, 0.1], [0.1, 0.1]]], "privacy": [[[0.8, 0.0], [1.0, 0.0], [1.0, 0.2]]]}'),
    (3, 'Zoë''s bays', 'rtsp://admin:secret@127.0.0.1:1/bays', 'parking', 0.5, 2000.0, 1, '[{"name": "bay 1", "box": [8.0, 8.0, 40.0, 48.0], "image": null, "frame_size": [640, 360]}, {"name": "bay 2", "box": [48.0, 8.0, 80.0, 48.0], "image": "0.png", "frame_size": null}]', 0, 1, NULL);

INSERT INTO clock_periods VALUES
    (0, 1700001190.75, 1700001190.75, 'pause');

INSERT INTO destinations VALUES
    ('hook', 0, '{"url": "http://127.0.0.1:1/in", "username": null, "password": null, "ca_certificate": null, "snapshots": true, "secret": "a secret", "headers": [["X-Site", "north"]], "topic_prefix": "driftline", "home_assistant": true, "discovery_prefix": "homeassistant"}', '{"enabled": true, "cameras": [], "kinds": ["object"], "labels": [], "places": [], "cooldown_s": 10.0}', 4, 1, 0, 0, 1700000021.0, NULL),
    ('broker', 1, '{"url": "mqtt://127.0.0.1:1", "username": "ann", "password": "***", "ca_certificate": null, "snapshots": false, "secret": null, "headers": [], "topic_prefix": "driftline", "home_assistant": true, "discovery_prefix": "homeassistant"}', '{"enabled": true, "cameras": ["gate"], "kinds": [], "labels": ["truck"], "places": ["kerb"], "cooldown_s": 0.0}', 1, 0, 0, 0, NULL, '["driftline/gate/state"]');

INSERT INTO event_counts VALUES
    (900, 1699999200, 1, 1),
    (900, 1699999200, 2, 1),
    (900, 1699999200, 3, 1),
    (900, 1699999200, 4, 1),
    (900, 1700000100, 1, 1),
    (900, 1700000100, 5, 0),
    (900, 1700000100, 6, 0),
    (900, 1700000100, 7, 1),
    (900, 1700000100, 8, 1),
    (900, 1700000100, 9, 1),
    (900, 1700000100, 10, 1),
    (900, 1700000100, 11, 1),
    (900, 1700000100, 12, 1),
    (3600, 1699999200, 1, 2),
    (3600, 1699999200, 2, 1),
    (3600, 1699999200, 3, 1),
    (3600, 1699999200, 4, 1),
    (3600, 1699999200, 5, 0),
    (3600, 1699999200, 6, 0),
    (3600, 1699999200, 7, 1),
    (3600, 1699999200, 8, 1),
    (3600, 1699999200, 9, 1),
    (3600, 1699999200, 10, 1),
    (3600, 1699999200, 11, 1),
    (3600, 1699999200, 12, 1),
    (14400, 1699992000, 1, 2),
    (14400, 1699992000, 2, 1),
    (14400, 1699992000, 3, 1),
    (14400, 1699992000, 4, 1),
    (14400, 1699992000, 5, 0),
    (14400, 1699992000, 6, 0),
    (14400, 1699992000, 7, 1),
    (14400, 1699992000, 8, 1),
    (14400, 1699992000, 9, 1),
    (14400, 1699992000, 10, 1),
    (14400, 1699992000, 11, 1),
    (14400, 1699992000, 12, 1),
    (86400, 1699920000, 1, 2),
    (86400, 1699920000, 2, 1),
    (86400, 1699920000, 3, 1),
    (86400, 1699920000, 4, 1),
    (86400, 1699920000, 5, 0),
    (86400, 1699920000, 6, 0),
    (86400, 1699920000, 7, 1),
    (86400, 1699920000, 8, 1),
    (86400, 1699920000, 9, 1),
    (86400, 1699920000, 10, 1),
    (86400, 1699920000, 11, 1),
    (86400, 1699920000, 12, 1);

INSERT INTO event_series VALUES
    (1, 'gate', 'object', 'vehicle', 'truck', '', '', 0),
    (2, 'gate', 'zone', 'vehicle', 'truck', 'drive', '', 0),
    (3, 'gate', 'dwell', 'vehicle', 'truck', 'drive', '', 0),
    (4, 'gate', 'line', 'vehicle', 'truck', 'kerb', 'north', 0),
    (5, 'gate', 'object', 'vehicle', 'car', '', '', 0),
    (6, 'gate', 'object', 'vehicle', 'vehicle', '', '', 0),
    (7, 'Zoë''s bays', 'region', 'occupied', 'occupied', 'bay 1', '', 0),
    (8, 'gate', 'health', 'offline', 'offline', '', '', 0),
    (9, 'gate', 'drift', 'drift', 'drift', '', '', 0),
    (10, 'old yard', 'object', 'person', 'person', '', '', 0),
    (11, 'gate', 'object', 'vehicle', 'vehicle', '', '', 1),
    (12, 'gate', 'object', 'vehicle', 'bus', '', '', 0);

INSERT INTO events VALUES
    ('event-1', 1, 'gate', 'object', 1700000020.0, 'A truck appeared', 'vehicle', '{"type": "truck"}', NULL, NULL, 0.9, '[0.2, 0.3, 0.4, 0.6]', 0, 'track-1', NULL, 'events/aa/a.jpg', NULL),
    ('event-2', 2, 'gate', 'zone', 1700000040.0, 'A truck entered the drive', 'vehicle', '{"type": "truck"}', 'drive', NULL, 0.9, '[0.2, 0.3, 0.4, 0.6]', 0, 'track-1', NULL, 'events/aa/a.jpg', NULL),
    ('event-3', 3, 'gate', 'dwell', 1700000060.0, 'A truck has been in the drive for 30 s', 'vehicle', '{"type": "truck"}', 'drive', NULL, 0.9, '[0.2, 0.3, 0.4, 0.6]', 0, 'track-1', 30.0, NULL, NULL),
    ('event-4', 4, 'gate', 'line', 1700000080.0, 'A truck crossed the kerb (north)', 'vehicle', '{"type": "truck"}', 'kerb', 'north', 0.9, '[0.2, 0.3, 0.4, 0.6]', 0, 'track-1', NULL, NULL, NULL),
    ('event-5', 1, 'gate', 'object', 1700000100.0, 'A car appeared', 'vehicle', '{"type": "car"}', NULL, NULL, 0.6, '[0.1, 0.1, 0.3, 0.3]', 1, 'track-2', NULL, 'events/bb/b.jpg', '{"label": "truck", "stage": "type", "sample": 1}'),
    ('event-6', 11, 'gate', 'object', 1700000120.0, 'A vehicle appeared', 'vehicle', '{}', NULL, NULL, NULL, NULL, 0, 'track-3', NULL, NULL, '{"label": "not an object", "stage": null, "sample": null}'),
    ('event-7', 7, 'Zoë''s bays', 'region', 1700000140.0, 'bay 1 is now occupied', 'occupied', '{}', 'bay 1', NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL),
    ('event-8', 8, 'gate', 'health', 1700000160.0, 'Went offline.', 'offline', '{}', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL),
    ('event-9', 9, 'gate', 'drift', 1700000180.0, 'It got dark.', 'drift', '{}', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL),
    ('event-10', 10, 'old yard', 'object', 1700000200.0, 'A person appeared', 'person', '{}', NULL, NULL, 0.8, '[0.5, 0.2, 0.6, 0.7]', 0, 'track-4', NULL, 'events/cc/c.jpg', NULL),
    ('event-11', 12, 'gate', 'object', 1700000220.0, 'A bus appeared', 'vehicle', '{"type": "bus"}', NULL, NULL, 0.7, '[0.3, 0.3, 0.5, 0.5]', 0, 'track-5', NULL, NULL, NULL);

INSERT INTO frame_stats VALUES
    (1, 'gate', 1700000005.0, 0, 0, 0, 25, 0, NULL, NULL, NULL),
    (2, 'gate', 1700000060.0, 23, 1, 1, 0, 100, 12.5, 40.0, 510.0),
    (3, 'old yard', 1700000000.75, 20, 0, 0, 0, 0, 10.0, 20.0, 30.0),
    (4, 'old yard', 1700000170.75, 21, 1, 0, 0, 0, 11.0, 21.0, 31.0),
    (5, 'old yard', 1700000340.75, 22, 2, 0, 0, 0, 12.0, 22.0, 32.0),
    (6, 'old yard', 1700000510.75, 23, 3, 0, 0, 0, 13.0, 23.0, 33.0),
    (7, 'old yard', 1700000680.75, 24, 4, 0, 0, 0, 14.0, 24.0, 34.0),
    (8, 'old yard', 1700000850.75, 25, 5, 0, 0, 0, 15.0, 25.0, 35.0),
    (9, 'old yard', 1700001020.75, 26, 6, 0, 0, 0, 16.0, 26.0, 36.0),
    (10, 'old yard', 1700001190.75, 27, 7, 0, 0, 0, 17.0, 27.0, 37.0);

INSERT INTO frame_summaries VALUES
    (60, 1699999980, 'gate', 1700000005.0, NULL, 0, NULL, NULL, 0, 0, 0, 25, 0),
    (60, 1699999980, 'old yard', 1700000000.75, 10.0, 1, 20.0, 30.0, 20, 0, 0, 0, 0),
    (60, 1700000040, 'gate', 1700000060.0, 12.5, 1, 40.0, 510.0, 23, 1, 1, 0, 100),
    (60, 1700000160, 'old yard', 1700000170.75, 11.0, 1, 21.0, 31.0, 21, 1, 0, 0, 0),
    (60, 1700000340, 'old yard', 1700000340.75, 12.0, 1, 22.0, 32.0, 22, 2, 0, 0, 0),
    (60, 1700000460, 'old yard', 1700000510.75, 13.0, 1, 23.0, 33.0, 23, 3, 0, 0, 0),
    (60, 1700000640, 'old yard', 1700000680.75, 14.0, 1, 24.0, 34.0, 24, 4, 0, 0, 0),
    (60, 1700000820, 'old yard', 1700000850.75, 15.0, 1, 25.0, 35.0, 25, 5, 0, 0, 0),
    (60, 1700001000, 'old yard', 1700001020.75, 16.0, 1, 26.0, 36.0, 26, 6, 0, 0, 0),
    (60, 1700001180, 'old yard', 1700001190.75, 17.0, 1, 27.0, 37.0, 27, 7, 0, 0, 0),
    (480, 1699999680, 'gate', 1700000060.0, 12.5, 1, 40.0, 510.0, 23, 1, 1, 25, 100),
    (480, 1699999680, 'old yard', 1700000000.75, 10.0, 1, 20.0, 30.0, 20, 0, 0, 0, 0),
    (480, 1700000160, 'old yard', 1700000510.75, 36.0, 3, 23.0, 33.0, 66, 6, 0, 0, 0),
    (480, 1700000640, 'old yard', 1700001020.75, 45.0, 3, 26.0, 36.0, 75, 15, 0, 0, 0),
    (480, 1700001120, 'old yard', 1700001190.75, 17.0, 1, 27.0, 37.0, 27, 7, 0, 0, 0);

INSERT INTO marks VALUES
    (1, 'gate', 'drift', 1700000015.0, 15.0, 'Drift: detect fell from 0.70 to 0.10 agreement. Retraining.', 'detect'),
    (2, 'gate', 'recall', 1700000025.0, 25.0, 'Condition 1 (bright) is back, with its models.', NULL),
    (3, 'old yard', 'live', 1700000200.0, 3.0, 'Live.', NULL);

INSERT INTO models VALUES
    ('bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb', 0, '[]', 0, '{"active": 1, "conditions": [{"number": 1, "looks": [[[120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118], [120, 124, 118]]], "image": "conditions/day.jpg"}, {"number": 2, "looks": [[[20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20], [20, 20, 20]]], "image": "conditions/night.jpg"}]}'),
    ('dddddddddddddddddddddddddddddddd', 0, '[]', 5, '{"conditions": {"1": {"experience": 184, "baseline": 0.84, "settled": true, "version": 4}, "2": {"experience": 96, "baseline": 0.5, "settled": true, "version": 2}}, "size": [432, 240]}'),
    ('eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee', 1, '["van"]', 2, '{"conditions": {"1": {"version": 2, "baseline": 0.75, "settled": true}}}'),
    ('03084f409318487c93fce9dc8e0ab3bd', 0, '[]', 0, '{}');

INSERT INTO nodes VALUES
    ('node-1', 'machine-1', 1700001200.0, 0);

INSERT INTO samples VALUES
    (1, 'gate', 'type', 'crop', 'audit', 1700000001.0, 5, 'frames/a.jpg', 640, 360, '[100.0, 80.0, 180.0, 140.0]', '[{"box": [100.0, 80.0, 180.0, 140.0], "label": "vehicle", "kind": null}]', 7, 'car', 0.6, 0.0, 1, 'frames/a-background.jpg', 0, '{"label": "truck", "missed": [], "wrong": []}', 1700000100.0),
    (2, 'gate', 'detect', 'frame', 'audit', 1700000001.0, 5, 'frames/a.jpg', 640, 360, NULL, '[{"box": [100.0, 80.0, 180.0, 140.0], "label": "vehicle", "kind": null}]', NULL, NULL, NULL, 0.0, 1, 'frames/a-background.jpg', 0, '{"label": "checked", "missed": [{"box": [300.0, 200.0, 380.0, 260.0], "label": "vehicle", "kind": "van"}], "wrong": [0]}', 1700000101.0),
    (4, 'gate', 'type', 'crop', 'drifted', 1700000002.0, 10, 'frames/b.jpg', 640, 360, '[100.0, 80.0, 180.0, 140.0]', '[{"box": [100.0, 80.0, 180.0, 140.0], "label": "vehicle", "kind": null}]', 9, 'bus', 0.4, 2.5, 2, NULL, 0, NULL, NULL),
    (5, 'gate', 'type', 'crop', 'uncertain', 1700000002.0, 10, 'frames/b.jpg', 640, 360, '[100.0, 80.0, 180.0, 140.0]', '[{"box": [100.0, 80.0, 180.0, 140.0], "label": "vehicle", "kind": null}]', 10, 'car', 0.5, 1.0, 2, NULL, 1, NULL, NULL),
    (6, 'Zoë''s bays', 'occupancy', 'crop', 'imported', 1700000003.0, 0, 'frames/c.jpg', 640, 360, '[8.0, 8.0, 40.0, 48.0]', '[]', NULL, NULL, NULL, 0.0, 0, NULL, 0, '{"label": "free", "missed": [], "wrong": []}', 1700000003.0);

INSERT INTO score_points VALUES
    (1, 'gate', 'detect', 1700000060.0, 'agreement', 0.84, 60),
    (2, 'old yard', 'detect', 1700000200.0, 'agreement', 0.5, 10);

INSERT INTO tokens VALUES
    ('admin', 'admin', 'bae5700fe1ab292ebe03a3f2f9337b8f77abf275563fbe160f79d51602680be0'),
    ('wall', 'viewer', 'cc2c860152c9b8cfb249f308b846678cccc56f3a64814b1a8c1c88fbe8ba7dc9');

INSERT INTO camera_models VALUES
    ('gate', 'traffic', '', 'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb'),
    ('gate', 'traffic#4573f881', 'detect', 'dddddddddddddddddddddddddddddddd'),
    ('gate', 'traffic#380e97c3', 'type', 'eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee'),
    ('old yard', 'people', '', '03084f409318487c93fce9dc8e0ab3bd');

INSERT INTO cooldowns VALUES
    ('hook', '["old yard", "object", "person", [], null, null]', 1700000200.0),
    ('hook', '["gate", "object", "vehicle", [["type", "car"]], null, null]', 1700000220.0);

INSERT INTO leases VALUES
    ('gate', 'node-1', 2),
    ('Zoë''s bays', NULL, 1);

INSERT INTO outbox VALUES
    (2, 'broker', 1700000080.0, '{"id": "event-4", "camera": "gate", "kind": "line", "at": 1700000080.0, "text": "A truck crossed the kerb (north)", "label": "vehicle", "attributes": {"type": "truck"}, "place": "kerb", "direction": "north", "score": 0.9, "box": [0.2, 0.3, 0.4, 0.6], "late": false, "track": "track-1", "dwell_s": null, "snapshot_key": null, "correction": null}'),
    (3, 'hook', 1700000100.0, '{"id": "event-5", "camera": "gate", "kind": "object", "at": 1700000100.0, "text": "A car appeared", "label": "vehicle", "attributes": {"type": "car"}, "place": null, "direction": null, "score": 0.6, "box": [0.1, 0.1, 0.3, 0.3], "late": true, "track": "track-2", "dwell_s": null, "snapshot_key": "events/bb/b.jpg", "correction": null}'),
    (4, 'hook', 1700000120.0, '{"id": "event-6", "camera": "gate", "kind": "object", "at": 1700000120.0, "text": "A vehicle appeared", "label": "vehicle", "attributes": {}, "place": null, "direction": null, "score": null, "box": null, "late": false, "track": "track-3", "dwell_s": null, "snapshot_key": null, "correction": null}'),
    (5, 'hook', 1700000200.0, '{"id": "event-10", "camera": "old yard", "kind": "object", "at": 1700000200.0, "text": "A person appeared", "label": "person", "attributes": {}, "place": null, "direction": null, "score": 0.8, "box": [0.5, 0.2, 0.6, 0.7], "late": false, "track": "track-4", "dwell_s": null, "snapshot_key": "events/cc/c.jpg", "correction": null}'),
    (6, 'hook', 1700000220.0, '{"id": "event-11", "camera": "gate", "kind": "object", "at": 1700000220.0, "text": "A car appeared", "label": "vehicle", "attributes": {"type": "car"}, "place": null, "direction": null, "score": 0.7, "box": [0.3, 0.3, 0.5, 0.5], "late": false, "track": "track-5", "dwell_s": null, "snapshot_key": null, "correction": null}');

INSERT INTO sessions VALUES
    ('2b37c96bed70cf7e77ea3e558fd55b1119cc5d996df5e9c6e6ce4dbfdebca6ad', 'wall', 1700086400.0);

INSERT INTO versions VALUES
    ('dddddddddddddddddddddddddddddddd', 2, 2, 'retired', 1700000020.0, 'weights/dddddddddddddddddddddddddddddddd/2.bin', 1, '{"value": 0.1, "count": 40, "measure": "agreement"}', '{"value": 0.5, "count": 40, "measure": "agreement"}', 0),
    ('dddddddddddddddddddddddddddddddd', 3, 1, 'rejected', 1700000030.0, 'weights/dddddddddddddddddddddddddddddddd/3.bin', 2, '{"value": 0.7, "count": 40, "measure": "agreement"}', '{"value": 0.75, "count": 40, "measure": "agreement"}', 0),
    ('dddddddddddddddddddddddddddddddd', 4, 1, 'serving', 1700000040.0, 'weights/dddddddddddddddddddddddddddddddd/4.bin', 2, '{"value": 0.7, "count": 60, "measure": "agreement"}', '{"value": 0.84, "count": 60, "measure": "agreement"}', 1),
    ('dddddddddddddddddddddddddddddddd', 5, 1, 'pending', 1700000050.0, 'weights/dddddddddddddddddddddddddddddddd/5.bin', 4, '{"value": 0.84, "count": 60, "measure": "agreement"}', '{"value": 0.9, "count": 60, "measure": "agreement"}', 1),
    ('eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee', 1, 1, 'retired', 1700000010.0, 'weights/eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee/1.bin', NULL, NULL, NULL, 0),
    ('eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee', 2, 1, 'serving', 1700000045.0, 'weights/eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee/2.bin', 1, '{"value": 0.6, "count": 20, "measure": "accuracy"}', '{"value": 0.75, "count": 20, "measure": "accuracy"}', 1);

DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES
    ('samples', 9),
    ('outbox', 6);
