"""Upstreams whose requests are more than plain HTTP.

Each stands in front of `request.modes`. It turns a request into the ones to look up or fetch, and
what comes of those into the reply.
"""
