// A day of a shop's dead letters, as its consumers in several languages would leave them.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { ConfirmChannel } from "amqplib";

const java = (type: string, text: string, frame: string) =>
  [
    "org.springframework.amqp.rabbit.support.ListenerExecutionFailedException: Listener threw exception",
    "\tat org.springframework.amqp.rabbit.listener.AbstractMessageListenerContainer.invokeListener(AbstractMessageListenerContainer.java:1604)",
    "\tat java.base/java.lang.Thread.run(Thread.java:840)",
    `Caused by: ${type}: ${text}`,
    `\tat com.shop.payments.${frame}`,
    "\tat com.shop.payments.PaymentService.charge(PaymentService.java:88)",
    "\tat com.shop.payments.OrderListener.onOrderPlaced(OrderListener.java:41)",
    "\tat java.base/java.lang.reflect.Method.invoke(Method.java:569)",
    "\tat org.springframework.messaging.handler.invocation.InvocableHandlerMethod.doInvoke(InvocableHandlerMethod.java:169)",
    "\tat org.springframework.amqp.rabbit.listener.adapter.HandlerAdapter.invoke(HandlerAdapter.java:75)",
  ].join("\n");

const python = (type: string, text: string, file: string, name: string) =>
  `Traceback (most recent call last):\n  File "/app/${file}", line 57, in ${name}\n    result = step(order)\n${type}: ${text}\n`;

type Failure = { origin: string; text?: string; trace?: string; reason?: string };

const failures = {
  currency: (): Failure => {
    const text = "No exchange rate for XXX";
    const type = "com.shop.payments.UnknownCurrencyException";
    return { origin: "payments", text, trace: java(type, text, "Rates.lookUp(Rates.java:34)") };
  },
  timeout: (number: number): Failure => {
    const text = `Read timed out after ${5000 + (number % 40)} ms, calling the card gateway`;
    const frame = "Gateway.post(Gateway.java:112)";
    return {
      origin: "payments",
      text,
      trace: java("java.net.SocketTimeoutException", text, frame),
    };
  },
  postcode: (number: number): Failure => {
    const text = `order ORD-${number} has no postcode`;
    return { origin: "shipping", text, trace: python("ValueError", text, "labels.py", "address") };
  },
  invoice: (): Failure => {
    const text = "发票抬头不能为空 (the invoice needs a title)";
    const trace = python("fapiao.InvalidTitle", text, "fapiao.py", "issue");
    return { origin: "invoices", text, trace };
  },
  expired: (): Failure => ({ origin: "notifications", reason: "expired" }),
};
export const ORIGINS = ["shipping", "invoices", "notifications"];

const GOODS = ["Desk lamp", "Kettle", "绿茶礼盒", "Notebook"];
const PLACES = [
  ["eu", "Lyon", "69002"],
  ["eu", "Utrecht", "3511 AB"],
  ["apac", "杭州", "310000"],
];

function publish(
  channel: ConfirmChannel,
  kind: keyof typeof failures,
  number: number,
  minutesAgo: number,
) {
  const { origin, text, trace, reason = "rejected" } = failures[kind](number);
  const [region, city, postcode] = PLACES[number % PLACES.length];
  const [quantity, cents] = [1 + (number % 3), 650 + (number % 47) * 100];
  const order = {
    order: `ORD-${number}`,
    customer: { id: 4200 + (number % 613), tier: number % 7 ? "standard" : "gold" },
    lines: [{ item: GOODS[number % GOODS.length], quantity, cents }],
    total_cents: quantity * cents,
    currency: kind === "currency" ? "XXX" : "EUR",
    ship_to: { city, postcode: kind === "postcode" ? "" : postcode },
  };
  const seconds = Math.floor(Date.now() / 1000 - minutesAgo * 60);
  const time = { "!": "timestamp", value: seconds };
  const death = { queue: origin, reason, count: 1, exchange: "shop", time };
  channel.sendToQueue("dlq", Buffer.from(JSON.stringify(order)), {
    messageId: order.order,
    type: "OrderPlaced",
    appId: "storefront",
    contentType: "application/json",
    timestamp: seconds - 2,
    persistent: true,
    headers: {
      region,
      "schema-version": 3,
      authorization: `Bearer storefront-${number}`,
      "x-death": [{ ...death, "routing-keys": [`order.placed.${region}`] }],
      "x-exception-message": text,
      "x-exception-stacktrace": trace,
    },
  });
}

/** A trickle all day, a gateway's outage, and then so many bad currencies. Returns how many in all. */
export async function incident(channel: ConfirmChannel, badCurrencies: number) {
  const letters: [keyof typeof failures, number][] = [];
  const spread = (kind: keyof typeof failures, count: number, from: number, until: number) => {
    // Denser in the middle, as a real burst is.
    const share = (index: number) => Math.acos(1 - (2 * index) / count) / Math.PI;
    for (let index = 0; index < count; index++)
      letters.push([kind, from + (until - from) * share(index)]);
  };
  const scale = Math.min(badCurrencies, 4000) / 100;
  spread("postcode", Math.ceil(19 * scale), 1400, 3);
  spread("invoice", Math.ceil(7 * scale), 900, 1);
  spread("expired", Math.ceil(3 * scale), 1300, 1000);
  spread("timeout", Math.ceil(41 * scale), 760, 640);
  spread("currency", badCurrencies, 190, 2);
  letters.sort(([, one], [, other]) => other - one);

  for (const [index, [kind, minutesAgo]] of letters.entries()) {
    publish(channel, kind, 10_000 + index, minutesAgo);
    if (index % 1000 === 0) await channel.waitForConfirms();
  }
  await channel.waitForConfirms();
  return letters.length;
}

export const RECONCILIATION = `
[[reconciliations]]
name = "card statement"
grace = "0s"
left.file = "orders.csv"
right = { file = "statement.csv", columns.key = "Reference" }
repairs = [{ queue = "payments", message_id = "{key}", body = { order = "{key}", amount = "{left.amount}" } }]
`;

export async function writeSides(folder: string, orders: string[], statement: string[]) {
  await writeFile(join(folder, "orders.csv"), ["key,amount,status", ...orders].join("\n"));
  await writeFile(
    join(folder, "statement.csv"),
    ["Reference;Amount;Status", ...statement].join("\n"),
  );
}
