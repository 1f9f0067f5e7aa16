# The server, with the native engine and without PyTorch. docs/server.md says how to run it.
FROM python:3.13-trixie AS build
RUN python -m venv /opt/zhuyi
WORKDIR /source
COPY . .
RUN /opt/zhuyi/bin/pip install --no-cache-dir '.[pdf]'

FROM python:3.13-slim-trixie
# The fonts that translated PDFs are set in.
RUN apt-get update && apt-get install -y --no-install-recommends fonts-liberation fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*
# The cache holds models from the hub. It is made here, so that a volume on it is the user's.
RUN useradd --create-home --uid 10001 zhuyi && install -d -o zhuyi -g zhuyi /home/zhuyi/.cache
COPY --from=build /opt/zhuyi /opt/zhuyi
USER 10001
WORKDIR /home/zhuyi
# `docker stop` waits 10 seconds.
ENV PATH=/opt/zhuyi/bin:$PATH \
    ZHUYI_HOST=0.0.0.0 \
    ZHUYI_REQUIRE_KEY=true \
    ZHUYI_PORT=5000 \
    ZHUYI_GRACE_PERIOD=9 \
    ZHUYI_REQUEST_LOG=true
EXPOSE 5000
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['ZHUYI_PORT'])); c.request('HEAD', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["zhuyi", "serve"]
