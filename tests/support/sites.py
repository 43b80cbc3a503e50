"""Loopback stand-ins for sites, and names for them that no real resolver is asked about."""

import socket
import ssl

import trustme
from aiohttp import web

PDF = b"%PDF-1.4\n" + bytes(range(256)) * 2000
OLD_PAGE = "<meta charset=windows-1251><p>Срок уведомления</p>".encode("cp1251")


def tls_for(*hosts, trusted_in="sites.pem"):
    """A server's context for these hosts. Its authority is written to `trusted_in`, if given."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*hosts).configure_cert(context)
    if trusted_in:
        authority.cert_pem.write_to_path(trusted_in)
    return context


def pages(seen):
    """A StandIn's answer: /status/N, /to?LOCATION, /pdf, /old, /login, or a plain page."""
    if seen.path.startswith("/status/"):
        return web.Response(status=int(seen.path.rpartition("/")[2]), text="<h1>Nein</h1>")
    if seen.path.endswith("/to"):
        return web.Response(status=302, headers={"Location": seen.target.partition("?")[2]})
    if seen.path == "/pdf":
        return web.Response(body=PDF, content_type="application/pdf")
    if seen.path == "/old":
        reply = web.Response(body=OLD_PAGE, content_type="text/html", charset="windows-1251")
        reply.enable_compression()
        return reply
    reply = web.Response(text=f"<p>Seite {seen.target}</p>", content_type="text/html")
    if seen.path == "/login":
        reply.set_cookie("session", "planted0123456789abcdef")
    return reply


def stub_resolver(monkeypatch, *names):
    """In this process, put these names at 127.0.0.1 and know no other. Returns the names asked."""
    usual, asked = socket.getaddrinfo, []

    def getaddrinfo(host, *arguments, **options):
        if host != "127.0.0.1":
            asked.append(host)
            if host not in names:
                raise socket.gaierror(socket.EAI_NONAME, "unknown name")
        return usual("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return asked
