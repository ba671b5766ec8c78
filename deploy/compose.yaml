# One reactor, with a server of its own: docker compose up --detach
services:
  reactor:
    image: signal-reactor
    pull_policy: build
    build: {context: .., dockerfile: deploy/Dockerfile}
    # `reactor` is its name for other containers, such as Prometheus.
    command: [up, --host, 0.0.0.0, --port, "7326", --allow-host, reactor]
    # Plain HTTP, so only for this machine.
    ports: ["127.0.0.1:7326:7326"]
    volumes: ["home:/data"]
    restart: unless-stopped
    init: true
    stop_grace_period: 30s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  home: {name: signal-reactor-home}
