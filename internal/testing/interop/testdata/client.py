"""Drives kafka-python against the address in the first argument, and prints what it saw."""

import sys
import time
from typing import Callable

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType, NewPartitions, NewTopic
from kafka.errors import KafkaError

# No api_version is given, so that the client probes for one.
SETTINGS = {"bootstrap_servers": sys.argv[1], "api_version_auto_timeout_ms": 60_000}


def attempt(name: str, action: Callable[[], object]) -> None:
    try:
        action()
        print(f"{name}: ok")
    except KafkaError as error:
        print(f"{name}: {type(error).__name__}")


def until(condition: Callable[[], bool]) -> None:
    """A read may go to a broker that has yet to see the last change. The caller bounds the wait."""
    while not condition():
        time.sleep(0.05)


def describe(admin: KafkaAdminClient, topic: str) -> list[str]:
    partitions = admin.describe_topics([topic])[0]["partitions"]
    return [
        f"{topic}/{p['partition']} leader={p['leader']} replicas={p['replicas']} isr={p['isr']}"
        for p in partitions
    ]


def administer() -> None:
    admin = KafkaAdminClient(**SETTINGS)
    topic = NewTopic("py", -1, -1, replica_assignments={0: [2, 1]}, topic_configs={"retention.ms": "5"})
    attempt("create", lambda: admin.create_topics([topic]))
    attempt("create again", lambda: admin.create_topics([topic]))
    attempt("create too wide", lambda: admin.create_topics([NewTopic("py-wide", 1, 9)]))
    attempt("grow", lambda: admin.create_partitions({"py": NewPartitions(2, [[1, 3]])}))
    attempt("shrink", lambda: admin.create_partitions({"py": NewPartitions(1)}))
    grown = ["py/0 leader=2 replicas=[2, 1] isr=[2, 1]", "py/1 leader=1 replicas=[1, 3] isr=[1, 3]"]
    until(lambda: describe(admin, "py") == grown)

    def retention() -> list[str]:
        replies = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, "py")])
        _code, _message, _type, _name, configs = replies[0].resources[0]
        return [value for key, value, *_ in configs if key == "retention.ms"]

    until(lambda: retention() == ["5"])
    admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, "py", {"retention.ms": "7"})])
    until(lambda: retention() == ["7"])
    until(lambda: "py" in admin.list_topics())
    attempt("delete", lambda: admin.delete_topics(["py"]))
    attempt("delete again", lambda: admin.delete_topics(["py"]))
    until(lambda: "py" not in admin.list_topics())


def exchange_messages(topic: str) -> None:
    attempt("produce", lambda: KafkaProducer(retries=1_000_000, **SETTINGS).send(topic, b"x").get())
    attempt("consume", lambda: next(KafkaConsumer(topic, **SETTINGS)))
    attempt("consume in a group", lambda: next(KafkaConsumer(topic, group_id="g", **SETTINGS)))
    consumer = KafkaConsumer(**SETTINGS)
    consumer.assign([TopicPartition(topic, 0)])
    consumer.seek(TopicPartition(topic, 0), 0)
    attempt("consume from an offset", lambda: next(consumer))


if sys.argv[2] == "administer":
    administer()
elif sys.argv[2] == "messages":
    exchange_messages(sys.argv[3])
else:
    print(*describe(KafkaAdminClient(**SETTINGS), sys.argv[3]), sep="\n")
