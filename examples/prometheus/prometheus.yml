# Make the token with: muster user create prometheus --role reader > muster.token
rule_files: [muster-rules.yml]

scrape_configs:
  - job_name: muster
    scrape_interval: 15s
    authorization: {credentials_file: muster.token}
    static_configs:
      - targets: ["127.0.0.1:7440"]
    # For a controller on another machine:
    # scheme: https
    # tls_config: {ca_file: ca.pem}
