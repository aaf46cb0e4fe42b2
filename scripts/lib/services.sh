# shellcheck shell=bash
# Throwaway servers on free loopback ports. They stop, and their data goes, when the script ends.
# shellcheck disable=SC2154 # install.sh sets rabbitmq_server, postgres_bin and mariadb_server.

scratch=$(mktemp -d "${TMPDIR:-/tmp}/nixie.XXXXXX")
started=()

stop_services() {
  trap '' INT TERM
  local pid
  # RabbitMQ's script is only the parent of the server, which wrote its own id.
  for pid in "$scratch"/rabbitmq*/pid; do
    [[ ! -s $pid ]] || kill -KILL "$(<"$pid")" 2>/dev/null || true
  done
  [[ ! -s $scratch/postgres/data/postmaster.pid ]] ||
    as_postgres "$postgres_bin/pg_ctl" stop --silent --mode immediate --pgdata "$scratch/postgres/data" || true
  for pid in ${started[@]+"${started[@]}"}; do kill "$pid" 2>/dev/null || true; done
  wait 2>/dev/null
  rm -rf "$scratch"
}
trap stop_services EXIT
trap 'exit 130' INT TERM

# Below the range that the kernel hands out by itself.
free_port() {
  local port
  while port=$((20000 + RANDOM % 12000)); do
    if ! grep -qs ":$(printf %04X "$port") " /proc/net/tcp /proc/net/tcp6 && mkdir "$scratch/port-$port" 2>/dev/null; then
      echo "$port"
      return
    fi
  done
}

# add_command NAME WORD... puts a command in $scratch/bin that runs those words.
add_command() {
  mkdir -p "$scratch/bin"
  printf '#!/usr/bin/env bash\nexec %s "$@"\n' "$(printf '%q ' "${@:2}")" >"$scratch/bin/$1"
  chmod +x "$scratch/bin/$1"
}

# wait_until WHAT PID LOG COMMAND...
wait_until() {
  local what=$1 pid=$2 log=$3 deadline=$((SECONDS + 120))
  shift 3
  until "$@" &>/dev/null; do
    if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then
      tail -n 30 "$log" >&2
      fail "$what did not start"
    fi
    sleep 0.2
  done
}

# Sets amqp_port and management_port. Standard input is more lines for rabbitmq.conf.
start_rabbitmq() {
  local home=$scratch/rabbitmq tool
  amqp_port=$(free_port) management_port=$(free_port) epmd_port=$(free_port)
  say "Starting a throwaway RabbitMQ on 127.0.0.1:$amqp_port"
  mkdir "$home"
  echo '[rabbitmq_management, rabbitmq_auth_mechanism_ssl, rabbitmq_shovel].' >"$home/plugins"
  cat - >"$home/rabbitmq.conf"
  # Erlang would leave a name server of its own running, on every interface.
  ERL_EPMD_ADDRESS=127.0.0.1 epmd -port "$epmd_port" </dev/null &>"$home/epmd.log" &
  started+=($!)
  wait_until epmd $! "$home/epmd.log" epmd -port "$epmd_port" -names
  start_node "$home" "$amqp_port" "$management_port"
  rabbitmq_pid=$!
  # The broker's own commands, aimed at this node.
  for tool in rabbitmqctl rabbitmq-queues; do
    add_command "$tool" env LC_ALL=C.UTF-8 HOME="$home" ERL_EPMD_PORT="$epmd_port" RABBITMQ_CONF_ENV_FILE="$home/none" \
      RABBITMQ_NODENAME="nixie-$amqp_port@localhost" "${rabbitmq_server%/*}/$tool"
  done
}

# start_node FOLDER AMQP_PORT MANAGEMENT_PORT. All share the first one's home, and so its cookie.
start_node() {
  local home=$1 first=$scratch/rabbitmq
  cat >>"$home/rabbitmq.conf" <<CONF
listeners.tcp.1 = 127.0.0.1:$2
management.tcp.ip = 127.0.0.1
management.tcp.port = $3
distribution.listener.interface = 127.0.0.1
CONF
  HOME=$first ERL_EPMD_PORT=$epmd_port ERL_EPMD_ADDRESS=127.0.0.1 \
    RABBITMQ_NODENAME=nixie-$2@localhost RABBITMQ_DIST_PORT=$(free_port) \
    RABBITMQ_CONF_ENV_FILE=$home/none RABBITMQ_ADVANCED_CONFIG_FILE=$home/none.config \
    RABBITMQ_CONFIG_FILE=$home/rabbitmq.conf RABBITMQ_ENABLED_PLUGINS_FILE=$first/plugins \
    RABBITMQ_MNESIA_BASE=$home/data RABBITMQ_LOG_BASE=$home/log RABBITMQ_PID_FILE=$home/pid \
    "$rabbitmq_server" </dev/null &>"$home/output.log" &
  started+=($!)
}

# Adds a node to the broker, which then is a cluster.
join_rabbitmq() {
  local port home step
  port=$(free_port) home=$scratch/rabbitmq-$port
  say "Adding a node on 127.0.0.1:$port"
  mkdir "$home"
  start_node "$home" "$port" "$(free_port)"
  local node=("$scratch/bin/rabbitmqctl" --quiet --node "nixie-$port@localhost")
  wait_until RabbitMQ $! "$home/output.log" "${node[@]}" await_startup
  for step in stop_app "join_cluster nixie-$amqp_port@localhost" start_app; do
    # shellcheck disable=SC2086 # A step may have an argument.
    "${node[@]}" $step >/dev/null
  done
}

wait_for_rabbitmq() {
  wait_until RabbitMQ "$rabbitmq_pid" "$scratch/rabbitmq/output.log" \
    curl -sf --noproxy '*' -u guest:guest "http://127.0.0.1:$management_port/api/health/checks/port-listener/$amqp_port"
}

# PostgreSQL refuses to run as root.
postgres_user=(env)
((EUID != 0)) || postgres_user=(env --chdir=/ runuser -u nobody --)
as_postgres() { "${postgres_user[@]}" "$@"; }

# Sets postgres_url.
start_postgres() {
  local home=$scratch/postgres port
  port=$(free_port)
  say "Starting a throwaway PostgreSQL on 127.0.0.1:$port"
  mkdir "$home"
  if ((EUID == 0)); then chmod 711 "$scratch" && chown nobody "$home"; fi
  as_postgres "$postgres_bin/initdb" --no-sync --auth trust --username nixie --encoding UTF8 --locale C "$home/data" >/dev/null
  as_postgres "$postgres_bin/pg_ctl" start --silent --wait --pgdata "$home/data" --log "$home/log" \
    --options "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=200" </dev/null
  add_command crash-postgres "${postgres_user[@]}" "$postgres_bin/pg_ctl" restart --silent --wait --mode immediate \
    --pgdata "$home/data" --log "$home/log"
  # shellcheck disable=SC2034
  postgres_url=postgres://nixie@127.0.0.1:$port/postgres
}

# Sets mariadb_url.
start_mariadb() {
  local home=$scratch/mariadb port
  port=$(free_port)
  say "Starting a throwaway MariaDB on 127.0.0.1:$port"
  mkdir "$home"
  # Servers that share a folder for temporary files delete each other's.
  local options=(--no-defaults --datadir="$home/data" --tmpdir="$home" --skip-name-resolve --innodb-log-file-size=8M)
  mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal --skip-test-db &>"$home/log" || {
    tail -n 30 "$home/log" >&2
    fail "MariaDB's data folder could not be made"
  }
  # MariaDB runs as root only when told to.
  ((EUID != 0)) || options+=(--user=root)
  "$mariadb_server" "${options[@]}" --bind-address=127.0.0.1 --port="$port" --socket="$home/socket" \
    --character-set-server=utf8mb4 </dev/null &>"$home/log" &
  started+=($!)
  wait_until MariaDB $! "$home/log" grep -q 'ready for connections' "$home/log"
  # shellcheck disable=SC2034
  mariadb_url=mysql://root@127.0.0.1:$port/mysql
}
