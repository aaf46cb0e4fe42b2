import rascal from "rascal";

const toDlq = { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dlq" };
const broker = await rascal.BrokerAsPromised.create(
  rascal.withDefaultConfig({
    vhosts: {
      shop: {
        connection: { url: process.argv[2] },
        exchanges: ["orders"],
        queues: { work: { options: { arguments: toDlq } } },
        bindings: ["orders[order.*] -> work"],
        publications: { order: { exchange: "orders", routingKey: "order.placed" } },
        subscriptions: { pay: { queue: "work" } },
      },
    },
  }),
);

let run = 0;
(await broker.subscribe("pay")).on("message", (message, { order }, finish) => {
  if (++run <= 5 || message.fields.routingKey !== "order.placed") {
    finish(new Error("The gateway is down"), [
      { strategy: "republish", attempts: 1 },
      { strategy: "republish", immediateNack: true },
    ]);
  } else {
    console.log(`paid ${order} on run ${run}`);
    finish();
  }
});
await broker.publish("order", { order: "ORD-1" });
console.log("ready");
