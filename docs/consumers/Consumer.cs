// dotnet run -- AMQP_URL, in a console project with RabbitMQ.Client 7.

using System.Text;
using RabbitMQ.Client;
using RabbitMQ.Client.Events;

// A real one is a unique row, written in the work's own transaction.
var done = new HashSet<string?>();

var factory = new ConnectionFactory { Uri = new Uri(args[0]) };
await using var connection = await factory.CreateConnectionAsync();
// Each publish waits for its confirm, and throws if it is refused or returned.
await using var channel = await connection.CreateChannelAsync(new CreateChannelOptions(
    publisherConfirmationsEnabled: true, publisherConfirmationTrackingEnabled: true));
await channel.BasicQosAsync(prefetchSize: 0, prefetchCount: 1, global: false);

// The client would catch a handler's exception and carry on, so it is passed out through this.
var stopped = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
var consumer = new AsyncEventingBasicConsumer(channel);
consumer.ReceivedAsync += async (_, delivery) =>
{
    try
    {
        await HandleAsync(delivery);
        await channel.BasicAckAsync(delivery.DeliveryTag, multiple: false);
    }
    catch (Exception error)
    {
        stopped.TrySetException(error);
    }
};
await channel.BasicConsumeAsync("work", autoAck: false, consumer);
Console.WriteLine("ready");
await stopped.Task;

static void Pay(string body)
{
    if (body.Contains("ORD-0")) throw new InvalidOperationException("No such account");
    Console.WriteLine($"paid {body}");
}

async Task HandleAsync(BasicDeliverEventArgs delivery)
{
    var properties = new BasicProperties(delivery.BasicProperties);
    var headers = properties.Headers ??= new Dictionary<string, object?>();
    try
    {
        if (!done.Contains(properties.MessageId)) Pay(Encoding.UTF8.GetString(delivery.Body.Span));
        if (!string.IsNullOrEmpty(properties.MessageId)) done.Add(properties.MessageId);
    }
    catch (Exception error)
    {
        headers["x-exception-type"] = error.GetType().FullName;
        headers["x-exception-message"] = error.Message;
        headers["x-exception-stacktrace"] = error.ToString();
        headers["x-exception-time"] = DateTimeOffset.UtcNow.ToUnixTimeSeconds();
        headers["x-original-queue"] = "work";
        headers["x-original-exchange"] = delivery.Exchange;
        headers["x-original-routingKey"] = delivery.RoutingKey;
        await channel.BasicPublishAsync("", "dlq", mandatory: true, properties, delivery.Body);
        return;
    }
    // The client gives a text header as bytes.
    if (headers.TryGetValue("x-nixie-attempt", out var value) && value is byte[] attempt)
    {
        var persistent = new BasicProperties { Persistent = true };
        await channel.BasicPublishAsync("", "nixie.receipts", mandatory: false, persistent, attempt);
    }
}
