# MinIO on loopback, with a bucket called logs. docs/s3.md goes from here to a query.
#
# MinIO's own images are reported to be withdrawn, so the default is a community fork. MINIO_IMAGE chooses another.
# This file has not been run: it was written on a machine with no Docker engine.
services:
  minio:
    image: ${MINIO_IMAGE:-pgsty/silo:RELEASE.2026-10-26T00-00-00Z}
    # A top-level folder in the data directory is a bucket. The server's name differs between images.
    entrypoint:
      - sh
      - -c
      - mkdir -p /data/logs && exec "$$(command -v silo || command -v minio)" server /data --console-address :9001
    environment:
      MINIO_ROOT_USER: ${MINIO_ROOT_USER:-logscan}
      MINIO_ROOT_PASSWORD: ${MINIO_ROOT_PASSWORD:-logscan-secret}
    ports:
      - 127.0.0.1:9000:9000
      - 127.0.0.1:9001:9001
    volumes:
      - data:/data

volumes:
  data:
