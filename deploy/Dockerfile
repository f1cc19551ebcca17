# From the repository's root: docker build -f deploy/Dockerfile -t kmwatch .
FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY kmcore kmcore
COPY daemon daemon
RUN python -m venv /opt/kmwatch && /opt/kmwatch/bin/pip install --no-cache-dir ".[nats,sparkplug]"

FROM python:3.14-slim
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin kmwatch \
    && install -d -o kmwatch -g kmwatch -m 700 /var/lib/kmwatch
COPY --from=build /opt/kmwatch /opt/kmwatch
# The root may be read-only, so the volume takes the compiled engine, and the rows of a long replay.
ENV PATH=/opt/kmwatch/bin:$PATH \
    NUMBA_CACHE_DIR=/var/lib/kmwatch/.cache \
    TMPDIR=/var/lib/kmwatch \
    KMWATCH_STATE__DIR=/var/lib/kmwatch \
    KMWATCH_HTTP__LISTEN=0.0.0.0:9464
USER 10001:10001
WORKDIR /var/lib/kmwatch
VOLUME /var/lib/kmwatch
EXPOSE 9464
HEALTHCHECK --start-period=10m \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/healthz', timeout=10)"]
ENTRYPOINT ["kmwatch"]
CMD ["run"]
