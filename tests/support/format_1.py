"""Format-1 files with contents of a test's choice."""

from support.rig import sql

_LATER_COLUMNS = "outline fingerprint microsecond versions runs context utc_offset milliseconds"


def downgrade(path):
    for index in ("by_fingerprint", "by_outline"):
        sql(path, f"DROP INDEX {index}")
    for column in _LATER_COLUMNS.split():
        sql(path, f"ALTER TABLE exchanges DROP COLUMN {column}")
    sql(path, "PRAGMA user_version=1")
