FROM python:3.12-slim AS build
WORKDIR /source
RUN python -m venv /opt/urnstat
COPY requirements.txt .
RUN /opt/urnstat/bin/pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml README.md ./
COPY compute compute
COPY schemas schemas
COPY service service
RUN /opt/urnstat/bin/pip install --no-cache-dir --no-deps .

FROM python:3.12-slim
# Compiled kernels are keyed on the processor, so the image names one that the build and every host share. The default
# runs on any machine of the image's architecture. x86-64-v3 is faster where hosts have AVX2.
ARG CPU=generic
ENV PATH=/opt/urnstat/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/urnstat \
    URNSTAT_DATA_DIR=/var/lib/urnstat \
    NUMBA_CPU_NAME=$CPU \
    NUMBA_CPU_FEATURES=""
RUN useradd --uid 10001 --no-create-home urnstat && install -d -o urnstat /var/cache/urnstat /var/lib/urnstat
COPY --from=build /opt/urnstat /opt/urnstat
USER 10001
RUN urnstat compile
VOLUME /var/lib/urnstat
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["urnstat", "serve", "--host", "0.0.0.0"]
