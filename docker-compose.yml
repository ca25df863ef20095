# Set POSTGRES_PASSWORD and REDIS_PASSWORD in .env first. See docs/deployment.md.
name: unhiss

x-unhiss: &unhiss
  build: { context: ., target: cpu }
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  env_file: [{ path: unhiss.env, required: false }]
  environment:
    UNHISS_DATA_DIR: /data
    UNHISS_DATABASE_URL: postgresql://unhiss:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/unhiss
    UNHISS_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  volumes: [data:/data]
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-worker-health: &worker-health
  test: [CMD, unhiss, check-worker]
  interval: 30s
  timeout: 20s
  start_period: 30s

services:
  postgres:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: unhiss
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, unhiss]
      interval: 5s

  redis:
    image: redis:7
    user: redis
    restart: unless-stopped
    # Nothing in Redis needs to outlast it.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s

  migrate:
    <<: *unhiss
    command: [unhiss, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: *unhiss
    command: [unhiss, serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    ports: ["${API_ADDRESS:-127.0.0.1}:${API_PORT:-8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      timeout: 10s
      start_period: 15s

  worker-cpu:
    <<: *unhiss
    # A container sees all of the machine's cores, so tell each what its share is.
    command: [unhiss, worker, --pool, cpu, --cores, "${WORKER_CORES:-2}"]
    healthcheck: *worker-health

  worker-gpu:
    <<: *unhiss
    build: { context: ., target: cuda }
    profiles: [gpu]
    command: [unhiss, worker, --pool, gpu, --cores, "${GPU_WORKER_CORES:-4}"]
    healthcheck: *worker-health
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

volumes:
  data:
  postgres:
