# shellcheck shell=bash
# Installs what a script lacks on Debian and Ubuntu. Elsewhere it names what to install.

say() { printf '\033[1m==> %s\033[0m\n' "$*" >&2; }
fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}
has() { command -v "$1" >/dev/null; }
as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

enabled_services() {
  if has systemctl; then
    systemctl list-unit-files --state=enabled --no-legend 'rabbitmq*' 'epmd*' 'postgresql*' 2>/dev/null |
      cut -d' ' -f1 || true
  fi
}

# apt_install WHAT PACKAGE...
# Debian starts a server as it installs it, and again at each boot. This prevents both.
apt_install() (
  local what=$1 policy=/usr/sbin/policy-rc.d enabled_before service
  shift
  has apt-get || fail "please install $what, then run this again"
  say "Installing $what ($*)"
  enabled_before=$(enabled_services)
  # dpkg asks this file whether it may start a service. One that exists is the owner's choice.
  if [[ ! -e $policy ]]; then
    trap 'as_root rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy"
  fi
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends --no-remove "$@" >&2
  for service in $(enabled_services); do
    grep -qxF "$service" <<<"$enabled_before" || as_root systemctl disable --now "$service" || true
  done
)

need() { has "$1" || apt_install "$1" "${2:-$1}"; }

need_rust() {
  has cargo || fail "please install Rust, from https://rustup.rs"
  need cc build-essential
  if [[ ! -d $(rustc --print target-libdir --target wasm32-unknown-unknown) ]]; then
    has rustup || fail "please install Rust's standard library for wasm32-unknown-unknown"
    say "Installing Rust's WebAssembly target"
    rustup target add wasm32-unknown-unknown
  fi
}

need_linters() {
  local component
  for component in clippy:clippy fmt:rustfmt; do
    cargo "${component%:*}" --version &>/dev/null || {
      say "Installing ${component#*:}"
      rustup component add "${component#*:}"
    }
  done
  need shellcheck
  need phpcs php-codesniffer
}

# Sets rabbitmq_server. RABBITMQ_SERVER names another version's script.
need_rabbitmq() {
  # The script that Debian puts on the path insists on the system's own node.
  local debian=/usr/lib/rabbitmq/bin/rabbitmq-server
  [[ -n ${RABBITMQ_SERVER:-} || -x $debian ]] || has rabbitmq-server || apt_install RabbitMQ rabbitmq-server
  [[ -x $debian ]] || debian=$(command -v rabbitmq-server || true)
  # shellcheck disable=SC2034
  rabbitmq_server=${RABBITMQ_SERVER:-$debian}
  need curl
}

# Sets postgres_bin.
need_postgres() {
  find_initdb() { printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1; }
  [[ -x $(find_initdb) ]] || has initdb || apt_install PostgreSQL postgresql
  local initdb
  initdb=$(find_initdb)
  [[ -x $initdb ]] || initdb=$(command -v initdb)
  # shellcheck disable=SC2034
  postgres_bin=$(dirname "$initdb")
}

# Sets mariadb_server.
need_mariadb() {
  local PATH=$PATH:/usr/sbin
  # mariadb-install-db runs my_print_defaults, which Debian packs with the client.
  { has mariadbd && has my_print_defaults; } || apt_install MariaDB mariadb-server-core mariadb-client-core
  # shellcheck disable=SC2034
  mariadb_server=$(command -v mariadbd)
}

need_node_packages() {
  has npm || apt_install Node.js nodejs npm
  if (($(node -p 'parseInt(process.versions.node)') < 26)); then
    # The distribution's is too old. This one stays inside the checkout.
    local own=$PWD/target/node
    if [[ ! -x $own/node_modules/.bin/npm ]]; then
      say "Installing Node.js 26 in $own"
      npm install --silent --prefix "$own" node@26 npm@11
    fi
    PATH=$own/node_modules/.bin:$PATH
  fi
  if [[ ! end2end/node_modules/.package-lock.json -nt end2end/package-lock.json ]]; then
    say "Installing Playwright and Rascal"
    npm --prefix end2end ci --silent
  fi
}

# The frameworks of end2end/workers. Sets NIXIE_TEST_PYTHON.
need_workers() {
  local venv=$PWD/end2end/workers/.venv requirements=end2end/workers/requirements.txt
  need_node_packages
  python3 -c 'import ensurepip' 2>/dev/null || apt_install Python python3 python3-venv
  if ! cmp -s "$requirements" "$venv/installed"; then
    say "Installing Celery, Dramatiq, pika, Schemathesis and linters"
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --requirement "$requirements"
    cp "$requirements" "$venv/installed"
  fi
  export NIXIE_TEST_PYTHON=$venv/bin/python
  php end2end/workers/symfony.php &>/dev/null ||
    apt_install "PHP with Symfony Messenger" php-cli php-amqp php-psr-container \
      php-symfony-{amqp-messenger,error-handler,event-dispatcher,property-access,serializer}
}

# The clients of docs/consumers. Sets NIXIE_TEST_CLASSPATH, unless it names other jars already.
need_consumers() {
  local jars=/usr/share/java
  need_workers
  # Node looks for a module's imports only in the folders above it.
  [[ -e docs/consumers/node_modules ]] || ln -sfn ../../end2end/node_modules docs/consumers/node_modules
  need javac default-jdk-headless
  [[ -n ${NIXIE_TEST_CLASSPATH:-} || -e $jars/amqp-client.jar ]] ||
    apt_install "RabbitMQ's Java client" librabbitmq-client-java
  export NIXIE_TEST_CLASSPATH=${NIXIE_TEST_CLASSPATH:-$jars/amqp-client.jar:$jars/slf4j-api.jar:$jars/slf4j-nop.jar}
}

# Sets CHROMIUM, unless Playwright's own build is used.
need_browser() {
  need_node_packages
  if [[ -z ${CHROMIUM:-} ]] && grep -qs '^ID=ubuntu' /etc/os-release; then
    # Ubuntu has Chromium only as a snap.
    say "Installing Playwright's Chromium, if it is missing"
    (cd end2end && npx playwright install --with-deps chromium)
  elif [[ -z ${CHROMIUM:-} ]]; then
    need chromium
    CHROMIUM=$(command -v chromium)
    export CHROMIUM
  fi
}
