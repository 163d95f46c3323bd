# CLINFER_API_KEYS=ward:A-LONG-RANDOM-KEY docker compose -f deploy/compose.yaml up --build
# then open http://127.0.0.1:8080/clinfer/
name: clinfer

x-hardened: &hardened
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  clinfer:
    <<: *hardened
    build: ..
    image: clinfer
    init: true
    environment:
      CLINFER_ROOT_PATH: /clinfer
      CLINFER_WORKERS: "2"
      CLINFER_API_KEYS: ${CLINFER_API_KEYS:?set it to NAME:KEY}
    networks: [inside]
    cpus: 2
    mem_limit: 10g
    memswap_limit: 10g # no swap, so that uploads never reach the disk
    stop_grace_period: 130s

  gateway:
    <<: *hardened
    image: docker.io/library/nginx:1.28-alpine
    user: "101:101"
    entrypoint: [nginx, -e, stderr, -g, "daemon off;"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    tmpfs: [/tmp]
    ports: ["127.0.0.1:8080:8080"]
    networks: [inside, outside]
    depends_on:
      clinfer:
        condition: service_healthy
        restart: true

networks:
  inside:
    internal: true # clinfer has no route out
  outside:
