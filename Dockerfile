FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir -c /src/constraints.txt '/src[s3,tls]' && rm -r /src \
    && useradd --create-home --uid 1000 ragsnap \
    && install -d -o ragsnap /data /data/snapshots /data/reports

USER ragsnap
WORKDIR /data
ENV RAGSNAP_LISTEN=0.0.0.0:8790
EXPOSE 8790

HEALTHCHECK --interval=10s --timeout=3s --start-period=5s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8790/_ragsnap/health')"]

# Refuses to start unless RAGSNAP_ACCESS_KEY is set or --open is added.
CMD ["ragsnap", "serve"]
