"""A broker that demands SASL over TLS, and grants only the documented ACLs."""

import subprocess

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from scripts import broker
from scripts.harness import Stack
from sideway.topics.cluster import Cluster
from tests.kafka.streams import accuracy, teach

PASSWORD = "correct-horse-battery"
# As in docs/operations.md.
GRANTS = {
    ResourceType.TOPIC: [AclOperation.CREATE, AclOperation.READ, AclOperation.WRITE, AclOperation.DELETE],
    ResourceType.GROUP: [AclOperation.READ],
    ResourceType.TRANSACTIONAL_ID: [AclOperation.WRITE],
}


def grant(kind, prefix, operation):
    pattern, allow = ResourcePatternType.PREFIXED, AclPermissionType.ALLOW
    return AclBinding(kind, prefix, pattern, "User:worker", "*", operation, allow)


def secured(folder, port):
    store = ["-keystore", folder / "store.p12", "-storepass", "changeit", "-alias", "broker"]
    name = ["-dname", "CN=localhost", "-ext", "SAN=ip:127.0.0.1"]
    subprocess.run(["keytool", "-genkeypair", "-keyalg", "RSA", *name, *store], check=True)
    subprocess.run(["keytool", "-exportcert", "-rfc", "-file", folder / "ca.pem", *store], check=True)
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_worker="{PASSWORD}";'
    return {
        "listeners": f"SASL_SSL://127.0.0.1:{port}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
        "ssl.keystore.location": folder / "store.p12",
        "ssl.keystore.type": "PKCS12",
        "ssl.keystore.password": "changeit",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }


def test_every_client_uses_the_credentials_and_nothing_shows_them(java, tmp_path):
    port = broker.free_port()
    settings = {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": str(tmp_path / "ca.pem"),
        "sasl.mechanism": "PLAIN",
        "sasl.username": "worker",
        "sasl.password": PASSWORD,
    }
    with broker.Cluster(tmp_path / "kafka", properties=secured(tmp_path, port)) as cluster:
        owner = Cluster(cluster.address)
        owner.connect(60)
        owner.create_missing({"write-only": (1, {})})
        grants = [grant(ResourceType.TOPIC, "write-only", AclOperation.WRITE)] + [
            grant(kind, prefix, operation)
            for kind, operations in GRANTS.items()
            for operation in operations
            for prefix in ("safe.", "tail")
        ]
        for granted in owner.admin.create_acls(grants).values():
            granted.result()

        with Stack(f"127.0.0.1:{port}", "safe", tmp_path, settings) as stack:
            first = stack.start("--rejects-topic", "write-only")
            teach(stack)
            first.stop()
            worker = stack.start()  # it takes over ids that were in use, and looks for hanging transactions
            assert accuracy(stack) > 0.9
            shown = [
                stack.cli("status").stdout,
                stack.cli("status", "--json").stdout,
                stack.cli("resume").stdout,
            ]
            shown += [worker.get(path)[1] for path in ("/", "/metrics", "/healthz")]
            assert worker.stop() == 0
            assert PASSWORD not in "".join([*shown, first.log.read_text(), worker.log.read_text()])
            assert "hanging" not in worker.log.read_text()

        for name, password, cause in (
            ("safe", "wrong-password", "refused the credentials"),
            ("other", PASSWORD, "uthoriz"),
        ):
            done = Stack(f"127.0.0.1:{port}", name, tmp_path, settings | {"sasl.password": password}).cli(
                "worker", check=False
            )
            assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
            assert cause in done.stderr
            assert password not in done.stderr
