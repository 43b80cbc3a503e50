"""Takes a batch from another tool's HAR apart, as the proxy does while recording."""

from ...traffic.messages import Request, Response
from ...traffic.protocols.batch import Batch, split
from ...traffic.upstream import Service


def batch_items(
    service: Service, request: Request, answer: Response
) -> list[tuple[Request, Response]] | None:
    """Return each item's request and answer, or None for a batch that cannot be taken apart.

    What is no batch, or failed as a whole, is its own only item.
    """
    shape = service.batch(request)
    route = service.upstream.route(request.method, request.path)
    is_splittable = route.kind_for(request.method) == "frozen" and answer.status < 300
    batch = Batch.of(request, shape) if shape and is_splittable else None
    if shape is None or batch is None:
        return [(request, answer)]
    parts = split(answer, batch.items, shape)
    if len(batch.items) == 1:
        return [(batch.with_items(batch.items) if parts else request, answer)]
    if parts is None:
        return None
    return [(batch.with_items([item]), part) for item, part in zip(batch.items, parts, strict=True)]
