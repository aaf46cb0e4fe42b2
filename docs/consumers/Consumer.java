// java Consumer.java AMQP_URL, with com.rabbitmq:amqp-client 5 on the class path.

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.MessageProperties;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Date;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicBoolean;

public class Consumer {
    // A real one is a unique row, written in the work's own transaction.
    private static final Set<String> done = new HashSet<>();

    private static void pay(String body) {
        if (body.contains("ORD-0")) throw new IllegalArgumentException("No such account");
        System.out.println("paid " + body);
    }

    private static void handle(Channel channel, Delivery delivery) throws IOException {
        BasicProperties properties = delivery.getProperties();
        var headers = new HashMap<String, Object>();
        if (properties.getHeaders() != null) headers.putAll(properties.getHeaders());
        String id = properties.getMessageId();
        try {
            if (!done.contains(id)) pay(new String(delivery.getBody(), UTF_8));
            if (id != null && !id.isEmpty()) done.add(id);
        } catch (RuntimeException error) {
            var trace = new StringWriter();
            error.printStackTrace(new PrintWriter(trace));
            headers.put("x-exception-type", error.getClass().getName());
            headers.put("x-exception-message", error.getMessage());
            headers.put("x-exception-stacktrace", trace.toString());
            headers.put("x-exception-time", new Date());
            headers.put("x-original-queue", "work");
            headers.put("x-original-exchange", delivery.getEnvelope().getExchange());
            headers.put("x-original-routingKey", delivery.getEnvelope().getRoutingKey());
            BasicProperties failed = properties.builder().headers(headers).build();
            channel.basicPublish("", "dlq", /* mandatory= */ true, failed, delivery.getBody());
            return;
        }
        Object attempt = headers.get("x-nixie-attempt");
        if (attempt != null) {
            byte[] receipt = attempt.toString().getBytes(UTF_8);
            channel.basicPublish("", "nixie.receipts", MessageProperties.PERSISTENT_BASIC, receipt);
        }
    }

    public static void main(String[] args) throws Exception {
        var factory = new ConnectionFactory();
        factory.setUri(args[0]);
        try (var connection = factory.newConnection()) {
            Channel channel = connection.createChannel();
            channel.confirmSelect();
            // The broker confirms a message that it returns, but the return comes first.
            var returned = new AtomicBoolean();
            channel.addReturnListener(message -> returned.set(true));
            channel.basicQos(1);
            var deliveries = new LinkedBlockingQueue<Delivery>();
            channel.basicConsume("work", (tag, next) -> deliveries.add(next), tag -> System.exit(1));
            System.out.println("ready");
            while (true) {
                Delivery delivery = deliveries.take();
                handle(channel, delivery);
                channel.waitForConfirmsOrDie();
                if (returned.get()) throw new IOException("There is no queue dlq");
                channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
            }
        }
    }
}
