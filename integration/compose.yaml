# The broker of the integration tests, which set the directory and the ports and run this file themselves.
services:
  kafka:
    image: ${KLINK_KAFKA_IMAGE:-apache/kafka:4.4.0}
    # The image's own start script rewrites settings, so both launchers run a generated one.
    command: ["sh", "/klink/start.sh"]
    init: true
    volumes:
      - type: bind
        source: ${KLINK_BROKER_DIR:?the directory of generated settings}
        target: /klink
        read_only: true
    # The same numbers on both sides, so that the advertised addresses work inside and outside.
    ports:
      - "127.0.0.1:${KLINK_BROKER_PORTS:?a range such as 20000-20007}:${KLINK_BROKER_PORTS}"
