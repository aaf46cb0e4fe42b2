import itertools
import sys

from celery import Celery
from celery.exceptions import Reject
from kombu import Exchange, Queue

app = Celery(broker=sys.argv[1])
to_dlq = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dlq"}
app.conf.update(
    task_queues=[Queue("work", Exchange("tasks"), "pay", queue_arguments=to_dlq)],
    task_default_queue="work",
    worker_enable_remote_control=False,
    worker_redirect_stdouts=False,
)
runs = itertools.count(1)


@app.task(bind=True, name="pay", acks_late=True, max_retries=1)
def pay(task, order):
    run = next(runs)
    if run > 5:
        print(f"paid {order} on run {run}", flush=True)
    elif task.request.retries < task.max_retries:
        raise task.retry(countdown=0)
    else:
        raise Reject("The gateway is down", requeue=False)


pay.delay("ORD-1")
print("ready", flush=True)
app.worker_main(["worker", "--pool=solo", "--without-mingle", "--without-gossip"])
