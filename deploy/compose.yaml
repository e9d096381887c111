# Three nodes on one machine, at the ports of `make run`. docs/install.md makes the secrets.
name: gantry

x-node: &node
  build: {context: .., args: [VERSION, COMMIT]}
  restart: unless-stopped # A drained node comes back too, so use `docker compose stop`.
  stop_grace_period: 50s # A node serves its relayed clients for 35 s after SIGTERM.
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  GANTRY_PEERS: n1=n1:9877,n2=n2:9877,n3=n3:9877

services:
  n1:
    <<: *node
    environment:
      <<: *environment
      GANTRY_ID: n1
      GANTRY_ADVERTISE: 127.0.0.1:9876 # For clients in this network rather than on the host: n1:9876
      GANTRY_HTTP_ADVERTISE: 127.0.0.1:9878
    ports: ["127.0.0.1:9874:9874", "127.0.0.1:9876:9876", "127.0.0.1:9878:9878"]
    volumes: ["n1:/var/lib/gantry"]
    secrets:
      - {source: acl, target: acl.yml}
      - {source: ca, target: ca.pem}
      - {source: n1, target: tls.pem}
      - {source: n1-key, target: tls-key.pem}
      - {source: n1-peer, target: peer.pem}
      - {source: n1-peer-key, target: peer-key.pem}
  n2:
    <<: *node
    environment:
      <<: *environment
      GANTRY_ID: n2
      GANTRY_ADVERTISE: 127.0.0.1:9886
      GANTRY_HTTP_ADVERTISE: 127.0.0.1:9888
    ports: ["127.0.0.1:9884:9874", "127.0.0.1:9886:9876", "127.0.0.1:9888:9878"]
    volumes: ["n2:/var/lib/gantry"]
    secrets:
      - {source: acl, target: acl.yml}
      - {source: ca, target: ca.pem}
      - {source: n2, target: tls.pem}
      - {source: n2-key, target: tls-key.pem}
      - {source: n2-peer, target: peer.pem}
      - {source: n2-peer-key, target: peer-key.pem}
  n3:
    <<: *node
    environment:
      <<: *environment
      GANTRY_ID: n3
      GANTRY_ADVERTISE: 127.0.0.1:9896
      GANTRY_HTTP_ADVERTISE: 127.0.0.1:9898
    ports: ["127.0.0.1:9894:9874", "127.0.0.1:9896:9876", "127.0.0.1:9898:9878"]
    volumes: ["n3:/var/lib/gantry"]
    secrets:
      - {source: acl, target: acl.yml}
      - {source: ca, target: ca.pem}
      - {source: n3, target: tls.pem}
      - {source: n3-key, target: tls-key.pem}
      - {source: n3-peer, target: peer.pem}
      - {source: n3-peer-key, target: peer-key.pem}

volumes: {n1: {}, n2: {}, n3: {}}

secrets:
  acl: {file: ../secrets/acl.yml}
  ca: {file: ../secrets/ca.pem}
  n1: {file: ../secrets/n1.pem}
  n1-key: {file: ../secrets/n1-key.pem}
  n1-peer: {file: ../secrets/n1-peer.pem}
  n1-peer-key: {file: ../secrets/n1-peer-key.pem}
  n2: {file: ../secrets/n2.pem}
  n2-key: {file: ../secrets/n2-key.pem}
  n2-peer: {file: ../secrets/n2-peer.pem}
  n2-peer-key: {file: ../secrets/n2-peer-key.pem}
  n3: {file: ../secrets/n3.pem}
  n3-key: {file: ../secrets/n3-key.pem}
  n3-peer: {file: ../secrets/n3-peer.pem}
  n3-peer-key: {file: ../secrets/n3-peer-key.pem}
