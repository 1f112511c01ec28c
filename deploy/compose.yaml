# From Parlour's folder: docker compose -f deploy/compose.yaml up --build -d
name: parlour

services:
  bot:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    pull_policy: build  # an image from before /project would run with the starter's config
    env_file: ../.env
    volumes:
      - ..:/project:ro  # only config.json is read from here
      - ../agents:/parlour/agents:ro
      - storage:/parlour/storage
    init: true
    restart: unless-stopped
    stop_grace_period: 45s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local

volumes:
  storage:
