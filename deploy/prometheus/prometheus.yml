# Copy REACTOR_HOME/token to reactor.token, beside this file, for Prometheus's user alone.
# Each reactor has its own token, so give each further one its own job, named signal-reactor-NAME.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: signal-reactor
    authorization:
      credentials_file: reactor.token
    static_configs:
      - targets: ["127.0.0.1:7326"]
