FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
# Building the package fetches Node and builds the browser pages. Only the environment reaches the image.
RUN python -m venv /opt/claimboard \
    && /opt/claimboard/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home claimboard
COPY --from=build /opt/claimboard /opt/claimboard
ENV PATH=/opt/claimboard/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    CLAIMBOARD_PORT=8000
USER 10001
WORKDIR /home/claimboard
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['CLAIMBOARD_PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
# Set CLAIMBOARD_DATABASE_URL when you run it, as compose.yaml does.
CMD ["claimboard", "serve", "--host", "0.0.0.0"]
