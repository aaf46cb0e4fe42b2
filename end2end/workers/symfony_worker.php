<?php

// The second argument is the serializer: php, base64 or json. The third is how many runs fail.

// phpcs:disable PSR1.Files.SideEffects, PSR1.Classes.ClassDeclaration

namespace App;

use Psr\Container\ContainerInterface;
use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\Messenger;
use Symfony\Component\Messenger\Bridge\Amqp\Transport\{AmqpTransport, Connection};
use Symfony\Component\Messenger\EventListener;
use Symfony\Component\Messenger\Transport\Serialization\{Normalizer\FlattenExceptionNormalizer, PhpSerializer};
use Symfony\Component\Messenger\Transport\Serialization\Serializer;
use Symfony\Component\Serializer\{Encoder\JsonEncoder, Normalizer};

require __DIR__ . '/symfony.php';

class Pay
{
    public function __construct(public string $order, public string $signature)
    {
    }
}

class Always implements ContainerInterface
{
    public function __construct(private object $service)
    {
    }

    public function get(string $id): object
    {
        return $this->service;
    }

    public function has(string $id): bool
    {
        return true;
    }
}

[, $url, $format, $failures] = $argv;
// With the normalizers that a Symfony application has.
$normalizers = [
    new FlattenExceptionNormalizer(),
    new Normalizer\DateTimeNormalizer(),
    new Normalizer\ArrayDenormalizer(),
    new Normalizer\ObjectNormalizer(),
];
$json = new Serializer(new \Symfony\Component\Serializer\Serializer($normalizers, [new JsonEncoder()]));
$serializer = $format === 'json' ? $json : new PhpSerializer();
$transport = fn ($name) => new AmqpTransport(Connection::fromDsn("$url/$name"), $serializer);
[$work, $failed] = [$transport('work'), $transport('dlq')];
$failed->setup();
$work->send(new Messenger\Envelope(new Pay('ORD-1', $format === 'base64' ? "\xff" : '')));
echo "ready\n";

$run = 0;
$pay = function (Pay $pay) use (&$run, $failures) {
    if (++$run <= $failures) {
        throw new \RuntimeException('The gateway is down');
    }
    echo "paid $pay->order on run $run\n";
};
$handlers = new Messenger\Handler\HandlersLocator([Pay::class => [$pay]]);
$bus = new Messenger\MessageBus([new Messenger\Middleware\HandleMessageMiddleware($handlers)]);
$events = new EventDispatcher();
$oneRetry = new Always(new Messenger\Retry\MultiplierRetryStrategy(1, 10));
$events->addSubscriber(new EventListener\AddErrorDetailsStampListener());
$events->addSubscriber(new EventListener\SendFailedMessageForRetryListener(new Always($work), $oneRetry));
$events->addSubscriber(new EventListener\SendFailedMessageToFailureTransportListener(new Always($failed)));
(new Messenger\Worker(['async' => $work], $bus, $events))->run(['sleep' => 20000]);
