services:
  urnstat:
    build: .
    ports:
      - "127.0.0.1:${URNSTAT_PORT:-8000}:8000"
    environment:
      - URNSTAT_WORKERS
      - URNSTAT_POOL_SIZE
      - URNSTAT_QUEUE_SIZE
      - URNSTAT_CACHE_MB
      - URNSTAT_WORK_STEPS
      - URNSTAT_WORK_MB
      - URNSTAT_MAX_BODY_MB
      - URNSTAT_MAX_UPLOAD_MB
    init: true
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    restart: unless-stopped
    stop_grace_period: 25s
