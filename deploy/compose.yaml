# The UI, two workers and their shared services. See docs/cluster.md.
name: proofloom

x-proofloom: &proofloom
  build: ..
  image: proofloom
  pull_policy: never
  init: true
  restart: unless-stopped
  environment:
    PROOFLOOM_CLUSTER__POSTGRES: postgresql://proofloom:${POSTGRES_PASSWORD:?}@postgres/proofloom
    PROOFLOOM_CLUSTER__REDIS: redis://:${REDIS_PASSWORD:?}@redis
    PROOFLOOM_S3__SECRET_ACCESS_KEY: ${S3_SECRET:?}
  env_file:
    # LLM API keys.
    - path: .env
      required: false
  volumes:
    - ./proofloom.toml:/home/proofloom/home/proofloom.toml:ro
    - models:/home/proofloom/.cache/huggingface
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    seaweedfs: {condition: service_healthy}

services:
  ui:
    <<: *proofloom
    command: [proofloom, ui, --host, 0.0.0.0]
    ports:
      # Dagster's UI has no authentication.
      - 127.0.0.1:3000:3000

  worker:
    <<: *proofloom
    command: [proofloom, worker]
    deploy:
      replicas: 2

  gpu-worker:
    <<: *proofloom
    profiles: [gpu]
    command: [proofloom, worker, --queue, gpu]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: proofloom
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      retries: 24

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 24

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      - server
      - -dir=/data
      # The master, the filer and the volume server have no authentication, so they bind to loopback.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
    environment:
      AWS_ACCESS_KEY_ID: proofloom
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?}
    volumes:
      - objects:/data
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      retries: 24

volumes:
  models:
  objects:
  postgres:
  redis:
