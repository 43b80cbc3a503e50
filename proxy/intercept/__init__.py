"""The proxy as HTTP_PROXY and HTTPS_PROXY, for clients whose addresses are hard-coded.

`addresses` says which of them stand for upstreams, and `hosts` which are sites. `forward` decides
what becomes of each connection, `tunnel` passes bytes through, and `authority` makes the throwaway
certificates. `reception` answers the start-up hooks by the rules in `hooked`, and lets their
connections in through `doors`. `guard` is the narrow form for a session, which leaves other hosts
alone. `roots` finds the authorities that clients trust, and `lazy_roots` puts off parsing them.
"""
