# shellcheck shell=bash
# The broker and the databases that the tests find through NIXIE_TEST_* variables.
# shellcheck disable=SC2154 # services.sh sets the scratch folder, the ports and the URLs.

# A private CA, with a certificate for the broker and one for the user guest.
make_certificates() (
  mkdir "$1" && cd "$1" || exit
  local key=(-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes) name
  openssl req -x509 "${key[@]}" -subj /CN=test-ca -keyout ca.key -out ca.pem
  for name in localhost guest; do
    openssl req "${key[@]}" -subj "/CN=$name" -keyout "$name.key" |
      openssl x509 -req -CA ca.pem -CAkey ca.key -CAcreateserial -out "$name.pem" \
        -extfile <(echo "subjectAltName=DNS:$name")
  done
) 2>/dev/null

start_test_services() {
  need_rabbitmq
  need_postgres
  need openssl
  local certificates=$scratch/certificates amqps_port
  amqps_port=$(free_port)
  make_certificates "$certificates"
  start_rabbitmq <<CONF
listeners.ssl.1 = 127.0.0.1:$amqps_port
ssl_options.cacertfile = $certificates/ca.pem
ssl_options.certfile = $certificates/localhost.pem
ssl_options.keyfile = $certificates/localhost.key
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = false
ssl_cert_login_from = common_name
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = EXTERNAL
collect_statistics_interval = 500
max_message_size = 12000000
CONF
  start_postgres
  wait_for_rabbitmq
  # For pg_dump, psql, rabbitmqctl and crash-postgres.
  export PATH=$postgres_bin:$scratch/bin:$PATH
  export NIXIE_TEST_AMQP_PORT=$amqp_port NIXIE_TEST_AMQPS_PORT=$amqps_port \
    NIXIE_TEST_MANAGEMENT_PORT=$management_port NIXIE_TEST_CERTIFICATES=$certificates \
    NIXIE_TEST_POSTGRES=$postgres_url
}

# Apart from the others, because scripts/screenshots does not need it.
start_test_mariadb() {
  need_mariadb
  start_mariadb
  export NIXIE_TEST_MYSQL=$mariadb_url
}
