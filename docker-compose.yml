# The reference shop, with everything that Lapse needs. It is for trying Lapse:
# the passwords are public, and ports are published on loopback only.
#
#   docker compose up --build --scale worker=3
#   docker compose port worker 8780     # the page; any user name, password lapse-compose-token
#   http://127.0.0.1:16686              # Jaeger
name: lapse

x-environment: &environment
  LAPSE_POSTGRES_URL: postgres://shop:shop@postgres/shop?sslmode=disable
  LAPSE_REDIS_URL: redis://queue:6379
  LAPSE_REDIS_LOCK_URLS: redis://lock1:6379,redis://lock2:6379,redis://lock3:6379
  LAPSE_HTTP_TOKEN: lapse-compose-token
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  OTEL_EXPORTER_OTLP_PROTOCOL: http/protobuf

x-often: &often { interval: 2s, timeout: 2s, retries: 30 }
x-healthy: &healthy { condition: service_healthy }
x-done: &done { condition: service_completed_successfully }

x-redis: &redis
  image: redis:7.4-alpine
  command: [redis-server, --save, ""]
  healthcheck:
    <<: *often
    test: [CMD, redis-cli, ping]

x-lapse: &lapse
  build: { context: ., target: lapse }
  environment: *environment
  read_only: true
  volumes: ["./examples/shop/lapse.toml:/etc/lapse/lapse.toml:ro"]

x-shop: &shop
  build: { context: ., target: shop }
  environment: *environment

services:
  postgres:
    image: postgres:17-alpine
    environment: { POSTGRES_USER: shop, POSTGRES_PASSWORD: shop }
    ports: ["127.0.0.1:15432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *often
      # Over TCP, since the server that initialises the data listens only on a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, shop]

  queue:
    <<: *redis
    command: [redis-server, --appendonly, "yes"]
    ports: ["127.0.0.1:16379:6379"]
    volumes: ["queue:/data"]
  lock1: *redis
  lock2: *redis
  lock3: *redis

  jaeger:
    image: jaegertracing/jaeger:2.12.0
    ports: ["127.0.0.1:16686:16686"]
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:16686/"]

  shop-tables:
    <<: *shop
    command: [-customers, "0"]
    depends_on: { postgres: *healthy }

  migrate:
    <<: *lapse
    command: [migrate]
    depends_on: { postgres: *healthy }

  worker:
    <<: *lapse
    deploy: { replicas: 2 }
    restart: unless-stopped
    stop_grace_period: 30s
    ports: ["127.0.0.1::8780"] # a free port for each replica
    depends_on:
      shop-tables: *done
      migrate: *done
      queue: *healthy
      lock1: *healthy
      lock2: *healthy
      lock3: *healthy
      jaeger: { condition: service_started }
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8780/readyz"]

  shop:
    <<: *shop
    depends_on: { worker: *healthy }

volumes:
  postgres:
  queue:
