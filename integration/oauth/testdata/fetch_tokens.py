"""Has librdkafka fetch a token for each settings file, and runs until its input ends. It contacts no broker."""

import sys

from confluent_kafka import Producer

producers = []
for path in sys.argv[1:]:
    with open(path, encoding="utf-8") as file:
        producers.append(Producer(dict(line.rstrip("\n").split("=", 1) for line in file)))
sys.stdin.read()
