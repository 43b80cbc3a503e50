"""Follows the viewer's links in the demo's folder, with nothing but a plain install."""

import html
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin, urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

command = [Path(sys.executable).with_name("ragsnap"), "view", "--no-browser"]
opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
seen = set()

with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
    try:
        links = [viewer.stdout.readline().strip()]
        for link in links:
            if (path := urlsplit(link).path) not in seen:
                seen.add(path)
                with opener.open(link) as reply:
                    page = reply.read().decode(errors="replace")
                    found = re.findall(r'(?:href|src)="(/[^"]*)"', page)
                links += [urljoin(link, html.unescape(each)) for each in found]
    finally:
        viewer.terminate()

assert {"/reports/case", "/snapshots/exchange", "/proxy", "/static/viewer.js"} <= seen, seen
print(f"The viewer served {len(seen)} kinds of page and file.")
