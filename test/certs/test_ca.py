"""postern ca."""

import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support import postern

STATE = Path("state/postern")
PEM = serialization.Encoding.PEM
PKCS8 = serialization.PrivateFormat.PKCS8


def make_certificate(name, issuer=None, is_ca=True, days=(-1, 90)):
    """Writes NAME.crt and NAME.key, and returns what can issue the next."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer_name, issuer_key = issuer or (subject, key)
    start, end = (datetime.utcnow() + timedelta(days=count) for count in days)
    signs_certificates = x509.KeyUsage(*[False] * 5, True, True, False, False)
    certificate = (
        x509.CertificateBuilder(issuer_name, subject, key.public_key(), 1, start, end)
        .add_extension(x509.BasicConstraints(is_ca, None), True)
        .add_extension(signs_certificates, True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), False
        )
        .sign(issuer_key, hashes.SHA256())
    )
    Path(f"{name}.crt").write_bytes(certificate.public_bytes(PEM))
    plain = serialization.NoEncryption()
    Path(f"{name}.key").write_bytes(key.private_bytes(PEM, PKCS8, plain))
    return subject, key


def with_own(cert, key, command="ca"):
    Path("c.yaml").write_text(f"ca: {{cert: {cert}, key: {key}}}")
    return postern(command, "--config", "c.yaml")


def verify_strictly(*words):
    subprocess.run(["openssl", "verify", "-x509_strict", "-check_ss_sig", *words], check=True)


def test_the_first_use_makes_a_ca_that_later_uses_find():
    first = postern("ca", umask=0)
    assert first.stdout == (STATE / "ca.crt").read_text() == postern("ca").stdout
    assert stat.S_IMODE((STATE / "ca.key").stat().st_mode) == 0o600
    assert STATE.stat().st_mode & 0o022 == 0
    verify_strictly("-CAfile", STATE / "ca.crt", STATE / "ca.crt")
    certificate = x509.load_pem_x509_certificate(first.stdout.encode())
    assert certificate.public_key().curve.name == "secp256r1"
    assert certificate.not_valid_before < datetime.utcnow() - timedelta(hours=30)


def test_processes_that_start_at_once_agree_on_one_ca():
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: postern("ca", "--state-dir", "shared"), range(8)))
    assert {(one.returncode, one.stdout) for one in results} == {
        (0, Path("shared/ca.crt").read_text())
    }
    assert sorted(file.name for file in Path("shared").iterdir()) == ["ca.crt", "ca.key"]


def test_a_start_that_was_cut_short_is_finished_but_a_lost_key_is_never_replaced():
    postern("ca")
    key = (STATE / "ca.key").read_text()
    (STATE / "ca.crt").unlink()
    certificate = postern("ca").stdout
    assert certificate and (STATE / "ca.key").read_text() == key
    (STATE / "ca.key").unlink()
    result = postern("ca")
    assert result.returncode == 2 and "ca.key" in result.stderr
    assert (STATE / "ca.crt").read_text() == certificate


def test_a_bundle_adds_the_roots_of_the_system(monkeypatch):
    make_certificate("system")
    monkeypatch.setenv("SSL_CERT_FILE", "system.crt")
    assert postern("ca", "--bundle").stdout == postern("ca").stdout + Path("system.crt").read_text()


@pytest.mark.parametrize("order", [("middle", "root"), ("root", "middle")])
def test_an_operator_can_bring_an_intermediate(order):
    make_certificate("middle", issuer=make_certificate("root"))
    Path("chain.crt").write_text("".join(Path(f"{name}.crt").read_text() for name in order))
    result = with_own("chain.crt", "middle.key")
    assert result.stdout == Path("middle.crt").read_text() + Path("root.crt").read_text()
    assert not STATE.exists()


@pytest.mark.parametrize("command", ["ca", "check"])
def test_a_ca_that_cannot_work_is_refused_with_the_cause(command):
    _, key = make_certificate("good")
    make_certificate("leaf", is_ca=False)
    make_certificate("old", days=(-9, -1))
    make_certificate("early", days=(30, 90))
    locked = serialization.BestAvailableEncryption(b"passphrase")
    Path("locked.key").write_bytes(key.private_bytes(PEM, PKCS8, locked))
    for cert, key, cause in [
        ("good.crt", "old.key", "is not the key of a certificate in good.crt"),
        ("leaf.crt", "leaf.key", "needs CA:TRUE"),
        ("old.crt", "old.key", "has expired"),
        ("early.crt", "early.key", "is not valid yet"),
        ("good.crt", "locked.key", "unencrypted"),
        ("good.key", "good.key", "not a file of PEM certificates"),
        ("absent.crt", "good.key", "cannot read absent.crt"),
    ]:
        result = with_own(cert, key, command)
        assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr


def test_a_failure_to_write_is_not_a_success():
    Path("file").touch()
    result = postern("ca", "--state-dir", "file/below")
    assert result.returncode == 2 and "cannot use the state folder file/below" in result.stderr
    with open("/dev/full", "w") as full:
        assert postern("ca", capture_output=False, stdout=full).returncode == 2
