# echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env     (it goes into a URL: use letters and digits)
# docker compose up --wait
# docker compose exec server claimboard workspace create NAME

services:
  server:
    build: .
    environment:
      CLAIMBOARD_DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD:?choose one and put it in .env}@postgres/claimboard
    ports:
      - 127.0.0.1:8000:8000
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped

  postgres:
    image: postgres:18
    command: [postgres, -c, jit=off, -c, max_connections=200, -c, shared_buffers=256MB]
    environment:
      POSTGRES_DB: claimboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one and put it in .env}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --lc-ctype=C.UTF-8
    shm_size: 256mb
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server that answers only on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

volumes:
  postgres:
