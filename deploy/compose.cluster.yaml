# Three NATS servers, configured by nats/, and two reactors:
#   ./make-secrets.sh && docker compose -f compose.cluster.yaml up --build --detach

x-common: &common
  image: signal-reactor
  # The name is a local one, and must never be sought in a registry.
  pull_policy: never
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-nats: &nats
  <<: *common
  entrypoint: [nats-server, -c, /etc/signal-reactor/cluster.conf]
  secrets: [ca.pem, node.pem, node.key]
  # The image's own check is for a reactor.
  healthcheck: {disable: true}

x-nats-environment: &nats-environment
  NATS_LISTEN: 0.0.0.0:4222
  NATS_CLUSTER_LISTEN: 0.0.0.0:6222
  NATS_STORE: /data
  NATS_CA: /run/secrets/ca.pem
  NATS_CERT: /run/secrets/node.pem
  NATS_KEY: /run/secrets/node.key
  NATS_VERIFY_CLIENTS: "false"
  # The server would take an empty password, and let anyone in.
  NATS_ROUTE_PASSWORD: ${NATS_ROUTE_PASSWORD:?run make-secrets.sh}
  NATS_SYSTEM_PASSWORD: ${NATS_SYSTEM_PASSWORD:?run make-secrets.sh}
  NATS_REACTOR_PASSWORD: ${NATS_REACTOR_PASSWORD:?run make-secrets.sh}
  NATS_OPERATOR_PASSWORD: ${NATS_OPERATOR_PASSWORD:?run make-secrets.sh}
  NATS_CI_PASSWORD: ${NATS_CI_PASSWORD:?run make-secrets.sh}
  NATS_BUILDER_PASSWORD: ${NATS_BUILDER_PASSWORD:?run make-secrets.sh}
  NATS_READER_PASSWORD: ${NATS_READER_PASSWORD:?run make-secrets.sh}
  NATS_ROUTES: >-
    ['nats://route:${NATS_ROUTE_PASSWORD}@nats-1:6222',
    'nats://route:${NATS_ROUTE_PASSWORD}@nats-2:6222',
    'nats://route:${NATS_ROUTE_PASSWORD}@nats-3:6222']

x-reactor: &reactor
  <<: *common
  depends_on: [nats-1, nats-2, nats-3]
  secrets: [ca.pem]
  environment:
    REACTOR_NATS: tls://reactor:${NATS_REACTOR_PASSWORD}@nats-1:4222,tls://nats-2:4222,tls://nats-3:4222
    REACTOR_NATS_CA: /run/secrets/ca.pem

services:
  nats-1:
    <<: *nats
    # Built once, for all five.
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment: {<<: *nats-environment, NATS_NAME: nats-1}
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["./nats:/etc/signal-reactor:ro", "nats-1:/data"]
  nats-2:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-2}
    ports: ["127.0.0.1:4223:4222"]
    volumes: ["./nats:/etc/signal-reactor:ro", "nats-2:/data"]
  nats-3:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-3}
    ports: ["127.0.0.1:4224:4222"]
    volumes: ["./nats:/etc/signal-reactor:ro", "nats-3:/data"]
  reactor-1:
    <<: *reactor
    command: [up, --replicas, "3", --host, 0.0.0.0, --port, "7326", --allow-host, reactor-1]
    ports: ["127.0.0.1:7326:7326"]
    volumes: ["reactor-1:/data"]
  reactor-2:
    <<: *reactor
    command: [up, --replicas, "3", --host, 0.0.0.0, --port, "7326", --allow-host, reactor-2]
    ports: ["127.0.0.1:7327:7326"]
    volumes: ["reactor-2:/data"]

secrets:
  ca.pem: {file: secrets/ca.pem}
  node.pem: {file: secrets/node.pem}
  node.key: {file: secrets/node.key}

volumes:
  nats-1: {name: signal-reactor-nats-1}
  nats-2: {name: signal-reactor-nats-2}
  nats-3: {name: signal-reactor-nats-3}
  reactor-1: {name: signal-reactor-home-1}
  reactor-2: {name: signal-reactor-home-2}
