# shellcheck shell=bash
# Private, disposable PostgreSQL, RabbitMQ and Redis servers on loopback.
: "${cache:?source common.sh first}"

# Starts all three at once and exports their URLs.
start_servers() {
  local postgres_bin rabbitmq_bin redis_bin ports postgres redis amqp epmd distribution
  postgres_bin=$(require_postgres)
  rabbitmq_bin=$(require rabbitmq-server rabbitmq-server rabbitmq-server)
  redis_bin=$(require redis-server redis-server redis-server)
  ports=$(free_ports 5)
  read -r postgres redis amqp epmd distribution <<<"$ports"

  say "starting PostgreSQL, RabbitMQ and Redis"
  mkdir "${scratch:?}"/{postgres,rabbitmq,redis}
  # QUIT rather than KILL lets PostgreSQL release its shared memory.
  spawn QUIT serve postgres "$postgres_bin" "$postgres"
  local postgres_pid=$!
  spawn KILL serve rabbitmq "$rabbitmq_bin" "$amqp" "$epmd" "$distribution"
  local rabbitmq_pid=$!
  spawn KILL serve redis "$redis_bin" "$redis"
  local redis_pid=$!

  await PostgreSQL "$postgres_pid" "$scratch/postgres.log" "ready to accept connections"
  await Redis "$redis_pid" "$scratch/redis.log" "Ready to accept connections"
  await RabbitMQ "$rabbitmq_pid" "$scratch/rabbitmq.log" "Server startup complete"

  local password
  password=$(<"$scratch/postgres/password")
  export RETICENT_TEST_POSTGRES_URL=postgres://postgres:$password@127.0.0.1:$postgres/postgres
  export RETICENT_TEST_AMQP_URL=amqp://guest:guest@127.0.0.1:$amqp/%2f
  export RETICENT_TEST_REDIS_URL=redis://127.0.0.1:$redis
}

# serve NAME BIN_DIRECTORY PORT...
serve() {
  exec >"$scratch/$1.log" 2>&1
  cd "$scratch/$1" || exit
  # A developer's own settings could point these servers at real data.
  unset "${!PG@}" "${!RABBITMQ_@}" "${!ERL_@}"
  export HOME=$PWD PATH=$2:$PATH
  "run_$1" "${@:3}"
}

# PostgreSQL refuses to run as root.
unprivileged=(env)
if ((EUID == 0)); then
  unprivileged=(setpriv --reuid "$(id -u nobody)" --regid "$(id -g nobody)" --clear-groups)
fi

require_postgres() {
  local cache=$cache
  mkdir -p "$cache"
  chmod 711 "$scratch"
  # Root's home is usually closed to others; then a missing PostgreSQL goes where they can run it.
  "${unprivileged[@]}" test -x "$cache" || cache=$scratch
  require initdb postgresql postgresql
}

run_postgres() {
  # A superuser can run programs, so other users of this machine must not get in.
  (umask 077 && od -An -N16 -tx1 /dev/urandom | tr -d ' ' >password)
  ((EUID != 0)) || chown -R nobody .
  "${unprivileged[@]}" initdb --pgdata=data --username=postgres --pwfile=password \
    --auth=md5 --encoding=UTF8 --no-locale --no-sync
  exec "${unprivileged[@]}" postgres -D data -h 127.0.0.1 -p "$1" \
    -c unix_socket_directories= -c fsync=off -c max_connections=300
}

run_rabbitmq() {
  cat >rabbitmq.conf <<CONF
listeners.tcp.1 = 127.0.0.1:$1
log.console = true
log.file = false
CONF
  echo '[].' >enabled_plugins
  export ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$2 RABBITMQ_DIST_PORT=$3
  # In ERL_AFLAGS, these also bind the helper nodes that RabbitMQ starts.
  export ERL_AFLAGS="-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
  # Pinned or busy-waiting schedulers would take the cores from the tests.
  export RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="+stbt u +sbwt none +sbwtdcpu none +sbwtdio none"
  export RABBITMQ_NODENAME=reticent@localhost
  export RABBITMQ_CONFIG_FILE=$PWD/rabbitmq.conf RABBITMQ_ENABLED_PLUGINS_FILE=$PWD/enabled_plugins
  export RABBITMQ_MNESIA_BASE=$PWD/data RABBITMQ_LOG_BASE=$PWD/log
  # Neither file exists: naming them keeps the machine's own from being read.
  export RABBITMQ_CONF_ENV_FILE=$PWD/env.conf RABBITMQ_ADVANCED_CONFIG_FILE=$PWD/advanced.config
  # Left to Erlang, epmd would detach and outlive the tests.
  epmd &
  exec rabbitmq-server
}

run_redis() {
  exec redis-server --bind 127.0.0.1 --port "$1" --save '' --appendonly no
}
