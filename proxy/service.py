"""An upstream as one snapshot sees it: the local config together with the file's match rules."""

from dataclasses import dataclass

from ..store.codec import StoredUpstream
from ..traffic.key import KeyedRequest, Matcher
from ..traffic.messages import Request
from .config import Upstream, unaddressed


@dataclass(frozen=True, slots=True)
class Asked:
    identity: KeyedRequest
    keys: tuple[bytes, ...]  # under which its answer may be stored


class Service:
    def __init__(self, name: str, local: Upstream | None, stored: StoredUpstream | None) -> None:
        self.name = name
        self.known = local is not None or stored is not None
        of_file = unaddressed(stored.preset if stored else None)
        upstream = local or of_file
        own_rules = upstream.matching()
        self.stored = stored or StoredUpstream(name, upstream.preset, own_rules)
        self.rules_differ = local is not None and own_rules != self.stored.rules

        # The file's rules decide the key. Redaction applies both.
        rules = self.stored.rules
        secret = {
            "credentials": rules.credentials | own_rules.credentials,
            "reply_credentials": rules.reply_credentials | own_rules.reply_credentials,
        }
        from_file = {} if upstream.preset or not of_file.preset else of_file.model_dump(include={"error_body", "model"})
        self.upstream = upstream.model_copy(update=from_file | secret)
        self.matcher = Matcher(rules.model_copy(update=secret))
        self._file_matcher = Matcher(rules) if secret["credentials"] != rules.credentials else None

    def identify(self, request: Request, repeat: int) -> Asked:
        identity = self.matcher.identify(request, repeat)
        if self._file_matcher is None:
            return Asked(identity, (identity.key,))
        # What was recorded before a field was declared a credential has that field in its key.
        older = self._file_matcher.identify(request, repeat).key
        return Asked(identity, tuple(dict.fromkeys((older, identity.key))))
