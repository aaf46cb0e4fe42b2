"""python consumer.py AMQP_URL, with pika."""

import sys
import time
import traceback

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pika.spec import Basic, BasicProperties

# A real one is a unique row, written in the work's own transaction.
done: set[str | bytes] = set()


def pay(body: str) -> None:
    if "ORD-0" in body:
        raise LookupError("No such account")
    print(f"paid {body}", flush=True)


def handle(
    channel: BlockingChannel,
    delivery: Basic.Deliver,
    properties: BasicProperties,
    body: bytes,
) -> None:
    assert delivery.delivery_tag is not None
    headers = properties.headers or {}
    try:
        if properties.message_id not in done:
            pay(body.decode())
        if properties.message_id:
            done.add(properties.message_id)
    except Exception as error:  # noqa: BLE001
        properties.headers = headers | {
            "x-exception-type": type(error).__name__,
            "x-exception-message": str(error),
            "x-exception-stacktrace": traceback.format_exc(),
            "x-exception-time": int(time.time()),
            "x-original-queue": "work",
            "x-original-exchange": delivery.exchange,
            "x-original-routingKey": delivery.routing_key,
        }
        channel.basic_publish("", "dlq", body, properties, mandatory=True)
    else:
        if attempt := headers.get("x-nixie-attempt"):
            persistent = BasicProperties(delivery_mode=pika.DeliveryMode.Persistent)
            channel.basic_publish("", "nixie.receipts", attempt, persistent)
    channel.basic_ack(delivery.delivery_tag)


with pika.BlockingConnection(pika.URLParameters(sys.argv[1])) as connection:
    channel = connection.channel()
    # Each publish now waits for its confirm, and raises if it is refused or returned.
    channel.confirm_delivery()
    channel.basic_qos(prefetch_count=1)
    channel.basic_consume("work", handle)
    print("ready", flush=True)
    channel.start_consuming()
