"""The proxy as HTTP_PROXY and HTTPS_PROXY, for clients whose addresses are hard-coded.

`forward` decides what becomes of each connection, `tunnel` passes bytes through, and `authority`
makes the throwaway certificates.
"""
