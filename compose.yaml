# Nixie with a broker and a database of its own. docs/installing.md makes the two passwords.
# They stand in URLs, so they take only letters and digits.
name: nixie

services:
  nixie:
    build: .
    environment:
      NIXIE_BROKER: amqp://nixie:${RABBITMQ_PASSWORD:?see docs/installing.md}@rabbitmq:5672/%2f
      NIXIE_MANAGEMENT: http://rabbitmq:15672
      NIXIE_DATABASE: postgres://nixie:${POSTGRES_PASSWORD:?see docs/installing.md}@postgres:5432/nixie
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - nixie:/var/lib/nixie
    depends_on:
      rabbitmq:
        condition: service_healthy
      postgres:
        condition: service_healthy
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Nixie takes up to 20 seconds to store what it has received.
    stop_grace_period: 30s
    restart: unless-stopped

  rabbitmq:
    image: rabbitmq:4.4-management
    # RabbitMQ files its data under the host's name, and would start empty under another.
    hostname: rabbitmq
    # A health check that ran as root could create an Erlang cookie that the broker cannot read.
    user: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: nixie
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?see docs/installing.md}
    ports:
      - 127.0.0.1:5672:5672
      - 127.0.0.1:15672:15672
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      test: [CMD, rabbitmq-diagnostics, --quiet, check_port_listener, "5672"]
      interval: 30s
      timeout: 15s
      start_period: 2m
    stop_grace_period: 1m
    restart: unless-stopped

  postgres:
    image: postgres:19
    environment:
      POSTGRES_USER: nixie
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/installing.md}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the server that sets up a new database answers on the socket, then stops.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=nixie]
      interval: 10s
      timeout: 5s
      start_period: 1m
    # Parallel queries outgrow Docker's 64 MB.
    shm_size: 256mb
    stop_grace_period: 1m
    restart: unless-stopped

volumes:
  nixie:
  postgres:
  rabbitmq:
