"""The schema as it is today. A change here needs a revision in `migrations/versions`.

Cameras are named, not referenced, by the other tables: labels, models and history outlive them.
Times are seconds since the epoch.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
    true,
)

metadata = MetaData(
    # Later revisions can alter only those constraints that have a name.
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# SQLite numbers rows by itself only in a column declared as INTEGER, which has 64 bits there.
Id = BigInteger().with_variant(Integer(), "sqlite")
Json = JSON(none_as_null=True)
BLOB_KEY = {"blob_key": True}
"""The `info` of a column that holds a blob's key. A blob that no such column names is swept."""

cameras = Table(
    "cameras",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("source", Text, nullable=False),
    Column("pipeline", Text, nullable=False),
    Column("fps", Double, nullable=False),
    Column("slo_ms", Double, nullable=False),
    Column("paused", Boolean, nullable=False),
    Column("regions", Json, nullable=False),
    Column("approve_first", Boolean, nullable=False),
    Column("slow_to_learn", Boolean, nullable=False),
    Column("layout", Json),
    Column("looks_for", Json),
    # The names of those that are switched on.
    Column("lessons", Json),
    Column("clip_source", Text),
    Column("clips", Boolean, nullable=False, server_default=true()),
)

kept_drawings = Table(
    "kept_drawings",
    metadata,
    # A camera that has been removed.
    Column("camera", Text, primary_key=True),
    Column("layout", Json, nullable=False),
    Column("regions", Json, nullable=False),
)

site_settings = Table(
    "site_settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

lessons = Table(
    "lessons",
    metadata,
    Column("name", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("classes", Json, nullable=False),
    Column("upstream", Text),
    Column("subject", Text),
    # Every camera that has had it on. Their answers are its examples.
    Column("sources", Json, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("id", Text, primary_key=True),
    Column("pinned", Boolean, nullable=False),
    Column("classes", Json, nullable=False),
    Column("last_number", Integer, nullable=False),
    Column("state", Json, nullable=False),
    # The changes of name that its versions take when its camera next starts.
    Column("renames", Json),
)

camera_models = Table(
    "camera_models",
    metadata,
    Column("camera", Text, primary_key=True),
    Column("pipeline", Text, primary_key=True),
    Column("stage", Text, primary_key=True),
    Column("model", Text, ForeignKey("models.id"), nullable=False),
)

versions = Table(
    "versions",
    metadata,
    Column("model", Text, ForeignKey("models.id"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("condition", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("weights_key", Text, nullable=False, info=BLOB_KEY),
    Column("parent", Integer),
    Column("score_before", Json),
    Column("score_after", Json),
    Column("people_labels", Integer, nullable=False),
    Index(
        "ix_versions_one_serving",
        "model",
        unique=True,
        sqlite_where=text("state = 'serving'"),
        postgresql_where=text("state = 'serving'"),
    ),
)

samples = Table(
    "samples",
    metadata,
    Column("id", Id, primary_key=True),
    Column("camera", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("asked_at", Double, nullable=False),
    Column("frame", BigInteger, nullable=False),
    Column("image_key", Text, nullable=False, index=True, info=BLOB_KEY),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("box", Json),
    Column("boxes", Json, nullable=False),
    Column("track", BigInteger),
    Column("guess", Text),
    Column("guess_score", Double),
    Column("priority", Double, nullable=False),
    Column("condition", Integer, nullable=False),
    Column("background_key", Text, index=True, info=BLOB_KEY),
    Column("skipped", Boolean, nullable=False),
    Column("answer", Json),
    Column("answered_at", Double, index=True),
    Column("batch", Text),
    Column("features", LargeBinary),
    Index(None, "camera", "answered_at"),
    # A page may still show a dropped sample, and its answer must not land on a new one.
    sqlite_autoincrement=True,
)

frame_stats = Table(
    "frame_stats",
    metadata,
    Column("id", Id, primary_key=True),
    Column("camera", Text, nullable=False),
    Column("at", Double, nullable=False, index=True),
    Column("on_time", Integer, nullable=False),
    Column("late", Integer, nullable=False),
    Column("dropped", Integer, nullable=False),
    Column("warming", Integer, nullable=False),
    Column("skipped", Integer, nullable=False),
    Column("p50_ms", Double),
    Column("p95_ms", Double),
    Column("p99_ms", Double),
    Index(None, "camera", "at"),
)

# `frame_stats` again, merged over spans of time. `frame_summaries.py` keeps the two in step.
frame_summaries = Table(
    "frame_summaries",
    metadata,
    Column("span_s", Integer, primary_key=True, autoincrement=False),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("camera", Text, primary_key=True),
    Column("last_at", Double, nullable=False),
    Column("p50_sum_ms", Double),
    Column("p50_count", Integer, nullable=False),
    Column("p95_ms", Double),
    Column("p99_ms", Double),
    Column("on_time", Integer, nullable=False),
    Column("late", Integer, nullable=False),
    Column("dropped", Integer, nullable=False),
    Column("warming", Integer, nullable=False),
    Column("skipped", Integer, nullable=False),
    sqlite_with_rowid=False,
)

score_points = Table(
    "score_points",
    metadata,
    Column("id", Id, primary_key=True),
    Column("camera", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("at", Double, nullable=False, index=True),
    Column("measure", Text, nullable=False),
    Column("value", Double, nullable=False),
    Column("evidence", Integer, nullable=False),
    Index(None, "camera", "stage", "measure", "at", "id"),
)

marks = Table(
    "marks",
    metadata,
    Column("id", Id, primary_key=True),
    Column("camera", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("at", Double, nullable=False, index=True),
    Column("time_s", Double, nullable=False),
    Column("text", Text, nullable=False),
    Column("stage", Text),
    Index(None, "camera", "at"),
)

clock_periods = Table(
    "clock_periods",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("first_at", Double, nullable=False),
    Column("last_at", Double, nullable=False),
    Column("cause", Text, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("hash", Text, nullable=False, unique=True),
)

sessions = Table(
    "sessions",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("token", Text, ForeignKey("tokens.name", ondelete="CASCADE"), nullable=False),
    Column("expires_at", Double, nullable=False),
)

# On SQLite the blobs are files, and this stays empty.
blobs = Table(
    "blobs",
    metadata,
    # In byte order, so that the keys with one prefix are a range of the index.
    Column("key", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
    Column("size", BigInteger, nullable=False),
    Column("stored_at", Double, nullable=False),
    Column("data", LargeBinary, nullable=False),
)
