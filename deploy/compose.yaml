# From Parlour's folder: docker compose -f deploy/compose.yaml up --build -d
name: parlour

services:
  bot:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    env_file: ../.env
    volumes:
      - ../config.json:/parlour/config.json:ro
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
