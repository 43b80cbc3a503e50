"""The area "Snapshots": what a snapshot holds, each exchange, and how two snapshots differ."""

from . import browse, catalogue, changes, exchange, export

ROUTES = catalogue.routes, browse.routes, exchange.routes, changes.routes, export.routes
