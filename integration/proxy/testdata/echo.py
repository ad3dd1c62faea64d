"""Produces each line of its input, and prints each record that it consumes. See programs_test.go."""

import os
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

from confluent_kafka import Consumer, KafkaError, Message, Producer

REFUSED: int = 3
TOPIC: str = os.environ["TOPIC"]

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


def settings(user: str) -> Settings:
    return {
        "bootstrap.servers": os.environ["BOOTSTRAP"],
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": os.environ["CA_FILE"],
        "sasl.mechanism": os.environ["MECHANISM"],
        "sasl.username": user,
        "sasl.password": os.environ["PASSWORD"],
        "error_cb": on_error,
    }


def consume() -> NoReturn:
    consumer = Consumer(settings(os.environ["CONSUMER"]) | {"group.id": TOPIC, "auto.offset.reset": "earliest"})
    consumer.subscribe([TOPIC])
    while True:
        if (message := consumer.poll(1)) is None:
            continue
        if (error := message.error()) is not None:
            fail(error)
        print((message.value() or b"").decode(), flush=True)


def main() -> None:
    threading.Thread(target=consume, daemon=True).start()
    producer = Producer(settings(os.environ["PRODUCER"]) | {"acks": "all", "enable.idempotence": True})
    for line in sys.stdin:
        producer.produce(TOPIC, line.rstrip("\n").encode(), on_delivery=on_delivery)
        producer.poll(0)
    os._exit(0)


if __name__ == "__main__":
    main()
