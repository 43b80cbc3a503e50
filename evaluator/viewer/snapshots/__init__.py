"""The area "Snapshots": what a snapshot holds, each exchange, and how two snapshots differ."""
