"""Sends single Kafka requests that librdkafka does not offer, over aiokafka's connections."""

import asyncio
import logging
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from aiokafka import errors
from aiokafka.conn import create_conn
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import CompactArray, CompactString, Int16, Int32, Int64, Schema, TaggedFields
from confluent_kafka import KafkaError, KafkaException

# Its debug lines would show the password.
logging.getLogger("aiokafka.conn").setLevel(logging.ERROR)

Address = tuple[str, int]

ANSWER_SECONDS = 5
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
TLS_SETTINGS = {
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.key.password",
    "ssl.endpoint.identification.algorithm",
}


class Unusable(Exception):
    """aiokafka cannot connect where librdkafka can."""


def connection_options(settings: Mapping[str, str]) -> dict[str, Any]:
    """librdkafka's security settings, as aiokafka takes them."""
    protocol = settings.get("security.protocol", "plaintext").upper()
    options: dict[str, Any] = {"security_protocol": protocol}
    if "SSL" in protocol:
        try:
            options["ssl_context"] = _tls(settings)
        except OSError as error:
            raise Unusable(f"aiokafka cannot load the certificates: {error}") from None
    if "SASL" in protocol:
        mechanism = settings.get("sasl.mechanism") or settings.get("sasl.mechanisms", "GSSAPI")
        if mechanism not in MECHANISMS:
            raise Unusable(f"the SASL mechanism {mechanism} is not supported for it")
        options["sasl_mechanism"] = mechanism
        options["sasl_plain_username"] = settings.get("sasl.username")
        options["sasl_plain_password"] = settings.get("sasl.password")
    return options


def _tls(settings: Mapping[str, str]) -> ssl.SSLContext:
    for name in sorted(settings.keys() - TLS_SETTINGS):
        if name.startswith("ssl."):
            raise Unusable(f"the setting {name} is not supported for it")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = settings.get("ssl.endpoint.identification.algorithm", "").lower() != "none"
    location = settings.get("ssl.ca.location", "probe")
    if "ssl.ca.pem" in settings:
        context.load_verify_locations(cadata=settings["ssl.ca.pem"])
    elif location == "probe":
        context.load_default_certs()
    elif Path(location).is_dir():
        context.load_verify_locations(capath=location)
    else:
        context.load_verify_locations(cafile=location)
    if certificate := settings.get("ssl.certificate.location"):
        key, password = settings.get("ssl.key.location"), settings.get("ssl.key.password", "")
        context.load_cert_chain(certificate, key, password)
    return context


class Wire:
    """For one thread. It connects to a broker when first asked to."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        self.options = connection_options(settings) | {"request_timeout_ms": ANSWER_SECONDS * 1000}
        self.has_worked = False
        self.runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self.connections: dict[Address, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        async def hang_up() -> None:
            if closing := [connection.close() for connection in self.connections.values()]:
                await asyncio.wait(closing, timeout=1)

        with self.runner:
            self.runner.run(hang_up())

    def ask(self, request: Any, *brokers: Address) -> dict[str, Any]:
        """The answer of the first broker that gives one."""
        cause = "there is no broker"
        for broker in brokers:
            try:
                return self.runner.run(self._exchange(request, broker))
            except errors.IncompatibleBrokerVersion:
                raise
            except (errors.KafkaError, OSError) as error:
                cause = f"{broker[0]}:{broker[1]} does not answer: {error!r}"
        # Once a connection has worked, the fault is the broker's and may pass.
        raise KafkaException(KafkaError(KafkaError._TRANSPORT, cause)) if self.has_worked else Unusable(cause)

    async def _exchange(self, request: Any, broker: Address) -> dict[str, Any]:
        connection = self.connections.pop(broker, None) or await create_conn(*broker, **self.options)
        try:
            answer = await connection.send(request)
        except BaseException:
            connection.close()
            raise
        self.connections[broker], self.has_worked = connection, True
        return dict(answer.to_object())


# The two requests of KIP-664 that aiokafka lacks, each in version 0.
TEXT, TAGS = CompactString("utf-8"), ("tags", TaggedFields)
PARTITIONS = CompactArray(("topic", TEXT), ("partitions", CompactArray(Int32)), TAGS)


class _Transactions(Response):
    API_KEY, API_VERSION = 65, 0
    TRANSACTIONS = CompactArray(
        ("error_code", Int16), ("id", TEXT), ("state", TEXT), ("timeout_ms", Int32), ("started_ms", Int64),
        ("producer_id", Int64), ("producer_epoch", Int16), ("topics", PARTITIONS), TAGS,
    )  # fmt: skip
    SCHEMA = Schema(("throttle_ms", Int32), ("transactions", TRANSACTIONS), TAGS)


class _AskTransactions(RequestStruct):
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 65, 0, True, _Transactions
    SCHEMA = Schema(("ids", CompactArray(TEXT)), TAGS)


class DescribeTransaction(Request[_AskTransactions]):
    API_KEY = 65

    def __init__(self, transactional_id: str) -> None:
        self.transactional_id = transactional_id

    def build(self, struct: Any) -> Any:
        return struct([self.transactional_id], {})


class _Producers(Response):
    API_KEY, API_VERSION = 61, 0
    PRODUCERS = CompactArray(
        ("producer_id", Int64), ("producer_epoch", Int32), ("sequence", Int32), ("written_ms", Int64),
        ("coordinator_epoch", Int32), ("open_from", Int64), TAGS,
    )  # fmt: skip
    BY_PARTITION = CompactArray(
        ("partition", Int32), ("error_code", Int16), ("error", TEXT), ("producers", PRODUCERS), TAGS
    )
    BY_TOPIC = CompactArray(("topic", TEXT), ("partitions", BY_PARTITION), TAGS)
    SCHEMA = Schema(("throttle_ms", Int32), ("topics", BY_TOPIC), TAGS)


class _AskProducers(RequestStruct):
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 61, 0, True, _Producers
    SCHEMA = Schema(("topics", PARTITIONS), TAGS)


class DescribeProducers(Request[_AskProducers]):
    API_KEY = 61

    def __init__(self, partitions: Mapping[str, list[int]]) -> None:
        self.partitions = partitions

    def build(self, struct: Any) -> Any:
        return struct([(topic, own, {}) for topic, own in self.partitions.items()], {})
