"""Format-1 files with contents of a test's choice."""

from support.rig import sql


def downgrade(path):
    for column in ("microsecond", "versions", "runs", "context", "utc_offset", "milliseconds"):
        sql(path, f"ALTER TABLE exchanges DROP COLUMN {column}")
    sql(path, "PRAGMA user_version=1")
