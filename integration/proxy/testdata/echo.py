"""Produces each line of its input, and prints each record that it consumes. See programs_test.go."""

import json
import os
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

from confluent_kafka import Consumer, KafkaError, Message, Producer

REFUSED: int = 3
TOPIC: str = sys.argv[2]

Settings = dict[str, str | bool | Callable[[KafkaError], None]]


def fail(error: KafkaError) -> NoReturn:
    print(error, file=sys.stderr, flush=True)
    os._exit(REFUSED if error.code() == KafkaError._AUTHENTICATION else 1)


def on_error(error: KafkaError) -> None:
    """librdkafka also reports what it recovers from, and gives a link lost in a renewal the code of a refusal."""
    if "invalid credentials" in error.str() or error.fatal():
        fail(error)


def on_delivery(error: KafkaError | None, _: Message) -> None:
    if error is not None:
        fail(error)


def settings() -> Settings:
    with open(sys.argv[1], encoding="utf-8") as file:
        return json.load(file) | {"error_cb": on_error}


def consume() -> NoReturn:
    group: Settings = {"group.id": TOPIC, "auto.offset.reset": "earliest", "session.timeout.ms": "10000"}
    consumer = Consumer(settings() | group)
    consumer.subscribe([TOPIC])
    while True:
        if (message := consumer.poll(1)) is None:
            continue
        if (error := message.error()) is not None:
            fail(error)
        print((message.value() or b"").decode(), flush=True)


def main() -> None:
    threading.Thread(target=consume, daemon=True).start()
    producer = Producer(settings() | {"acks": "all", "enable.idempotence": True})
    for line in sys.stdin:
        partition, value = line.split()
        producer.produce(TOPIC, value.encode(), partition=int(partition), on_delivery=on_delivery)
        producer.poll(0)
    os._exit(0)


if __name__ == "__main__":
    main()
