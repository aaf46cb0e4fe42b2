// node consumer.mjs AMQP_URL, with amqplib.

import amqp from "amqplib";

// A real one is a unique row, written in the work's own transaction.
const done = new Set();

async function pay(body) {
  if (body.includes("ORD-0")) throw new Error("No such account");
  console.log(`paid ${body}`);
}

async function handle({ content, fields, properties }) {
  const { messageId, headers } = properties;
  try {
    if (!done.has(messageId)) await pay(content.toString());
    if (messageId) done.add(messageId);
  } catch (error) {
    const failure = {
      "x-exception-type": error.name,
      "x-exception-message": error.message,
      "x-exception-stacktrace": error.stack,
      "x-exception-time": Math.floor(Date.now() / 1000),
      "x-original-queue": "work",
      "x-original-exchange": fields.exchange,
      "x-original-routingKey": fields.routingKey,
    };
    const options = { ...properties, headers: { ...headers, ...failure }, mandatory: true };
    channel.sendToQueue("dlq", content, options);
    return;
  }
  const attempt = headers?.["x-nixie-attempt"];
  if (attempt) channel.sendToQueue("nixie.receipts", Buffer.from(attempt), { persistent: true });
}

const connection = await amqp.connect(process.argv[2]);
const channel = await connection.createConfirmChannel();
// The broker confirms a message that it returns, but the return comes first.
channel.on("return", ({ fields }) => {
  console.error(`There is no queue ${fields.routingKey}`);
  process.exit(1);
});
await channel.prefetch(1);
await channel.consume("work", async (delivery) => {
  if (!delivery) throw new Error("The broker cancelled the subscription");
  await handle(delivery);
  await channel.waitForConfirms();
  channel.ack(delivery);
});
console.log("ready");
