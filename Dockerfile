# Any Debian-like base with Python 3.11 or later and its venv module will do.
ARG BASE=docker.io/library/python:3.11-slim-bookworm

# hadolint ignore=DL3006
FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY app app
COPY models models
COPY training training
# pip compiles the bytecode now, since the running container cannot write it.
RUN python3 -m venv /opt/clinfer \
    && /opt/clinfer/bin/pip install --no-cache-dir . \
    && /opt/clinfer/bin/pip uninstall --yes pip setuptools

# hadolint ignore=DL3006
FROM ${BASE}
COPY --from=build /opt/clinfer /opt/clinfer
ENV PATH=/opt/clinfer/bin:$PATH \
    PYTHONDONTWRITEBYTECODE=1 \
    CLINFER_HOST=0.0.0.0 \
    CLINFER_PORT=8000
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=20s \
    CMD ["python3", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['CLINFER_PORT']), timeout=4); c.request('GET', '/health/ready'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["clinfer"]
CMD ["serve"]
