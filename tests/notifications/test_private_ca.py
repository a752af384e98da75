"""A mail server whose certificate comes from a private CA that has no keyUsage extension."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.mail import mail_server

DAY = "2026-03-02"
PEM = serialization.Encoding.PEM


def issue_certificate(common_name, key, ca_key, extension):
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={name}") for name in (common_name, "ca"))
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), 1, now - day, now + day)
    return builder.add_extension(extension, False).sign(ca_key, hashes.SHA256()).public_bytes(PEM)


@pytest.fixture
def private_ca(tmp_path):
    ca_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    ca_file, server_file = tmp_path / "ca.pem", tmp_path / "server.pem"
    ca_file.write_bytes(issue_certificate("ca", ca_key, ca_key, x509.BasicConstraints(True, None)))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    server_file.write_bytes(
        issue_certificate("mail", server_key, ca_key, address)
        + server_key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server_file)
    return SimpleNamespace(file=ca_file, server_context=context)


@pytest.mark.parametrize(("scheme", "option"), [("smtp", "tls_context"), ("smtps", "ssl_context")])
def test_ca_file_trusts_private_ca_and_verifies_host_name(
    lender, monkeypatch, private_ca, scheme, option
):
    lender.deliver(DAY, web=0.9)
    with mail_server(**{option: private_ca.server_context}) as mailbox:

        def run_night(host, query, status):
            monkeypatch.setenv("SCOREWATCH_SMTP_URL", f"{scheme}://{host}:{mailbox.port}{query}")
            return lender.run(DAY, status=status).err

        assert "certificate verify failed" in run_night("127.0.0.1", "", 1)
        assert "Hostname mismatch" in run_night("localhost", f"?ca_file={private_ca.file}", 1)
        assert "ca_file: cannot load '/absent.pem'" in run_night(
            "127.0.0.1", "?ca_file=/absent.pem", 1
        )
        assert not mailbox.messages
        run_night("127.0.0.1", f"?ca_file={private_ca.file}", 0)
    assert len(mailbox.messages) == 1


def test_private_ca_in_system_trust_store_is_trusted(lender, monkeypatch, private_ca):
    lender.deliver(DAY, web=0.9)
    with mail_server(tls_context=private_ca.server_context) as mailbox:
        monkeypatch.setenv("SCOREWATCH_SMTP_URL", f"smtp://127.0.0.1:{mailbox.port}")
        monkeypatch.setenv("SSL_CERT_FILE", str(private_ca.file))
        lender.run(DAY)
    assert len(mailbox.messages) == 1
