<?php

// Loads Symfony from the system's include path, and fails if any part is missing.

$parts = ['Messenger', 'Messenger/Bridge/Amqp', 'EventDispatcher', 'ErrorHandler', 'Serializer', 'PropertyAccess'];
foreach ($parts as $part) {
    require_once "Symfony/Component/$part/autoload.php";
}
require_once 'Psr/Container/autoload.php';
extension_loaded('amqp') or exit(1);
