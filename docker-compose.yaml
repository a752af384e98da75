# Airflow and Scorewatch on PostgreSQL. See docs/deploying.md.
#
#   docker compose up --build --detach
#   docker compose exec postgres cat /opt/airflow/admin/airflow-password    # of the user admin
#
# COMPOSE_PROFILES=celery in .env adds Redis, an S3 server and two workers.
name: scorewatch

x-mounts:
  - &secrets secrets:/opt/airflow/secrets:ro
  - &admin admin:/opt/airflow/admin:ro
  - &logs logs:/opt/airflow/logs
  - &deploy ./deploy:/opt/airflow/deploy:ro
  - &dags ./dags:/opt/airflow/dags:ro
  - &models ./include/models:/opt/airflow/include/models:ro
  - &suites ./include/suites:/opt/airflow/include/suites:ro
  - &data ${SCOREWATCH_DATA:-./include/data}:/opt/airflow/include/data:ro
  - &ledger ledger:/opt/airflow/ledger

# Airflow's image takes any user, but only group 0.
x-user: &user ${SCOREWATCH_UID:-50000}:0

x-airflow: &airflow
  build: .
  user: *user
  restart: unless-stopped
  env_file:
    - deploy/${COMPOSE_PROFILES:-local}.env
    - {path: .env, required: false}
  # Secrets are read from files, so `docker inspect` shows none and `exec` finds them too.
  environment:
    AIRFLOW__API__BASE_URL: ${SCOREWATCH_BASE_URL:-http://127.0.0.1:${SCOREWATCH_PORT:-8080}}
    AIRFLOW__API__SECRET_KEY_CMD: cat /opt/airflow/secrets/api-key
    AIRFLOW__API_AUTH__JWT_SECRET_CMD: cat /opt/airflow/secrets/jwt-secret
    AIRFLOW__CORE__AUTH_MANAGER: airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__FERNET_KEY_CMD: cat /opt/airflow/secrets/fernet-key
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow@postgres:5432/airflow
    # The image would wait for a database that `init` has yet to create.
    CONNECTION_CHECK_MAX_COUNT: "0"
    # The stop signal goes to the service alone, which ends its own children in good order.
    DUMB_INIT_SETSID: "0"
    PGPASSFILE: /opt/airflow/secrets/pgpass
    SCOREWATCH_COMMITTEE_TO: ${SCOREWATCH_COMMITTEE_TO:-}
    SCOREWATCH_DATABASE_URL: postgresql+psycopg://store@postgres:5432/store
    SCOREWATCH_HOME: /opt/airflow/scorewatch
    SCOREWATCH_MODELS: /opt/airflow/include/models
    SCOREWATCH_SMTP_URL: ${SCOREWATCH_SMTP_URL:-smtp+plain://mail:1025}
  volumes: [*secrets, *logs, *dags, *models, *suites, *data, *ledger]
  depends_on:
    init: {condition: service_completed_successfully}

x-checks: &checks {interval: 60s, timeout: 30s, retries: 3, start_period: 5m}

services:
  # The only use of root: a new volume belongs to it.
  prepare:
    build: .
    user: "0:0"
    entrypoint: [python, /opt/airflow/deploy/prepare.py]
    command: [/opt/airflow, *user, "postgres:5432", "redis:6379"]
    network_mode: none
    volumes: [*deploy, "secrets:/opt/airflow/secrets", "admin:/opt/airflow/admin", *logs, *ledger]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD_FILE: /opt/airflow/admin/postgres-password
    volumes: [*admin, "postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since a new database first runs on its socket alone, and then restarts.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 5s
      start_period: 2m
    depends_on:
      prepare: {condition: service_completed_successfully}

  mail:
    image: axllent/mailpit:v1.30.1
    restart: unless-stopped
    environment:
      MP_DISABLE_VERSION_CHECK: "true"
    ports: ["127.0.0.1:${SCOREWATCH_MAIL_PORT:-8025}:8025"]

  init:
    <<: *airflow
    restart: "no"
    command: [python, /opt/airflow/deploy/init.py, /opt/airflow, "postgres:5432"]
    volumes: [*deploy, *secrets, *admin, *logs]
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: [airflow, api-server, --host, 0.0.0.0, --port, "8080"]
    ports: ["127.0.0.1:${SCOREWATCH_PORT:-8080}:8080"]
    healthcheck:
      <<: *checks
      interval: 10s
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:8080/api/v2/monitor/health")

  # The API server reads the logs from their volume, so no service serves its own.
  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    healthcheck:
      <<: *checks
      test: [CMD, airflow, jobs, check, --local, --job-type, SchedulerJob]
    depends_on:
      api-server: {condition: service_healthy}

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *checks
      test: [CMD, airflow, jobs, check, --local, --job-type, DagProcessorJob]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    healthcheck:
      <<: *checks
      test: [CMD, airflow, jobs, check, --local, --job-type, TriggererJob]

  redis:
    profiles: [celery]
    image: redis:7.4
    user: *user
    restart: unless-stopped
    command: [redis-server, /opt/airflow/secrets/redis.conf, --bind, 0.0.0.0, --port, "6379"]
    volumes: [*secrets]
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep NOAUTH"]
      interval: 5s
    depends_on:
      prepare: {condition: service_completed_successfully}

  # Each folder is a bucket. The ledger is the same volume with or without the profile.
  s3:
    profiles: [celery]
    image: versity/versitygw:v1.8.0
    user: *user
    restart: unless-stopped
    entrypoint: [sh, -c]
    command:
      - >-
        ROOT_ACCESS_KEY=scorewatch ROOT_SECRET_KEY=$$(cat /opt/airflow/secrets/s3-key)
        exec versitygw --port 0.0.0.0:7070 --quiet posix /opt/airflow/buckets
    volumes:
      - *secrets
      - ledger:/opt/airflow/buckets/ledger
      - ${SCOREWATCH_DATA:-./include/data}:/opt/airflow/buckets/data:ro
    depends_on:
      prepare: {condition: service_completed_successfully}

  worker:
    <<: *airflow
    profiles: [celery]
    scale: 2
    command:
      - bash
      - -c
      - |
        [ "$$AIRFLOW__CORE__EXECUTOR" = CeleryExecutor ] && exec airflow celery worker --skip-serve-logs
        echo "--profile does not switch the scheduler over. Put COMPOSE_PROFILES=celery in .env." >&2
        exit 2
    volumes: [*secrets, *logs, *dags, *models, *suites]
    depends_on:
      api-server: {condition: service_healthy}
      redis: {condition: service_healthy}
      s3: {condition: service_started}

volumes:
  admin:
  ledger:
  logs:
  postgres:
  secrets:
