"""Keeps credentials out of snapshots, logs, messages and reports.

A credential is recognised by its `names` or by its `shapes`. Once it is known, `values` finds it
again in any spelling. `requests` and `answers` apply these to what is stored, and `public` to what
people read. docs/credentials.md has the rules.
"""

from .answers import redact_answer as redact_answer
from .names import header_secrets as header_secrets
from .names import without_credentials as without_credentials
from .shapes import leaks as leaks
from .values import PLACEHOLDER as PLACEHOLDER
from .values import Secrets as Secrets
