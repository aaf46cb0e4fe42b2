import itertools
import sys
import threading

import dramatiq
from dramatiq.brokers.rabbitmq import RabbitmqBroker

broker = RabbitmqBroker(url=sys.argv[1])
runs = itertools.count(1)


@dramatiq.actor(
    broker=broker, queue_name="work", max_retries=1, min_backoff=1, max_backoff=2
)
def pay(order):
    run = next(runs)
    if run <= 5:
        raise TimeoutError("The gateway is down")
    print(f"paid {order} on run {run}", flush=True)


pay.send("ORD-1")
print("ready", flush=True)
dramatiq.Worker(broker, worker_threads=1, worker_timeout=100).start()
threading.Event().wait()
